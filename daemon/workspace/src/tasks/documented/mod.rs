//! Makes tasks of the commands that contributors' docs and CI steps run, where no task has that command yet.

mod audience;
mod hazards;
mod naming;
mod tools;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use audience::Audience;

use super::Task;
use super::discover::environment::in_environment_of;
use super::ids::short_id;
use super::mentions::CommandIndex;
use crate::docs::{self, Invocation, Snippet, SnippetCommand, SnippetSource, is_assignment};
use crate::shell::{self, Operator};

pub const DOCS_RUNNER: &str = "docs";
pub const CI_RUNNER: &str = "ci";

const MAX_DOCS_TASKS: usize = 20;
const MAX_CI_TASKS: usize = 10;
/// How many tasks of one directory may have the same program and subcommand.
const MAX_VARIANTS: usize = 2;
const MAX_COMMAND_BYTES: usize = 240;

/// A command that is fit to be a task.
struct Candidate<'a> {
    snippet: &'a Snippet,
    command: SnippetCommand,
    /// The command, after the variables that its block exports.
    text: String,
    /// What its first part runs.
    invocation: Invocation,
}

/// Adds the documented tasks to `tasks`, whose ids are already assigned and stay as they are.
pub fn add_documented(root: &Path, doc_files: &[String], tasks: &mut Vec<Task>) {
    let snippets = docs::read_snippets(root, &audience::files_to_read(root, doc_files, tasks));
    let candidates: Vec<Candidate> = snippets
        .iter()
        .flat_map(|snippet| candidates_in(root, snippet))
        .collect();
    if candidates.is_empty() {
        return;
    }

    let nearby = tasks_near(&candidates, tasks);
    let mut collector = Collector::new(root, &nearby, &candidates);
    for candidate in &candidates {
        collector.consider(candidate);
    }
    let mut added = collector.added;
    assign_free_ids(tasks, &mut added);
    tasks.append(&mut added);
}

fn candidates_in<'a>(root: &Path, snippet: &'a Snippet) -> Vec<Candidate<'a>> {
    let audience = Audience::of(snippet);
    let mut candidates = Vec::new();
    if snippet.source == SnippetSource::Inline || audience == Audience::Nobody {
        return candidates;
    }

    // Without the variables that the block exports, a command could do something else, such as reset another database.
    let mut exported = String::new();
    for command in &snippet.commands {
        if let Some(assignments) = command.text.strip_prefix("export ") {
            if command.has_placeholder || !is_self_contained(assignments) || !is_assignment(assignments) {
                break;
            }
            exported.extend([assignments, " "]);
            continue;
        }

        let text = format!("{exported}{}", command.text.trim_end_matches(';'));
        let mut invocations = command.invocations();
        let is_fit = !command.has_placeholder
            && is_self_contained(&text)
            && (exported.is_empty() || invocations.len() == 1)
            && !invocations.is_empty()
            && invocations.iter().all(|invocation| {
                let is_unwanted = audience.is_product(root, snippet, invocation)
                    || hazards::is_hazardous(invocation)
                    || (snippet.source == SnippetSource::Ci && tools::is_about_ci_machine(invocation));
                !is_unwanted && tools::is_work_in_repository(root, &command.dir, invocation, audience)
            });
        if is_fit && let Some(dir) = tools::working_dir(root, &command.dir, &invocations[0]) {
            candidates.push(Candidate {
                snippet,
                command: SnippetCommand { dir, ..command.clone() },
                text,
                invocation: invocations.swap_remove(0),
            });
        }
    }
    candidates
}

/// Whether the text is one command, or several joined by `&&`, that needs no variable, redirection or privilege.
fn is_self_contained(text: &str) -> bool {
    if text.len() > MAX_COMMAND_BYTES || text.contains(['$', '`', '\n', '~']) {
        return false;
    }
    let script = shell::parse(text);
    script.is_simple_list
        && script.commands.iter().all(|command| {
            command.redirections.is_empty()
                && matches!(command.terminator, Operator::And | Operator::Sequence)
                && !command.words.iter().any(|word| word == "sudo")
        })
}

/// The tasks in the directories and packages that the candidates name. A monorepo has thousands of others.
fn tasks_near(candidates: &[Candidate], tasks: &[Task]) -> Vec<Task> {
    let mut places: HashSet<&str> = HashSet::from(["."]);
    for Candidate {
        command, invocation, ..
    } in candidates
    {
        places.insert(&command.dir);
        places.extend(invocation.arguments.iter().map(|word| place_in(word)));
        places.extend(Path::new(&invocation.path).ancestors().filter_map(Path::to_str));
    }
    places.remove("");
    let is_near = |task: &&Task| places.contains(task.dir.as_str()) || places.contains(task.package.as_str());
    tasks.iter().filter(is_near).cloned().collect()
}

struct Collector<'a> {
    root: &'a Path,
    nearby: &'a [Task],
    index: CommandIndex<'a>,
    candidates: &'a [Candidate<'a>],
    /// Each directory and command that already has a task.
    known: HashSet<(String, Vec<String>)>,
    variants: HashMap<(&'a str, String), usize>,
    added: Vec<Task>,
}

impl<'a> Collector<'a> {
    fn new(root: &'a Path, nearby: &'a [Task], candidates: &'a [Candidate<'a>]) -> Self {
        let mut known = HashSet::new();
        for task in nearby {
            known.insert((task.dir.clone(), essence(Invocation::of(&task.argv))));
            if task.code().len() <= MAX_COMMAND_BYTES {
                let code = shell::strip_recipe_prefix(task.code());
                known.insert((task.dir.clone(), essence(Invocation::all_in(code))));
            }
        }
        Self {
            root,
            nearby,
            index: CommandIndex::new(nearby, |_| true),
            candidates,
            known,
            variants: HashMap::new(),
            added: Vec::new(),
        }
    }

    /// What the tasks in `dir` run that have `tool` as their program and subcommands.
    fn invocations_of_tool(&self, tool: &str, dir: &str) -> Vec<Invocation> {
        let in_dir = self.nearby.iter().filter(|task| task.dir == dir);
        in_dir
            .filter_map(|task| Invocation::of(&task.argv))
            .filter(|own| naming::tool_name(own) == tool)
            .collect()
    }

    fn consider(&mut self, candidate: &'a Candidate<'a>) {
        let Candidate { snippet, command, .. } = candidate;
        let (runner, limit) = match snippet.source {
            SnippetSource::Ci => (CI_RUNNER, MAX_CI_TASKS),
            _ => (DOCS_RUNNER, MAX_DOCS_TASKS),
        };
        let is_full = self.added.iter().filter(|task| task.runner == runner).count() >= limit;
        if is_full || !self.known.insert((command.dir.clone(), essence(command.invocations()))) {
            return;
        }

        let varied: Vec<&Task> = self
            .index
            .tasks_run_by(command)
            .iter()
            .map(|at| &self.nearby[*at])
            .collect();
        let label = naming::label_of(candidate, self.candidates);
        let is_worth_a_task = if varied.is_empty() {
            !tools::names_missing_task(self.root, &command.dir, command)
        } else {
            varied.iter().all(|task| differs_usefully(candidate, &label, task))
        };
        if !is_worth_a_task {
            return;
        }

        let tool = naming::tool_name(&candidate.invocation);
        let namesakes = self.invocations_of_tool(&tool, &command.dir);
        let arguments = &candidate.invocation.arguments;
        let is_shorter_form = |own: &Invocation| arguments.iter().all(|word| own.arguments.contains(word));
        if namesakes.iter().any(is_shorter_form) {
            return;
        }

        let variants = self.variants.entry((&command.dir, tool)).or_default();
        *variants += 1;
        let is_free = |name: &String| {
            !self
                .added
                .iter()
                .any(|task| task.dir == command.dir && task.name == *name)
        };
        let name = naming::names_for(candidate, &label, !namesakes.is_empty())
            .into_iter()
            .find(is_free);
        let Some(name) = name.filter(|_| *variants <= MAX_VARIANTS) else {
            return;
        };
        self.added.push(Task {
            name,
            runner,
            dir: command.dir.clone(),
            argv: argv_for(self.root, candidate),
            description: label.description,
            file: snippet.file.clone(),
            line: command.line,
            body: candidate.text.clone(),
            is_wrapped: !varied.is_empty(),
            ..Task::default()
        });
    }
}

/// The words by which two spellings of one command, such as `./gradlew test` and `gradle test`, are equal.
fn essence(invocations: impl IntoIterator<Item = Invocation>) -> Vec<String> {
    let mut words = Vec::new();
    for invocation in invocations.into_iter().map(tools::usual_spelling) {
        words.push(invocation.program);
        words.extend(invocation.arguments);
    }
    words
}

/// The folder or package that an argument such as `./web/` or `--filter=web` may name.
fn place_in(argument: &str) -> &str {
    let value = argument.rsplit('=').next().unwrap_or(argument);
    value.trim_start_matches("./").trim_end_matches('/')
}

/// Whether a command that runs `task` with other arguments does another job, such as running one suite of the tests.
fn differs_usefully(candidate: &Candidate, label: &naming::Label, task: &Task) -> bool {
    let Some(own) = Invocation::of(&task.argv) else {
        return false;
    };
    let arguments = &candidate.invocation.arguments;
    // `make -C web build` only says where the task is.
    let is_place = |word: &str| place_in(word) == task.dir || place_in(word) == task.package;
    let is_new = |word: &String| !own.arguments.contains(word) && !is_place(word);

    let mut adds_option_value = false;
    let mut adds_operand = false;
    for (position, word) in arguments.iter().enumerate() {
        if is_new(word) && !word.starts_with('-') {
            let follows_option = position > 0 && arguments[position - 1].starts_with('-');
            adds_option_value |= follows_option;
            adds_operand |= !follows_option;
        }
    }
    if candidate.command.invocations().len() > 1 {
        false
    } else if candidate.snippet.source == SnippetSource::Ci {
        // CI's options are for its own machines and reports.
        adds_operand && label.is_specific && (task.is_standard || task.runner == "script")
    } else if task.is_standard {
        adds_operand || (adds_option_value && label.description.is_some())
    } else {
        // With nothing said about them, other arguments to one of the team's tasks are only an example.
        (adds_operand || adds_option_value) && label.is_specific
    }
}

fn argv_for(root: &Path, candidate: &Candidate) -> Vec<String> {
    let mut commands = shell::parse(&candidate.text).commands;
    let needs_shell =
        commands.len() > 1 || (candidate.command.argv.is_none() && candidate.text.contains(['*', '?', '{']));
    if needs_shell {
        // The task's arguments reach the last command as arguments, and are never read as shell.
        let script = format!("{} \"$@\"", candidate.text);
        return ["bash", "-c", &script, "bash"].map(str::to_owned).to_vec();
    }
    let mut words = commands.swap_remove(0).words;
    if words.first().is_some_and(|word| is_assignment(word)) {
        words.insert(0, "env".to_owned());
    }
    let program = words.iter().position(|word| word != "env" && !is_assignment(word));
    let command = words.split_off(program.unwrap_or(0));
    words.extend(in_environment_of(root, &candidate.command.dir, command));
    words
}

/// Gives each added task an id by which no existing task is found, from any directory.
fn assign_free_ids(existing: &[Task], added: &mut [Task]) {
    let mut taken: HashSet<&str> = HashSet::new();
    for task in existing {
        taken.extend([task.id.as_str(), task.name.as_str()]);
        taken.extend(task.aliases.iter().map(String::as_str));
    }
    for task in added {
        let short = short_id(task);
        let qualified = format!("{}:{short}", task.runner);
        let shares_name = existing
            .iter()
            .any(|other| other.name == task.name && other.dir == task.dir);
        task.id = if !shares_name && !taken.contains(short.as_str()) {
            short
        } else if !taken.contains(qualified.as_str()) && !existing.iter().any(|other| other.dir == task.runner) {
            qualified
        } else {
            format!("{}:{}:{}", task.runner, task.dir, task.name)
        };
    }
}
