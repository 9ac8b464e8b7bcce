//! Helpers for the formats that task files are written in.

use std::collections::HashMap;
use std::sync::LazyLock;

use devhelp_base::config::line_at;
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::source::Source;

/// Turns byte offsets into line numbers without scanning the text each time.
pub struct LineIndex {
    newline_offsets: Vec<usize>,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self {
            newline_offsets: text.match_indices('\n').map(|(offset, _)| offset).collect(),
        }
    }

    /// The first line is 1.
    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.newline_offsets.partition_point(|newline| *newline < offset)
    }
}

pub fn read_toml<T: DeserializeOwned>(source: &Source) -> Result<(T, LineIndex), String> {
    let text = source.text()?;
    match toml::from_str(&text) {
        Ok(content) => Ok((content, LineIndex::new(&text))),
        Err(error) => {
            let offset = error.span().map_or(0, |span| span.start);
            Err(format!("{} at line {}", error.message(), line_at(&text, offset)))
        }
    }
}

pub fn read_yaml<T: DeserializeOwned>(source: &Source) -> Result<T, String> {
    parse_yaml(&source.text()?)
}

pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut options = serde_saphyr::Options::default();
    // The runners follow YAML 1.2, in which `on` and `no` are strings.
    options.strict_booleans = true;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| error.without_snippet().to_string())
}

/// Reads JSON that may have comments and trailing commas, as the files of editors and of Deno do.
pub fn read_jsonc(source: &Source) -> Result<(Value, String), String> {
    let text = without_json_extras(&source.text()?);
    let value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    Ok((value, text))
}

/// Blanks out comments and trailing commas. Each line keeps its number.
fn without_json_extras(text: &str) -> String {
    // Strings are matched too, so that nothing inside one is taken for a comment or a comma.
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|//.*|(?s:/\*.*?(?:\*/|\z))"#));
    static LAST_COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"("(?:[^"\\]|\\.)*")|,(\s*[\]}])"#));

    let without_comments = COMMENT.replace_all(text, |found: &Captures| {
        if found[0].starts_with('"') {
            found[0].to_owned()
        } else {
            "\n".repeat(found[0].matches('\n').count())
        }
    });
    LAST_COMMA.replace_all(&without_comments, "$1$2").into_owned()
}

/// The line of each key in a JSON text, from the key `section` on. Of equal keys, the first counts.
pub struct KeyLines<'a>(HashMap<&'a str, usize>);

impl<'a> KeyLines<'a> {
    pub fn new(text: &'a str, section: &str) -> Self {
        static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#""((?:[^"\\]|\\.)*)"(\s*:)?"#));

        let lines = LineIndex::new(text);
        let keys = KEY
            .captures_iter(text)
            .filter(|found| found.get(2).is_some())
            .filter_map(|found| found.get(1));
        let mut key_lines = HashMap::new();
        for key in keys.skip_while(|key| key.as_str() != section) {
            key_lines.entry(key.as_str()).or_insert(lines.line_at(key.start()));
        }
        Self(key_lines)
    }

    pub fn line_of(&self, key: &str) -> usize {
        self.0.get(key).copied().unwrap_or(1)
    }
}

/// How to run a line that its file means for a shell. One of plain words needs none, and so can be given arguments.
pub fn argv_of_shell_line(line: &str) -> Vec<String> {
    const SHELL_BUILTINS: [&str; 6] = ["cd", "exec", "export", "source", ".", ":"];
    let is_plain = line.chars().all(|c| c.is_alphanumeric() || " _-+=.,/:@%".contains(c));
    let program = line.split_whitespace().next().unwrap_or(":");
    if is_plain && !program.contains('=') && !SHELL_BUILTINS.contains(&program) {
        return line.split_whitespace().map(str::to_owned).collect();
    }
    ["sh", "-c", line].map(str::to_owned).to_vec()
}

/// Compiles a regular expression that is written in the code.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// The entries of a map. Any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The strings of a setting that is one string or a list of them.
pub fn strings(value: &Value) -> Vec<&str> {
    one_or_many(value).filter_map(Value::as_str).collect()
}

/// The items of a list, or the value itself if it is not a list.
pub fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    match value {
        Value::Array(items) => items.iter(),
        single => std::slice::from_ref(single).iter(),
    }
}

/// The items of a list. Any other value has none.
pub fn list_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The name in a reference to a task that may have arguments, such as `test --fast`.
pub fn referenced_task(reference: &str) -> Option<String> {
    reference.split_whitespace().next().map(str::to_owned)
}

/// A comment's text without its marker, or `None` if the comment is only a ruler.
pub fn comment_text(comment: &str) -> Option<String> {
    let text = comment.trim().trim_start_matches(['#', '/']).trim();
    text.contains(char::is_alphanumeric).then(|| text.to_owned())
}
