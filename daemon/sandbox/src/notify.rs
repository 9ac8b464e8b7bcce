//! Runs the user's `notify` command. It comes from their own config, and so is not confined.

use std::env::{join_paths, split_paths};
use std::path::Path;
use std::time::Duration;

use devhelp_base::caller::Caller;
use tokio_util::sync::CancellationToken;

use crate::process::{Captured, Isolation, Launch, Supervisor};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns at once. `root` is the workspace, none of whose programs may be taken for the command.
pub fn notify(argv: Vec<String>, caller: &Caller, root: &Path) {
    let mut env = caller.env.clone();
    let path = env.remove("PATH").unwrap_or_default();
    let outside = split_paths(&path).filter(|dir| dir.is_absolute() && !dir.starts_with(root));
    env.insert("PATH".to_owned(), join_paths(outside).unwrap_or_default());
    let launch = Launch {
        argv,
        dir: "/".into(),
        env: env.into_iter().collect(),
        umask: caller.umask,
        ..Launch::default()
    };
    tokio::spawn(async move {
        let ran = async {
            let mut output = Captured::default();
            let outcome = Supervisor::start(Isolation::None)?
                .run(&launch, Some(TIMEOUT), &CancellationToken::new(), &mut output)
                .await?;
            output.into_stdout(&launch, &outcome)
        };
        if let Err(error) = ran.await {
            tracing::warn!("the `notify` command failed: {error:#}");
        }
    });
}
