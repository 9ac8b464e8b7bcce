//! Helpers for the formats that task files are written in.

use devhelp_base::config::line_at;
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
