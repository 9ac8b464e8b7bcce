//! `diff` and `apply` for a scratch session.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_sandbox::spec::{Scratch, cleaned_git_configs};
use devhelp_workspace::changes;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::record::Record;
use super::review::{Captured, Completion, Review};
use super::verdict::Fate;
use super::{Verdict, question, uncommitted};
use crate::state::Daemon;
use crate::work::{Setting, Work};

pub async fn diff_scratch(daemon: &Daemon, setting: &Setting, scratch: &Scratch) -> Result<String> {
    let Some(captured) = captured(setting, scratch) else {
        return Ok(String::new());
    };
    let (set, view) = (captured.scan(daemon).await?.set, setting.view.clone());
    Ok(spawn_blocking(move || changes::diff(set.changes.iter(), &view, true)).await?)
}

pub async fn apply_scratch(work: &Work, session: &str) -> Result<Verdict> {
    // What a turn added to the view while a question waits would be applied unseen, or cleared away with it.
    let _reservation = work.daemon.turns.reserve(session)?;
    let mut record = Record::new(work);
    record.open(json!({"tool": "apply", "session": session}), json!({}), None)?;
    let scratch = work.daemon.sandboxes.scratch(session);
    let verdict = if work.terms.dry_run {
        preview(work, &scratch).await
    } else {
        apply(&record, session, &scratch).await
    };
    record.close(verdict)
}

async fn preview(work: &Work, scratch: &Scratch) -> Result<Verdict> {
    let mut sentence = String::new();
    if let Some(captured) = captured(&work.setting, scratch) {
        sentence = uncommitted::summarize(work, &captured.scan(&work.daemon).await?.set)
            .await?
            .sentence();
    }
    let said = if sentence.is_empty() {
        "Nothing would change.\n".to_owned()
    } else {
        format!("Would apply: {sentence}\n")
    };
    work.emit(Event::Text(work.mask(&said))).await?;
    Ok(Verdict::Previewed("apply".to_owned()))
}

async fn apply(record: &Record<'_>, session: &str, scratch: &Scratch) -> Result<Verdict> {
    let work = record.work;
    let review = Review {
        record,
        shows_diff: false,
        title: format!("apply {session}"),
        origin: vec![question::field("session", session)],
        yes_in_advance: Some("devhelp apply"),
        flag: None,
        is_models_own: true,
        completion: Completion::Whole,
        lost_writes: None,
    };
    let fate = match captured(&work.setting, scratch) {
        Some(captured) => review.carry_out(&captured).await?,
        None => Fate::Nothing,
    };
    if matches!(fate, Fate::Nothing | Fate::Applied(_)) {
        tokio::task::block_in_place(|| scratch.clear())?;
        work.emit(Event::Text(format!("{fate}\n"))).await?;
    }
    Ok(Verdict::Reviewed(fate))
}

fn captured(setting: &Setting, scratch: &Scratch) -> Option<Captured> {
    let (index, since) = (setting.index.clone(), scratch.started().ok()?);
    let with_credentials = cleaned_git_configs(&index.root).map(|config| config.path);
    Some(Captured {
        layers: scratch.layers(&index.root),
        hidden: index.untracked_secrets().cloned().chain(with_credentials).collect(),
        since,
        index,
    })
}
