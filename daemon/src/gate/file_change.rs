//! The way of an `edit` or a `write` through the gate: drafted, shown as a diff, and applied with a step in undo.

use std::sync::Arc;

use anyhow::{Context, Result};
use devhelp_base::event::{Announcement, Event};
use devhelp_base::files::FileVersion;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::command_line;
use devhelp_sandbox::spec::Tier;
use devhelp_workspace::changes::{Change, ChangeSet, New};
use devhelp_workspace::files::edit::Edit;
use devhelp_workspace::tasks::FILE;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::record::Record;
use super::review::{Completion, Proposal, Review};
use super::{Fate, Verdict, question};
use crate::errand::Errand;
use crate::work::Work;

/// Also returns the file as the model now knows it, if that has changed.
pub async fn change_file(work: &Work, call: &str, edit: Edit) -> Result<(Verdict, Option<FileVersion>)> {
    let mut record = Record::new(work);
    record.open(json!({"tool": edit.tool(), "path": edit.path}), json!({}), Some(call))?;
    let mut written = None;
    let verdict = match pass(&mut record, edit, &mut written)
        .await
        .map_err(anyhow::Error::downcast::<BadInput>)
    {
        Err(Ok(BadInput(reason))) => Ok(Verdict::Refused(reason)),
        Err(Err(fault)) => Err(fault),
        Ok(verdict) => Ok(verdict),
    };
    Ok((record.close(verdict)?, written))
}

async fn pass(record: &mut Record<'_>, edit: Edit, written: &mut Option<FileVersion>) -> Result<Verdict> {
    let (work, index) = (record.work, record.work.fresh_index().await?);
    let (tool, umask) = (edit.tool(), work.setting.caller.umask);
    let title = command_line(&[tool, &edit.path]);
    let secret_files = index.secret_files.clone()?;
    if !work.may_compose(&index) {
        return Ok(Verdict::Refused(format!(
            "{FILE} sets `commands = false`, so only named tasks change files"
        )));
    }
    if let Some(gone) = edit
        .finds_gone(&work.setting.view)
        .filter(|_| work.sandbox.scratch.is_none())
    {
        *written = Some(gone);
        return Ok(Verdict::Refused(format!(
            "{} was removed since you read it. Write it only if it is to come back",
            edit.path
        )));
    }
    if work.terms.dry_run {
        work.sandbox
            .scratch
            .is_none()
            .then(|| edit.draft(&work.setting.view))
            .transpose()?;
        let (dispatch, argv) = (record.id.clone(), vec![tool.to_owned(), work.mask(&edit.path)]);
        work.emit(Event::WouldRun(Announcement {
            dispatch,
            argv,
            dir: ".".to_owned(),
            ..Default::default()
        }))
        .await?;
        return Ok(Verdict::Previewed(title));
    }
    if work.sandbox.scratch.is_some() {
        if work.sandbox.tier != Tier::Rehearsal {
            return Ok(Verdict::Refused(
                "a scratch session has no overlay here, so nothing can change".to_owned(),
            ));
        }
        record.audit("started", json!({"by": "sandbox", "ran": "in the scratch view"}))?;
        *written = Errand::Edit(edit, umask).run(work).await?.file;
        record.audit("finished", json!({"outcome": "written"}))?;
        return Ok(Verdict::Reviewed(Fate::Applied(format!(
            "{title}, in the scratch view"
        ))));
    }

    let (cell, mut view) = (work.daemon.sandboxes.empty_cell()?, work.setting.view.clone());
    view.secret_files = secret_files;
    let (name, staged) = (edit.path.clone(), cell.dir.join("new"));
    let drafting = spawn_blocking(move || {
        let draft = edit.draft(&view)?;
        draft
            .write_at(&staged, umask)
            .with_context(|| format!("cannot write {}", staged.display()))?;
        let change = Change {
            path: draft.top().to_owned(),
            existed: draft.replaces(),
            new: New::Content(staged),
        };
        anyhow::Ok((
            ChangeSet {
                changes: Vec::from_iter(draft.is_change.then_some(change)),
                ..ChangeSet::default()
            },
            draft.version,
        ))
    });
    let (set, version) = drafting.await??;
    record.fingerprint = version.digest.clone();
    let review = Review {
        record,
        title,
        origin: vec![question::field(tool, &version.path)],
        yes_in_advance: None,
        flag: None,
        is_models_own: true,
        lost_writes: None,
        completion: Completion::Whole,
        shows_diff: true,
    };
    Ok(
        match review
            .settle(&Proposal {
                set: Arc::new(set),
                index,
                since: cell.started,
            })
            .await?
        {
            Some(fate) => {
                *written = matches!(fate, Fate::Applied(_) | Fate::Nothing).then_some(version);
                Verdict::Reviewed(fate)
            }
            None => Verdict::Refused(format!("{name} changed while the user was asked. Read it again")),
        },
    )
}
