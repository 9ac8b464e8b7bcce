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
/// A task for one of these takes other steps on its way. That `test` migrates does not make it the way to migrate.
const LARGER_JOBS: [&str; 8] = [
    "test",
    "setup",
    "bootstrap",
    "reset",
    "release",
    "deploy",
    "publish",
    "install",
];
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

/// Those of the tasks for each of the [`LARGER_JOBS`], and under `None` those of the other tasks.
type WordsByJob<'a> = HashMap<Option<&'static str>, UsedWords<'a>>;

/// Sets [`Task::is_wrapped`].
pub fn mark_wrapped(tasks: &mut [Task]) {
    for position in wrapped_positions(tasks) {
        tasks[position].is_wrapped = true;
    }
}

fn wrapped_positions(tasks: &[Task]) -> Vec<usize> {
    // Most directories of a monorepo have nothing to wrap, so their tasks are not read.
    let mut dirs = HashMap::<&str, WordsByJob>::new();
    for task in tasks.iter().filter(|task| can_be_wrapped(task)) {
        dirs.entry(&task.dir).or_default();
    }
    for task in tasks.iter().filter(|task| !can_be_wrapped(task) && !task.private) {
        if let Some(by_job) = dirs.get_mut(task.dir.as_str()) {
            by_job.entry(larger_job_of(task)).or_default().add_code_of(task);
        }
    }

    // A script can wrap a standard command, but no other script, so this is settled before their code is added.
    let mut positions = Vec::new();
    for (position, script) in tasks.iter().enumerate().filter(|(_, task)| task.runner == "script") {
        let mut by_job = dirs[script.dir.as_str()].values();
        if by_job.any(|used| used.words.contains(script.name.as_str())) {
            positions.push(position);
        }
    }
    for script in tasks.iter().filter(|task| is_script_for_job(task)) {
        let by_job = dirs.entry(&script.dir).or_default();
        by_job.entry(larger_job_of(script)).or_default().add_code_of(script);
    }
    for hooks in tasks
        .iter()
        .filter(|task| task.runner == "pre-commit" && task.name == "pre-commit")
    {
        for used in dirs.entry(&hooks.dir).or_default().values_mut() {
            if used.has_command_of(hooks) {
                used.add_code_of(hooks);
            }
        }
    }

    for (position, task) in tasks.iter().enumerate() {
        if !task.is_standard || !can_be_wrapped(task) {
            continue;
        }
        let by_job = &dirs[task.dir.as_str()];
        let mut wrappers = [None, larger_job_of(task)]
            .into_iter()
            .filter_map(|job| by_job.get(&job));
        if wrappers.any(|used| used.has_command_of(task)) {
            positions.push(position);
        }
    }
    positions
}

fn larger_job_of(task: &Task) -> Option<&'static str> {
    // These files say how a platform starts the project, and not how people do.
    if ["procfile", "devcontainer", "compose"].contains(&task.runner) {
        return Some(task.runner);
    }
    let name = task.base_name();
    let job = LARGER_JOBS.into_iter().find(|job| name.contains(job));
    // `coverage` runs the tests.
    job.or(name.contains("cover").then_some("test"))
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
                // A name such as `db:seed` is one tool's own, so a variable may stand for the program.
                let is_telling = subcommand.contains(':') && self.words.contains(subcommand.as_str());
                is_telling || self.adjacent_pairs.contains(&command) || self.has_stand_in_for(command)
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
