//! Finds the comment that says what a script or a recipe does, among those that say something else.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{comment_text, pattern};

/// A line of a comment that is longer than this was probably wrapped.
const WRAPPED_LINE_BYTES: usize = 60;

/// A comment with one of these starts a licence, which runs to the end of its block.
static LICENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:copyright|\(c\)|©|licensed |permission is hereby|this (?:file|program) is (?:part of|free)|use of this source|this source code|(?:the )?\w+ licen[sc]e$)",
    )
});
/// Comments for a tool, notes about the file, and code that is commented out.
static NO_DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?i:spdx|shellcheck|-\*-|frozen_string|@ts-|\bnoqa\b|(?:eslint|prettier|biome)-(?:disable|enable|env|ignore))",
        r"^(?i:vim?|ex|(?:en)?coding|type|typed|pylint|ruff|mypy|pyright|flake8|fmt|isort|rubocop|licen[sc]e):",
        r"^(?i:usage|authors?|maintainer|date|version|see|ref|source|note|run|example):",
        r"^(?:TODO|FIXME|XXX|HACK|NB|NOTE|WARNING)\b",
        r"^(?:Also|If|But|Otherwise|Put it first|This file (?:was|is)) ",
        r"^(?:set [-+]|export \w+=|import \S+$|from \S+ import |echo |cd \S+$|source \S+$|\.{1,2}/|\$ |\w+=\S)",
        r"\$\(| && ",
        // A link, or the file's own name.
        r"^\S*[./]\S*[^.\s]$",
    ];
    pattern(&forms.join("|"))
});
/// What people write above `set -e` and the like.
static ABOUT_SHELL_OPTIONS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:exit|abort|stop|fail|bail|die|halt|quit)\b.*\b(?:errors?|fail\w*|fast|early|immediately|non-?zero)\b|strict mode|^(?:print|echo|show|trace) (?:all |each |every |the )?commands?\b|pipefail|(?:unset|undefined) variables",
    )
});

/// The first sentence of the opening comment or docstring that is meant for people.
pub fn of_script(body: &str) -> Option<String> {
    let lines: Vec<&str> = body
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("#!"))
        .collect();
    let mut rest = &lines[..];
    let mut follows_options = false;

    while let [line, after @ ..] = rest {
        if let Some(docstring) = line.strip_prefix("\"\"\"").or(line.strip_prefix("'''")) {
            let first_line = if docstring.is_empty() {
                *after.first()?
            } else {
                docstring
            };
            return first_sentence(&[first_line.trim_end_matches(['"', '\''])]);
        }
        if line.is_empty() || line.starts_with("set ") {
            follows_options |= !line.is_empty();
            rest = after;
            continue;
        }

        let block_len = rest.iter().take_while(|line| is_comment(line)).count();
        if block_len == 0 {
            return None;
        }
        let is_at_top = rest.len() == lines.len();
        let (block, after) = rest.split_at(block_len);
        // Further down, a comment that touches code is often about that code.
        let next_code = after
            .first()
            .filter(|line| !line.is_empty() && !line.starts_with("set "));
        let is_about_code = |code: &&str| {
            let is_one_of_several_steps = after.iter().any(|line| is_comment(line));
            is_one_of_several_steps || (block_len == 1 && (follows_options || is_preamble(code)))
        };
        if !is_at_top && next_code.is_some_and(is_about_code) {
            return None;
        }
        if let Some(sentence) = first_sentence(block) {
            return Some(sentence);
        }
        rest = after;
    }
    None
}

/// What the comment `block` above a target says. One word is the heading of a group of targets.
pub fn of_target(block: &[&str]) -> Option<String> {
    first_sentence(block).filter(|sentence| sentence.contains(' '))
}

/// The last line of the comment `block`, which is what just shows, unless that is only the end of a sentence.
pub fn of_recipe(block: &[&str]) -> Option<String> {
    let last = comment_text(block.last()?)?;
    let before = block.iter().rev().nth(1).and_then(|line| comment_text(line));
    let continues = before.is_some_and(|before| before.ends_with([',', ';']) || before.len() > WRAPPED_LINE_BYTES);
    if continues && last.starts_with(char::is_lowercase) {
        return first_sentence(block);
    }
    Some(last)
}

pub fn capitalized(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + rest
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

/// Whether a line only prepares for the script's work.
fn is_preamble(code: &str) -> bool {
    let first_word = code.split(' ').next().unwrap_or_default();
    first_word.contains('=') || ["cd", "pushd", "source", ".", "export", "if"].contains(&first_word)
}

fn first_sentence(block: &[&str]) -> Option<String> {
    let mut is_in_metadata = false;
    for (index, line) in block.iter().enumerate() {
        // A Python script's inline metadata lies between two such lines.
        if line.starts_with("# ///") {
            is_in_metadata = !is_in_metadata;
            continue;
        }
        let Some(text) = comment_text(line).filter(|_| !is_in_metadata) else {
            continue;
        };
        if LICENCE.is_match(&text) {
            return None;
        }
        if NO_DESCRIPTION.is_match(&text) || ABOUT_SHELL_OPTIONS.is_match(&text) {
            continue;
        }
        return match block.get(index + 1).and_then(|next| comment_text(next)) {
            Some(next) if continues_sentence(&text, &next) => {
                let end = next.find(". ").unwrap_or(next.len());
                Some(format!("{text} {}", &next[..end]))
            }
            _ => Some(text),
        };
    }
    None
}

fn continues_sentence(line: &str, next: &str) -> bool {
    let is_prose = next.starts_with(char::is_lowercase)
        && !next.split(". ").next().unwrap_or(next).contains([':', '='])
        && !NO_DESCRIPTION.is_match(next);
    !line.ends_with('.') && is_prose
}
