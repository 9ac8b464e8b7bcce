//! Describes this process to the daemon, so that a task runs as if it had been typed here.

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::rlimits::Rlimits;
use devhelp_proto::v1::{Caller, Window};
use rustix::fs::Mode;
use rustix::process::umask;

use crate::shell_init;

/// Returns the directory given with `-C`, or else the current directory.
pub fn directory(chosen: Option<&Path>) -> Result<PathBuf> {
    let resolved = match chosen {
        Some(path) => path.canonicalize(),
        None => std::env::current_dir(),
    };
    let dir = match resolved {
        Ok(dir) => dir,
        Err(error) => {
            let name = chosen.unwrap_or(Path::new("the current directory"));
            bad_input!("cannot enter {}: {error}", name.display())
        }
    };

    if !dir.is_dir() {
        bad_input!("{} is not a directory", dir.display());
    }
    if dir.to_str().is_none() {
        bad_input!("the name of {} is not UTF-8. Rename it", dir.display());
    }
    Ok(dir)
}

/// A caller with a `window` is interactive, which means that it can answer questions.
pub fn describe(dir: &Path, window: Option<Window>) -> Caller {
    let env = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_vec())));
    Caller {
        dir: dir.to_string_lossy().into_owned(),
        env: env.filter(|(name, _)| name != shell_init::VARIABLE).collect(),
        interactive: window.is_some(),
        window,
        umask: Some(current_umask().bits() as _),
        rlimits: Some(Rlimits::of_this_process().into()),
        shell_failure: shell_init::last_failure(),
        typed_commands: Vec::new(),
    }
}

fn current_umask() -> Mode {
    // The only way to read the mask is to set it.
    let mask = umask(Mode::empty());
    umask(mask);
    mask
}
