//! What applying changes, undoing them and redoing them have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Question;
use devhelp_proto::decision::{Approver, Decider};
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_workspace::changes::{self, ChangeSet, Conflicts, Unfinished, listed};
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use crate::context::TurnContext;
use crate::open_questions::DiffWriter;
use crate::record::{Ask, Record};
use crate::result::ChangeOutcome;

/// Call this at the last moment before a change takes effect, so that the log has none that a full disk stopped.
pub fn log_applied(record: &Record, sentence: &str, by: Approver) -> Result<()> {
    record.audit(AuditEvent::Applied, json!({"changes": sentence, "by": by}))?;
    record.sync_as_running()
}

/// Lets the user close the program that has `files` open. Returns the reason for giving up, if they do not.
pub async fn wait_until_closed(record: &Record<'_>, files: &[PathBuf]) -> Result<Option<String>> {
    let program = match block_in_place(|| changes::holder_of(files.first()?)) {
        Some(name) => format!("another program ({name})"),
        None => "another program".to_owned(),
    };
    let names = listed(&record.ctx.relative_paths(files));
    let problem = format!("{program} has {names} open, and whatever it wrote next would be lost");

    if record.ctx.can_ask() {
        let question = Question::new(
            QuestionKind::RetryOnceClosed,
            vec![Part::field(Label::Obstacle, &problem)],
        );
        if !record.ask(Ask::new(question)).await?.is_no() {
            return Ok(None);
        }
    }
    Ok(Some(format!("{problem}. Stop that program, and try again")))
}

/// Logs an error of the undo store, and words it.
pub fn failure(record: &Record, error: &anyhow::Error) -> Result<ChangeOutcome> {
    let reason = format!("{error:#}");
    record.log_refusal(Decider::Gate, &reason)?;
    let extent = if error.is::<Unfinished>() {
        "Not everything was changed"
    } else {
        "Nothing was changed"
    };
    Ok(ChangeOutcome::Failed(format!("{extent}: {reason}.")))
}

pub fn describe_conflicts(conflicts: &Conflicts, root: &Path) -> Option<String> {
    let list = |paths: &[PathBuf]| {
        let names: Vec<String> = paths
            .iter()
            .map(|path| path.strip_prefix(root).unwrap_or(path).display().to_string())
            .collect();
        listed(&names)
    };
    let mut sentences = Vec::new();
    if !conflicts.skipped.is_empty() {
        sentences.push(format!(
            "Left as it is, since something else wrote it meanwhile: {}.",
            list(&conflicts.skipped)
        ));
    }
    if !conflicts.displaced.is_empty() {
        sentences.push(format!(
            "Something else wrote to {} just as it was replaced. That version is kept: see `devhelp undo --list`.",
            list(&conflicts.displaced)
        ));
    }
    if sentences.is_empty() {
        return None;
    }
    Some(sentences.join(" "))
}

pub fn diff_writer(ctx: &TurnContext, set: &Arc<ChangeSet>) -> DiffWriter {
    let set = set.clone();
    let view = ctx.env.view.clone();
    Arc::new(move || changes::diff(set.changes.iter(), &view, changes::DiffPurpose::Reading))
}

/// Drops the undo steps that are past the user's limits.
pub fn prune_in_background(ctx: &TurnContext) {
    let undo = ctx.gate.undo.clone();
    let limits = ctx.env.config.limits.clone();
    spawn_blocking(move || undo.prune(&limits));
}
