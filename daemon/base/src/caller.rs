//! The world of whoever sent a request. It is kept in memory only, so it has no `Debug` and no `Serialize`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use devhelp_proto::rlimits::Rlimits;

pub type Environment = BTreeMap<String, OsString>;

#[derive(Clone)]
pub struct Caller {
    pub dir: PathBuf,
    pub env: Environment,
    /// Whether a person can answer questions.
    pub interactive: bool,
    pub umask: u32,
    pub rlimits: Rlimits,
    /// The terminal that it can lend to an approved command.
    pub window: Option<Window>,
}

#[derive(Clone, Copy)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
    /// The command's stdout and stderr belong there too.
    pub shows_output: bool,
}

impl Caller {
    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env
            .get(name)?
            .to_str()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// A path from a settings file: `~/` is the home directory, and a relative one starts at `base`.
    pub fn expand(&self, path: &str, base: &Path) -> PathBuf {
        path.strip_prefix("~/")
            .zip(self.home())
            .map_or_else(|| base.join(path), |(inside, home)| home.join(inside))
    }

    pub fn home(&self) -> Option<&Path> {
        self.var("HOME").map(Path::new).filter(|home| home.is_absolute())
    }
}
