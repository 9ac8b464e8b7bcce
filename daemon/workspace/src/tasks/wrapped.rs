//! Finds the scripts and standard commands that one of the team's tasks runs, as `make test` may run `cargo test`.

use std::collections::{HashMap, HashSet};

use super::{Task, is_in};
use crate::shell;
use crate::words::words;

/// These tools have one job, so any call of one does that job, whatever its arguments.
const SINGLE_PURPOSE_TOOLS: &str = "pytest unittest black isort flake8 pylint mypy pyright rspec rubocop phpunit pest \
    pint phpstan psalm phpcs tsc golangci-lint eslint prettier jest vitest standardrb brakeman bandit codespell";
/// A standard command, and the programs that do its job in its place.
const STAND_INS: [(&str, &str); 5] = [
    ("go vet", "golangci-lint staticcheck"),
    ("go fmt", "gofmt gofumpt goimports"),
    ("go test", "gotestsum ginkgo"),
    ("cargo test", "nextest"),
    ("pre-commit run", "prek"),
];
/// A script with one of these words in its name is the team's way to do that job. Others only use a tool on their way.
const JOB_WORDS: &str = "test tests lint format fmt check typecheck";
/// Words that only lead up to the tool, as in `uv run python -m`.
const LAUNCHER_WORDS: [&str; 11] = [
    "uv", "poetry", "pdm", "pipenv", "run", "bundle", "exec", "python", "python3", "php", "-m",
];

/// The words in the code of the team's tasks of one directory.
#[derive(Default)]
struct UsedWords<'a> {
    words: HashSet<&'a str>,
    adjacent_pairs: HashSet<(&'a str, &'a str)>,
}

/// Sets [`Task::is_wrapped`].
pub fn mark_wrapped(tasks: &mut [Task]) {
    for position in wrapped_positions(tasks) {
        tasks[position].is_wrapped = true;
    }
}

fn wrapped_positions(tasks: &[Task]) -> Vec<usize> {
    // Most directories of a monorepo have nothing to wrap, so their tasks are not read.
    let mut words_by_dir = HashMap::<&str, UsedWords>::new();
    for task in tasks.iter().filter(|task| can_be_wrapped(task)) {
        words_by_dir.entry(&task.dir).or_default();
    }
    for task in tasks.iter().filter(|task| !can_be_wrapped(task) && !task.private) {
        if let Some(used) = words_by_dir.get_mut(task.dir.as_str()) {
            used.add_code_of(task);
        }
    }

    // A script can wrap a standard command, but no other script, so this is settled before their code is added.
    let is_wrapped_script = |task: &Task| words_by_dir[task.dir.as_str()].words.contains(task.name.as_str());
    let scripts = (0..tasks.len()).filter(|&position| tasks[position].runner == "script");
    let mut positions: Vec<usize> = scripts
        .filter(|&position| is_wrapped_script(&tasks[position]))
        .collect();

    for task in tasks.iter().filter(|task| is_script_for_job(task)) {
        words_by_dir.entry(&task.dir).or_default().add_code_of(task);
    }
    for hooks in tasks
        .iter()
        .filter(|task| task.runner == "pre-commit" && task.name == "pre-commit")
    {
        let used = words_by_dir.entry(&hooks.dir).or_default();
        if used.has_command_of(hooks) {
            used.add_code_of(hooks);
        }
    }

    let is_wrapped =
        |task: &Task| task.is_standard && can_be_wrapped(task) && words_by_dir[task.dir.as_str()].has_command_of(task);
    positions.extend((0..tasks.len()).filter(|&position| is_wrapped(&tasks[position])));
    positions
}

fn is_script_for_job(task: &Task) -> bool {
    task.runner == "script" && !task.private && words(task.base_name()).iter().any(|word| is_in(JOB_WORDS, word))
}

fn can_be_wrapped(task: &Task) -> bool {
    task.runner == "script" || (task.is_standard && !task.installs && task.runner != "compose")
}

impl<'a> UsedWords<'a> {
    fn add_code_of(&mut self, task: &'a Task) {
        let words: Vec<&str> = [&task.body, &task.expanded]
            .into_iter()
            .flat_map(|code| code.lines())
            .filter(|line| !only_talks(line))
            .flat_map(str::split_whitespace)
            // A variable can hold the folder of a program, as in `${PREFIX}ruff`.
            .map(|word| word.rsplit_once('}').map_or(word, |(_, rest)| rest))
            .map(|word| word.trim_start_matches(['@', '.', '/']))
            .collect();
        self.adjacent_pairs
            .extend(words.windows(2).map(|pair| (file_name(pair[0]), pair[1])));
        self.words.extend(words.iter().map(|word| file_name(word)));
        self.words.extend(words);
    }

    fn has_command_of(&self, task: &Task) -> bool {
        if SINGLE_PURPOSE_TOOLS.split_whitespace().any(|tool| tool == task.runner) {
            return self.words.contains(task.runner);
        }

        // A launcher is itself the tool in a command such as `uv build`.
        let is_launcher = |word: &&String| *word != task.runner && LAUNCHER_WORDS.contains(&file_name(word));
        let mut words = task.argv.iter().skip_while(is_launcher);
        match (words.next(), words.next()) {
            (Some(program), Some(subcommand)) => {
                let command = (file_name(program), subcommand.as_str());
                self.adjacent_pairs.contains(&command) || self.has_stand_in_for(command)
            }
            _ => false,
        }
    }

    fn has_stand_in_for(&self, command: (&str, &str)) -> bool {
        let known = STAND_INS
            .iter()
            .find(|(standard, _)| standard.split_once(' ') == Some(command));
        known.is_some_and(|(_, programs)| programs.split(' ').any(|program| self.words.contains(program)))
    }
}

/// Whether a line is a comment or a message, either of which may name a tool that does not run.
fn only_talks(line: &str) -> bool {
    let code = shell::strip_recipe_prefix(line.trim_start());
    code.starts_with('#') || (code.starts_with("echo ") && !code.contains(['&', ';', '|']))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
