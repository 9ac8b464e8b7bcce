//! Keeps whatever may reach beyond this machine out of a plan. The gate refuses such a step too, where it can tell.

use devhelp_gate::setup::is_confined;
use devhelp_workspace::shell::scan;
use devhelp_workspace::tasks::{Task, external_word_in, has_external_effects};
use devhelp_workspace::words::is_listed;

use super::projects::Repository;
use super::step::{Kind, Step};
use super::{database, team};

/// The scripts that Node's package managers run as a part of an install.
const INSTALL_HOOKS: &str = "preinstall install postinstall prepare";
/// With one of these words, a command that migrates or starts containers does so elsewhere.
const REMOTE_WORDS: &str = "push deploy publish ssh kubectl aws gcloud az heroku fly flyctl --context -H --remote";
/// How many declared tasks are followed through their `needs`. This also ends a circle.
const MAX_NEEDS_DEPTH: usize = 8;

/// Leaves the step out, or takes from it what would lead to a database elsewhere.
pub fn restrict(repo: &Repository, step: &mut Step, notes: &mut Vec<String>) {
    let task = repo.task_of(step);
    if let Some(task) = task
        && step.kind == Kind::Test
        && only_migrates(repo, task)
    {
        // As a task it would run unconfined. Its database is judged below.
        let command = Step::command(repo, Kind::Test, &step.dir, &step.argv, task.source());
        step.request.subject = command.request.subject;
    } else if let Some(reason) = task.and_then(|task| reason(repo, task)) {
        step.left_out = Some(format!("it seems to reach outside the workspace: {reason}"));
        return;
    }
    if step.kind == Kind::Services {
        step.left_out = remote_engine(repo);
        return;
    }

    let Some(setting) = database::remote_setting(repo, &step.dir) else {
        return;
    };
    let is_declared = task.is_some_and(|task| task.declared.is_some());
    match step.kind {
        Kind::Test if is_confined(repo.turn) && !is_declared => {
            notes.push(format!("The tests get no network, since {setting}."));
            step.request.escalate = None;
        }
        Kind::Test | Kind::Migrate => step.left_out = Some(setting),
        Kind::Install if migrates_in_hook(repo, step) => step.left_out = Some(format!("it migrates, and {setting}")),
        Kind::Install | Kind::Prepare | Kind::Services => step.request.reads_dotenv = false,
    }
}

/// Why the task seems to reach beyond this machine, if it does.
pub fn reason(repo: &Repository, task: &Task) -> Option<String> {
    reason_within(repo, task, MAX_NEEDS_DEPTH)
}

fn reason_within(repo: &Repository, task: &Task, depth: usize) -> Option<String> {
    let catalog = repo.catalog;
    let Some(declared) = &task.declared else {
        let inherited = catalog.inherited(task, &task.argv).ok();
        let asks_like = inherited.and_then(|inherited| inherited.asks_like);
        let shared = asks_like.map(|other| format!("it runs the command of {other}, which asks first"));
        return catalog.external_effects_reason(task).or(shared);
    };

    // What a team declares may start containers and migrate, since its own database is judged separately.
    if let Some(word) = external_word_in(&task.name).filter(|word| word != "migrate") {
        return Some(format!("its name says {word}"));
    }
    let mut lines = catalog.risky_lines(&task.id, &task.argv);
    // A word of the command may be a whole script, as for `sh -c`.
    lines.push(task.body.clone());
    lines.extend(task.argv.iter().filter(|word| word.contains(' ')).cloned());
    if let Some(line) = lines.iter().find(|line| leaves_machine(line)) {
        return Some(format!("it runs `{line}`"));
    }
    let depth = depth.checked_sub(1)?;
    let mut needs = declared.needs.iter().filter_map(|need| catalog.find(need, ".").ok());
    needs.find_map(|need| {
        let reason = reason_within(repo, need, depth)?;
        Some(format!("it needs {}, and {reason}", need.id))
    })
}

/// Whether a discovered task seems to reach outside only because it migrates, as Phoenix's `mix test` does.
fn only_migrates(repo: &Repository, task: &Task) -> bool {
    if repo.catalog.external_effects_reason(task).is_none() || external_word_in(&task.name).is_some() {
        return false;
    }
    let is_migration = |line: &String| !leaves_machine(line) && !line.contains("docker");
    let lines = repo.catalog.risky_lines(&task.id, &task.argv);
    let is_plain = task.declared.is_none() && !task.confirms && !database::is_guarded(repo, task);
    is_plain && !lines.is_empty() && lines.iter().all(is_migration)
}

fn leaves_machine(line: &str) -> bool {
    let is_local_work = |command: &str| {
        let words = team::split(command);
        let has_word_of = |list| words.iter().any(|word| is_listed(word, list));
        let migrates = words.iter().any(|word| database::is_migration_word(word));
        (migrates || has_word_of("compose docker-compose")) && !has_word_of(REMOTE_WORDS)
    };
    scan::commands_with_nested(line).any(|command| has_external_effects(command) && !is_local_work(command))
}

fn migrates_in_hook(repo: &Repository, install: &Step) -> bool {
    let tasks = repo.tasks_in(&install.dir);
    let mut hooks = tasks.iter().filter(|task| {
        !task.is_standard && task.file.ends_with("package.json") && is_listed(&task.name, INSTALL_HOOKS)
    });
    hooks.any(|hook| {
        let code = repo.code_of(hook);
        let words = team::split(&code);
        words.iter().any(|word| word.contains("migrat") || *word == "push")
    })
}

/// Says so if `docker` may talk to another machine's engine.
fn remote_engine(repo: &Repository) -> Option<String> {
    let host = repo.caller.var("DOCKER_HOST").unwrap_or_default();
    let address = host.split_once("://").map_or(host, |(_, address)| address);
    (!database::is_local(address)).then(|| "DOCKER_HOST in your environment names another machine".to_owned())
}
