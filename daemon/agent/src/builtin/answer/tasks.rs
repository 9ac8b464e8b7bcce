//! Answers questions about the tasks themselves: which there are, what one does, and what can be set on one.

use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::tasks::{Task, vocabulary};
use devhelp_workspace::words::words;

use super::pattern::Pattern;
use super::question::{Question, is_listed, stems};
use super::repository::{Repository, in_dir};
use crate::builtin::invocation::Invocation;
use crate::builtin::matching::clear_match;

const MAX_LISTED_TASKS: usize = 10;
const MAX_BODY_LINES: usize = 20;
const MAX_CALLED_TASKS: usize = 6;
const MAX_CALLED_BODY_LINES: usize = 3;

/// What a newcomer wants to do first, in order.
const EVERYDAY_CONCEPTS: [&str; 9] = [
    "serve", "dev", "test", "lint", "format", "build", "install", "migrate", "deploy",
];
const TASK_WORDS: &str = "task tasks target targets script scripts recipe recipes command commands";
const RUNNER_WORDS: &str = "make just task npm pnpm yarn bun run rake composer mise tox nox poe cargo mix devhelp";

/// Answers "what can I run here?".
pub fn overview(repository: &Repository, question: &Question) -> Option<String> {
    let asks_for_list = question.has("tasks targets scripts recipes commands")
        || question.has_phrase(&["can i run", "can i do", "can you do", "can you run"]);
    let is_general = question
        .subject_without(&format!(
            "{TASK_WORDS} {RUNNER_WORDS} available exist list useful common"
        ))
        .is_empty();
    if !asks_for_list || !is_general || question.has("where") {
        return None;
    }

    let catalog = repository.catalog();
    let mut tasks: Vec<&Task> = catalog.listed().collect();
    let total = tasks.len();
    let is_near = |task: &&Task| task.dir == "." || task.dir == repository.here;
    if tasks.iter().any(is_near) {
        tasks.retain(is_near);
    }
    tasks.sort_by_cached_key(|task| {
        let concepts = vocabulary::concepts(task.base_name());
        let everyday = EVERYDAY_CONCEPTS.iter().position(|concept| concepts == [*concept]);
        let place = (task.dir != repository.here, task.is_wrapped);
        (
            task.declared.is_none(),
            place,
            everyday.unwrap_or(usize::MAX),
            task.is_standard,
        )
    });
    tasks.truncate(MAX_LISTED_TASKS);

    let width = tasks.iter().map(|task| task.usage().chars().count()).max()?;
    let mut answer = "Run one with `devhelp run TASK`, or ask for it in your own words:\n\n".to_owned();
    for task in &tasks {
        answer += &format!(
            "    {}\n",
            visible(&format!("{:width$}  {}", task.usage(), task.about()))
        );
    }
    if total > tasks.len() {
        answer += &format!("\n`devhelp tasks` lists all {total}.\n");
    }
    Some(answer)
}

/// Answers "what does X do?", where X is a task.
pub fn describe(repository: &Repository, question: &Question) -> Option<String> {
    if !question.has("what whats which explain describe does") || question.has("where how") {
        return None;
    }
    let task = named_task(repository, question)?;

    let mut answer = format!("{} ({})", command_line(&task.argv), task.source());
    if let Some(description) = &task.description {
        answer += &format!(": {description}");
    }
    answer = format!("{}\n", visible(&answer));
    answer += &body(repository, task, MAX_BODY_LINES);
    for called in called_tasks(repository, task).into_iter().take(MAX_CALLED_TASKS) {
        answer += &format!(
            "It also runs {} ({})\n",
            visible(&called.name),
            visible(&called.source())
        );
        answer += &body(repository, called, MAX_CALLED_BODY_LINES);
    }
    Some(answer)
}

/// The task that the question names as a task, rather than using its name as an ordinary word.
fn named_task<'a>(repository: &Repository<'a>, question: &Question) -> Option<&'a Task> {
    let catalog = repository.catalog();
    let tokens: Vec<&str> = question.tokens().collect();
    let mut best = None;
    for (position, token) in tokens.iter().enumerate() {
        let before = if position == 0 { "" } else { tokens[position - 1] };
        let after = tokens.get(position + 1).copied().unwrap_or_default();
        let is_after_runner = is_listed(before, RUNNER_WORDS)
            && (before != "run" || position > 1 && is_listed(tokens[position - 2], RUNNER_WORDS));
        let is_its_subject = is_listed(after, "do does actually") && !question.wants_command();
        let is_marked = is_after_runner
            || is_its_subject
            || (is_listed(after, "task target script recipe") && !question.wants_command())
            || (token.contains([':', '-', '_', '/', '.']) && !question.wants_command());
        if !is_marked {
            continue;
        }
        let name = token.trim_start_matches("./");
        let is_named = |task: &&Task| task.id == name || task.name == name || task.name.ends_with(&format!("/{name}"));
        let candidates = catalog
            .tasks
            .iter()
            .filter(|task| task.name.contains(name) || task.id == name)
            .filter(is_named);
        let nearest =
            candidates.min_by_key(|task| (task.dir != repository.here, task.runner != before, task.dir != "."));
        // In "npm run build", `run` may be a task too, but the later word is the name.
        best = nearest.or(best);
    }
    best
}

fn body(repository: &Repository, task: &Task, max_lines: usize) -> String {
    let code = if task.body.trim().is_empty() && task.declared.is_some() {
        command_line(&task.argv)
    } else {
        task.body.clone()
    };
    let lines: Vec<&str> = code
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("#!"))
        .collect();
    let mut shown = repository.indented(&lines[..lines.len().min(max_lines)].join("\n"));
    if lines.len() > max_lines {
        shown += "    …\n";
    }
    shown
}

fn called_tasks<'a>(repository: &Repository<'a>, task: &Task) -> Vec<&'a Task> {
    let needs = task.declared.as_ref().map_or(&[][..], |declared| &declared.needs);
    let is_called = |other: &&Task| {
        let is_sibling = other.runner == task.runner && other.dir == task.dir;
        other.id != task.id && (needs.contains(&other.id) || is_sibling && task.calls.contains(&other.name))
    };
    repository.catalog().tasks.iter().filter(is_called).collect()
}

/// Answers "how do I change X?" where X is a variable of a Makefile, which the command line can override.
pub fn with_variable(repository: &Repository, question: &Question) -> Option<String> {
    let setting_words = "override different another custom pass specify value default server";
    let subject = question.subject_without(setting_words);
    if !question.has("how can") || !question.has("change set override different another specify") || subject.is_empty()
    {
        return None;
    }
    let reference = Pattern::new(r"\$[({](\w+)[)}]");
    let is_meant = |name: &&str| {
        let name = stems(name);
        name.len() == subject.len() && subject.iter().all(|term| name.contains(&term.stem))
    };
    let is_near = |task: &&Task| task.runner == "make" && (task.dir == repository.here || task.dir == ".");
    for task in repository.catalog().listed().filter(is_near) {
        let Some(name) = reference.groups(&task.body).find(is_meant) else {
            continue;
        };
        let assignment = Pattern::new(&format!(r"^(?:export\s+)?{name}\s*[?:]?="));
        let mut assignments = repository.lines(&task.file, |line| assignment.is_in(line));
        assignments.truncate(1);
        let command = in_dir(&task.dir, &command_line(&task.argv));
        return Some(format!(
            "    {command} {name}=VALUE\n\n{}",
            repository.show(&assignments)
        ));
    }
    None
}

/// The task that answers "what is deployed?" or "is it running?". Only running it can tell.
pub fn status_task<'a>(repository: &Repository<'a>, question: &Question) -> Option<Invocation<'a>> {
    let asks_state = question.has("deployed live healthy")
        || question.has_phrase(&["is running", "s running", "are running", "status of"]);
    if !asks_state || !question.has("what whats which is are") || question.has("how where why port") {
        return None;
    }
    let catalog = repository.catalog();
    let is_status = |task: &&Task| {
        task.name.contains("status") || words(&task.name).iter().any(|word| word == "ps" || word == "health")
    };
    let is_about_deploys = question.has("deployed live");
    let fits = |task: &&Task| {
        let about = format!("{} {}", task.name, task.about()).to_lowercase();
        let is_deploy = ["deploy", "release", "prod", "staging", "kubectl", "helm"]
            .iter()
            .any(|word| about.contains(word));
        task.name == "status"
            || if is_about_deploys {
                is_deploy
            } else {
                !about.contains("migrat")
            }
    };
    let task = catalog
        .listed()
        .filter(is_status)
        .filter(fits)
        .min_by_key(|task| task.is_standard)?;
    let matched = clear_match(catalog, question.text, &repository.here).filter(|found| found.task.id == task.id);
    Some(matched.unwrap_or_else(|| Invocation::suggested(task, question.text)))
}
