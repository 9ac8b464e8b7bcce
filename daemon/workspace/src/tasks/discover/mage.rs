//! Mage's targets, which are the exported functions of a magefile.

use std::sync::LazyLock;

use regex::Regex;

use super::description::capitalized;
use super::formats::{LineIndex, pattern};
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |dir, name| name == "magefile.go" || (dir.ends_with("magefiles") && name.ends_with(".go")),
    read,
};

/// The comment, the namespace, the name and the body. A function that returns more than an error is no target.
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^((?://.*\n)*)func (?:\((?:\w+ )?([A-Z]\w*)\) )?([A-Z]\w*)\([^)]*\)(?: error)? \{\n((?:\t.*\n|\n)*)")
});

fn read(file: &Source) -> Result<Vec<Task>, String> {
    let text = file.text()?;
    let source = if file.dir_name() == "magefiles" {
        file.seen_from_parent()
    } else {
        file.seen_from(file.dir())
    };
    let lines = LineIndex::new(&text);

    let mut tasks = Vec::new();
    for found in TARGET.captures_iter(&text) {
        let Some(function) = found.get(3) else { continue };
        let name = match found.get(2).map(|namespace| namespace.as_str()) {
            Some(namespace) if text.contains(&format!("{namespace} mg.Namespace")) => {
                format!("{}:{}", uncapitalized(namespace), uncapitalized(function.as_str()))
            }
            Some(_) => continue,
            None => uncapitalized(function.as_str()),
        };
        // By Go's custom, the comment starts with the function's name.
        let comment = found[1].lines().next().map(|line| line.trim_start_matches(['/', ' ']));
        let own_name = format!("{} ", function.as_str());
        tasks.push(Task {
            description: comment.map(|text| capitalized(text.strip_prefix(&own_name).unwrap_or(text))),
            body: found[4].to_owned(),
            ..source.task("mage", &["mage"], &name, lines.line_at(function.start()))
        });
    }
    Ok(tasks)
}

/// Mage ignores the case of a target's name.
fn uncapitalized(name: &str) -> String {
    if !name.contains(char::is_lowercase) {
        return name.to_lowercase();
    }
    let (first, rest) = name.split_at(1);
    first.to_lowercase() + rest
}
