//! Colours source code a line at a time. It uses only the terminal's own colours, which suit its background.

use anstyle::{AnsiColor, Style};
use synoptic::{Highlighter, TokOpt};

/// Past either limit, code is shown plain.
const MAX_LINE_BYTES: usize = 400;
const MAX_LINES: usize = 2000;

/// The names of languages that differ from an extension that the highlighter knows.
const EXTENSIONS: [(&str, &str); 14] = [
    ("console", "sh"),
    ("csharp", "cs"),
    ("golang", "go"),
    ("haskell", "hs"),
    ("javascript", "js"),
    ("jsonc", "json"),
    ("jsx", "js"),
    ("kotlin", "kt"),
    ("mjs", "js"),
    ("python", "py"),
    ("rust", "rs"),
    ("shell", "sh"),
    ("typescript", "ts"),
    ("zsh", "sh"),
];

pub struct Highlight {
    highlighter: Option<Highlighter>,
    line_count: usize,
}

impl Highlight {
    /// `language` is a name or a file's extension.
    pub fn new(language: &str) -> Self {
        let named = EXTENSIONS.iter().find(|(name, _)| language.eq_ignore_ascii_case(name));
        Self {
            highlighter: synoptic::from_extension(named.map_or(language, |(_, extension)| extension), 1),
            line_count: 0,
        }
    }

    /// Cuts the next line into styled pieces.
    pub fn pieces<'a>(&mut self, line: &'a str) -> Vec<(&'a str, Style)> {
        let is_within_limits = line.len() <= MAX_LINE_BYTES && self.line_count < MAX_LINES;
        let Some(highlighter) = self.highlighter.as_mut().filter(|_| is_within_limits) else {
            return vec![(line, Style::new())];
        };
        // The highlighter gets one byte for each byte, and only its lengths are used, so it cannot change the text.
        let simple: String = line.bytes().map(stand_in).collect();
        highlighter.append(&simple);
        let tokens = highlighter.line(self.line_count, &simple);
        self.line_count += 1;

        let mut rest = line;
        let mut pieces = Vec::new();
        for token in &tokens {
            let (piece, after) = rest.split_at(rest.ceil_char_boundary(token.text().len()));
            pieces.push((piece, style_of(token)));
            rest = after;
        }
        pieces.push((rest, Style::new()));
        pieces
    }

    pub fn line(&mut self, line: &str) -> String {
        let pieces = self.pieces(line).into_iter().filter(|(text, _)| !text.is_empty());
        pieces.map(|(text, style)| format!("{style}{text}{style:#}")).collect()
    }
}

fn stand_in(byte: u8) -> char {
    match byte {
        b'\t' => ' ',
        0x80.. => 'x',
        _ => byte.into(),
    }
}

fn style_of(token: &TokOpt) -> Style {
    let TokOpt::Some(_, kind) = token else {
        return Style::new();
    };
    match kind.as_str() {
        "comment" => Style::new().dimmed(),
        "string" | "character" => AnsiColor::Green.on_default(),
        "keyword" => AnsiColor::Magenta.on_default(),
        "digit" | "boolean" | "key" | "tag" | "table" => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_text_never_changes(lines in prop::collection::vec("([a1é漢\t \"'`#{}$\\\\/*]|if |\"\"\"){0,12}", 1..6), language in "py|js|sh|rs|yaml|other") {
            let mut highlight = Highlight::new(&language);
            for line in lines {
                let text: String = highlight.pieces(&line).iter().map(|(text, _)| *text).collect();
                prop_assert_eq!(text, line);
            }
        }
    }
}
