//! Runs the user's `notify` command. It comes from their own config, and so is not confined.

use std::path::Path;
use std::time::Duration;

use devhelp_base::caller::Caller;

use crate::process::{Launch, capture_unconfined, environment_outside};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns at once. `root` is the workspace, none of whose programs may be taken for the command.
pub fn notify(argv: Vec<String>, caller: &Caller, root: &Path) {
    let launch = Launch {
        argv,
        dir: "/".into(),
        env: environment_outside(caller, root).into_iter().collect(),
        umask: caller.umask,
        ..Launch::default()
    };
    tokio::spawn(async move {
        if let Err(error) = capture_unconfined(&launch, TIMEOUT).await {
            tracing::warn!("the `notify` command failed: {error:#}");
        }
    });
}
