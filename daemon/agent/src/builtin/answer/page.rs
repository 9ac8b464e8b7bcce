//! A doc or a file of settings, split into the lines and sentences that can be quoted.

use super::repository::Quote;

const MAX_PASSAGE_LINES: usize = 6;
const MAX_SETTINGS_LINES: usize = 3;
const MAX_SECTION_LINES: usize = 11;
/// A longer line of prose is a whole paragraph, and is split into its sentences.
const MAX_UNSPLIT_BYTES: usize = 160;

pub struct Page<'a> {
    pub file: &'a str,
    pub is_prose: bool,
    pub lines: Vec<Line<'a>>,
}

/// A line, or one sentence of a long one.
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Code,
    Heading,
    Blank,
    /// Layout, a picture, a link's definition or an entry of a table of contents.
    Markup,
}

impl<'a> Page<'a> {
    pub fn new(file: &'a str, text: &'a str, is_prose: bool) -> Self {
        let mut lines = Vec::new();
        let mut is_in_fence = false;
        let mut rest = text.lines().zip(1..).peekable();
        while let Some((line, number)) = rest.next() {
            let is_underlined = rest.peek().is_some_and(|(next, _)| is_underline(next));
            let kind = if line.trim().is_empty() {
                Kind::Blank
            } else if line.trim_start().starts_with("```") {
                is_in_fence = !is_in_fence;
                Kind::Markup
            } else if is_in_fence || !is_prose {
                Kind::Code
            } else if is_markup(line) {
                Kind::Markup
            } else if is_underlined || line.starts_with('#') || line.starts_with("== ") || line.starts_with("=== ") {
                Kind::Heading
            } else {
                Kind::Text
            };

            if kind == Kind::Text && line.len() > MAX_UNSPLIT_BYTES && !line.starts_with('|') {
                lines.extend(line.split_inclusive(". ").map(|text| Line { number, text, kind }));
            } else {
                lines.push(Line {
                    number,
                    text: line,
                    kind,
                });
            }
        }
        Self { file, is_prose, lines }
    }

    /// A heading with the start of its section, or a line with the rest of its paragraph and any code or list that
    /// the paragraph leads to.
    pub fn quote_around(&self, index: usize) -> Quote {
        let is_section = self.lines[index].kind == Kind::Heading;
        let max_lines = if !self.is_prose {
            MAX_SETTINGS_LINES
        } else if is_section || self.lines[index].text.ends_with(':') {
            MAX_SECTION_LINES
        } else {
            MAX_PASSAGE_LINES
        };
        let start = if self.continues_above(index) { index - 1 } else { index };

        let mut kept: Vec<&Line> = Vec::new();
        let mut is_after_blank = false;
        for (position, line) in self.lines.iter().enumerate().skip(start) {
            match line.kind {
                Kind::Blank => is_after_blank = true,
                Kind::Markup => {}
                _ => {
                    let belongs = kept.last().is_none_or(|last| match line.kind {
                        Kind::Heading => last.kind == Kind::Heading,
                        _ if !is_section && is_item(kept[0].text) && is_item(line.text) => false,
                        _ if is_section || !is_after_blank => true,
                        Kind::Code => self.is_prose,
                        _ if last.kind == Kind::Text && self.leads_to_code(position) => true,
                        _ => last.text.trim_end().ends_with(':'),
                    });
                    if !belongs || kept.len() == max_lines {
                        break;
                    }
                    kept.push(line);
                    is_after_blank = false;
                }
            }
        }
        let texts: Vec<&str> = kept.iter().map(|line| line.text).collect();
        Quote::new(self.file, self.lines[start].number, &texts.join("\n"))
    }

    fn leads_to_code(&self, index: usize) -> bool {
        let mut below = self.lines[index + 1..].iter().map(|line| line.kind);
        below.find(|kind| !matches!(kind, Kind::Blank | Kind::Markup)) == Some(Kind::Code)
    }

    /// Whether the line is the rest of a sentence, or the setting that a comment above it describes.
    fn continues_above(&self, index: usize) -> bool {
        let Some(above) = index.checked_sub(1).map(|above| &self.lines[above]) else {
            return false;
        };
        let line = &self.lines[index];
        match (above.kind, line.kind) {
            (Kind::Text, Kind::Text) => !above.text.trim_end().ends_with('.') && !is_item(line.text),
            (Kind::Code, Kind::Code) => above.text.trim_start().starts_with('#'),
            _ => false,
        }
    }
}

/// Whether the line starts an item of a list, or is a row of a table.
fn is_item(line: &str) -> bool {
    ["- ", "* ", "|"].iter().any(|mark| line.trim_start().starts_with(mark))
}

fn is_underline(line: &str) -> bool {
    let line = line.trim_end();
    line.len() > 2 && line.chars().all(|c| "=-~^*".contains(c))
}

fn is_markup(line: &str) -> bool {
    let text = line.trim();
    let starts = ["[![", "![", "<img", "<a ", "<p", "</", "<div", "<!--", ".. "];
    let is_contents = text.contains("](#") && text.ends_with(')') && text.starts_with(['-', '*']);
    let is_link_target = text.starts_with('[') && text.contains("]: ");
    is_underline(line) || is_contents || is_link_target || starts.iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_has_its_line_and_only_the_files_own_text() {
        let long_line = "Ünïcode sentence. ".repeat(12);
        let pieces = [
            "", "# Title", "Text:", "Text.", "- item", "```", "===", "| a |", "![x](y)", "\r", &long_line,
        ];
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let lines: Vec<&str> = (0..random.usize(..30))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let text = lines.join("\n");
            let page = Page::new("README.md", &text, random.bool());
            for (index, line) in page.lines.iter().enumerate() {
                if matches!(line.kind, Kind::Blank | Kind::Markup) {
                    continue;
                }
                let quote = page.quote_around(index);
                let first = quote.text.lines().next().unwrap();
                assert!(lines[quote.line - 1].contains(first), "seed {seed}");
                assert!(quote.text.contains(line.text), "seed {seed}");
                assert!(quote.text.lines().all(|quoted| text.contains(quoted)), "seed {seed}");
            }
        }
    }
}
