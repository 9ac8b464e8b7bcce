//! Finds the scripts and standard commands that one of the team's tasks runs, as `make test` may run `cargo test`.

use std::collections::{HashMap, HashSet};

use super::Task;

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
            .extend(words.windows(2).map(|pair| (pair[0], pair[1])));
        self.words.extend(words);
    }

    fn has_command_of(&self, task: &Task) -> bool {
        match (task.runner, &task.argv[..]) {
            ("script", _) => self.words.contains(task.name.as_str()),
            ("pytest", _) => self.words.contains("pytest"),
            (_, [program, subcommand, ..]) => self
                .adjacent_pairs
                .contains(&(program.trim_start_matches(['.', '/']), subcommand.as_str())),
            _ => false,
        }
    }
}
