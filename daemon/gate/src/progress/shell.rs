//! Works out which commands of a simple shell script must have passed if the script did.

use std::path::{Component, Path, PathBuf};

use devhelp_workspace::shell::{self, Operator};

/// After one of these words, only running the script would tell which commands set its exit code.
const CONTROL_FLOW_WORDS: [&str; 12] = [
    "if", "for", "while", "until", "case", "function", "{", "!", "exit", "return", "trap", "eval",
];

#[derive(Debug, PartialEq, Eq)]
pub struct Command {
    pub dir: PathBuf,
    /// The program and its arguments, without redirections.
    pub words: Vec<String>,
    /// Whether the script fails if this command does. A pipe, `;` or `||` can hide a failure.
    pub fails_script: bool,
}

/// The commands that `script` runs, starting in `dir`. The result is empty if the script is more than a simple list.
pub fn commands(script: &str, dir: &Path) -> Vec<Command> {
    try_commands(script, dir).unwrap_or_default()
}

fn try_commands(text: &str, start_dir: &Path) -> Option<Vec<Command>> {
    let script = shell::parse(text);
    if !script.is_simple_list {
        return None;
    }
    let statements: Vec<&[shell::Command]> = script
        .commands
        .split_inclusive(|command| command.terminator == Operator::Sequence)
        .collect();

    let mut dir = start_dir.to_owned();
    let mut options = ShellOptions::default();
    let mut commands = Vec::new();
    for (position, statement) in statements.iter().enumerate() {
        let is_last = position + 1 == statements.len();
        let can_fail_script = (is_last || options.exits_on_failure_of(statement)) && !hides_failures(statement);

        for command in *statement {
            let words = &command.words;
            let Some(program) = words.first() else {
                continue;
            };
            match program.as_str() {
                word if CONTROL_FLOW_WORDS.contains(&word) => return None,
                "cd" => dir = change_dir(&dir, words.get(1)?),
                // `set +e` and its like turn options off, which is not tracked.
                "set" if words.iter().any(|word| word.starts_with('+')) => return None,
                "set" => options.turn_on(words),
                _ => commands.push(Command {
                    dir: dir.clone(),
                    words: words.clone(),
                    fails_script: can_fail_script && (options.pipefail || command.terminator != Operator::Pipe),
                }),
            }
        }
    }
    Some(commands)
}

#[derive(Default)]
struct ShellOptions {
    errexit: bool,
    pipefail: bool,
}

impl ShellOptions {
    /// Applies the words of a `set` command.
    fn turn_on(&mut self, words: &[String]) {
        self.errexit |= words.iter().any(|word| word.starts_with('-') && word.contains('e'));
        self.pipefail |= words.iter().any(|word| word == "pipefail");
    }

    fn exits_on_failure_of(&self, statement: &[shell::Command]) -> bool {
        // `set -e` ignores a failure on the left of `&&`.
        self.errexit && !has_operator(statement, Operator::And)
    }
}

fn hides_failures(statement: &[shell::Command]) -> bool {
    has_operator(statement, Operator::Or) || has_operator(statement, Operator::Background)
}

fn has_operator(statement: &[shell::Command], operator: Operator) -> bool {
    statement.iter().any(|command| command.terminator == operator)
}

/// Resolves `to` against `dir` as `cd` does: by the names alone, without following symlinks.
pub fn change_dir(dir: &Path, to: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in dir.join(to).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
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
        fn bash_fails_whenever_a_command_that_fails_the_script_does(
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
            if found.iter().any(|command| command.fails_script && command.words[0] == "false") {
                #[allow(clippy::disallowed_types, reason = "the real shell is this test's oracle")]
                let status = std::process::Command::new("bash").args(["-c", &script]).status()?;
                prop_assert!(!status.success());
            }
        }

        #[test]
        fn any_text_is_read_without_a_panic(script in "[a-e '\"\\\\&|;<>#()\n2é-]{0,24}") {
            prop_assert!(commands(&script, Path::new("/")).iter().all(|command| !command.words.is_empty()));
        }
    }
}
