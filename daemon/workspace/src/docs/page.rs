//! Collects a doc's snippets. The reader of each format reports headings, paragraphs and code blocks to a [`Page`].

use std::ops::Range;
use std::path::Path;

use super::commands::{Language, read_commands};
use super::places::Places;
use super::recognize::{is_about_windows, is_inline_command};
use super::{MAX_SNIPPETS_PER_FILE, Snippet, SnippetSource};

const MAX_HEADING_BYTES: usize = 200;
const MAX_INTRO_BYTES: usize = 600;
const MAX_INLINE_BYTES: usize = 400;
/// A full stop after one of these does not end a sentence.
const ABBREVIATIONS: [&str; 4] = ["e.g", "i.e", "etc", "vs"];

pub struct Page<'a> {
    file: &'a str,
    places: Places<'a>,
    /// The open headings with their levels, outermost first.
    headings: Vec<(usize, String)>,
    /// The last paragraph, unless a heading or a block has come since.
    intro: String,
    pub snippets: Vec<Snippet>,
}

/// A paragraph, a list item or a table's row, on one line. Inline code stands between backticks.
#[derive(Default)]
pub struct Prose {
    text: String,
    /// Where each piece of inline code is in the text, and its line in the file.
    code: Vec<(Range<usize>, usize)>,
}

impl Prose {
    /// Reads lines in which any run of backticks opens or closes inline code.
    pub fn from_lines(lines: &[&str], first_line: usize) -> Self {
        let mut prose = Self::default();
        let mut line = first_line;
        let trimmed: Vec<&str> = lines.iter().map(|line| line.trim()).collect();
        let joined = trimmed.join("\n").replace("``", "`");
        let mut pieces = joined.split('`').enumerate().peekable();
        while let Some((position, piece)) = pieces.next() {
            let is_code = position % 2 == 1 && pieces.peek().is_some();
            if is_code {
                prose.push_code(&piece.replace('\n', " "), line);
            } else {
                prose.push_text(&piece.replace('\n', " "));
            }
            line += piece.matches('\n').count();
        }
        prose
    }

    pub fn push_text(&mut self, text: &str) {
        self.text += text;
    }

    pub fn push_code(&mut self, code: &str, line: usize) {
        let start = self.text.len() + 1;
        self.text.extend(["`", code, "`"]);
        self.code.push((start..start + code.len(), line));
    }

    /// The sentence that holds the code at `code`.
    fn sentence_around(&self, code: &Range<usize>) -> &str {
        let before = end_of(&self.text[..code.start], MAX_INTRO_BYTES / 2);
        let after = &self.text[code.end..];
        let after = &after[..after.floor_char_boundary(MAX_INTRO_BYTES / 2)];
        let start = code.start - before.len() + sentence_starts(before).last().unwrap_or(0);
        let end = code.end + sentence_starts(after).next().unwrap_or(after.len());
        self.text[start..end].trim()
    }
}

impl<'a> Page<'a> {
    pub fn new(root: &'a Path, file: &'a str) -> Self {
        Self {
            file,
            places: Places::for_doc(root, file),
            headings: Vec::new(),
            intro: String::new(),
            snippets: Vec::new(),
        }
    }

    /// A lower `level` is further out.
    pub fn add_heading(&mut self, level: usize, title: &Prose) {
        self.headings.retain(|(open_level, _)| *open_level < level);
        let text = title.text.trim();
        let text = &text[..text.floor_char_boundary(MAX_HEADING_BYTES)];
        self.headings.push((level, text.replace('`', "")));
        self.places.start_section();
        self.add_inline_commands(title);
        self.intro.clear();
    }

    pub fn add_prose(&mut self, prose: &Prose) {
        let text = prose.text.trim();
        if text.is_empty() {
            return;
        }
        self.add_inline_commands(prose);
        self.intro = end_of(text, MAX_INTRO_BYTES).to_owned();
    }

    /// `language` is the block's label, or empty. `line` is the line on which `code` starts.
    pub fn add_block(&mut self, language: &str, code: &str, line: usize) {
        let intro = std::mem::take(&mut self.intro);
        let blank_lines = code.lines().take_while(|line| line.trim().is_empty()).count();
        let text = dedent(code.lines().skip(blank_lines));
        if text.is_empty() || self.snippets.len() >= MAX_SNIPPETS_PER_FILE {
            return;
        }

        let line = line + blank_lines;
        let mut commands = Vec::new();
        if !self.is_for_windows(last_sentence(&intro)) {
            self.places.follow_prose(&intro);
            commands = read_commands(&text, Language::labelled(language), line, &mut self.places);
        }
        self.snippets.push(Snippet {
            file: self.file.to_owned(),
            line,
            source: SnippetSource::Block,
            headings: self.heading_titles(),
            intro,
            text,
            commands,
        });
    }

    fn add_inline_commands(&mut self, prose: &Prose) {
        for (range, line) in &prose.code {
            let code = prose.text[range.clone()].trim();
            if code.len() > MAX_INLINE_BYTES || self.snippets.len() >= MAX_SNIPPETS_PER_FILE {
                continue;
            }
            if !is_inline_command(code, &prose.text[..range.start]) {
                continue;
            }
            let sentence = prose.sentence_around(range);
            // A sentence may give a command for each system, so only the words before this one count.
            let lead_in = sentence.split(code).next().unwrap_or_default();
            if self.is_for_windows(lead_in.trim_end_matches('`').rsplit('`').next().unwrap_or_default()) {
                continue;
            }

            // The folder that a sentence names holds for that sentence alone, but a `cd` lasts.
            let dir_before = self.places.current.clone();
            self.places.follow_prose(sentence);
            let commands = read_commands(code, Language::Shell, *line, &mut self.places);
            if commands.is_empty() {
                continue;
            }
            self.places.current = dir_before;
            self.snippets.push(Snippet {
                file: self.file.to_owned(),
                line: *line,
                source: SnippetSource::Inline,
                headings: self.heading_titles(),
                intro: sentence.to_owned(),
                text: code.to_owned(),
                commands,
            });
        }
    }

    fn is_for_windows(&self, sentence: &str) -> bool {
        // The outermost heading is the doc's title, which may well name Windows for another reason.
        let title_count = usize::from(self.headings.len() > 1);
        let mut sections = self.headings.iter().skip(title_count);
        is_about_windows(sentence) || sections.any(|(_, title)| is_about_windows(title))
    }

    fn heading_titles(&self) -> Vec<String> {
        self.headings.iter().map(|(_, title)| title.clone()).collect()
    }
}

/// How many spaces and tabs a line starts with.
pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Joins lines, without the indentation that they share.
fn dedent<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<&str> = lines.map(str::trim_end).collect();
    let filled = lines.iter().filter(|line| !line.is_empty());
    let shared = filled.map(|line| indent_of(line)).min().unwrap_or(0);
    let dedented: Vec<&str> = lines.iter().map(|line| line.get(shared..).unwrap_or("")).collect();
    dedented.join("\n").trim_end().to_owned()
}

fn end_of(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

/// The offset at which each sentence after the first starts.
fn sentence_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(['.', '!', '?'])
        .map(|(offset, _)| offset)
        .filter(move |&offset| {
            let before = &text[..offset];
            text[offset + 1..].starts_with(' ')
                && !before.ends_with([' ', '.'])
                && !ABBREVIATIONS.iter().any(|word| before.ends_with(word))
        })
        .map(|offset| offset + 2)
}

pub fn last_sentence(paragraph: &str) -> &str {
    let paragraph = paragraph.trim();
    &paragraph[sentence_starts(paragraph).last().unwrap_or(0)..]
}

/// The first `max_bytes` of `text`, without markup, URLs or closing punctuation.
pub fn plain_text(text: &str, max_bytes: usize) -> String {
    let without_markup = text.replace('`', "").replace(['*', '|'], " ");
    let words: Vec<&str> = without_markup
        .split_whitespace()
        .filter(|word| !word.contains("://"))
        .collect();
    let plain = words.join(" ");
    plain[..plain.floor_char_boundary(max_bytes)]
        .trim_end_matches([' ', ':', '-', '.', ','])
        .trim_start_matches([' ', ':', '-'])
        .to_owned()
}
