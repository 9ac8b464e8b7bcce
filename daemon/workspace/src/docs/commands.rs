//! Finds the shell commands in a block of code.

use super::SnippetCommand;
use super::invocation::is_assignment;
use super::places::Places;
use super::recognize::{
    has_placeholder, is_about_windows, is_command_shaped, is_known_command, is_likely_command, is_windows_command,
    strip_prompt,
};
use crate::shell::{self, Operator};

const MAX_COMMANDS_PER_BLOCK: usize = 200;
const MAX_COMMENT_BYTES: usize = 300;
const OPENING_KEYWORDS: [&str; 6] = ["if", "for", "while", "until", "case", "{"];
const CLOSING_KEYWORDS: [&str; 4] = ["fi", "done", "esac", "}"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// A script that really runs, so that every line is a command.
    Script,
    /// Shell in a doc, which may have prompts and output.
    Shell,
    /// Code that may or may not be shell.
    Unknown,
    Other,
}

impl Language {
    /// The language of a block with a label such as `bash` or `sh title="Install"`.
    pub fn labelled(label: &str) -> Self {
        let label = label.trim_start_matches(['{', '.', ' ']).to_lowercase();
        match label.split([' ', ',', '{', '}', ':']).next().unwrap_or_default() {
            "sh" | "bash" | "zsh" | "ksh" | "fish" | "shell" | "shellscript" | "shell-script" | "console"
            | "shell-session" | "shellsession" | "sh-session" | "bash-session" | "terminal" | "commandline" => {
                Self::Shell
            }
            "" | "text" | "txt" | "plain" | "plaintext" | "none" => Self::Unknown,
            _ => Self::Other,
        }
    }
}

/// The commands in `code`, which starts on `first_line`.
pub fn read_commands(code: &str, language: Language, first_line: usize, places: &mut Places) -> Vec<SnippetCommand> {
    let has_prompts = language != Language::Script && code.lines().any(|line| after_prompt(line.trim()).is_some());
    if language == Language::Other || (language == Language::Unknown && !has_prompts && !starts_with_command(code)) {
        return Vec::new();
    }

    let mut commands = Vec::new();
    let mut comment_above = String::new();
    // A comment such as `# On Windows` holds until the next comment or blank line.
    let mut is_for_windows = false;
    let mut lines = code.lines().zip(first_line..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim();
        let prompted = if has_prompts { after_prompt(line) } else { None };
        let line = prompted.unwrap_or(line);
        if line.is_empty() || line.starts_with("#!") {
            comment_above.clear();
            is_for_windows = false;
            continue;
        }
        if line.starts_with('#') {
            comment_above.extend([" ", line.trim_start_matches('#').trim()]);
            is_for_windows = language != Language::Script && is_about_windows(line);
            continue;
        }
        let comment_above = std::mem::take(&mut comment_above);
        if prompted.is_none() && (has_prompts || is_output(line, language)) {
            continue;
        }

        let mut statement = Statement::default();
        statement.push(line);
        while statement.is_open()
            && let Some((next, _)) = lines.next()
        {
            // A terminal shows `> ` before each line that continues a command.
            let continued = if has_prompts { next.strip_prefix("> ") } else { None };
            statement.push(continued.unwrap_or(next));
        }
        if is_for_windows || is_about_windows(&statement.comment) || is_windows_command(&statement.text) {
            continue;
        }
        if statement.comment.is_empty() {
            statement.comment = comment_above;
        }
        commands.extend(statement.into_command(number, places));
        if commands.len() == MAX_COMMANDS_PER_BLOCK {
            break;
        }
    }
    commands
}

fn after_prompt(line: &str) -> Option<&str> {
    // `>` also starts quotations and npm's output, so it is a prompt only before a well-known program.
    strip_prompt(line).or(line.strip_prefix("> ").filter(|command| is_known_command(command)))
}

fn starts_with_command(code: &str) -> bool {
    let mut lines = code.lines().map(str::trim);
    lines
        .find(|line| !line.is_empty() && !line.starts_with('#') && !is_windows_command(line))
        .is_some_and(is_likely_command)
}

/// Whether a line of a block with no prompts is something other than a command.
fn is_output(line: &str, language: Language) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    let is_shell_syntax = is_assignment(first_word)
        || line.starts_with(['$', '"'])
        || (first_word != "{" && OPENING_KEYWORDS.contains(&first_word));
    language != Language::Script && !is_shell_syntax && !is_command_shaped(line)
}

/// A command that may go on over several lines.
#[derive(Default)]
struct Statement {
    text: String,
    /// The first comment at the end of a line.
    comment: String,
    open_quote: Option<char>,
    /// The word that ends the here-document which is being read.
    here_document_end: Option<String>,
    /// How many loops, conditions and groups are open.
    depth: usize,
    /// Whether the last line ended with a backslash or an operator.
    is_continued: bool,
    /// Whether the shell would expand something: a variable, a wildcard or `~`.
    has_expansion: bool,
}

impl Statement {
    fn is_open(&self) -> bool {
        self.is_continued || self.depth > 0 || self.open_quote.is_some() || self.here_document_end.is_some()
    }

    fn push(&mut self, line: &str) {
        if let Some(end) = &self.here_document_end {
            if line.trim() == end {
                self.here_document_end = None;
            }
            self.text.extend(["\n", line]);
            return;
        }

        let starts_in_quote = self.open_quote.is_some();
        if !self.text.is_empty() {
            self.text.push(if self.is_continued { ' ' } else { '\n' });
        }
        let line = if starts_in_quote { line } else { line.trim_start() };
        let (code, comment) = line.split_at(self.scan(line));
        if self.comment.is_empty() {
            self.comment = comment.trim_start_matches('#').trim().to_owned();
        }

        let code = code.trim_end();
        let before_backslash = code.strip_suffix('\\').filter(|_| self.open_quote != Some('\''));
        let ends_in_operator = self.open_quote.is_none() && (code.ends_with("&&") || code.ends_with('|'));
        self.text += before_backslash.map_or(code, str::trim_end);
        if !starts_in_quote {
            self.follow_structure(code);
        }
        self.is_continued = before_backslash.is_some() || ends_in_operator;
    }

    /// Follows the quotes of a line, and returns the offset of its comment, or else its length.
    fn scan(&mut self, line: &str) -> usize {
        let mut previous = ' ';
        let mut chars = line.char_indices();
        while let Some((offset, c)) = chars.next() {
            match (self.open_quote, c) {
                (Some(quote), _) if c == quote => self.open_quote = None,
                (Some('\''), _) => {}
                (_, '\\') => {
                    chars.next();
                }
                (_, '$' | '`') | (None, '*' | '?' | '{') => self.has_expansion = true,
                (None, '~') if previous == ' ' => self.has_expansion = true,
                (None, '\'' | '"') => self.open_quote = Some(c),
                (None, '#') if previous.is_whitespace() => return offset,
                _ => {}
            }
            previous = c;
        }
        line.len()
    }

    fn follow_structure(&mut self, code: &str) {
        for command in shell::parse(code).commands {
            let mut words = command.words.iter().map(String::as_str);
            let keyword = words
                .find(|word| !matches!(*word, "then" | "do" | "else"))
                .unwrap_or_default();
            if OPENING_KEYWORDS.contains(&keyword) {
                self.depth += 1;
            } else if CLOSING_KEYWORDS.contains(&keyword) {
                self.depth = self.depth.saturating_sub(1);
            }
            // CircleCI's `<< parameters.name >>` is not a here-document.
            for redirection in command.redirections {
                if matches!(redirection.operator, "<<" | "<<-") {
                    self.here_document_end = redirection.target.filter(|word| !word.contains('.'));
                }
            }
        }
    }

    /// Returns `None` if the statement only changes the directory.
    fn into_command(self, line: usize, places: &mut Places) -> Option<SnippetCommand> {
        let whole = self.text.trim();
        let subshell = whole.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let subshell = subshell.filter(|inside| inside.starts_with("cd ") && !inside.contains('('));
        let dir_before = places.current.clone();
        let text = after_leading_cd(subshell.unwrap_or(whole), places);

        let script = shell::parse(text);
        let dir = places.dir_of(&script.commands.first()?.words);
        let mut only_changes_dir = script.is_simple_list || text.starts_with("cd ");
        if only_changes_dir {
            for command in &script.commands {
                only_changes_dir &= places.follow_command(&command.words);
            }
        }
        if subshell.is_some() {
            places.current = dir_before;
        }
        if only_changes_dir {
            return None;
        }

        let comment = self.comment.trim();
        Some(SnippetCommand {
            line,
            dir,
            text: text.to_owned(),
            argv: if self.has_expansion { None } else { argv_of(&script) },
            comment: comment[..comment.floor_char_boundary(MAX_COMMENT_BYTES)].to_owned(),
            has_placeholder: has_placeholder(whole),
        })
    }
}

/// Follows the `cd DIR &&` that `text` starts with, if any, and returns the rest.
fn after_leading_cd<'a>(text: &'a str, places: &mut Places) -> &'a str {
    let Some(end) = text.find(['&', ';']).filter(|_| text.starts_with("cd ")) else {
        return text;
    };
    let script = shell::parse(&text[..end]);
    let [cd] = &script.commands[..] else {
        return text;
    };
    places.follow_command(&cd.words);
    text[end..].trim_start_matches(['&', ';', ' '])
}

fn argv_of(script: &shell::Script) -> Option<Vec<String>> {
    let [command] = &script.commands[..] else {
        return None;
    };
    let is_plain = script.is_simple_list
        && command.redirections.is_empty()
        && command.terminator == Operator::Sequence
        && !is_assignment(command.words.first()?);
    is_plain.then(|| command.words.clone())
}
