//! Keeps whatever may reach beyond this machine out of a plan. The gate refuses such a step too, where it can tell.

use devhelp_gate::setup::is_confined;
use devhelp_workspace::shell::scan;
use devhelp_workspace::tasks::{Task, external_word_in, has_external_effects};
use devhelp_workspace::words::is_listed;

use super::projects::{Ecosystem, Repository};
use super::step::{Kind, Step};
use super::{database, hazards, remote, team};

/// The scripts that Node's package managers run as a part of an install.
const INSTALL_HOOKS: &str = "preinstall install postinstall prepare";
/// With one of these words, a command that migrates or starts containers does so elsewhere.
const REMOTE_WORDS: &str =
    "push deploy publish ssh kubectl aws gcloud az heroku fly flyctl --context -H --host --remote";
const CONTAINER_PROGRAMS: &str = "docker docker-compose podman podman-compose compose";
/// How many declared tasks are followed through their `needs`. This also ends a circle.
const MAX_NEEDS_DEPTH: usize = 8;

/// Leaves the step out, or takes from it what would lead to a database elsewhere.
pub fn restrict(repo: &Repository, step: &mut Step, notes: &mut Vec<String>) {
    let task = repo.task_of(step);
    if let Some(task) = task
        && step.kind == Kind::Test
        && only_migrates(repo, task)
    {
        // Its database is judged below.
        step.run_as_command(repo);
    } else if let Some(reason) = task.and_then(|task| reason(repo, task)) {
        step.left_out = Some(format!("it seems to reach outside the workspace: {reason}"));
        return;
    }
    if step.kind == Kind::Services {
        step.left_out = remote::engine(repo, &step.dir, "");
        return;
    }

    let code = task.map(|task| commands_of(repo, task)).unwrap_or_default();
    let is_declared = task.is_some_and(|task| task.declared.is_some());
    if step.kind == Kind::Test && !is_declared && hazards::wipes_database(&code) {
        step.left_out = Some("it first empties a database, which may be the one that you work with".to_owned());
        return;
    }
    if step.kind == Kind::Install
        && let Some(hook) = install_hooks(repo, step)
            .into_iter()
            .find(|hook| is_harmful_hook(repo, hook))
    {
        let name = &hook.name;
        step.left_out = Some(format!(
            "its `{name}` script seems to empty a database or to reach another machine"
        ));
        return;
    }
    let Some(setting) = remote::database_for(repo, &step.dir, &code) else {
        return;
    };
    match step.kind {
        Kind::Test if is_confined(repo.turn) && !is_declared => {
            notes.push(format!("The tests get no network, since {setting}."));
            step.request.escalate = None;
        }
        Kind::Test | Kind::Migrate => step.left_out = Some(setting),
        Kind::Install if step.migrates || migrates_in_hook(repo, step) => {
            step.left_out = Some(format!("it migrates, and {setting}"));
        }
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

    // What a team declares may start containers and migrate, as long as both happen on this machine.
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
    let code = commands_of(repo, task);
    if uses_containers(&code)
        && let Some(setting) = remote::engine(repo, &task.dir, &code)
    {
        return Some(format!("it uses containers, and {setting}"));
    }
    if migrates(&code)
        && let Some(setting) = remote::database_for(repo, &task.dir, &code)
    {
        return Some(format!("it migrates, and {setting}"));
    }
    let depth = depth.checked_sub(1)?;
    let mut needs = declared.needs.iter().filter_map(|need| catalog.find(need, ".").ok());
    needs.find_map(|need| {
        let reason = reason_within(repo, need, depth)?;
        Some(format!("it needs {}, and {reason}", need.id))
    })
}

/// All that is known of what a task runs: its declared variables, its code, and the risky lines of its scripts.
pub fn commands_of(repo: &Repository, task: &Task) -> String {
    let variables = task.declared.iter().flat_map(|declared| &declared.env);
    let mut lines: Vec<String> = variables.map(|(name, value)| format!("{name}=\"{value}\"")).collect();
    lines.extend([task.argv.join(" "), repo.code_of(task)]);
    lines.extend(repo.catalog.risky_lines(&task.id, &task.argv));
    lines.join("\n")
}

pub fn migrates(code: &str) -> bool {
    team::split(code).iter().any(|word| database::is_migration_word(word))
}

fn uses_containers(code: &str) -> bool {
    team::split(code).iter().any(|word| is_listed(word, CONTAINER_PROGRAMS))
}

/// Whether a discovered task seems to reach outside only because it migrates, as Phoenix's `mix test` does.
pub fn only_migrates(repo: &Repository, task: &Task) -> bool {
    if repo.catalog.external_effects_reason(task).is_none() || external_word_in(&task.name).is_some() {
        return false;
    }
    let is_migration = |line: &String| !leaves_machine(line) && !uses_containers(line);
    let lines = repo.catalog.risky_lines(&task.id, &task.argv);
    let confirms = repo.catalog.task_and_callees(task).iter().any(|called| called.confirms);
    let is_plain = task.declared.is_none() && !confirms && !database::is_guarded(repo, task);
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

fn install_hooks<'a>(repo: &Repository<'a>, install: &Step) -> Vec<&'a Task> {
    if install.ecosystem.is_some_and(|ecosystem| ecosystem != Ecosystem::Node) {
        return Vec::new();
    }
    let mut hooks = repo.tasks_in(&install.dir);
    hooks.retain(|task| {
        !task.is_standard && task.file.ends_with("package.json") && is_listed(&task.name, INSTALL_HOOKS)
    });
    hooks
}

fn is_harmful_hook(repo: &Repository, hook: &Task) -> bool {
    let code = repo.code_of(hook);
    let names_remote_tool = team::split(&code).iter().any(|word| is_listed(word, REMOTE_WORDS));
    hazards::wipes_database(&code) || (names_remote_tool && !migrates(&code) && code.lines().any(leaves_machine))
}

fn migrates_in_hook(repo: &Repository, install: &Step) -> bool {
    install_hooks(repo, install).iter().any(|hook| {
        let code = repo.code_of(hook);
        let words = team::split(&code);
        words.iter().any(|word| word.contains("migrat") || *word == "push")
    })
}
