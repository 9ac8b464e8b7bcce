//! Parses the settings that start a line, as in dotenv, INI, TOML, YAML and indented JSON.

use super::{BLANKS, Quoting, Separator, Setting, quoted_content};
use crate::secrets::spans::range_in;

/// Every setting that starts a line, whatever its name. A value can continue over several lines.
pub fn line_settings(text: &str) -> Vec<Setting<'_>> {
    let mut settings = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(setting) = parse_setting(rest) {
            rest = &rest[range_in(rest, setting.value).end..];
            settings.push(setting);
        }
        rest = rest.split_once(['\n', '\r']).map_or("", |(_, next_line)| next_line);
    }
    settings
}

/// Parses the setting on the first line of `text`.
fn parse_setting(text: &str) -> Option<Setting<'_>> {
    let mut line = text.trim_start_matches(BLANKS);
    let indent = text.len() - line.len();
    for prefix in ["export ", "set ", "- "] {
        line = line.strip_prefix(prefix).unwrap_or(line);
    }

    let (name, after_name) = split_name(line.trim_start_matches(BLANKS))?;
    let after_name = after_name.trim_start_matches(BLANKS);
    let separator = match after_name.chars().next()? {
        '=' => Separator::Equals,
        ':' => Separator::Colon,
        _ => return None,
    };
    if name.is_empty() || after_name.starts_with("://") || after_name.starts_with("::") {
        return None;
    }

    let rest = after_name[1..].trim_start_matches(BLANKS);
    let quoted = if separator == Separator::Colon
        && let Some(block) = yaml_block(rest, indent)
    {
        Some(block)
    } else {
        wholly_quoted_value(rest)
    };
    Some(Setting {
        name,
        value: quoted.unwrap_or_else(|| unquoted_value(rest)),
        is_quoted: quoted.is_some(),
        separator,
    })
}

/// Splits `line` into the name that it starts with, without quotes, and the rest.
fn split_name(line: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = line.strip_prefix(['"', '\'']) {
        let end = quoted.find(['"', '\'', '\n', '\r'])?;
        let rest = quoted[end..].strip_prefix(['"', '\''])?;
        return Some((&quoted[..end], rest));
    }

    // In `.npmrc`, a name starts with a registry's address or a scope, and has colons in it.
    let allows_colons = line.starts_with("//") || line.starts_with('@');
    let is_name_char = |c: char| c.is_alphanumeric() || "_-./@$".contains(c) || (allows_colons && c == ':');
    let end = line.find(|c| !is_name_char(c)).unwrap_or(line.len());
    Some(line.split_at(end))
}

/// The content of a YAML block scalar: after `|` or `>`, the lines that are indented by more than `indent`.
fn yaml_block(text: &str, indent: usize) -> Option<&str> {
    let (header, below) = text.strip_prefix(['|', '>'])?.split_once('\n')?;
    if !header.trim_matches(['-', '+']).trim().is_empty() {
        return None;
    }
    let is_in_block = |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > indent;
    let length: usize = below.split_inclusive('\n').take_while(is_in_block).map(str::len).sum();
    Some(below[..length].trim())
}

/// The quoted string that `text` starts with, unless the value goes on after it, as `'it'\''s'` does in a shell.
fn wholly_quoted_value(text: &str) -> Option<&str> {
    let content = quoted_content(text, Quoting::MultiLine)?;
    let after = text[range_in(text, content).end..].trim_start_matches(['"', '\'', '`']);
    let next = after.chars().next();
    let value_ends = next.is_none_or(|next| next.is_whitespace() || ",;#)]}".contains(next));
    value_ends.then_some(content)
}

/// The rest of the line, without its comment. A backslash at the end of a line continues the value on the next.
fn unquoted_value(text: &str) -> &str {
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let content = line.split(['\n', '\r']).next().unwrap_or_default();
        if !content.ends_with('\\') {
            end += content.len();
            break;
        }
        end += line.len();
    }
    let comment_start = [" #", "\t#"].iter().filter_map(|mark| text[..end].find(mark)).min();
    text[..comment_start.unwrap_or(end)].trim_end()
}
