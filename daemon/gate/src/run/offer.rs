//! After a failure: the smallest escalation that could help, offered only on evidence that the sandbox was the cause.
//!
//! What a command prints is no evidence by itself. It only says where to look: at a path that the user could have
//! written, or at a socket that is there outside the sandbox.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::LazyLock;

use devhelp_base::outcome::Outcome;
use devhelp_proto::exit;
use devhelp_sandbox::process::SandboxSpec;
use devhelp_workspace::git::GitDirs;
use regex::Regex;
use rustix::fs::Access;

use crate::progress::change_dir;
use crate::request::Escalation;
use crate::result::Offer;

/// Enough for any one failure, and a bound on the files that are looked at.
const MOST_LINES: usize = 50;
const DENIED: [&str; 2] = ["permission denied", "operation not permitted"];
const READ_ONLY: &str = "read-only file system";
/// An overlay gives these for a directory that is renamed, and for a file of another user's.
const OVERLAY_LIMITS: [&str; 3] = [
    "cross-device link",
    "value too large for defined data type",
    "eoverflow",
];
/// They live in `/dev`, which is closed without namespaces, and their errors name no path.
const DEVICE_CALLS: [&str; 5] = ["SemLock", "sem_open", "shm_open", "openpty", "out of pty devices"];
const NETWORK_WORDS: [&str; 20] = [
    "conn",
    "network",
    "resol",
    "host",
    "dns",
    "fetch",
    "download",
    "reach",
    "refused",
    "timeout",
    "timed out",
    "offline",
    "socket",
    "registry",
    "url",
    "http",
    "addr",
    "enotfound",
    "server",
    "dial",
];
/// Seatbelt does not say what it refused.
const OFFLINE: [&str; 4] = [
    "Could not resolve host",
    "ENOTFOUND",
    "nodename nor servname",
    "Network is unreachable",
];

/// A confined command that has ended.
pub struct FailedRun<'a> {
    pub outcome: &'a Outcome,
    pub output: &'a str,
    pub spec: &'a SandboxSpec,
    pub dir: &'a Path,
    pub root: &'a Path,
}

impl Offer {
    pub(crate) fn for_terminal() -> Self {
        Self {
            escalation: Escalation::Unconfined,
            evidence: "it needs a terminal, which only an unconfined command gets".to_owned(),
        }
    }

    pub fn advice_for_user(&self) -> String {
        format!(
            "It failed, and {}. `devhelp run` and `argv run` take `--escalate {}`.",
            self.evidence,
            self.name()
        )
    }

    pub fn advice_for_model(&self) -> String {
        format!(
            "It failed, and {}. To ask the user for that, call again with escalate \"{}\".",
            self.evidence,
            self.name()
        )
    }

    fn name(&self) -> &'static str {
        match self.escalation {
            Escalation::Network => "network",
            Escalation::Write => "write",
            Escalation::Unconfined => "unconfined",
        }
    }
}

impl FailedRun<'_> {
    pub fn offer(&self) -> Option<Offer> {
        let offer = |escalation, evidence: &str| {
            Some(Offer {
                escalation,
                evidence: evidence.to_owned(),
            })
        };
        if self.outcome.passed() || self.outcome.cancelled {
            return None;
        }
        if self.outcome.no_sandbox {
            return offer(Escalation::Unconfined, "its sandbox could not be set up");
        }
        if self.missed_the_network() {
            return offer(Escalation::Network, "it tried to reach the network");
        }
        if self.missed_a_device() {
            return offer(
                Escalation::Unconfined,
                "it needs shared memory or a pseudo-terminal, which this tier lacks",
            );
        }
        if self.missed_a_socket() {
            return offer(Escalation::Unconfined, "it tried to reach a socket outside the sandbox");
        }
        // SQLite names no path, but on this tier every database in the workspace is read-only.
        if !self.spec.may_write(self.root) && self.output.contains("attempt to write a readonly database") {
            return offer(Escalation::Write, "it tried to write to a database");
        }
        let lines: Vec<&str> = self.output.lines().collect();
        let errors = (0..lines.len())
            .rev()
            .filter(|index| is_file_error(lines[*index]))
            .take(MOST_LINES);
        let offers = errors.filter_map(|index| self.offer_for_file_error(&lines[..=index]));
        // The smaller one would only fail again.
        offers.max_by_key(|offer| offer.escalation)
    }

    fn missed_the_network(&self) -> bool {
        if self.spec.network {
            return false;
        }
        if !cfg!(target_os = "linux") {
            return OFFLINE.iter().any(|words| self.output.contains(words));
        }
        // Tools report usage and look for updates on the side, also in a run that fails for a reason of its own.
        let output = self.output.to_lowercase();
        let gives_no_other_reason = output
            .lines()
            .all(|line| line.trim().is_empty() || line.starts_with("make"));
        self.outcome.tried_network && (gives_no_other_reason || NETWORK_WORDS.iter().any(|word| output.contains(word)))
    }

    fn missed_a_device(&self) -> bool {
        let output = self.output.to_lowercase();
        self.spec.namespaces.is_none()
            && DEVICE_CALLS.iter().any(|call| self.output.contains(call))
            && (DENIED.iter().any(|words| output.contains(words)) || output.contains("out of pty devices"))
    }

    fn missed_a_socket(&self) -> bool {
        let lines = self
            .output
            .lines()
            .filter(|line| line.to_lowercase().contains("connect"))
            .take(MOST_LINES);
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`:,;()".contains(c)));
        let mut paths = words
            .filter(|word| word.starts_with('/'))
            .map(|word| Path::new(word.trim_end_matches('.')));
        paths
            .any(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()) && may(path, Access::WRITE_OK))
    }

    /// The error is in the last of `lines`.
    fn offer_for_file_error(&self, lines: &[&str]) -> Option<Offer> {
        let error = lines.last()?.to_lowercase();
        let offers = paths_named(lines).into_iter().filter_map(|name| {
            let named = change_dir(self.dir, name);
            let existing = named.ancestors().find(|above| above.exists())?;
            let mut path = existing.canonicalize().ok()?;
            path.extend(named.strip_prefix(existing).ok()?);
            // No escalation is the way to a hidden file, and the sandbox is not in the way where the user would fail too.
            if self.spec.hidden.iter().any(|hidden| path.starts_with(hidden)) || !may(existing, Access::WRITE_OK) {
                return None;
            }
            self.offer_for_path(&path, &error)
        });
        offers.min_by_key(|offer| offer.escalation)
    }

    fn offer_for_path(&self, path: &Path, error: &str) -> Option<Offer> {
        let offer = |escalation, evidence: &str| {
            Some(Offer {
                escalation,
                evidence: evidence.to_owned(),
            })
        };
        let is_inside =
            path.starts_with(self.root) || GitDirs::of(self.root).is_some_and(|git| path.starts_with(git.common));
        let is_overlay_limit = OVERLAY_LIMITS.iter().any(|words| error.contains(words));
        if self.spec.namespaces.is_some() {
            return match is_inside {
                true if is_overlay_limit && path.exists() => {
                    offer(Escalation::Unconfined, "it tried a change that a rehearsal cannot make")
                }
                false if error.contains(READ_ONLY) => {
                    offer(Escalation::Unconfined, "it tried to write outside the workspace")
                }
                _ => None,
            };
        }
        let is_not_executable = self.outcome.exit_code == Some(exit::CANNOT_EXECUTE.into())
            || ["Error 126", "Error 127"]
                .iter()
                .any(|words| self.output.contains(words));
        // To remove a writable folder is to write in the one above it.
        let is_writable = self.spec.may_write(path) && path.parent().is_some_and(|parent| self.spec.may_write(parent));
        if is_overlay_limit || is_writable || (is_not_executable && path.is_file()) {
            None
        } else if is_inside {
            offer(Escalation::Write, "it tried to write in the workspace")
        } else {
            offer(Escalation::Unconfined, "it tried to use a file outside the workspace")
        }
    }
}

/// Asked of the real system, as the user.
fn may(path: &Path, access: Access) -> bool {
    rustix::fs::access(path, access).is_ok()
}

fn is_file_error(line: &str) -> bool {
    let line = line.to_lowercase();
    DENIED
        .iter()
        .chain(&OVERLAY_LIMITS)
        .chain([&READ_ONLY])
        .any(|words| line.contains(words))
}

/// The paths that the error in the last of `lines` is about, where it has one of the usual forms.
fn paths_named<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:^|[ (])['"`‘]([^'"`‘’]+)['"`’]"#).expect("it is valid"));
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"([^ '\x22`’]+)(?:: | \()(?:[Pp]ermission d|[Oo]peration not p|[Rr]ead-only f|[Ii]nvalid cross|Value too l)";
        Regex::new(&format!(r"{before}| @ [a-z_]+ - ([^ ]+)")).expect("it is valid")
    });
    static OPERATION: LazyLock<Regex> = LazyLock::new(|| {
        let words = "creat|open|writ|touch|mkdir|remov|unlink|renam|mov|chang|link|lock|sav|cop|errno|os error|eacces|eperm|erofs|exdev";
        Regex::new(&format!(r"(?i-u)\b(?:{words}|line [0-9]+:)")).expect("it is valid")
    });
    let Some(last) = lines.last() else { return Vec::new() };
    // Rust programs name the path a few lines above the cause.
    let count = if last.contains("(os error") { 5 } else { 1 };
    let mut paths = Vec::new();
    for line in &lines[lines.len().saturating_sub(count)..] {
        let names_an_operation = OPERATION.is_match(line);
        for found in QUOTED.captures_iter(line).chain(BARE.captures_iter(line)) {
            let Some(name) = found.iter().skip(1).flatten().next().map(|name| name.as_str()) else {
                continue;
            };
            // `tee: out.txt: Permission denied` names no operation, but a program and then a path alone.
            let follows_a_program = line.split(": ").nth(1) == Some(name) && name.contains(['.', '/']);
            let is_address = name.contains("://") || name.contains('@') && !name.contains('/');
            if (names_an_operation || follows_a_program || name.starts_with('/')) && !is_address {
                paths.push(name);
            }
        }
    }
    paths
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
