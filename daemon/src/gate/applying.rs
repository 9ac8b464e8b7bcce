//! What applying changes, undoing them and redoing them have in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::event::{Answer, Question};
use devhelp_workspace::changes;
use devhelp_workspace::changes::{Conflicts, Unfinished};
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use super::Fate;
use super::question::field;
use super::record::Record;
use super::review::names;
use crate::work::Work;

/// Logs a change at the last moment before it takes effect, so that the log has none that a full disk stopped.
pub fn announce(record: &Record, sentence: &str, by: &str) -> Result<()> {
    record.audit("applied", json!({"changes": sentence, "by": by}))?;
    record.work.daemon.audit.sync()?;
    record.work.daemon.store.mark_running_synced(&record.id)
}

/// Lets the user close the program that has `files` open. Returns the reason for giving up, if they do not.
pub async fn wait_until_closed(record: &Record<'_>, files: &[PathBuf]) -> Result<Option<String>> {
    let holder = block_in_place(|| files.first().and_then(|file| changes::holder_of(file)));
    let problem = format!(
        "another program{} has {} open, and whatever it wrote next would be lost",
        holder.map(|holder| format!(" ({holder})")).unwrap_or_default(),
        changes::listed(&names(record.work, files)),
    );
    if record.work.can_ask() {
        let question = Question::new(vec![field("not yet", &problem)], "Stop that program first. Try again?");
        if record.ask(question, None).await? != Answer::No {
            return Ok(None);
        }
    }
    Ok(Some(format!("{problem}. Stop that program, and try again")))
}

pub fn failure(record: &Record, error: &anyhow::Error) -> Result<Fate> {
    let reason = record.work.mask(&format!("{error:#}"));
    record.audit("refused", json!({"by": "gate", "reason": reason}))?;
    let start = if error.is::<Unfinished>() {
        "Not everything was changed"
    } else {
        "Nothing was changed"
    };
    Ok(Fate::Failed(format!("{start}: {reason}.")))
}

pub fn describe_conflicts(conflicts: &Conflicts, root: &Path) -> Option<String> {
    let listed = |paths: &[PathBuf]| {
        let names = paths
            .iter()
            .map(|path| path.strip_prefix(root).unwrap_or(path).display().to_string());
        changes::listed(&names.collect::<Vec<_>>())
    };
    let mut sentences = Vec::new();
    if !conflicts.left.is_empty() {
        sentences.push(format!(
            "Left as it is, since something else wrote it meanwhile: {}.",
            listed(&conflicts.left)
        ));
    }
    if !conflicts.displaced.is_empty() {
        sentences.push(format!(
            "Something else wrote to {} just as it was replaced. That version is kept: see `devhelp undo --list`.",
            listed(&conflicts.displaced)
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

pub fn prune_in_background(work: &Work) {
    let undo = work.daemon.undo.clone();
    let limits = work.setting.config.limits.clone();
    spawn_blocking(move || undo.prune(&limits));
}
