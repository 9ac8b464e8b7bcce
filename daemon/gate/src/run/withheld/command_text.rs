//! Guesses from its text what a command does.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use devhelp_workspace::shell::scan;

use crate::plan::Plan;

/// The word after one of these is run as a program.
const WORDS_BEFORE_PROGRAM: [&str; 19] = [
    "-c", "&&", ";", "|", "bash", "bun", "deno", "exec", "node", "perl", "php", "pytest", "python", "run", "ruby",
    "sh", "ts-node", "tsx", "zsh",
];
const SCRIPT_EXTENSIONS: [&str; 10] = ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "php", "pl", "go"];

/// A command's arguments, script, input and recipe as one text. The text may not be shell, so it is never parsed.
pub struct CommandText(String);

impl CommandText {
    pub fn of(plan: &Plan) -> Self {
        let mut parts: Vec<&str> = plan.command.argv.iter().map(String::as_str).collect();
        if let Some(script) = &plan.command.script {
            parts.push(&script.content);
        }
        if let Some(stdin) = &plan.command.stdin {
            parts.push(stdin);
        }
        if let Some(task) = &plan.task {
            parts.push(task.code());
        }
        Self(parts.join(" "))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }

    pub fn mentions(&self, word: &str) -> bool {
        contains_word(&self.0, word)
    }

    /// Whether the command asks git which files it tracks or ignores, and does not act on the answer.
    pub fn only_queries_git(&self) -> bool {
        let mentions_any = |words: &[&str]| words.iter().any(|word| self.mentions(word));
        self.mentions("git")
            && mentions_any(&["status", "check-ignore", "ls-files"])
            && !mentions_any(&["add", "stash", "clean"])
    }

    /// Whether the command is a formatter or a linter, which reads code and does not run it.
    pub fn is_style_check(&self) -> bool {
        let words = || self.0.split(|c: char| !c.is_alphanumeric() && c != '-');
        words().any(is_style_tool) && !words().any(|word| word.contains("test"))
    }

    /// Whether the command runs a file of the project, and does not only pass one to a tool.
    pub fn runs_project_script(&self, dir: &Path) -> bool {
        let mut expects_program = true;
        for word in scan::fragments(&self.0, "") {
            if expects_program && !word.contains("node_modules/") && is_runnable_file(&dir.join(word)) {
                return true;
            }
            let is_option_or_assignment = word.starts_with('-') || word.contains('=');
            expects_program = precedes_program(word) || (expects_program && is_option_or_assignment);
        }
        false
    }
}

/// Whether `text` has `word` as a whole word. For example, `process.env` does not contain the word `.env`.
pub fn contains_word(text: &str, word: &str) -> bool {
    let is_word_char = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + word.len()..];
        !before.ends_with(is_word_char) && !after.starts_with(is_word_char)
    })
}

fn is_style_tool(word: &str) -> bool {
    word.ends_with("lint") || word.ends_with("fmt") || word == "format" || word == "prettier"
}

fn precedes_program(word: &str) -> bool {
    // `/usr/bin/python3.12` counts as `python`.
    let file_name = word.rsplit('/').next().unwrap_or(word);
    let without_version = file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    WORDS_BEFORE_PROGRAM.contains(&without_version) || word.ends_with(';')
}

fn is_runnable_file(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    let extension = path.extension().unwrap_or_default();
    let is_script = SCRIPT_EXTENSIONS.iter().any(|known| extension == *known);
    let is_executable = metadata.permissions().mode() & 0o111 != 0;
    metadata.is_file() && (is_script || is_executable)
}
