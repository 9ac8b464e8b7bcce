//! Reads and writes the syntax of git's config files, as git-config(1) gives it.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// In lower case, as is the key.
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    /// A key that stands alone has none, and is true.
    pub value: Option<String>,
}

type Input<'a> = Peekable<Chars<'a>>;

/// `None` where git would refuse the file.
pub fn parse(text: &str) -> Option<Vec<Entry>> {
    let text = text.replace("\r\n", "\n");
    let mut input = text.chars().peekable();
    let mut entries = Vec::new();
    let mut header = None;
    while let Some(&next) = input.peek() {
        match next {
            '#' | ';' => skip_line(&mut input),
            '[' => header = Some(read_header(&mut input)?),
            _ if next.is_ascii_whitespace() => drop(input.next()),
            _ if next.is_ascii_alphabetic() => {
                let (section, subsection) = header.clone()?;
                let key = read_name(&mut input, "-");
                skip_blanks(&mut input);
                let value = match input.next() {
                    None | Some('\n') => None,
                    Some('=') => Some(read_value(&mut input)?),
                    Some(_) => return None,
                };
                entries.push(Entry {
                    section,
                    subsection,
                    key,
                    value,
                });
            }
            _ => return None,
        }
    }
    Some(entries)
}

fn read_header(input: &mut Input) -> Option<(String, Option<String>)> {
    input.next();
    let section = read_name(input, "-.");
    if input.next_if_eq(&']').is_some() {
        return Some((section, None));
    }
    skip_blanks(input);
    input.next_if_eq(&'"')?;
    let mut subsection = String::new();
    loop {
        match input.next()? {
            '"' => break,
            '\n' => return None,
            '\\' => subsection.push(input.next()?),
            other => subsection.push(other),
        }
    }
    input.next_if_eq(&']')?;
    Some((section, Some(subsection)))
}

fn read_name(input: &mut Input, marks: &str) -> String {
    let mut name = String::new();
    while let Some(letter) = input.next_if(|c| c.is_ascii_alphanumeric() || marks.contains(*c)) {
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn read_value(input: &mut Input) -> Option<String> {
    let mut value = String::new();
    // The length without the blanks at its end.
    let mut length = 0;
    let mut is_quoted = false;
    while let Some(next) = input.next() {
        match next {
            '\n' => break,
            '#' | ';' if !is_quoted => {
                skip_line(input);
                break;
            }
            ' ' | '\t' if !is_quoted => {
                if !value.is_empty() {
                    value.push(next);
                }
                continue;
            }
            '"' => is_quoted = !is_quoted,
            '\\' => match input.next() {
                None | Some('\n') => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('b') => value.push('\x08'),
                Some(literal @ ('"' | '\\')) => value.push(literal),
                Some(_) => return None,
            },
            other => value.push(other),
        }
        length = value.len();
    }
    value.truncate(length);
    if is_quoted { None } else { Some(value) }
}

fn skip_blanks(input: &mut Input) {
    while input.next_if(|c| *c == ' ' || *c == '\t').is_some() {}
}

fn skip_line(input: &mut Input) {
    while input.next().is_some_and(|c| c != '\n') {}
}

pub fn write(entries: &[Entry]) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::new();
    let mut header = None;
    for Entry {
        section,
        subsection,
        key,
        value,
    } in entries
    {
        if header.replace((section, subsection)) != Some((section, subsection)) {
            let _ = match subsection {
                Some(subsection) => writeln!(text, "[{section} \"{}\"]", escape(subsection)),
                None => writeln!(text, "[{section}]"),
            };
        }
        let _ = match value {
            Some(value) => writeln!(text, "\t{key} = \"{}\"", escape(value).replace('\n', "\\n")),
            None => writeln!(text, "\t{key}"),
        };
    }
    text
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
        let mut read = 0;
        for _ in 0..3000 {
            let body: String = (0..8).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            if let Some(entries) = parse(&format!("[s]k={body}")) {
                assert_eq!(parse(&write(&entries)), Some(entries), "{body:?}");
                read += 1;
            }
        }
        assert!(read > 500);
    }
}
