//! Recognises the error messages that a sandbox can cause on a file, and finds the paths that they name.

use std::sync::LazyLock;

use regex::Regex;

const PERMISSION_ERRORS: [&str; 2] = ["permission denied", "operation not permitted"];
const READ_ONLY_ERROR: &str = "read-only file system";
/// An overlay gives these errors when a directory is renamed, and for a file that another user owns.
const OVERLAY_ERRORS: [&str; 3] = [
    "cross-device link",
    "value too large for defined data type",
    "eoverflow",
];
/// A Rust program names the path a few lines above the cause, so this many lines of its error are searched.
const RUST_ERROR_LINES: usize = 5;

/// Matches a path in any kind of quotes.
static QUOTED_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|[ (])['"`‘]([^'"`‘’]+)['"`’]"#).expect("the pattern is valid"));

/// Matches a path without quotes, as in `PATH: Permission denied` or Ruby's `@ rb_sysopen - PATH`.
static BARE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let error_start = "[Pp]ermission d|[Oo]peration not p|[Rr]ead-only f|[Ii]nvalid cross|Value too l";
    let before_error = format!(r"([^ '\x22`’]+)(?:: | \()(?:{error_start})");
    let after_ruby_call = " @ [a-z_]+ - ([^ ]+)";
    Regex::new(&format!("{before_error}|{after_ruby_call}")).expect("the pattern is valid")
});

/// Matches a sign that a line is about a file operation: a verb, an error code, or a shell's line number.
static FILE_OPERATION: LazyLock<Regex> = LazyLock::new(|| {
    let verb_stems = "creat|open|writ|touch|mkdir|remov|unlink|renam|mov|chang|link|lock|sav|cop";
    let error_codes = "errno|os error|eacces|eperm|erofs|exdev";
    Regex::new(&format!(r"(?i-u)\b(?:{verb_stems}|{error_codes}|line [0-9]+:)")).expect("the pattern is valid")
});

/// The kinds of file error that a text mentions.
#[derive(Clone, Copy)]
pub struct FileErrors {
    pub permission_denied: bool,
    pub read_only: bool,
    pub overlay_limit: bool,
}

impl FileErrors {
    pub fn in_text(text: &str) -> Self {
        let lowercase = text.to_lowercase();
        Self {
            permission_denied: PERMISSION_ERRORS.iter().any(|error| lowercase.contains(error)),
            read_only: lowercase.contains(READ_ONLY_ERROR),
            overlay_limit: OVERLAY_ERRORS.iter().any(|error| lowercase.contains(error)),
        }
    }

    pub fn any(self) -> bool {
        self.permission_denied || self.read_only || self.overlay_limit
    }
}

/// The paths that the error in the last of `lines` is about, if the error has one of the usual forms.
pub fn paths_named<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let Some(last_line) = lines.last() else {
        return Vec::new();
    };
    let line_count = if last_line.contains("(os error") {
        RUST_ERROR_LINES
    } else {
        1
    };
    let first = lines.len().saturating_sub(line_count);
    let mut paths: Vec<&str> = lines[first..].iter().flat_map(|line| paths_in_line(line)).collect();
    paths.extend(
        lines[first..lines.len() - 1]
            .iter()
            .filter_map(|line| path_at_end(line)),
    );
    paths
}

/// Cargo says what it failed to do, with no quotes, some lines above the cause.
fn path_at_end(line: &str) -> Option<&str> {
    let start = line.find(" /")? + 1;
    FILE_OPERATION
        .is_match(&line[..start])
        .then(|| line[start..].trim_end())
}

fn paths_in_line(line: &str) -> Vec<&str> {
    let names_operation = FILE_OPERATION.is_match(line);
    let mut paths = Vec::new();
    for captures in QUOTED_PATH.captures_iter(line).chain(BARE_PATH.captures_iter(line)) {
        let Some(group) = captures.get(1).or(captures.get(2)) else {
            continue;
        };
        let name = group.as_str();
        // `tee: out.txt: Permission denied` names no operation, only a program and a path.
        let follows_program = line.split(": ").nth(1) == Some(name) && name.contains(['.', '/']);
        let is_path = names_operation || follows_program || name.starts_with('/');
        if is_path && !is_remote_address(name) {
            paths.push(name);
        }
    }
    paths
}

/// Whether `name` is a URL or a `user@host`.
fn is_remote_address(name: &str) -> bool {
    name.contains("://") || (name.contains('@') && !name.contains('/'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FORMS: [&str; 10] = [
        "touch: cannot touch 'PATH': Permission denied",
        "mkdir: cannot create directory ‘PATH’: Read-only file system",
        "sh: 1: cannot create PATH: Permission denied",
        "bash: line 1: PATH: Permission denied",
        "sed: couldn't open temporary file PATH: Permission denied",
        "PermissionError: [Errno 13] Permission denied: 'PATH'",
        "Error: EROFS: read-only file system, open 'PATH'",
        "open PATH: permission denied",
        "Permission denied @ rb_sysopen - PATH (Errno::EACCES)",
        "error: failed to create directory `PATH`\n\nCaused by:\n  Permission denied (os error 13)",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_path_is_found_in_the_usual_errors(form in select(&FORMS[..]), path in "[a-z./_é-]{1,12}") {
            let error = form.replace("PATH", &path);
            prop_assert!(paths_named(&error.lines().collect::<Vec<_>>()).contains(&path.as_str()));
        }
    }

    #[test]
    fn cargo_names_a_bare_path_above_the_cause() {
        let lines = [
            "  failed to open: /a b/Cargo.lock",
            "",
            "Caused by:",
            "  Permission denied (os error 13)",
        ];
        assert_eq!(paths_named(&lines), ["/a b/Cargo.lock"]);
    }

    #[test]
    fn words_alone_name_no_path() {
        for line in [
            "Permission denied",
            "error: Permission denied",
            "git@example.com: Permission denied (publickey).",
            "FAIL test_auth.py: Permission denied",
            "AssertionError: expected 'ok', got 'Permission denied'",
        ] {
            assert_eq!(paths_named(&[line]), [""; 0], "{line}");
        }
    }
}
