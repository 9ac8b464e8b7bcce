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
use devhelp_workspace::files::{FileOpOutput, glob, grep, read};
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

pub async fn glob_files(ctx: &TurnContext, arguments: glob::Arguments) -> Result<FileOpOutput> {
    look(ctx, FileOp::Glob(arguments)).await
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

/// What a model learns from its edit, beside the outcome.
#[derive(Default)]
pub struct Edited {
    /// The version of the file that the model now knows, if that has changed.
    pub version: Option<FileVersion>,
    /// Where the new text is, such as `3, 10-14`. Empty if nothing was written.
    pub lines: String,
}

pub async fn edit_file(ctx: &TurnContext, call: &str, edit: Edit) -> Result<(DispatchResult, Edited)> {
    let mut record = Record::open(
        ctx,
        NewRequest::new(Some(call), json!({"tool": edit.tool(), "path": edit.path})),
    )?;
    let mut edited = Edited::default();
    let result = match make_edit(&mut record, edit, &mut edited).await {
        Ok(result) => Ok(result),
        Err(error) => error.downcast().map(|BadInput(reason)| DispatchResult::Refused(reason)),
    };
    Ok((record.close(result)?, edited))
}

async fn make_edit(record: &mut Record<'_>, edit: Edit, edited: &mut Edited) -> Result<DispatchResult> {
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
    let label = if edit.change.is_whole() {
        Label::Write
    } else {
        Label::Edit
    };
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
    let (version, was_rewritten, report) = match copy.file_op(&ctx.env.sandbox_inputs(), view, op).await? {
        FileOpResult::Edited {
            version,
            was_rewritten,
            report,
            ..
        } => (version, was_rewritten, report),
        FileOpResult::Removed(version) => {
            let reason = format!("{path} was removed since you read it. Write it only if it is to come back");
            edited.version = Some(version);
            return Ok(DispatchResult::Refused(reason));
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
        return Ok(DispatchResult::Previewed(title));
    }

    let outcome = if is_final {
        record.audit(AuditEvent::Finished, json!({"outcome": "written"}))?;
        ChangeOutcome::Applied(format!("{title}, in the scratch view"))
    } else if ctx.works_in_draft() {
        draft::add_edit(record, &index, copy.as_ref(), report.diff).await?
    } else {
        record.resume_point.fingerprint = version.digest.clone();
        let review = Review {
            shows_diff: true,
            ..Review::new(record, title, vec![Part::field(label, &version.path)])
        };
        let pending = copy.changes(&index, &ctx.gate.undo).await?;
        match review.review_once(&pending).await? {
            ReviewResult::Settled(outcome) => outcome,
            // The edit was worked out from the old content, so it cannot simply be offered again.
            ReviewResult::Outdated => bad_input!("{path} changed while the user was asked. Read it again"),
        }
    };
    if outcome.went_well() {
        // A `write` must still be refused while the file has changes that the model has not read.
        edited.version = (!was_rewritten).then_some(version);
        edited.lines = report.lines;
    }
    Ok(DispatchResult::Reviewed(outcome))
}
