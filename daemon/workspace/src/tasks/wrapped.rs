//! Finds the scripts and standard commands that one of the team's tasks runs, as `make test` may run `cargo test`.

use std::collections::{HashMap, HashSet};

use super::Task;

/// These tools have one job, so any call of one does that job, whatever its arguments.
const SINGLE_PURPOSE_TOOLS: &str = "pytest unittest black isort flake8 pylint mypy pyright rspec rubocop phpunit pest \
    pint phpstan psalm phpcs tsc golangci-lint";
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

    let is_wrapped = |task: &Task| can_be_wrapped(task) && words_by_dir[task.dir.as_str()].has_command_of(task);
    (0..tasks.len())
        .filter(|&position| is_wrapped(&tasks[position]))
        .collect()
}

fn can_be_wrapped(task: &Task) -> bool {
    task.runner == "script" || (task.is_standard && !task.installs && task.runner != "compose")
}

impl<'a> UsedWords<'a> {
    fn add_code_of(&mut self, task: &'a Task) {
        let words: Vec<&str> = [&task.body, &task.expanded]
            .into_iter()
            .flat_map(|code| code.split_whitespace())
            .map(|word| word.trim_start_matches(['@', '.', '/']))
            .collect();
        self.adjacent_pairs
            .extend(words.windows(2).map(|pair| (file_name(pair[0]), pair[1])));
        self.words.extend(words.iter().map(|word| file_name(word)));
        self.words.extend(words);
    }

    fn has_command_of(&self, task: &Task) -> bool {
        if task.runner == "script" {
            return self.words.contains(task.name.as_str());
        }
        if SINGLE_PURPOSE_TOOLS.split_whitespace().any(|tool| tool == task.runner) {
            return self.words.contains(task.runner);
        }

        // A launcher is itself the tool in a command such as `uv build`.
        let is_launcher = |word: &&String| *word != task.runner && LAUNCHER_WORDS.contains(&file_name(word));
        let mut words = task.argv.iter().skip_while(is_launcher);
        match (words.next(), words.next()) {
            (Some(program), Some(subcommand)) => {
                self.adjacent_pairs.contains(&(file_name(program), subcommand.as_str()))
            }
            _ => false,
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
