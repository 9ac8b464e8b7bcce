//! A command as it is handed to a working copy, and as it comes back ready to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use devhelp_base::caller::{Caller, Environment};
use devhelp_workspace::layer::OverlayLayer;
use serde::{Deserialize, Serialize};

use super::LiveCopy;
use crate::process::{Launch, ScriptFile};

/// Exactly what is to run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Laid over the caller's environment. `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    pub stdin: Option<String>,
    pub script: Option<ScriptFile>,
    /// The script names no directory of its own, so it can go in the sandbox's temporary one.
    pub script_is_movable: bool,
    /// Git is told to ignore the stand-ins, so that `git add -A` cannot commit one.
    pub git_ignores_stand_ins: bool,
    /// The text of a model's own command. The tracked secret files that it names are hidden from it.
    pub hides_files_named_in: Option<String>,
    /// An engine gets these for the secret files that git tracks and that the user has changed, each with its content.
    #[serde(skip)]
    pub committed_secrets: Vec<(PathBuf, String)>,
    /// It is a discovered task, which an engine runs in the Python environment that it has.
    pub is_discovered: bool,
    /// An engine that lacks the `uv` of `uv run pytest` may run the tool by itself.
    pub may_drop_wrapper: bool,
}

pub struct PreparedCommand {
    pub launch: Launch,
    /// Where the command's writes go. Empty if it has no overlay.
    pub layers: Vec<OverlayLayer>,
    /// Set if the command writes to a twin. Its `layers` are then filled only once it has ended.
    pub live_copy: Option<LiveCopy>,
    /// When its sandbox was made, by the file system's clock. `None` for an unconfined command.
    pub confined_since: Option<SystemTime>,
}

impl Invocation {
    pub(crate) fn move_script_to(&mut self, temp_dir: PathBuf) {
        let Some(script) = &mut self.script else { return };
        if !self.script_is_movable {
            return;
        }
        let moved = temp_dir.join(script.path.file_name().unwrap_or_default());
        for word in &mut self.argv {
            if script.path == **word {
                *word = moved.to_string_lossy().into_owned();
            }
        }
        script.path = moved;
    }

    /// The launch has no sandbox yet.
    pub(crate) fn into_launch(self, caller: &Caller, mut env: Environment) -> Launch {
        env.insert("PWD".to_owned(), self.dir.clone().into());
        for (name, value) in self.env {
            match value {
                Some(value) => env.insert(name, value.into()),
                None => env.remove(&name),
            };
        }
        Launch {
            argv: self.argv,
            dir: self.dir,
            env: env.into_iter().collect(),
            umask: caller.umask,
            rlimits: caller.rlimits.clone(),
            stdin: self.stdin,
            script: self.script,
            ..Launch::default()
        }
    }
}
