//! Reading, searching and editing the files of a turn's working copy.

use anyhow::{Result, bail};
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::{Announcement, Event};
use devhelp_base::files::FileVersion;
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_proto::question::{Label, Part};
use devhelp_proto::text::command_line;
use devhelp_sandbox::working_copy::{FileOp, FileOpResult, Lifetime};
use devhelp_workspace::files::edit::Edit;
use devhelp_workspace::files::{FileOpOutput, grep, read};
use devhelp_workspace::tasks::TASK_FILE;
use devhelp_workspace::view::View;
use serde_json::json;

use crate::context::TurnContext;
use crate::draft;
use crate::record::{NewRequest, Record};
use crate::refresh::refresh_masker;
use crate::result::{ChangeOutcome, DispatchResult};
use crate::review::{Review, ReviewResult};

pub async fn read_file(ctx: &TurnContext, arguments: read::Arguments) -> Result<FileOpOutput> {
    look(ctx, FileOp::Read(arguments)).await
}

pub async fn grep_files(ctx: &TurnContext, arguments: grep::Arguments) -> Result<FileOpOutput> {
    look(ctx, FileOp::Grep(arguments)).await
}

async fn look(ctx: &TurnContext, op: FileOp) -> Result<FileOpOutput> {
    // Long lines are cut as they are read, and half a secret could not be masked afterwards.
    refresh_masker(ctx).await?;
    let mut copy = ctx.sandbox.copy_for_files(&op).await;
    match copy
        .file_op(&ctx.env.sandbox_inputs(), ctx.env.view.clone(), op)
        .await?
    {
        FileOpResult::Found(output) => Ok(output),
        FileOpResult::Edited { .. } | FileOpResult::Removed(_) => bail!("a read was answered like an edit"),
    }
}

/// Also returns the version of the file that the model now knows, if that has changed.
pub async fn edit_file(ctx: &TurnContext, call: &str, edit: Edit) -> Result<(DispatchResult, Option<FileVersion>)> {
    let mut record = Record::open(
        ctx,
        NewRequest::new(Some(call), json!({"tool": edit.tool(), "path": edit.path})),
    )?;
    let (result, version) = match make_edit(&mut record, edit).await {
        Ok((result, version)) => (Ok(result), version),
        Err(error) => (
            error.downcast().map(|BadInput(reason)| DispatchResult::Refused(reason)),
            None,
        ),
    };
    Ok((record.close(result)?, version))
}

async fn make_edit(record: &mut Record<'_>, edit: Edit) -> Result<(DispatchResult, Option<FileVersion>)> {
    let ctx = record.ctx;
    let index = ctx.env.fresh_index().await?;
    let view = View {
        secret_files: index.secret_files.clone()?,
        ..ctx.env.view.clone()
    };
    if !ctx.allows_own_commands(&index) {
        bad_input!("{TASK_FILE} sets `commands = false`, so only named tasks change files");
    }
    if ctx.is_planning() && !ctx.works_in_draft() {
        bad_input!("{}", draft::NOT_WHILE_PLANNING);
    }
    refresh_masker(ctx).await?;

    let path = edit.path.clone();
    let label = if edit.old.is_some() { Label::Edit } else { Label::Write };
    let argv = vec![edit.tool().to_owned(), path.clone()];
    let title = command_line(&argv);
    let dry_run = ctx.options.dry_run;
    // An edit of a session's copy is complete once it is written. Any other is only staged for review.
    let is_final = !dry_run && ctx.sandbox.lifetime() == Lifetime::Session && ctx.sandbox.tier.rehearses();
    if is_final {
        record.audit(
            AuditEvent::Started,
            json!({"by": Approver::Sandbox, "ran": "in the scratch view"}),
        )?;
    }

    let op = FileOp::Edit {
        edit,
        umask: ctx.env.caller.umask,
        dry_run,
    };
    let mut copy = ctx.sandbox.copy_for_files(&op).await;
    let version = match copy.file_op(&ctx.env.sandbox_inputs(), view, op).await? {
        FileOpResult::Edited { version, .. } => version,
        FileOpResult::Removed(version) => {
            let reason = format!("{path} was removed since you read it. Write it only if it is to come back");
            return Ok((DispatchResult::Refused(reason), Some(version)));
        }
        FileOpResult::Found(_) => bail!("an edit was answered like a read"),
    };

    if dry_run {
        let announcement = Announcement {
            dispatch: record.id.clone(),
            call: record.call.clone(),
            argv,
            dir: ".".to_owned(),
            ..Announcement::default()
        };
        ctx.emit(Event::WouldRun(announcement)).await?;
        return Ok((DispatchResult::Previewed(title), None));
    }
    if is_final {
        record.audit(AuditEvent::Finished, json!({"outcome": "written"}))?;
        let outcome = ChangeOutcome::Applied(format!("{title}, in the scratch view"));
        return Ok((DispatchResult::Reviewed(outcome), Some(version)));
    }

    if ctx.works_in_draft() {
        let outcome = draft::add_edit(record, &index, copy.as_ref()).await?;
        let version = outcome.went_well().then_some(version);
        return Ok((DispatchResult::Reviewed(outcome), version));
    }

    record.resume_point.fingerprint = version.digest.clone();
    let review = Review {
        shows_diff: true,
        ..Review::new(record, title, vec![Part::field(label, &version.path)])
    };
    let pending = copy.changes(&index, &ctx.gate.undo).await?;
    Ok(match review.review_once(&pending).await? {
        ReviewResult::Settled(outcome) if outcome.went_well() => (DispatchResult::Reviewed(outcome), Some(version)),
        ReviewResult::Settled(outcome) => (DispatchResult::Reviewed(outcome), None),
        // The edit was worked out from the old content, so it cannot simply be offered again.
        ReviewResult::Outdated => (
            DispatchResult::Refused(format!("{path} changed while the user was asked. Read it again")),
            None,
        ),
    })
}
