//! General knowledge of what programs and task names mean, which a repository's own text takes for granted.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::tasks::Task;
use crate::words::words;

const MOST_MEANINGS: usize = 4;
/// The start of a body says what a task is for; a long script goes on to run everything.
const LONGEST_BODY: usize = 600;

#[derive(PartialEq)]
pub struct Meaning {
    names: &'static str,
    pub text: &'static str,
    /// Ways in which people ask for it.
    pub requests: Vec<&'static str>,
}

static ENTRIES: LazyLock<Vec<Meaning>> = LazyLock::new(|| {
    let mut entries = Vec::<Meaning>::new();
    for line in include_str!("glossary.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        match (line.strip_prefix("  "), entries.last_mut()) {
            (Some(request), Some(last)) => last.requests.push(request),
            _ => entries.extend(line.split_once(": ").map(|(names, text)| Meaning {
                names,
                text,
                requests: Vec::new(),
            })),
        }
    }
    entries
});

static MEANINGS: LazyLock<HashMap<&str, &Meaning>> = LazyLock::new(|| {
    ENTRIES
        .iter()
        .flat_map(|entry| entry.names.split(' ').map(move |name| (name, entry)))
        .collect()
});

pub fn joined(meanings: &[&Meaning]) -> String {
    meanings
        .iter()
        .map(|meaning| meaning.text)
        .collect::<Vec<_>>()
        .join("; ")
}

/// What the words of the task's name mean, and then what its commands do.
pub fn meanings(task: &Task) -> Vec<&'static Meaning> {
    // These say something in a name, but in a command they are mostly a path or a step on the way.
    const ONLY_IN_NAMES: [&str; 12] = [
        "install", "setup", "build", "dist", "docs", "doc", "version", "test", "tests", "dev", "package", "up",
    ];
    let body = task.code();
    let body = body[..body.floor_char_boundary(LONGEST_BODY)].to_lowercase();
    let lines = body.lines().filter(|line| !line.trim_start().starts_with('#'));
    let programs = lines
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-'))
        .map(|word| word.trim_start_matches('-'));
    let name = [vec![task.telling_name().to_lowercase()], words(task.telling_name())].concat();
    let mut found = Vec::new();
    for word in name
        .iter()
        .map(String::as_str)
        .chain(programs.filter(|word| !ONLY_IN_NAMES.contains(word)))
    {
        found.extend(MEANINGS.get(word).filter(|meaning| !found.contains(*meaning)));
    }
    // A task that only calls others does what they do.
    for word in task
        .calls
        .iter()
        .filter(|_| task.body.trim().is_empty())
        .flat_map(|called| words(called))
    {
        found.extend(MEANINGS.get(word.as_str()).filter(|meaning| !found.contains(*meaning)));
    }
    found.truncate(MOST_MEANINGS);
    found
}
