//! What a command's sandbox is worked out from.

use std::path::PathBuf;

use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_proto::home::Home;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::Masker;
use devhelp_workspace::tasks::Task;

use super::Logins;
use crate::permissions::Permissions;

/// Where a command is to run, and for whom.
#[derive(Clone, Copy)]
pub struct SandboxInputs<'a> {
    pub home: &'a Home,
    pub caller: &'a Caller,
    pub config: &'a Config,
    pub index: &'a WorkspaceIndex,
    pub masker: &'a Masker,
}

impl SandboxInputs<'_> {
    /// See [`crate::process::SandboxSpec::landlock_abi`].
    pub(crate) fn landlock_abi(&self) -> Option<i32> {
        self.caller.var("DEVHELP_LANDLOCK_ABI")?.parse().ok()
    }

    /// `~/` is the home directory, and a relative path starts at the workspace.
    pub(crate) fn expand(&self, path: &str) -> PathBuf {
        self.caller.expand(path, &self.index.root)
    }
}

/// What the sandbox must know about one command. The default has the fewest rights.
#[derive(Default)]
pub struct CommandProfile<'a> {
    pub permissions: Permissions,
    /// The variables and paths that the command is given from its task's `secrets`.
    pub secrets: &'a [String],
    /// An install's logins. Their variables and paths are in `secrets`.
    pub logins: Option<&'a Logins>,
    /// The command may read the workspace's `.env` files.
    pub dotenv: bool,
    /// The repository's task that is run. Its build folders are writable on the read-only tier.
    pub task: Option<&'a Task>,
    /// The command is a build that the user runs on the real files, and has the same folders as a task.
    pub builds_in_place: bool,
    /// The code is the repository's, or the user has seen it. Vetted commands never read the caches that others write.
    pub is_vetted: bool,
    /// The command writes nothing, so it needs no overlay.
    pub is_read_only: bool,
    /// Nobody will look at what the command changes, as with a job.
    pub drops_changes: bool,
    /// The command outlives its turn. On an engine, others then run beside it.
    pub is_job: bool,
    /// In a draft, the command gets the `/tmp` of the draft's other commands.
    pub shares_temp: bool,
    /// The command is a server, which has no use for the caches of test runners and linters.
    pub is_server: bool,
    /// The files and folders that a job on the real files may write, beside build output.
    pub writes: &'a [PathBuf],
}
