//! Finds names with their values in text of any format: dotenv, INI, TOML, YAML, JSON, XML, code and command lines.

use std::collections::HashMap;
use std::ops::Range;

use super::names::{Hint, STEM_FINDER, ends_in, hint};
use super::range_in;

const LONGEST_VALUE: usize = 16 << 10;
const LONGEST_NAME: usize = 100;

pub struct Setting<'a> {
    pub name: &'a str,
    /// As written, without the quotes around it.
    pub value: &'a str,
    pub is_quoted: bool,
    /// `=`, `:`, `>` for an XML element, or a space where there is none.
    pub separator: char,
}

impl Setting<'_> {
    /// From the name to the end of the value.
    pub fn span_in(&self, text: &str) -> Range<usize> {
        range_in(text, self.name).start..range_in(text, self.value).end
    }
}

/// The settings that have a line of their own, whatever their names. A value can go on over several lines.
pub fn by_line(text: &str) -> Vec<Setting<'_>> {
    let mut settings = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let mut read = 0;
        if let Some(setting) = line_setting(rest) {
            read = range_in(rest, setting.value).end;
            settings.push(setting);
        }
        rest = rest[read..].split_once(['\n', '\r']).map_or("", |(_, next)| next);
    }
    settings
}

fn line_setting(text: &str) -> Option<Setting<'_>> {
    let indented = text.trim_start_matches([' ', '\t']);
    let indent = text.len() - indented.len();
    let line = ["export ", "set ", "- "]
        .iter()
        .fold(indented, |line, start| line.strip_prefix(start).unwrap_or(line));
    let line = line.trim_start_matches([' ', '\t']);
    let (name, rest) = match line.strip_prefix(['"', '\'']) {
        Some(quoted) => {
            let end = quoted.find(['"', '\'', '\n', '\r'])?;
            (&quoted[..end], quoted[end..].strip_prefix(['"', '\''])?)
        }
        None => {
            // npm's names start with a registry's address.
            let has_colons = line.starts_with("//") || line.starts_with('@');
            let is_in_name = |c: char| c.is_alphanumeric() || "_-./@$".contains(c) || (has_colons && c == ':');
            line.split_at(line.find(|c| !is_in_name(c)).unwrap_or(line.len()))
        }
    };
    let rest = rest.trim_start_matches([' ', '\t']);
    let separator = rest.chars().next().filter(|c| ['=', ':'].contains(c))?;
    if name.is_empty() || rest.starts_with("://") || rest.starts_with("::") {
        return None;
    }
    let rest = rest[1..].trim_start_matches([' ', '\t']);
    if separator == ':'
        && let Some(value) = block(rest, indent)
    {
        return Some(Setting {
            name,
            value,
            is_quoted: true,
            separator,
        });
    }
    // A shell joins `'it'\''s'` into one word.
    let ends_there = |value: &&str| {
        let after = rest[range_in(rest, value).end..].trim_start_matches(['"', '\'', '`']);
        after
            .chars()
            .next()
            .is_none_or(|next| next.is_whitespace() || ",;#)]}".contains(next))
    };
    Some(match quoted(rest, true).filter(ends_there) {
        Some(value) => Setting {
            name,
            value,
            is_quoted: true,
            separator,
        },
        None => Setting {
            name,
            value: to_line_end(rest),
            is_quoted: false,
            separator,
        },
    })
}

/// YAML's `|` and `>`: the lines below that are indented further.
fn block(text: &str, indent: usize) -> Option<&str> {
    let (mark, below) = text.strip_prefix(['|', '>'])?.split_once('\n')?;
    if !mark.trim_matches(['-', '+']).trim().is_empty() {
        return None;
    }
    let is_inside = |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > indent;
    let length: usize = below.split_inclusive('\n').take_while(is_inside).map(str::len).sum();
    Some(below[..length].trim())
}

/// Without its comment. A backslash at the end joins the next line.
fn to_line_end(text: &str) -> &str {
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let content = line.split(['\n', '\r']).next().unwrap_or_default();
        if !content.ends_with('\\') {
            end += content.len();
            break;
        }
        end += line.len();
    }
    let comment = [" #", "\t#"].iter().filter_map(|mark| text[..end].find(mark)).min();
    text[..comment.unwrap_or(end)].trim_end()
}

/// What is inside the quotes that `text` starts with.
fn quoted(text: &str, may_span_lines: bool) -> Option<&str> {
    let text = &text[..text.floor_char_boundary(LONGEST_VALUE)];
    // The last is JSON inside a string.
    for mark in ["\"\"\"", "'''", "\\\""] {
        if let Some(inside) = text.strip_prefix(mark) {
            return Some(inside.split_once(mark)?.0);
        }
    }
    let quote = *text.as_bytes().first().filter(|byte| b"\"'`".contains(byte))?;
    let bytes = text.as_bytes();
    let mut at = 1;
    // Within single quotes a backslash can be just that, and the last character.
    let mut escaped_quote = None;
    while at < bytes.len() {
        match bytes[at] {
            b'\n' | b'\r' if !may_span_lines || (quote == b'\'' && escaped_quote.is_some()) => break,
            b'\\' => {
                at += 1;
                if bytes.get(at) == Some(&quote) {
                    escaped_quote = Some(at);
                }
            }
            b'\'' if quote == b'\'' && at > 1 && bytes.get(at + 1) == Some(&quote) => at += 1,
            byte if byte == quote => return Some(&text[1..at]),
            _ => {}
        }
        at += 1;
    }
    escaped_quote.map(|end| &text[1..end])
}

/// The settings whose names hint at a credential, wherever they stand in a line.
pub fn with_secret_names(text: &str) -> Vec<(Setting<'_>, Hint)> {
    // A data file has the same few names again and again.
    let mut hints: HashMap<&str, Hint> = HashMap::new();
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let bytes = text.as_bytes();
    let mut settings = Vec::new();
    let mut end = 0;
    for stem in STEM_FINDER.find_iter(text) {
        if stem.start() < end {
            continue;
        }
        let start = stem.start() - bytes[end..stem.start()].iter().rev().take_while(is_in_name).count();
        end = stem.end() + bytes[stem.end()..].iter().take_while(is_in_name).count();
        if end - start > LONGEST_NAME {
            continue;
        }
        let Some(setting) = after_name(text, start..end) else {
            continue;
        };
        let hint = *hints.entry(setting.name).or_insert_with(|| hint(setting.name));
        if hint != Hint::None {
            settings.push((setting, hint));
        }
    }
    settings
}

fn after_name(text: &str, name: Range<usize>) -> Option<Setting<'_>> {
    let before = &text[..name.start];
    let rest = &text[name.end..text.floor_char_boundary(name.end + LONGEST_VALUE)];
    let name = &text[name];
    if let Some(content) = element_content(before, rest) {
        let (value, after) = content.split_once('<')?;
        let setting = Setting {
            name,
            value: value.trim(),
            is_quoted: true,
            separator: '>',
        };
        return after.starts_with('/').then_some(setting);
    }
    let unquoted = rest.trim_start_matches(['\\', '"', '\'', ']']);
    let name_is_quoted = unquoted.len() < rest.len();
    let spaced = unquoted.trim_start_matches([' ', '\t']);
    let paired = paired_value(unquoted);
    let (separator, rest) = if let Some(rest) = paired {
        ('=', rest)
    } else if spaced.starts_with("::") || spaced.starts_with("==") || spaced.starts_with("://") {
        return None;
    } else if let Some(rest) = ["=>", ":=", "=", ": str =", ": &str ="]
        .iter()
        .find_map(|it| spaced.strip_prefix(it))
    {
        ('=', rest)
    } else if let Some(rest) = spaced.strip_prefix(':') {
        (':', rest)
    } else if name_is_quoted && name.starts_with("--") {
        // A list of arguments: `"--password", "…"`.
        ('=', spaced.strip_prefix(',')?.trim_start())
    } else if name_is_quoted && (before.ends_with("('") || before.ends_with("(\"")) {
        ('=', spaced.strip_prefix(',')?)
    } else if spaced.len() < unquoted.len() {
        (' ', spaced)
    } else {
        (' ', rest.strip_prefix('(')?)
    };
    let rest = rest.trim_start_matches([' ', '\t']);
    if let Some(value) = password_of_pair(name, rest).or_else(|| quoted(rest, false)) {
        return Some(Setting {
            name,
            value: without_scheme(value),
            is_quoted: true,
            separator,
        });
    }
    let rest = without_scheme(rest);
    let value = if !before.trim_end_matches(' ').ends_with(';') {
        rest.split(|c: char| c.is_whitespace() || ";&,\"'`<>\\".contains(c))
            .next()?
    } else if let Some(braced) = rest.strip_prefix('{').filter(|braced| braced.contains('}')) {
        braced.split(['}', '\n']).next()?
    } else {
        // In a connection string, only a semicolon ends a value.
        rest.split([';', '"', '\'', '\n', '\r']).next()?.trim_end()
    };
    Some(Setting {
        name,
        value,
        is_quoted: false,
        separator,
    })
}

/// Where the value starts, for a name between `before` and `rest` in XML: `<password>`, `<string name="password">`, or
/// `<key>password</key><string>`.
fn element_content<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    if before.ends_with('<') {
        return rest.strip_prefix('>');
    }
    if before.ends_with("name=\"") || before.ends_with("key=\"") {
        let (attributes, content) = rest.strip_prefix('"')?.split_once('>')?;
        return (!attributes.contains("value=") && !attributes.contains(['/', '<'])).then_some(content);
    }
    let next = rest
        .strip_prefix("</key>")
        .or_else(|| rest.strip_prefix("</name>"))?
        .trim_start();
    next.strip_prefix("<string>").or_else(|| next.strip_prefix("<value>"))
}

/// Where the value starts, if `rest` gives it in a field of its own or as a default: `value="…"`, `"value": "…"`, `or "…"`.
fn paired_value(rest: &str) -> Option<&str> {
    let next = rest.trim_start_matches([',', ')', ' ', '\t', '\r', '\n']);
    if let Some(value) = ["value=", "value:", "\"value\":"]
        .iter()
        .find_map(|mark| next.strip_prefix(mark))
    {
        return Some(value);
    }
    let default = ["or ", "|| ", "?? ", "?: "]
        .iter()
        .find_map(|mark| next.strip_prefix(mark))?;
    default.starts_with(['"', '\'']).then_some(default)
}

/// A login as a user and a password: `auth=("ann", "…")`, `BasicAuth("ann", "…")`.
fn password_of_pair<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    let pair = rest.strip_prefix('(').unwrap_or(rest);
    let user = quoted(pair, false)?;
    let second = pair
        .get(range_in(pair, user).end + 1..)?
        .strip_prefix(',')?
        .trim_start();
    let password = quoted(second, false)?;
    let is_last = second.get(range_in(second, password).end + 1..)?.starts_with(')');
    (is_last && ends_in(name, "AUTH CREDENTIAL CREDENTIALS CREDS")).then_some(password)
}

/// The credential of an `Authorization` header.
pub fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, rest))
            if ["basic", "bearer", "token"]
                .iter()
                .any(|it| scheme.eq_ignore_ascii_case(it)) =>
        {
            rest
        }
        _ => value,
    }
}
