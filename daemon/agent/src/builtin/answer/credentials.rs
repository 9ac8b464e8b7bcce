//! Masks the passwords and keys that are written into tracked code and settings.
//!
//! The usual masker leaves a plain word in a tracked file readable, since it would garble a command's output. A quote
//! has the name beside the value, so here the name is enough.

use std::ops::Range;
use std::sync::LazyLock;

use devhelp_workspace::secrets::{Hint, MASK, is_reference, is_trivial, is_upper_snake_case, secret_hint};

use super::pattern::Pattern;

/// A name that is given a value. A variable's name may be followed by its default, as in `getenv("NAME", "default")`.
static NAME: LazyLock<Pattern> =
    LazyLock::new(|| Pattern::new(r#"([A-Z][A-Z0-9_]+["'][,)\]])|([\w.-]+["'\]]* *[?:=>]+)"#));
static QUOTED: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r#""((?:[^"\\]|\\.)*)"|'([^']*)'"#));
static BARE: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r#"^[ -]*([^\s"'$<{|>][^<}]*)"#));

/// In code, a value without quotes is an expression, and stays.
pub fn masked(text: &str, is_code: bool) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        let mut line = line.to_owned();
        for value in values(&line, is_code).into_iter().rev() {
            line.replace_range(value, MASK);
        }
        lines.push(line);
    }
    lines.join("\n")
}

fn values(line: &str, is_code: bool) -> Vec<Range<usize>> {
    let mut values: Vec<Range<usize>> = Vec::new();
    for name in NAME.spans(line) {
        let is_within_value = values.last().is_some_and(|value| value.end > name.start);
        let word = line[name.clone()].trim_end_matches(|c: char| !c.is_alphanumeric());
        if is_within_value || secret_hint(word) != Hint::Strong {
            continue;
        }
        let rest = &line[name.end..];
        let is_assigned = line[..name.end].ends_with([':', '=', '>']);
        let mut found: Vec<_> = BARE.spans(rest).filter(|_| is_assigned && !is_code).collect();
        if found.is_empty() {
            found.extend(QUOTED.spans(rest).filter(|span| !is_key(rest, span)));
        }
        found.retain(|span| !is_trivial(&rest[span.clone()]) && !is_reference(&rest[span.clone()]));
        let done = values.last().map_or(0, |value| value.end);
        let in_line = found.into_iter().map(|span| name.end + span.start..name.end + span.end);
        values.extend(in_line.filter(|value| value.start >= done));
    }
    values
}

/// Whether a quoted text names or describes a value, as in `getenv("NAME")`, `env["name"]` and `"name": 1`.
fn is_key(line: &str, span: &Range<usize>) -> bool {
    let (before, after) = (&line[..span.start - 1], &line[span.end + 1..]);
    let text = &line[span.clone()];
    (before.ends_with('(') && (is_upper_snake_case(text) || text.contains(' ')))
        || (before.ends_with('[') && !before.ends_with(" ["))
        || after.starts_with(':')
        || after.starts_with(" =>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_under_a_secrets_name_is_masked_and_the_rest_stays() {
        for (is_code, line) in [
            (true, r#"SECRET_KEY = "orchid""#),
            (true, r#"const adminPassword: string = 'orchid';"#),
            (true, r#"db_password = os.getenv("DB_PW", default="orchid")"#),
            (true, r#"    'DJANGO_SECRET_KEY', 'orchid')"#),
            (true, r#"x = ENV.fetch("DB_PASSWORD") { "orchid" }"#),
            (true, r#"'password' => env('DB_PASSWORD', 'orchid'),"#),
            (true, r#"{"user": "jo", "password": "orchid"}"#),
            (true, r#"password = "orchid" if token == "orchid" else None"#),
            (false, "  password: orchid"),
            (false, "jwt.secret=orchid"),
            (false, "- DB_PASSWORD=${DB_PASSWORD:-orchid}"),
            (false, "<password>orchid</password>"),
        ] {
            assert_eq!(masked(line, is_code), line.replace("orchid", MASK));
        }
        for (is_code, line) in [
            (true, r#"token = os.environ["github_token"]"#),
            (true, "password = read(prompt)"),
            (true, r#"Route::get('reset-password', 'Reset@show');"#),
            (false, "password: ${DB_PASSWORD}"),
            (false, "TOKEN_MINUTES=fifteen é"),
        ] {
            assert_eq!(masked(line, is_code), line);
        }
    }
}
