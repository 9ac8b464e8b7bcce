//! Reads and writes git's config files. `gix-config` parses the syntax, and includes are left to the caller.

use std::fmt::Write;
use std::path::Path;

use devhelp_base::files::read_text;
use gix_config::parse::{EventRef, Events};

/// One setting, such as `remote.origin.url`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// In lower case.
    pub section: String,
    pub subsection: Option<String>,
    /// In lower case.
    pub key: String,
    /// `None` for a key without `=`, which git reads as true.
    pub value: Option<String>,
}

impl Entry {
    /// Whether the value is the path of another config file, with or without a condition.
    pub fn is_include(&self) -> bool {
        matches!(self.section.as_str(), "include" | "includeif") && self.key == "path"
    }
}

/// The entries of a config file. `None` if the file cannot be read or is not valid.
pub fn read(path: &Path) -> Option<Vec<Entry>> {
    parse(&read_text(path).ok()?)
}

/// The entries of a config text, in order.
///
/// `None` if the text is not valid. Git might still accept such a text, so a caller must not take it to be empty.
pub fn parse(text: &str) -> Option<Vec<Entry>> {
    let events = Events::from_str(text).ok()?;
    let mut entries = Vec::new();
    let mut header = None;
    let mut key = String::new();
    // A value comes in several pieces if backslashes continue its line.
    let mut raw_value: Option<Vec<u8>> = None;

    for event in events.iter() {
        match event {
            EventRef::SectionHeader {
                name,
                separator,
                subsection_name,
            } => {
                // Git ignores the case of a subsection in the old form, `[section.subsection]`.
                let subsection = match subsection_name {
                    Some(name) if separator.is_some_and(|separator| separator == ".") => Some(lowercase(name)),
                    Some(name) => Some(String::from_utf8_lossy(name).into_owned()),
                    None => None,
                };
                header = Some((lowercase(name), subsection));
            }
            EventRef::SectionValueName(name) => key = lowercase(name),
            EventRef::KeyValueSeparator => raw_value = Some(Vec::new()),
            EventRef::ValueNotDone(piece) => raw_value.as_mut()?.extend_from_slice(piece),
            EventRef::Value(last_piece) | EventRef::ValueDone(last_piece) => {
                // A file with a key outside every section is some other tool's.
                let (section, subsection) = header.clone()?;
                entries.push(Entry {
                    section,
                    subsection,
                    key: std::mem::take(&mut key),
                    value: raw_value.take().map(|start| unquote(start, last_piece)),
                });
            }
            EventRef::Comment { .. } | EventRef::Newline(_) | EventRef::Whitespace(_) => {}
        }
    }
    Some(entries)
}

fn lowercase(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_ascii_lowercase()
}

/// Joins the pieces of a value, and resolves its quotes and escapes.
fn unquote(mut raw_value: Vec<u8>, last_piece: &[u8]) -> String {
    raw_value.extend_from_slice(last_piece);
    let value = gix_config::value::normalize(raw_value.as_slice());
    String::from_utf8_lossy(&value).into_owned()
}

/// A config text that git reads as exactly `entries`.
pub fn to_text(entries: &[Entry]) -> String {
    let mut text = String::new();
    let mut current_header = None;
    for entry in entries {
        let header = Some((&entry.section, &entry.subsection));
        if header != current_header {
            current_header = header;
            let _ = match &entry.subsection {
                Some(subsection) => writeln!(text, "[{} \"{}\"]", entry.section, escape(subsection)),
                None => writeln!(text, "[{}]", entry.section),
            };
        }
        let _ = match &entry.value {
            Some(value) => writeln!(text, "\t{} = \"{}\"", entry.key, escape(value).replace('\n', "\\n")),
            None => writeln!(text, "\t{}", entry.key),
        };
    }
    text
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_git_reads_them() {
        let text = "# mine\n[Core] hooksPath = ~/my\\\n hooks ; old\r\n\tbare\n[includeIf \"gitdir:a\\\"b\"]\npath=\" x#\"y  \n";
        let entries = parse(text).unwrap();
        let values: Vec<_> = entries
            .iter()
            .map(|entry| (&*entry.key, entry.value.as_deref()))
            .collect();
        assert_eq!(
            values,
            [
                ("hookspath", Some("~/my hooks")),
                ("bare", None),
                ("path", Some(" x#y"))
            ]
        );
        assert_eq!(entries[2].subsection.as_deref(), Some("gitdir:a\"b"));
        assert_eq!(parse("[default]\naws_key = 1\n"), None);
        assert_eq!(parse("token = 1\n"), None);
    }

    #[test]
    fn whatever_is_read_is_written_with_the_same_meaning() {
        const PIECES: [&str; 14] = [
            "\n[a]",
            "\n[b \"C\\\\\"]",
            "\nk=",
            "\nkey",
            "\"",
            "\\\"",
            "\\n",
            "\\\n",
            " ",
            "\t",
            "#",
            "é",
            "v",
            "=",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut valid_texts = 0;
        for _ in 0..3000 {
            let body: String = (0..8).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            if let Some(entries) = parse(&format!("[s]k={body}")) {
                assert_eq!(parse(&to_text(&entries)), Some(entries), "{body:?}");
                valid_texts += 1;
            }
        }
        assert!(valid_texts > 500);
    }
}
