//! What a turn has to do with jobs that run already: it finds them, hears of their failures, and has its servers show
//! its draft.

use std::sync::{Arc, Weak};

use anyhow::Result;

use crate::context::TurnContext;
use crate::jobs::Job;
use crate::plan::Plan;
use crate::record::Record;
use crate::request::Request;
use crate::result::DispatchResult;
use crate::run::append_note;
use crate::{dispatch, draft};

/// The jobs that run in the turn's workspace, whoever started them.
pub(crate) fn running(ctx: &TurnContext) -> Vec<Arc<Job>> {
    let mut jobs = ctx.gate.jobs().all();
    jobs.retain(|job| job.is_running() && job.workspace == ctx.workspace().key());
    jobs
}

pub(crate) fn is_own(ctx: &TurnContext, job: &Job) -> bool {
    ctx.session().is_some() && job.origin.session.as_deref() == ctx.session()
}

/// The job that runs what `request` asks for, if there is one.
pub(crate) fn find_twin(record: &Record, plan: &Plan, request: &Request) -> Option<Arc<Job>> {
    let command = plan.masked_command_line(record);
    let subject = request.clone().independent_of_dir(plan).subject;
    running(record.ctx).into_iter().find(|job| {
        // A task's arguments can be given in several ways. For any other command, its variables count too.
        let is_same = (plan.task.is_some() && job.command == command) || job.origin.request.subject == subject;
        let is_current = job.runs_definition_of(plan);
        is_same && has_place_of(job, record, plan) && (is_current || is_own(record.ctx, job))
    })
}

/// The jobs, running or ended, that ran this very command. They show what it will need.
pub(crate) fn earlier_runs(record: &Record, plan: &Plan) -> Vec<Arc<Job>> {
    let command = plan.masked_command_line(record);
    let mut jobs = record.ctx.gate.jobs().all();
    jobs.retain(|job| job.command == command && has_place_of(job, record, plan) && job.runs_definition_of(plan));
    jobs
}

/// Whether `job` runs on the machine and in the directory where `plan` would.
fn has_place_of(job: &Job, record: &Record, plan: &Plan) -> bool {
    job.origin.dir == plan.command.dir && job.shares_engine_with(record.ctx)
}

pub(crate) fn already_running(ctx: &TurnContext, job: &Job) -> Result<DispatchResult> {
    let Job { id, command, .. } = job;
    let listens = job.address(None).map(|address| format!(", and listens on {address}"));
    let mut text = format!(
        "`{command}` already runs as job {id}{}. `devhelp jobs stop {id}` stops it.",
        listens.unwrap_or_default()
    );
    for sentence in job
        .origin
        .files
        .describe()
        .into_iter()
        .chain(warn_if_draft_is_unseen(ctx, job)?)
    {
        text += &format!(" {sentence}");
    }
    Ok(DispatchResult::AlreadyRunning(text))
}

/// Whoever tries a draft against this job would be trying other code.
pub(crate) fn warn_if_draft_is_unseen(ctx: &TurnContext, job: &Job) -> Result<Option<String>> {
    let is_own = is_own(ctx, job);
    if (is_own && job.follows_draft()) || !ctx.draft_state()?.has_changes {
        return Ok(None);
    }
    let remedy = if is_own {
        "Starting it again moves it there"
    } else {
        "A second server, on another port, would"
    };
    Ok(Some(format!("Job {} does not show the draft. {remedy}.", job.id)))
}

/// Brings the session's jobs in line with its draft. Returns what the model should know, as lines of notes.
///
/// A harmless server restarts on the draft once that has changes. Any server that follows a draft restarts on the real
/// files once the draft is gone.
pub async fn follow_draft(ctx: &TurnContext) -> Result<String> {
    let mut news = String::new();
    if !ctx.works_in_draft() || ctx.is_planning() {
        return Ok(news);
    }
    let mut jobs = ctx.gate.jobs().all();
    jobs.retain(|job| is_own(ctx, job));
    for job in &jobs {
        let is_misplaced = if job.follows_draft() {
            !draft::is_open(ctx)
        } else {
            job.origin.is_harmless && job.is_running() && ctx.draft_state()?.has_changes
        };
        // Anything but a server may be half way through its work. A draft that broke a server must not cost it.
        let is_superseded = jobs
            .iter()
            .any(|other| other.is_running() && other.command == job.command);
        let was_broken = job.has_failed() && job.origin.stands_in && !is_superseded;
        if is_misplaced && (was_broken || job.address(None).is_some()) && !ctx.cancel.is_cancelled() && job.take_move()
        {
            let files = if job.follows_draft() {
                "your real files"
            } else {
                "the draft"
            };
            let intro = format!("Job {} starts again, to show {files}.", job.id);
            ctx.notice(intro.clone()).await?;
            let result = dispatch::restart(ctx, job).await?.to_string();
            append_note(&mut news, &format!("{intro} {result}"));
            ctx.notice(result).await?;
        } else if let Some(mirror) = job.origin.mirror.as_ref().and_then(Weak::upgrade)
            && let Err(error) = mirror.update().await
        {
            append_note(
                &mut news,
                &format!("Job {} does not see the latest changes: {error:#}.", job.id),
            );
        }
    }
    Ok(news)
}

/// Stops the jobs that follow the draft of `session`, which is gone. They would go on dropping what they write.
pub(crate) async fn stop_followers(ctx: &TurnContext, session: &str) -> Result<()> {
    for job in running(ctx) {
        if job.follows_draft() && job.origin.session.as_deref() == Some(session) {
            job.stop().await;
            let Job { id, command, .. } = &*job;
            ctx.notice(format!(
                "Job {id} showed the draft, and was stopped. Start `{command}` again for your real files."
            ))
            .await?;
        }
    }
    Ok(())
}

/// Tells the user of each job of this session that has failed since the last call. Returns the same for the model.
pub async fn tell_of_failed_jobs(ctx: &TurnContext) -> Result<String> {
    let mut for_model = String::new();
    for job in ctx.gate.jobs().all() {
        if is_own(ctx, &job) && job.take_failure() {
            let Job { id, command, .. } = &*job;
            let news = format!("Job {id}, `{command}`, {}.", job.outcome().unwrap_or_default());
            ctx.notice(format!("{news} `devhelp jobs logs {id}` shows why."))
                .await?;
            append_note(&mut for_model, &format!("{news} The `job` tool reads its output."));
        }
    }
    Ok(for_model)
}
