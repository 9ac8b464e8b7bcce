//! The diff behind a question, also after the daemon that asked it has gone.

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_workspace::changes;
use tokio::task::spawn_blocking;

use super::parked::{Parked, this_boot};
use super::review::Captured;
use crate::state::Daemon;
use crate::work::Setting;

/// Empty for a question that is not open, or has none.
pub async fn diff_behind(daemon: &Daemon, question: &str) -> Result<String> {
    if let Some(write) = daemon.questions.details(question) {
        return Ok(spawn_blocking(move || write()).await?);
    }
    let Some(Parked {
        question,
        held,
        diff,
        turn,
        ..
    }) = daemon.store.parked(question)?
    else {
        return Ok(String::new());
    };
    let held = match held {
        Some(held) if question.has_details => held,
        _ => return Ok(diff.unwrap_or(question.diff)),
    };
    if held.boot != this_boot() || !held.cell.exists() {
        return Ok("The machine has restarted, so these changes are gone. A yes runs the command again.\n".to_owned());
    }
    // The request names no caller, and nothing is run, so the daemon's own world will do.
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .collect();
    let caller = Caller {
        dir: turn.dir,
        env,
        interactive: false,
        umask: 0o022,
        rlimits: Default::default(),
        window: None,
    };
    let setting = Setting::load(daemon, caller).await?;
    let captured = Captured {
        index: setting.index,
        layers: held.layers,
        hidden: held.hidden,
        since: held.since,
    };
    let set = captured.scan(daemon).await?.set;
    Ok(spawn_blocking(move || changes::diff(set.changes.iter(), &setting.view, false)).await?)
}
