//! `devhelp undo`, and `diff` and `apply` for a scratch session.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::record::Record;
use super::review::{Captured, Review, diff_of, names};
use super::verdict::Fate;
use super::{Verdict, question};
use crate::changes::{self, Summary, Uncommitted};
use crate::event::{Answer, Event};
use crate::sandbox::{Scratch, cleaned_git_configs};
use crate::work::{Setting, Work};

pub async fn undo(work: &Work) -> Result<Verdict> {
    let mut record = Record::new(work);
    record.open(json!({"tool": "undo"}), json!({}), None)?;
    record.close(take_back(&record).await)
}

async fn take_back(record: &Record<'_>) -> Result<Verdict> {
    let (work, undo) = (record.work, &record.work.daemon.undo);
    // Or the step before an unfinished one would be taken back.
    if !work.terms.dry_run
        && let Some(fault) = tokio::task::block_in_place(|| undo.recover(Some(&work.workspace().root))).pop()
    {
        return Err(fault.context("an earlier change could not be finished, so nothing was undone"));
    }
    loop {
        let Some(step) = undo.steps(&work.workspace().root).next().transpose()? else {
            return Ok(Verdict::Refused(format!("there is nothing to undo in {}", work.workspace().key())));
        };
        let title = step.title().to_owned();
        if !step.can_be_undone() {
            (!work.terms.dry_run).then(|| step.forget()).transpose()?;
            let reason = format!(
                "the last change, `{title}`, was too large to keep. The next `devhelp undo` takes back the one before it"
            );
            return Ok(Verdict::Refused(reason));
        }
        let workspace = work.workspace().clone();
        let preparing = spawn_blocking(move || {
            let (reversal, state, edited) = step.reversal();
            let summary = Summary::new(&reversal, &workspace, &Uncommitted::new(), u64::MAX);
            (step, Arc::new(reversal), state, edited, summary)
        });
        let (step, reversal, state, edited, summary) = preparing.await?;
        let sentence = work.mask(&format!("undo of `{title}`: {}", summary.undo_sentence()));
        if work.terms.dry_run {
            work.emit(Event::Text(format!("Would apply the {sentence}\n"))).await?;
            return Ok(Verdict::Previewed("undo".to_owned()));
        }
        let question = question::to_undo(&title, &summary, &names(work, &edited));
        if !edited.is_empty() && record.ask(question, Some(diff_of(work, &reversal))).await? == Answer::No {
            return Ok(Verdict::NotApproved(record.denial(None)));
        }
        record.audit("applied", json!({"changes": sentence, "by": "user"}))?;
        record.commit_to_running().await?;
        let daemon = work.daemon.clone();
        if spawn_blocking(move || daemon.undo.undo(&step, &reversal, state)).await?? {
            work.emit(Event::Text(format!("Undid `{title}`, and that {}.\n", work.mask(&summary.undo_sentence()))))
                .await?;
            return Ok(Verdict::Reviewed(Fate::Applied(sentence)));
        }
        work.notice("Files changed meanwhile, so nothing was undone yet.").await?;
    }
}

pub async fn diff_scratch(setting: &Setting, scratch: &Scratch) -> Result<String> {
    let Some(captured) = captured(setting, scratch) else { return Ok(String::new()) };
    let (set, view) = (captured.scan().await?, setting.view.clone());
    Ok(spawn_blocking(move || changes::diff(set.changes.iter(), &view, true)).await?)
}

pub async fn apply_scratch(work: &Work, session: &str) -> Result<Verdict> {
    let (mut record, scratch) = (Record::new(work), work.daemon.sandboxes.scratch(session));
    record.open(json!({"tool": "apply", "session": session}), json!({}), None)?;
    let applying = async {
        let Some(captured) = captured(&work.setting, &scratch) else { return Ok(Fate::Nothing) };
        let title = format!("apply {session}");
        let origin = vec![question::field("session", session)];
        let review = Review {
            record: &record,
            shows_diff: false,
            title,
            origin,
            yes_in_advance: Some("devhelp apply"),
            flag: None,
            is_models_own: true,
            is_complete: true,
            lost_writes: None,
        };
        let fate = review.carry_out(&captured).await?;
        if matches!(fate, Fate::Nothing | Fate::Applied(_)) {
            tokio::task::block_in_place(|| scratch.clear())?;
        }
        anyhow::Ok(fate)
    };
    let fate = applying.await;
    if let Ok(fate @ (Fate::Nothing | Fate::Applied(_))) = &fate {
        work.emit(Event::Text(format!("{fate}\n"))).await?;
    }
    record.close(fate.map(Verdict::Reviewed))
}

fn captured(setting: &Setting, scratch: &Scratch) -> Option<Captured> {
    let (survey, since) = (setting.survey.clone(), scratch.started().ok()?);
    let with_credentials = cleaned_git_configs(&survey.root).map(|config| config.path);
    Some(Captured {
        layers: scratch.layers(&survey.root),
        hidden: survey.untracked_secrets().cloned().chain(with_credentials).collect(),
        since,
        survey,
    })
}
