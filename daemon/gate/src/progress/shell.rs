//! Reads the commands of a plain shell script, and which of them must have passed if the script did.

use std::path::{Path, PathBuf};

/// With one of these, only running the script would tell which commands decide its status.
const CONTROL: [&str; 12] = [
    "if", "for", "while", "until", "case", "function", "{", "!", "exit", "return", "trap", "eval",
];

#[derive(Debug, PartialEq, Eq)]
pub struct Command {
    pub dir: PathBuf,
    /// Without redirections.
    pub words: Vec<String>,
    /// The script fails if this does. A pipe, `;` or `||` can hide a failure.
    pub decides: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    And,
    Or,
    Pipe,
    Background,
    End,
}

/// Empty for a script that is more than a list of commands.
pub fn commands(script: &str, dir: &Path) -> Vec<Command> {
    read(script, dir).unwrap_or_default()
}

fn read(script: &str, dir: &Path) -> Option<Vec<Command>> {
    let pieces = split(script)?;
    let lists: Vec<_> = pieces
        .split_inclusive(|(_, separator)| *separator == Separator::End)
        .collect();
    let mut dir = dir.to_owned();
    let mut errexit = false;
    let mut pipefail = false;
    let mut commands = Vec::new();
    for (position, list) in lists.iter().enumerate() {
        let has = |wanted| list.iter().any(|(_, separator)| *separator == wanted);
        // `set -e` passes over a failure on the left of `&&`.
        let ends_script = position + 1 == lists.len() || (errexit && !has(Separator::And));
        let counts = ends_script && !has(Separator::Or) && !has(Separator::Background);
        for (text, separator) in *list {
            let words = without_redirections(shlex::split(text)?);
            match words.first().map(String::as_str) {
                None => {}
                Some(word) if CONTROL.contains(&word) => return None,
                Some("cd") => dir = change_dir(&dir, words.get(1)?),
                Some("set") if words.iter().any(|word| word.starts_with('+')) => return None,
                Some("set") => {
                    errexit |= words.iter().any(|word| word.starts_with('-') && word.contains('e'));
                    pipefail |= words.iter().any(|word| word == "pipefail");
                }
                Some(_) => {
                    let decides = counts && (pipefail || *separator != Separator::Pipe);
                    commands.push(Command {
                        dir: dir.clone(),
                        words,
                        decides,
                    });
                }
            }
        }
    }
    Some(commands)
}

/// Each command's text, with what follows it.
fn split(script: &str) -> Option<Vec<(String, Separator)>> {
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut quote = None;
    let mut chars = script.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        if c == '\\' && quote != Some('\'') {
            match chars.next()? {
                '\n' => {}
                escaped => text.extend([c, escaped]),
            }
            continue;
        }
        if quote.is_some() {
            quote.take_if(|open| *open == c);
            text.push(c);
            continue;
        }
        let separator = match c {
            '(' | ')' | '`' => return None,
            '<' if chars.peek() == Some(&'<') => return None,
            '#' if text.is_empty() || text.ends_with(char::is_whitespace) => {
                while chars.next_if(|next| *next != '\n').is_some() {}
                continue;
            }
            '&' if chars.next_if_eq(&'&').is_some() => Separator::And,
            '&' if !text.ends_with(['>', '<']) && chars.peek() != Some(&'>') => Separator::Background,
            '|' if chars.next_if_eq(&'|').is_some() => Separator::Or,
            '|' => Separator::Pipe,
            ';' | '\n' => Separator::End,
            _ => {
                if c == '\'' || c == '"' {
                    quote = Some(c);
                }
                text.push(c);
                continue;
            }
        };
        if !text.trim().is_empty() {
            pieces.push((std::mem::take(&mut text), separator));
        }
    }
    quote.is_none().then_some(pieces)
}

fn without_redirections(words: Vec<String>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let operator = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
        if !operator.starts_with(['<', '>']) {
            kept.push(word);
        } else if operator.ends_with(['<', '>']) {
            // Its file is the next word.
            words.next();
        }
    }
    kept
}

/// As `cd` does it, by the names alone.
pub fn change_dir(dir: &Path, to: &str) -> PathBuf {
    let mut changed = PathBuf::new();
    for part in dir.join(to).components() {
        if part == std::path::Component::ParentDir {
            changed.pop();
        } else {
            changed.push(part);
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bash_fails_whenever_a_deciding_command_does(
            options in select(&["", "set -e\n", "set -o pipefail; ", "set -euo pipefail\n"][..]),
            parts in prop::collection::vec((
                select(&["true", "true 'a;b' >/dev/null", "false", "false 2>&1", "true \"|\""][..]),
                select(&[" && ", " || ", " | ", "; ", "\n", " # && note\n", " & ", " &&\n"][..]),
            ), 0..4),
            last in select(&["true", "false"][..]),
        ) {
            let middle: String = parts.iter().flat_map(|(command, separator)| [*command, *separator]).collect();
            let script = format!("{options}{middle}{last}");
            let found = commands(&script, Path::new("/"));
            prop_assert_eq!(found.len(), parts.len() + 1);
            if found.iter().any(|command| command.decides && command.words[0] == "false") {
                prop_assert!(!std::process::Command::new("bash").args(["-c", &script]).status()?.success());
            }
        }

        #[test]
        fn any_text_is_read_without_a_panic(script in "[a-e '\"\\\\&|;<>#()\n2é-]{0,24}") {
            prop_assert!(commands(&script, Path::new("/")).iter().all(|command| !command.words.is_empty()));
        }
    }
}
