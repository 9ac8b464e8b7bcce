//! Colours source code a line at a time. It uses only the terminal's own colours, which suit its background.
//!
//! It knows just comments, strings, numbers and common keywords. The libraries for this bring a regex engine, whose
//! loading would slow down every start of the client.

use anstyle::{AnsiColor, Style};

pub const KEYWORD: Style = AnsiColor::Magenta.on_default();
const COMMENT: Style = Style::new().dimmed();
const STRING: Style = AnsiColor::Green.on_default();
const CONSTANT: Style = AnsiColor::Cyan.on_default();

const KEYWORDS: &str = "and as assert async await break case catch class const continue def defer del do done elif else \
    end enum esac except export extends fi finally fn for from fun func function if impl import in interface is lambda let \
    loop match mod module mut new not or package pass private pub public raise return static struct switch then throw \
    trait try type use using val var void when where while with yield \
    AND AS BY CREATE DELETE FROM GROUP INSERT INTO JOIN NOT ON OR ORDER SELECT SET TABLE UPDATE VALUES WHERE";
const CONSTANTS: &str = "false False nil None null NULL true True undefined";

/// A family of languages, by their names and extensions.
struct Syntax {
    names: &'static str,
    line_comment: &'static str,
    /// A quote that ends on its line, if it ends at all.
    quotes: &'static str,
    /// What can span lines: its start, its end and its style.
    blocks: &'static [(&'static str, &'static str, Style)],
    has_keywords: bool,
}

const SYNTAXES: [Syntax; 6] = [
    Syntax {
        names: "c cc cjs cpp cs csharp dart go golang h hpp java javascript js json jsonc jsx kotlin kt mjs php proto \
            scala swift ts tsx typescript zig",
        line_comment: "//",
        quotes: "\"'",
        blocks: &[("/*", "*/", COMMENT), ("`", "`", STRING)],
        has_keywords: true,
    },
    Syntax {
        names: "rs rust",
        line_comment: "//",
        quotes: "\"",
        blocks: &[("/*", "*/", COMMENT)],
        has_keywords: true,
    },
    Syntax {
        names: "elixir ex exs perl pl py python r rb ruby",
        line_comment: "#",
        quotes: "\"'",
        blocks: &[("\"\"\"", "\"\"\"", STRING), ("'''", "'''", STRING)],
        has_keywords: true,
    },
    Syntax {
        names: "bash console dockerfile fish hcl ini make makefile sh shell tf toml yaml yml zsh",
        line_comment: "#",
        quotes: "\"'",
        blocks: &[],
        has_keywords: false,
    },
    Syntax {
        names: "haskell hs lua sql",
        line_comment: "--",
        quotes: "\"'",
        blocks: &[],
        has_keywords: true,
    },
    Syntax {
        names: "css html scss svelte vue xml",
        line_comment: "//",
        quotes: "\"",
        blocks: &[("<!--", "-->", COMMENT), ("/*", "*/", COMMENT)],
        has_keywords: false,
    },
];
/// A quote that is not closed within this many bytes is no string.
const MAX_STRING_BYTES: usize = 1000;

pub struct Highlight {
    syntax: Option<&'static Syntax>,
    /// The end and the style of the block that an earlier line has left open.
    open_block: Option<(&'static str, Style)>,
}

impl Highlight {
    /// `language` is a name or a file's extension.
    pub fn new(language: &str) -> Self {
        let language = language.to_lowercase();
        Self {
            syntax: SYNTAXES.iter().find(|syntax| is_listed(&language, syntax.names)),
            open_block: None,
        }
    }

    /// Cuts the next line into styled pieces.
    pub fn pieces<'a>(&mut self, line: &'a str) -> Vec<(&'a str, Style)> {
        let Some(syntax) = self.syntax else {
            return vec![(line, Style::new())];
        };
        let mut pieces: Vec<(&str, Style)> = Vec::new();
        let mut end = 0;
        while end < line.len() {
            let starts_word = end == 0 || line[..end].ends_with(char::is_whitespace);
            let (length, style) = self.next_token(syntax, &line[end..], starts_word);
            let joined = pieces
                .pop_if(|(_, last)| *last == style)
                .map_or(0, |(text, _)| text.len());
            pieces.push((&line[end - joined..end + length], style));
            end += length;
        }
        pieces
    }

    pub fn line(&mut self, line: &str) -> String {
        let pieces = self.pieces(line).into_iter();
        pieces.map(|(text, style)| format!("{style}{text}{style:#}")).collect()
    }

    /// The length and the style of what `rest` starts with.
    fn next_token(&mut self, syntax: &Syntax, rest: &str, starts_word: bool) -> (usize, Style) {
        if let Some((end, style)) = self.open_block {
            let Some(at) = rest.find(end) else {
                return (rest.len(), style);
            };
            self.open_block = None;
            return (at + end.len(), style);
        }
        if let Some((start, end, style)) = syntax.blocks.iter().find(|(start, ..)| rest.starts_with(start)) {
            self.open_block = Some((end, *style));
            return (start.len(), *style);
        }
        if starts_word && rest.starts_with(syntax.line_comment) {
            return (rest.len(), COMMENT);
        }
        if let Some(length) = string_length(rest, syntax.quotes) {
            return (length, STRING);
        }
        let word = rest
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        let style = match word {
            "" => return (rest.ceil_char_boundary(1), Style::new()),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) || is_listed(word, CONSTANTS) => CONSTANT,
            _ if syntax.has_keywords && is_listed(word, KEYWORDS) => KEYWORD,
            _ => Style::new(),
        };
        (word.len(), style)
    }
}

fn string_length(text: &str, quotes: &str) -> Option<usize> {
    let quote = text.bytes().next().filter(|first| quotes.as_bytes().contains(first))?;
    let mut bytes = text.bytes().enumerate().take(MAX_STRING_BYTES).skip(1);
    while let Some((at, byte)) = bytes.next() {
        if byte == quote {
            return Some(at + 1);
        }
        if byte == b'\\' {
            bytes.next();
        }
    }
    None
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_mark_in_a_string_or_a_block_is_no_comment() {
        let mut highlight = Highlight::new("Python");
        let plain = Style::new();
        assert_eq!(
            highlight.pieces(r##"if "a\" #" == 1: # why"##),
            [
                ("if", KEYWORD),
                (" ", plain),
                (r##""a\" #""##, STRING),
                (" == ", plain),
                ("1", CONSTANT),
                (": ", plain),
                ("# why", COMMENT)
            ]
        );
        highlight.pieces("'''open");
        assert_eq!(highlight.pieces("# if''' x"), [("# if'''", STRING), (" x", plain)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_text_never_changes(lines in prop::collection::vec("([a1é漢\t \"'`#\\\\/*]|if |\"\"\"){0,12}", 1..6), language in "py|js|sh|rs|other") {
            let mut highlight = Highlight::new(&language);
            for line in lines {
                let text: String = highlight.pieces(&line).iter().map(|(text, _)| *text).collect();
                prop_assert_eq!(text, line);
            }
        }
    }
}
