//! Reads reStructuredText, and plain text, which underlines its headings and indents its code in the same way.

use super::page::{Page, Prose, indent_of};
use super::recognize::{is_known_command, strip_prompt};

const CODE_DIRECTIVES: [&str; 6] = [
    "code-block",
    "code",
    "sourcecode",
    "console",
    "prompt",
    "parsed-literal",
];
const ADORNMENT_CHARS: &str = "=-~^\"'`#*+_.";
const MIN_ADORNMENT_CHARS: usize = 3;

struct Reader<'a> {
    lines: Vec<&'a str>,
    /// The index of the next line to read.
    next: usize,
    /// Each style of heading seen so far: its character, and whether it has an overline. The position is the level.
    heading_styles: Vec<(char, bool)>,
    is_plain_text: bool,
}

pub fn read(text: &str, page: &mut Page) {
    Reader::new(text, false).read(page);
}

pub fn read_plain_text(text: &str, page: &mut Page) {
    Reader::new(text, true).read(page);
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, is_plain_text: bool) -> Self {
        Self {
            lines: text.lines().map(str::trim_end).collect(),
            next: 0,
            heading_styles: Vec::new(),
            is_plain_text,
        }
    }

    fn read(mut self, page: &mut Page) {
        while let Some(&line) = self.lines.get(self.next) {
            if line.is_empty() || adornment(line).is_some() {
                self.next += 1;
            } else if let Some(underline) = adornment(self.line(self.next + 1)) {
                self.read_heading(underline, page);
            } else if let Some(directive) = line.trim_start().strip_prefix(".. ") {
                self.read_directive(directive, page);
            } else if self.starts_unmarked_code(line) {
                self.read_unmarked_code(page);
            } else {
                self.read_paragraph(page);
            }
        }
    }

    /// The line at `index`, which is empty after the end.
    fn line(&self, index: usize) -> &'a str {
        self.lines.get(index).copied().unwrap_or_default()
    }

    fn read_heading(&mut self, underline: char, page: &mut Page) {
        let has_overline = self.next > 0 && adornment(self.line(self.next - 1)).is_some();
        let style = (underline, has_overline);
        if !self.heading_styles.contains(&style) {
            self.heading_styles.push(style);
        }
        let level = self.heading_styles.iter().take_while(|known| **known != style).count();
        page.add_heading(level, &Prose::from_lines(&[self.line(self.next)], self.next + 1));
        self.next += 2;
    }

    fn read_directive(&mut self, directive: &str, page: &mut Page) {
        let indent = indent_of(self.line(self.next));
        self.next += 1;
        let Some((name, argument)) = directive.split_once("::") else {
            // This is a comment or a link's target.
            self.take_indented(indent);
            return;
        };
        // The content of any other directive, such as a note, is read as ordinary text.
        if !CODE_DIRECTIVES.contains(&name.trim()) {
            return;
        }
        while self.line(self.next).trim_start().starts_with(':') {
            self.next += 1;
        }
        let first_line = self.next + 1;
        page.add_block(argument.trim(), &self.take_indented(indent), first_line);
    }

    /// Authors often indent a command, or give it a prompt, without marking it as code.
    fn starts_unmarked_code(&self, line: &str) -> bool {
        let has_prompt = strip_prompt(line.trim_start()).is_some();
        has_prompt || (indent_of(line) > 0 && is_known_command(line))
    }

    fn read_unmarked_code(&mut self, page: &mut Page) {
        let start = self.next;
        let indent = indent_of(self.line(start));
        while !self.line(self.next).is_empty() && indent_of(self.line(self.next)) >= indent {
            self.next += 1;
        }
        page.add_block("", &self.lines[start..self.next].join("\n"), start + 1);
    }

    fn read_paragraph(&mut self, page: &mut Page) {
        let start = self.next;
        self.next += 1;
        while self.continues_paragraph() {
            self.next += 1;
        }

        let mut lines = self.lines[start..self.next].to_vec();
        let last_line = self.line(self.next - 1);
        let introduces_code = last_line.ends_with("::");
        if introduces_code {
            lines.pop();
            lines.push(&last_line[..last_line.len() - 1]);
        }
        if lines != [":"] {
            page.add_prose(&Prose::from_lines(&lines, start + 1));
        }
        if introduces_code {
            let first_line = self.next + 1;
            let text_indent = last_line.len() - without_bullet(last_line).len();
            page.add_block("", &self.take_indented(text_indent), first_line);
        }
    }

    fn continues_paragraph(&self) -> bool {
        let (previous, line) = (self.line(self.next - 1), self.line(self.next));
        let starts_item = without_bullet(line) != line.trim_start();
        let is_set_off = indent_of(line) > indent_of(previous) || previous.ends_with(':');
        let starts_code = self.is_plain_text && is_set_off && self.starts_unmarked_code(line);
        !line.is_empty() && !starts_item && !starts_code && !previous.ends_with("::")
    }

    /// Takes the lines that are blank or indented by more than `indent`.
    fn take_indented(&mut self, indent: usize) -> String {
        let rest = &self.lines[self.next..];
        let is_inside = |line: &str| line.is_empty() || line.starts_with('\t') || indent_of(line) > indent;
        let count = rest.iter().take_while(|line| is_inside(line)).count();
        let text = rest[..count].join("\n");
        self.next += count;
        text
    }
}

/// The character of a line that underlines or overlines a heading.
fn adornment(line: &str) -> Option<char> {
    let first = line.chars().next()?;
    let is_adornment =
        ADORNMENT_CHARS.contains(first) && line.len() >= MIN_ADORNMENT_CHARS && line.chars().all(|c| c == first);
    is_adornment.then_some(first)
}

/// The text of a line, after its indentation and the marker of a list item.
fn without_bullet(line: &str) -> &str {
    let line = line.trim_start();
    let Some((marker, text)) = line.split_once(' ') else {
        return line;
    };
    let number = marker.strip_suffix(['.', ')']).unwrap_or_default();
    let is_marker = matches!(marker, "-" | "*" | "+" | "#.") || number.parse::<u8>().is_ok();
    if is_marker { text.trim_start() } else { line }
}
