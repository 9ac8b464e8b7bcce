//! The working directory, environment and terminal of the client that sent a request.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devhelp_proto::rlimits::Rlimits;

pub type Environment = BTreeMap<String, OsString>;

/// The environment can hold secrets and must stay in memory, so this type has neither `Debug` nor `Serialize`.
#[derive(Clone)]
pub struct Caller {
    pub dir: PathBuf,
    pub env: Environment,
    /// Whether a person can answer questions.
    pub interactive: bool,
    pub umask: u32,
    pub rlimits: Rlimits,
    /// The client's terminal, if an approved command may be attached to it.
    pub window: Option<Window>,
    pub shell_failure: Option<ShellFailure>,
    /// The shell lines that the request quotes, which may hold passwords.
    pub typed_commands: Vec<String>,
}

/// The last command that failed in the caller's shell. It is not masked.
#[derive(Clone)]
pub struct ShellFailure {
    /// `bash`, `zsh` or `fish`
    pub shell: String,
    pub command: String,
    /// Where it was typed.
    pub dir: PathBuf,
    pub exit_code: i32,
    pub age: Duration,
}

/// A client's terminal window.
#[derive(Clone, Copy)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
    /// Whether the command's stdout and stderr should go to this terminal too.
    pub shows_output: bool,
    /// Whether a turn's answer goes to this terminal too.
    pub shows_answer: bool,
}

impl Caller {
    /// A caller with no terminal and no limits of its own.
    pub fn unattended(dir: PathBuf, env: Environment, umask: u32) -> Self {
        Self {
            dir,
            env,
            interactive: false,
            umask,
            rlimits: Rlimits::default(),
            window: None,
            shell_failure: None,
            typed_commands: Vec::new(),
        }
    }

    /// Whether a person sees everything on one terminal, where nothing needs to be said twice.
    pub fn is_watching(&self) -> bool {
        self.window
            .is_some_and(|window| window.shows_output && window.shows_answer)
    }

    /// Returns an environment variable, trimmed. A value that is empty or not UTF-8 counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name)?.to_str()?.trim();
        if value.is_empty() { None } else { Some(value) }
    }

    /// Resolves a path from a settings file: `~/` is the home directory, and a relative path starts at `base`.
    pub fn expand(&self, path: &str, base: &Path) -> PathBuf {
        match (path.strip_prefix("~/"), self.home()) {
            (Some(relative), Some(home)) => home.join(relative),
            _ => base.join(path),
        }
    }

    pub fn home(&self) -> Option<&Path> {
        self.var("HOME").map(Path::new).filter(|home| home.is_absolute())
    }
}
