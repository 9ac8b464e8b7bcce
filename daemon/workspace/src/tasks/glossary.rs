//! General knowledge of what programs and task names mean, which a repository's own text takes for granted.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::tasks::Task;
use crate::words::words;

const MAX_MEANINGS: usize = 4;
/// The start of a body says what a task is for. A long script goes on to run everything.
const MAX_BODY_BYTES: usize = 600;

/// These words say something in a name, but in a command they are mostly a path or a step on the way.
const NAME_ONLY_WORDS: [&str; 12] = [
    "install", "setup", "build", "dist", "docs", "doc", "version", "test", "tests", "dev", "package", "up",
];

/// An entry of `glossary.txt`.
#[derive(PartialEq)]
pub struct Meaning {
    /// The programs and task names that have this meaning, separated by spaces.
    names: &'static str,
    pub text: &'static str,
    /// Ways in which people ask for such a task.
    pub requests: Vec<&'static str>,
}

static ENTRIES: LazyLock<Vec<Meaning>> = LazyLock::new(|| parse(include_str!("glossary.txt")));

static ENTRIES_BY_NAME: LazyLock<HashMap<&str, &Meaning>> = LazyLock::new(|| {
    ENTRIES
        .iter()
        .flat_map(|entry| entry.names.split(' ').map(move |name| (name, entry)))
        .collect()
});

/// An entry is a line `NAMES: TEXT`, followed by an indented line for each request.
fn parse(glossary: &'static str) -> Vec<Meaning> {
    let mut entries = Vec::<Meaning>::new();
    for line in glossary.lines().filter(|line| !line.starts_with('#')) {
        if let Some(request) = line.strip_prefix("  ")
            && let Some(entry) = entries.last_mut()
        {
            entry.requests.push(request);
        } else if let Some((names, text)) = line.split_once(": ") {
            entries.push(Meaning {
                names,
                text,
                requests: Vec::new(),
            });
        }
    }
    entries
}

/// The texts of the meanings, as one.
pub fn joined(meanings: &[&Meaning]) -> String {
    let texts: Vec<&str> = meanings.iter().map(|meaning| meaning.text).collect();
    texts.join("; ")
}

/// What the words of the task's name mean, and then what its commands do.
pub fn meanings(task: &Task) -> Vec<&'static Meaning> {
    let mut found = Vec::new();
    let mut look_up = |word: &str| {
        if let Some(&meaning) = ENTRIES_BY_NAME.get(word)
            && !found.contains(&meaning)
        {
            found.push(meaning);
        }
    };

    look_up(&task.base_name().to_lowercase());
    for word in words(task.base_name()) {
        look_up(&word);
    }

    let code = task.code();
    let code_start = code[..code.floor_char_boundary(MAX_BODY_BYTES)].to_lowercase();
    for word in command_words(&code_start) {
        look_up(word);
    }

    // A task that only calls others does what they do.
    if task.body.trim().is_empty() {
        for word in task.calls.iter().flat_map(|called| words(called)) {
            look_up(&word);
        }
    }
    found.truncate(MAX_MEANINGS);
    found
}

fn command_words(code: &str) -> impl Iterator<Item = &str> {
    code.lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-'))
        .map(|word| word.trim_start_matches('-'))
        .filter(|word| !NAME_ONLY_WORDS.contains(word))
}
