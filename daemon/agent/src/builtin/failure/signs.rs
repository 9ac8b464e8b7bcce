//! The messages by which tools report a common cause. A sign is only a suspicion, until `causes` has checked it.

use std::collections::BTreeMap;

use super::log::{self, Log};
use crate::builtin::setup::Ecosystem::{self, Node, Php, Python, Ruby};

/// A script goes on after a program that it cannot find, so that is the cause only if little follows.
const MAX_LINES_AFTER_MISSING_PROGRAM: usize = 15;
const MAX_SIGNS_PER_PATTERN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// This tool is not in the version that is `wanted`.
    Version(&'static str),
    /// The module `name` cannot be imported.
    Module(Ecosystem),
    /// The package manager's own files are missing.
    NotInstalled(Ecosystem),
    Program,
    Variable,
    PortInUse,
    DockerDown,
    Refused,
    UnknownHost,
    MissingTable,
    PendingMigration,
}

/// A text that the output must hold, which spares compiling most patterns; the pattern; and what a match means. A row
/// that comes first is tried first.
#[rustfmt::skip]
const PATTERNS: &[(&str, &str, Kind)] = &[
    ("The engine \"node\"", r#"The engine "node" is incompatible.*Expected version "(?<wanted>[^"\n]+)"\. Got "(?<found>[\w.]+)"#, Kind::Version("node")),
    ("notsup Required", r#"notsup Required: .*"node":"(?<wanted>[^"\n]+)".*\n.*Actual: .*"node":"v(?<found>[\d.]+)"#, Kind::Version("node")),
    ("Your Node version", r"Your Node version is incompatible.*\n+Expected version: (?<wanted>.+)\nGot: v(?<found>[\d.]+)", Kind::Version("node")),
    ("a different Python", r"requires a different Python: (?<found>[\d.]+) not in '(?<wanted>[^'\n]+)'", Kind::Version("python")),
    ("No interpreter found", r"No interpreter found for Python (?<wanted>[<>=~!\d., *]*\d)", Kind::Version("python")),
    ("pyenv: version", r"pyenv: version `(?<wanted>[\w.]+)' is not installed", Kind::Version("python")),
    ("requires rustc", r"rustc (?<found>[\d.]+) is not supported by.*\n.* requires rustc (?<wanted>[\d.]+)", Kind::Version("rust")),
    ("module requires Go", r"module requires Go (?<wanted>[\d.]+)", Kind::Version("go")),
    ("requires go >=", r"requires go (?<wanted>>= [\d.]+) \(running go (?<found>[\d.]+)", Kind::Version("go")),
    ("invalid go version", r"go\.mod:\d+: invalid go version '(?<wanted>\d+\.\d+\.\d+)'", Kind::Version("go")),
    ("Your Ruby version", r"Your Ruby version is (?<found>[\d.]+), but your Gemfile specified (?<wanted>[~>= ]*[\d.]+)", Kind::Version("ruby")),
    ("your php version", r"requires php (?<wanted>\S+) (?:but|->) your php version \((?<found>[\d.]+)", Kind::Version("php")),
    ("release", r"(?:error: release version|invalid (?:target|source) release:) (?<wanted>\d+)", Kind::Version("java")),

    ("Cannot find ", r"Cannot find (?:module|package) '(?<name>(?:@[\w.-]+/)?\w[\w.-]*)[/']", Kind::Module(Node)),
    ("No module named", r"No module named '?(?<name>\w+)'?$", Kind::Module(Python)),
    ("cannot load such file", r"cannot load such file -- (?<name>\w[\w-]*)", Kind::Module(Ruby)),
    ("Could not find", r"Could not find (?:gem '.*|.* in (?:locally installed gems|any of the sources))", Kind::NotInstalled(Ruby)),
    ("vendor/autoload.php", r"Failed opening required '.*vendor/autoload\.php'", Kind::NotInstalled(Php)),
    ("Dependencies are missing", r#"Dependencies are missing\. Try running "composer install""#, Kind::NotInstalled(Php)),

    ("not found", r"(?:^|: )(?<name>[\w.+/-]+): (?:command )?not found$", Kind::Program),
    ("command not found: ", r"command not found: (?<name>[\w.+/-]+)$", Kind::Program),
    ("Unknown command", r"fish: Unknown command: (?<name>[\w.+/-]+)$", Kind::Program),
    ("Error 127", r"make(?:\[\d+\])?: (?<name>[\w.+/-]+): (?:No such file or directory|Command not found)$", Kind::Program),
    ("env: ", r"\benv: (?:'|‘)?(?<name>[\w.+-]+)(?:'|’)?: No such file or directory$", Kind::Program),
    ("/bin/", r"sh: (?:line \d+: )?(?<name>[\w./-]+/\.?bin/[\w.-]+): No such file or directory$", Kind::Program),

    (": parameter n", r"\b(?<name>[A-Z][A-Z0-9_]+): parameter (?:not set|null)", Kind::Variable),
    (": unbound variable", r"\b(?<name>[A-Z][A-Z0-9_]+): unbound variable", Kind::Variable),
    ("<frozen os>", r"KeyError: '(?<name>[A-Z][A-Z0-9_]+)'", Kind::Variable),
    ("os.environ[", r"KeyError: '(?<name>[A-Z][A-Z0-9_]+)'", Kind::Variable),
    ("key not found", r#"key not found: "(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)""#, Kind::Variable),
    ("nvironment variable", r"(?:Set the |nvironment variable not found: |[Mm]issing (?:required )?environment variable:? )(?<name>[A-Z][A-Z0-9_]+)\b", Kind::Variable),
    ("nvironment variable `", r"nvironment variable `(?<name>\w+)` not defined", Kind::Variable),
    (" is not set", r"\b(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)(?: environment variable)? is not set", Kind::Variable),
    (" is required", r"\b(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)(?: environment variable)? is required", Kind::Variable),
    (" must be set", r"\b(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)(?: environment variable)? must be set", Kind::Variable),
    ("Field required", r"validation errors? for \w*Settings\n(?<name>\w+)\n +Field required", Kind::Variable),

    (" in use", r"(?i)address already in use|port (?:\d+ )?is (?:already in use|in use by)", Kind::PortInUse),
    ("Docker daemon", r"Cannot connect to the Docker daemon", Kind::DockerDown),
    ("onnection refused", r"[Cc]onnection refused", Kind::Refused),
    ("ECONNREFUSED", r"connect ECONNREFUSED", Kind::Refused),
    ("curl: (7)", r"curl: \(7\)", Kind::Refused),
    (".s.PGSQL.", r#"\.s\.PGSQL\.\d+" failed: No such file"#, Kind::Refused),
    ("translate host name", r#"could not translate host name "(?<name>[\w-]+)""#, Kind::UnknownHost),
    ("getaddrinfo E", r"getaddrinfo (?:ENOTFOUND|EAI_AGAIN) (?<name>[\w-]+)$", Kind::UnknownHost),

    ("Migrations are pending", r"Migrations are pending", Kind::PendingMigration),
    ("is not up to date", r"Target database is not up to date", Kind::PendingMigration),
    ("no such table", r"no such table: (?<name>[\w.]+)", Kind::MissingTable),
    ("does not exist", r#"(?:: +|\) )relation "(?<name>[\w.]+)" does not exist"#, Kind::MissingTable),
];

pub struct Sign {
    pub kind: Kind,
    /// The index of the line on which the message starts.
    pub line: usize,
    parts: BTreeMap<&'static str, String>,
}

impl Sign {
    /// What the pattern's group of that name matched. It is empty if there is no such group.
    pub fn part(&self, name: &str) -> &str {
        self.parts.get(name).map_or("", String::as_str)
    }
}

/// The signs in `log`, the likeliest cause first.
pub fn find(log: &Log) -> Vec<Sign> {
    let text = log.text();
    let lines = log.lines();
    let mut signs = Vec::new();
    for (needle, pattern, kind) in PATTERNS {
        if !text.contains(needle) {
            continue;
        }
        let regex = log::pattern(&[pattern]);
        for captures in regex.captures_iter(text.as_bytes()).take(MAX_SIGNS_PER_PATTERN) {
            let start = captures.get_match().start();
            let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count();
            let mut parts = BTreeMap::new();
            for name in ["name", "wanted", "found"] {
                if let Some(part) = captures.name(name) {
                    parts.insert(name, String::from_utf8_lossy(part.as_bytes()).into_owned());
                }
            }
            let is_warning = lines[line].to_lowercase().contains("warn");
            if !is_warning && (*kind != Kind::Program || is_last_error(&lines, line)) {
                signs.push(Sign {
                    kind: *kind,
                    line,
                    parts,
                });
            }
        }
    }
    // Tests print all kinds of errors on purpose. A service that is down, though, often ends in a failed assertion.
    if !signs.is_empty() && log.has_failed_assertion() {
        signs.retain(|sign| sign.kind == Kind::Refused);
    }
    signs
}

fn is_last_error(lines: &[&str], index: usize) -> bool {
    let later = &lines[index + 1..];
    let mut said_later = later.iter().filter(|line| !line.is_empty() && !log::is_noise(line));
    said_later.nth(MAX_LINES_AFTER_MISSING_PROGRAM).is_none() && !later.iter().any(|line| log::is_error(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pattern is compiled only once its text is seen, so a mistake in one could go unnoticed.
    #[test]
    fn no_pattern_is_invalid_or_matches_an_empty_line() {
        for (_, pattern, _) in PATTERNS {
            assert!(!log::pattern(&[pattern]).is_match(b"\n"), "{pattern}");
        }
    }
}
