//! Answers questions about the tasks themselves: which there are, what one does, and what can be set on one.

use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::docs::{SnippetSource, is_ci};
use devhelp_workspace::tasks::{Task, vocabulary};
use devhelp_workspace::words::is_listed;
use indexmap::IndexMap;

use super::pattern::Pattern;
use super::question::Question;
use super::repository::{Quote, Repository, in_dir, is_import, name_of};
use super::term::stems;

const MAX_CI_COMMANDS: usize = 15;
const MAX_DESCRIBED_TASKS: usize = 3;
const MAX_LISTED_TASKS: usize = 10;
const MAX_TOKENS: usize = 40;
const MAX_BODY_LINES: usize = 20;
const MAX_CALLED_TASKS: usize = 6;
const MAX_CALLED_BODY_LINES: usize = 3;

/// What a newcomer wants to do first, in order.
const EVERYDAY_CONCEPTS: [&str; 9] = [
    "serve", "dev", "test", "lint", "format", "build", "install", "migrate", "deploy",
];
const TASK_WORDS: &str = "task tasks target targets script scripts recipe recipes command commands";
const RUNNER_WORDS: &str = "make just task npm pnpm yarn bun run rake composer mise tox nox poe cargo mix devhelp";

/// The commands of a CI step that only prepare its machine.
const CI_CHORES: &str = "apt apt-get brew cat cd chmod cp curl echo export git if ls mkdir mv rm set sudo tar wget";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    ci_commands(repository, question)
        .or_else(|| overview(repository, question))
        .or_else(|| describe(repository, question))
}

/// Answers "what does CI run?".
fn ci_commands(repository: &Repository, question: &Question) -> Option<String> {
    let words = "ci pipeline workflow github actions checks pr prs pull request push steps jobs pass";
    let is_asked = question.has("ci pipeline pr prs") && question.opens_with("what whats which");
    if !is_asked || !question.has("run runs do does check checks") || !question.subject_without(words).is_empty() {
        return None;
    }
    let snippets = repository.catalog().snippets().iter();
    let mut steps: Vec<_> = snippets.filter(|snippet| snippet.source == SnippetSource::Ci).collect();
    let checks = Pattern::new(r"(?i)\bci|test|check|lint|build|main|pull");
    steps.sort_by_key(|step| !checks.is_in(name_of(&step.file)));

    let mut sources = IndexMap::new();
    for step in steps {
        for command in &step.commands {
            let program = command.text.split_whitespace().next().unwrap_or_default();
            if !is_listed(program, CI_CHORES) && !command.text.contains('\n') && !command.invocations().is_empty() {
                let source = || format!("{}:{}", step.file, command.line);
                sources
                    .entry(in_dir(&command.dir, &command.text))
                    .or_insert_with(source);
            }
        }
    }
    let job = Pattern::new(r"test|spec|lint|check|fmt|format|build|clippy");
    sources.sort_by_cached_key(|command, _| !job.is_in(command) || command.starts_with("docker"));
    let shown = sources.iter().take(MAX_CI_COMMANDS);
    let lines: Vec<String> = shown
        .map(|(command, source)| format!("{command}  ({source})"))
        .collect();
    let mut answer = format!("CI runs:\n\n{}", repository.indented(&lines.join("\n")));
    if sources.len() > lines.len() {
        answer += &format!("    and {} more\n", sources.len() - lines.len());
    }
    (!lines.is_empty()).then_some(answer)
}

/// Answers "what can I run here?".
fn overview(repository: &Repository, question: &Question) -> Option<String> {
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
    if tasks.iter().any(|task| repository.is_near(task)) {
        tasks.retain(|task| repository.is_near(task));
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

/// Answers "what does X do?" and "how does X differ from Y?", where X and Y are tasks.
fn describe(repository: &Repository, question: &Question) -> Option<String> {
    let compares = question.has("difference differ differs vs versus");
    if !compares && (question.has("where wheres how why") || question.wants_command()) {
        return None;
    }
    let mut tasks = named_tasks(repository, question, compares);
    if !compares {
        // In "npm run build", `run` may be a task too, but the later word is the name.
        tasks = tasks
            .pop()
            .or_else(|| default_task(repository, question))
            .into_iter()
            .collect();
    }
    let tasks = tasks.iter().take(MAX_DESCRIBED_TASKS);
    let parts: Vec<String> = tasks.map(|task| description(repository, task, !compares)).collect();
    (!parts.is_empty()).then(|| parts.join("\n"))
}

/// The task meant by "what does plain make do?".
fn default_task<'a>(repository: &Repository<'a>, question: &Question) -> Option<&'a Task> {
    let general = format!("{RUNNER_WORDS} {TASK_WORDS} plain bare alone itself without no arguments goal");
    if !question.has("what whats which") || !question.subject_without(&general).is_empty() {
        return None;
    }
    let is_meant = |task: &&Task| question.has(task.runner) || question.has("default");
    let tasks = repository.catalog().tasks.iter();
    tasks
        .filter(|task| task.is_default && repository.is_near(task))
        .find(is_meant)
}

fn description(repository: &Repository, task: &Task, with_called: bool) -> String {
    let mut answer = format!("{} ({})", command_line(&task.argv), task.source());
    if let Some(description) = &task.description {
        answer += &format!(": {description}");
    }
    answer = format!("{}\n", visible(&answer));
    answer += &body(repository, task, MAX_BODY_LINES);
    if !with_called {
        return answer;
    }
    for called in called_tasks(repository, task).into_iter().take(MAX_CALLED_TASKS) {
        answer += &format!(
            "It also runs {} ({})\n",
            visible(&called.name),
            visible(&called.source())
        );
        answer += &body(repository, called, MAX_CALLED_BODY_LINES);
    }
    // The docs' line may warn of something that the commands do not show.
    let mentions = repository.catalog().mentions_of(task);
    if let Some(mention) = mentions.iter().find(|mention| !is_ci(&mention.file)) {
        let text = repository.read(&mention.file);
        let line = text.lines().nth(mention.line.saturating_sub(1)).unwrap_or_default();
        if line.contains('`') {
            answer += &repository.show(&[Quote::new(&mention.file, mention.line, line)]);
        }
    }
    answer
}

/// The tasks that the question names as tasks, rather than using their names as ordinary words.
fn named_tasks<'a>(repository: &Repository<'a>, question: &Question, is_any_word_a_name: bool) -> Vec<&'a Task> {
    let catalog = repository.catalog();
    let tokens: Vec<&str> = question.tokens().take(MAX_TOKENS).collect();
    let mut found = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        let before = if position == 0 { "" } else { tokens[position - 1] };
        let after = tokens.get(position + 1).copied().unwrap_or_default();
        let is_after_runner = is_listed(before, RUNNER_WORDS)
            && (before != "run" || position > 1 && is_listed(tokens[position - 2], RUNNER_WORDS));
        let is_marked = is_after_runner
            || (is_any_word_a_name && !is_listed(token, RUNNER_WORDS))
            || is_listed(after, "task target script recipe command")
            || (is_listed(after, "do actually") && question.has("does"))
            || token.contains([':', '-', '_', '/', '.']);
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
        let remoteness = |task: &&Task| (task.dir != repository.here, task.runner != before, task.dir != ".");
        found.extend(candidates.min_by_key(remoteness));
    }
    found
}

fn body(repository: &Repository, task: &Task, max_lines: usize) -> String {
    let code = if task.body.trim().is_empty() && task.declared.is_some() {
        command_line(&task.argv)
    } else {
        task.body.clone()
    };
    let lines: Vec<&str> = code
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("#!") && !is_import(line))
        .collect();
    let mut shown = repository.indented_code(&lines[..lines.len().min(max_lines)].join("\n"), &task.file);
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
    let is_near = |task: &&Task| task.runner == "make" && repository.is_near(task);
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
