//! Finds the smallest escalation that could help a failed command, if there is evidence that the sandbox was the cause.
//!
//! What a command prints is not evidence by itself. It only says where to look: at a path that the user could have
//! written, or at a socket that exists outside the sandbox.

mod file_errors;

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use devhelp_base::outcome::Outcome;
use devhelp_proto::exit;
use devhelp_sandbox::process::SandboxSpec;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::secrets::is_dotenv;
use devhelp_workspace::shell::scan;
use rustix::fs::Access;

use self::file_errors::{FileErrors, paths_named};
use crate::progress::change_dir;
use crate::request::Escalation;
use crate::result::{FreeRemedy, Offer};

/// This is enough for any one failure, and it bounds how many files are looked at.
const MAX_ERROR_LINES: usize = 50;
const OUT_OF_PTYS: &str = "out of pty devices";
/// Signs of a call that needs `/dev`, which is closed on macOS. Such errors name no path.
const DEVICE_CALLS: [&str; 5] = ["SemLock", "sem_open", "shm_open", "openpty", OUT_OF_PTYS];
/// Parts of words, in lower case, that suggest a network error.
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
/// On macOS, Seatbelt does not report what it refused, so these messages are the only evidence.
const OFFLINE_ERRORS: [&str; 4] = [
    "Could not resolve host",
    "ENOTFOUND",
    "nodename nor servname",
    "Network is unreachable",
];
const SIGNING_ERRORS: [&str; 5] = ["failed to sign", "public key", "ssh-keygen", "cannot run gpg", "agent"];
const SSH_ERRORS: [&str; 3] = [
    "Permission denied (publickey",
    "Host key verification failed",
    "ssh: Could not resolve hostname",
];
/// What package managers and git print when a registry or a remote wants a login.
const LOGIN_ERRORS: [&str; 7] = [
    "code E401",
    "code ENEEDAUTH",
    "ERR_PNPM_FETCH_401",
    "401 Unauthorized",
    "401 Error",
    "status code 401",
    "could not read Username",
];
/// Make prints these when it cannot execute or find a recipe's program.
const MAKE_EXEC_ERRORS: [&str; 2] = ["Error 126", "Error 127"];

/// A confined command that has ended.
pub struct FailedRun<'a> {
    pub outcome: &'a Outcome,
    pub output: &'a str,
    pub spec: &'a SandboxSpec,
    pub dir: &'a Path,
    pub root: &'a Path,
}

impl Offer {
    fn new(escalation: Escalation, evidence: &str) -> Self {
        Self {
            escalation,
            evidence: evidence.to_owned(),
            free_remedy: None,
        }
    }

    fn unconfined(evidence: &str) -> Self {
        Self::new(Escalation::Unconfined, evidence)
    }

    pub(crate) fn for_terminal() -> Self {
        Self {
            free_remedy: Some(FreeRemedy::Terminal),
            ..Self::unconfined("it needs a terminal, which only a task that you start yourself gets while confined")
        }
    }

    pub fn advice_for_user(&self) -> String {
        format!(
            "It failed, and {}. `devhelp run` and `argv run` take `--escalate {}`.",
            self.evidence,
            self.escalation_name()
        )
    }

    pub fn advice_for_model(&self) -> String {
        format!(
            "It failed, and {}. To ask the user for that, call again with escalate \"{}\".",
            self.evidence,
            self.escalation_name()
        )
    }

    fn escalation_name(&self) -> &'static str {
        match self.escalation {
            Escalation::Network => "network",
            Escalation::Write => "write",
            Escalation::Unconfined => "unconfined",
        }
    }
}

impl FailedRun<'_> {
    pub fn offer(&self) -> Option<Offer> {
        if self.outcome.passed() || self.outcome.cancelled {
            return None;
        }
        if self.outcome.no_sandbox {
            return Some(Offer::unconfined("its sandbox could not be set up"));
        }
        if let Some(evidence) = self.needed_login() {
            return Some(Offer::unconfined(evidence));
        }
        if self.needed_network() {
            return Some(Offer::new(Escalation::Network, "it tried to reach the network"));
        }
        if self.needed_device() {
            return Some(Offer::unconfined(
                "it needs shared memory or a pseudo-terminal, which this tier lacks",
            ));
        }
        if self.needed_socket() {
            return Some(Offer::unconfined("it tried to reach a socket outside the sandbox"));
        }
        // SQLite names no path, but in a read-only workspace every database is read-only.
        if !self.spec.may_write(self.root) && self.output.contains("attempt to write a readonly database") {
            return Some(Offer::new(Escalation::Write, "it tried to write to a database"));
        }
        self.offer_for_file_errors()
    }

    /// The paths in its output are another machine's, so only the words count. `is_disposable` is the engine's.
    pub fn offer_on_engine(&self, is_disposable: bool) -> Option<Offer> {
        if !self.outcome.exited_by_itself() || self.outcome.passed() {
            return None;
        }
        if self.needed_network() {
            return Some(Offer::new(Escalation::Network, "it tried to reach the network"));
        }
        let could_not_execute = self.outcome.exit_code == Some(exit::CANNOT_EXECUTE.into());
        let was_refused = FileErrors::in_text(self.output).permission_denied && !could_not_execute;
        (was_refused && !is_disposable)
            .then(|| Offer::unconfined("it was refused a file there, perhaps by the sandbox"))
    }

    /// The network by itself would not help with any of these.
    fn needed_login(&self) -> Option<&'static str> {
        if contains_any(self.output, &SIGNING_ERRORS) && self.output.contains("failed to write commit object") {
            return Some("git wants to sign the commit, and the sandbox withholds your keys and their agent");
        }
        if contains_any(self.output, &SSH_ERRORS) {
            return Some("it uses ssh, and the sandbox withholds your keys, their agent and your known hosts");
        }
        let was_turned_away = self.spec.network && contains_any(self.output, &LOGIN_ERRORS);
        was_turned_away.then_some("a server wanted a login, and the sandbox withholds yours")
    }

    fn needed_network(&self) -> bool {
        if self.spec.network {
            return false;
        }
        if !cfg!(target_os = "linux") {
            return contains_any(self.output, &OFFLINE_ERRORS);
        }
        if !self.outcome.tried_network {
            return false;
        }

        // Tools send telemetry and check for updates on the side, so an attempt alone does not explain a failure.
        let lowercase = self.output.to_lowercase();
        let gives_no_other_reason = lowercase
            .lines()
            .all(|line| line.trim().is_empty() || line.starts_with("make"));
        gives_no_other_reason || contains_any(&lowercase, &NETWORK_WORDS)
    }

    fn needed_device(&self) -> bool {
        if cfg!(target_os = "linux") || !contains_any(self.output, &DEVICE_CALLS) {
            return false;
        }
        FileErrors::in_text(self.output).permission_denied || self.output.to_lowercase().contains(OUT_OF_PTYS)
    }

    fn needed_socket(&self) -> bool {
        self.output
            .lines()
            .filter(|line| line.to_lowercase().contains("connect"))
            .take(MAX_ERROR_LINES)
            .flat_map(|line| scan::fragments(line, "\"'`:,;()"))
            .filter(|word| word.starts_with('/'))
            .any(|word| is_usable_socket(Path::new(word.trim_end_matches('.'))))
    }

    pub fn was_refused_write(&self) -> bool {
        let offer = self.offer_for_file_errors();
        // Build tools seldom name the file, and some of CMake's messages give no reason. A second run is harmless.
        let signs = [
            "Could not open file for write",
            "private pkgRedirects directory",
            "Permission denied",
            "not permitted",
        ];
        let has_sign = !self.outcome.passed() && contains_any(self.output, &signs);
        self.spec.is_on_real_files() && (has_sign || offer.is_some_and(|offer| offer.escalation == Escalation::Write))
    }

    pub fn was_refused_dotenv(&self) -> bool {
        let dotenvs = self.spec.hidden.iter().filter(|path| is_dotenv(path));
        let names: Vec<&str> = dotenvs.filter_map(|path| path.file_name()?.to_str()).collect();
        let mut lines = self.output.lines();
        lines.any(|line| contains_any(line, &names) && FileErrors::in_text(line).permission_denied)
    }

    fn offer_for_file_errors(&self) -> Option<Offer> {
        let lines: Vec<&str> = self.output.lines().collect();
        let error_positions = (0..lines.len())
            .rev()
            .filter(|&position| FileErrors::in_text(lines[position]).any())
            .take(MAX_ERROR_LINES);
        // The largest escalation wins, since with a smaller one the command would only fail again.
        error_positions
            .filter_map(|position| self.offer_for_last_line(&lines[..=position]))
            .max_by_key(|offer| offer.escalation)
    }

    /// The smallest escalation that explains the error in the last of `lines`.
    fn offer_for_last_line(&self, lines: &[&str]) -> Option<Offer> {
        let errors = FileErrors::in_text(lines.last()?);
        paths_named(lines)
            .into_iter()
            // On a copy, a relative path leads to files that the command can write.
            .filter(|name| self.spec.copy.is_none() || name.starts_with(['/', '~']) || name.starts_with(".."))
            .filter_map(|name| self.resolve_if_writable_outside(name))
            .filter_map(|path| match self.spec.namespaces {
                Some(_) => self.offer_with_namespaces(&path, errors),
                None => self.offer_without_namespaces(&path, errors),
            })
            .min_by_key(|offer| offer.escalation)
    }

    /// Returns the real path for `name`, if an escalation could let the command write there.
    fn resolve_if_writable_outside(&self, name: &str) -> Option<PathBuf> {
        let named_path = change_dir(self.dir, name);
        let existing_part = named_path.ancestors().find(|ancestor| ancestor.exists())?;
        let mut path = existing_part.canonicalize().ok()?;
        path.extend(named_path.strip_prefix(existing_part).ok()?);

        // An escalation is never offered as the way to a hidden file.
        if self.spec.hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return None;
        }
        // The sandbox is not the cause where the user would fail too.
        if !user_may_write(existing_part) {
            return None;
        }
        Some(path)
    }

    fn offer_with_namespaces(&self, path: &Path, errors: FileErrors) -> Option<Offer> {
        let is_in_workspace = self.is_in_workspace(path);
        if is_in_workspace && errors.overlay_limit && path.exists() {
            return Some(Offer {
                free_remedy: Some(FreeRemedy::Copy),
                ..Offer::unconfined("it tried a change that a rehearsal cannot make")
            });
        }
        if !is_in_workspace && errors.read_only {
            return Some(Offer::unconfined("it tried to write outside the workspace"));
        }
        None
    }

    fn offer_without_namespaces(&self, path: &Path, errors: FileErrors) -> Option<Offer> {
        let could_not_execute =
            self.outcome.exit_code == Some(exit::CANNOT_EXECUTE.into()) || contains_any(self.output, &MAKE_EXEC_ERRORS);
        // Removing a writable folder is a write to its parent, so the parent must be writable too.
        let was_writable = self.spec.may_write(path) && path.parent().is_some_and(|parent| self.spec.may_write(parent));
        // The twin's path is shown as the real one, so only the real file can have been refused.
        if self.spec.copy.is_some() && self.is_in_workspace(path) && errors.permission_denied && !could_not_execute {
            return Some(Offer::unconfined(
                "it uses the workspace's absolute path, where a relative one would lead to the copy",
            ));
        }
        if errors.overlay_limit || was_writable || (could_not_execute && path.is_file()) {
            return None;
        }

        if self.is_in_workspace(path) {
            Some(Offer::new(Escalation::Write, "it tried to write in the workspace"))
        } else if path
            .parent()
            .is_some_and(|dir| dir.ends_with("tmp") && dir.iter().count() <= 3)
        {
            Some(Offer::unconfined(
                "it tried to use /tmp, where this tier offers only `$TMPDIR`",
            ))
        } else if self.spec.copy.is_some() && !self.spec.network && is_in_package_store(path) {
            Some(Offer::new(Escalation::Network, "it tried to add to your package cache"))
        } else {
            Some(Offer::unconfined("it tried to use a file outside the workspace"))
        }
    }

    /// A worktree's git directory counts as part of the workspace, wherever it is.
    fn is_in_workspace(&self, path: &Path) -> bool {
        path.starts_with(self.root) || GitDirs::of(self.root).is_some_and(|git| path.starts_with(git.common))
    }
}

/// These are read-only until a yes to the network.
fn is_in_package_store(path: &Path) -> bool {
    const STORES: [&str; 5] = [
        "pnpm/store",
        ".cargo/registry",
        ".cargo/git",
        "pkg/mod",
        ".m2/repository",
    ];
    path.ancestors()
        .any(|dir| STORES.iter().any(|store| dir.ends_with(store)))
}

fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

fn is_usable_socket(path: &Path) -> bool {
    let is_socket = path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    is_socket && user_may_write(path)
}

/// Whether the user can write to `path` outside the sandbox.
fn user_may_write(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}
