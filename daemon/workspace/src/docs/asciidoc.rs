//! Reads AsciiDoc.

use super::page::{Page, Prose, indent_of};

const MIN_DELIMITER_CHARS: usize = 4;
const MAX_HEADING_LEVEL: usize = 6;

pub fn read(text: &str, page: &mut Page) {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    // What a `[source,LANGUAGE]` line says of the next block.
    let mut language: Option<&str> = None;
    let mut next = 0;
    while let Some(&line) = lines.get(next) {
        let start = next;
        next += 1;
        if let Some(delimiter) = closing_delimiter(line) {
            let length = lines[next..].iter().take_while(|line| **line != delimiter).count();
            let is_comment = delimiter.starts_with('/');
            if !is_comment {
                let label = language.take().or(line.strip_prefix("```")).unwrap_or_default();
                page.add_block(label, &lines[next..next + length].join("\n"), next + 1);
            }
            next += length + 1;
        } else if let Some((level, title)) = heading(line) {
            page.add_heading(level, &Prose::from_lines(&[title], start + 1));
        } else if is_attribute_list(line) {
            language = source_language(line).or(language);
        } else if is_block_title(line) {
            page.add_prose(&Prose::from_lines(&[&line[1..]], start + 1));
        } else if !is_markup(line) {
            let is_code = language.is_some() || (indent_of(line) > 0 && !starts_item(line));
            let continues = |line: &str| !ends_paragraph(line) && (is_code || !starts_item(line));
            next += lines[next..].iter().take_while(|line| continues(line)).count();
            if is_code {
                let label = language.take().unwrap_or_default();
                page.add_block(label, &lines[start..next].join("\n"), start + 1);
            } else {
                page.add_prose(&Prose::from_lines(&lines[start..next], start + 1));
            }
        }
    }
}

/// If `line` opens a listing, a literal block or a comment, the line that closes it.
fn closing_delimiter(line: &str) -> Option<&str> {
    if line.starts_with("```") {
        return Some("```");
    }
    let is_run_of = |mark: char| line.len() >= MIN_DELIMITER_CHARS && line.chars().all(|c| c == mark);
    (is_run_of('-') || is_run_of('.') || is_run_of('/')).then_some(line)
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let (marks, title) = line.split_once(' ')?;
    let is_heading = (1..=MAX_HEADING_LEVEL).contains(&marks.len()) && marks.chars().all(|c| c == '=');
    is_heading.then_some((marks.len(), title))
}

fn is_attribute_list(line: &str) -> bool {
    line.starts_with('[') && line.ends_with(']')
}

/// The language in `[source,bash]` or its short form `[,bash]`. It is empty for `[source]`.
fn source_language(attribute_list: &str) -> Option<&str> {
    let mut attributes = attribute_list.trim_matches(['[', ']']).split(',').map(str::trim);
    let style = attributes.next()?;
    let language = attributes.next().filter(|second| !second.contains('='));
    (style.is_empty() || style.starts_with("source")).then_some(language.unwrap_or_default())
}

fn is_block_title(line: &str) -> bool {
    line.strip_prefix('.')
        .is_some_and(|title| title.starts_with(char::is_alphanumeric))
}

/// Whether the line holds no text: it is blank, a comment, a setting, or a mark such as `+` or `====`.
fn is_markup(line: &str) -> bool {
    line.starts_with("//") || line.starts_with(':') || !line.contains(char::is_alphanumeric)
}

fn ends_paragraph(line: &str) -> bool {
    is_markup(line) || is_attribute_list(line) || closing_delimiter(line).is_some()
}

fn starts_item(line: &str) -> bool {
    let marker = line.split_whitespace().next().unwrap_or_default();
    line.starts_with('|') || marker.chars().all(|c| matches!(c, '*' | '-' | '.'))
}
