//! One command's way through the gate, as a state machine.
//!
//! ```text
//! MeetNeeds → Begin → Approve → Recheck → Run → Review → Done
//! ```
//!
//! That is the usual way. The other edges:
//!
//! - `Begin` ends a dry run. After a restart, it takes a run that has ended already to `Offer` or `Review`.
//! - `Recheck` goes back to `MeetNeeds` if the task changed while a question waited, and to `StartJob` for a job.
//! - `Run` goes to `Offer` if the sandbox made the command fail, and to `Approve` if it is to restart as a job.
//! - `Run` ends a replay, whose changes are never kept.
//! - `Offer` goes to `Recheck` after a yes, and to `Review` after a no.

mod engine_steps;
mod job_steps;
mod scoring;
mod second_run;
mod steps;

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::ids::new_id;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_sandbox::{Permissions, Sandbox};
use devhelp_workspace::tasks::TASK_FILE;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tracing::{Instrument, debug, debug_span};

use self::second_run::Wants;
use crate::approval::Approval;
use crate::context::TurnContext;
use crate::jobs::Job;
use crate::plan::Plan;
use crate::record::{NewRequest, Record};
use crate::request::{Escalation, Request, Subject, TaskCall};
use crate::result::{DispatchResult, Offer};
use crate::run::{Address, FinishedRun};
use crate::{draft, engine};

const MAX_NEEDS_DEPTH: usize = 32;

/// What a dispatch does next, with what the earlier steps have handed on.
enum Step {
    MeetNeeds,
    Begin,
    Approve,
    Recheck(Approved),
    Run(Approved),
    StartJob(Approved),
    Offer {
        run: FinishedRun,
        offer: Offer,
        /// What the failed run had. `None` after a restart.
        ran_with: Option<Permissions>,
    },
    Review(FinishedRun),
    Done(DispatchResult),
}

struct Approved {
    approval: Approval,
    /// The turn's sandbox, or a lower one for a job on the real files.
    sandbox: Sandbox,
}

struct Dispatch<'a> {
    ctx: &'a TurnContext,
    request: &'a Request,
    record: Record<'a>,
    plan: Plan,
    /// The tasks that wait for this one, outermost first.
    needed_by: &'a [String],
    /// The needed tasks that have passed. All dispatches of a request share it, so that a common need runs once.
    passed_needs: &'a mut Vec<TaskCall>,
    is_job: bool,
    wants: Wants,
    /// The job whose place this one takes.
    replaces: Option<Arc<Job>>,
    /// Where the command listened before it was stopped to become a job.
    server_address: Option<Address>,
    /// Offers only grow, so that a command that keeps failing is not offered the same again.
    largest_offer: Option<Escalation>,
    /// The command has run with access whose effects are never reviewed.
    had_unreviewed_effects: bool,
}

/// An error means that devhelp itself cannot go on, as when the audit log cannot be written.
pub async fn dispatch(ctx: &TurnContext, request: &Request) -> Result<DispatchResult> {
    let mut passed_needs = match &*ctx.answered.lock() {
        Some(answered) => answered.pending.passed_needs.clone(),
        None => Vec::new(),
    };
    if let Some(approved) = &ctx.setup_step {
        passed_needs.extend_from_slice(&approved.met_needs);
    }
    dispatch_one(ctx, request, &[], &mut passed_needs, None).await
}

/// Starts a job again in its own place. That is no work of the turn's, so it is not scored.
pub(crate) async fn restart(ctx: &TurnContext, job: &Arc<Job>) -> Result<DispatchResult> {
    let request = Request {
        background: true,
        call: None,
        ..job.origin.request.clone()
    };
    let ctx = &ctx.pinned_to(job.origin.engine.clone());
    dispatch_one(ctx, &request, &[], &mut job.origin.needs.clone(), Some(job.clone())).await
}

async fn dispatch_one(
    ctx: &TurnContext,
    request: &Request,
    needed_by: &[String],
    passed_needs: &mut Vec<TaskCall>,
    replaces: Option<Arc<Job>>,
) -> Result<DispatchResult> {
    let id = new_id();
    let mut resolved = resolve(ctx, &id, request, needed_by).await?;
    // The tasks that this one needs run where it does, unless they have an engine of their own.
    let mut elsewhere = None;
    match resolved.as_ref().map_or(Ok(None), |plan| engine::of_task(ctx, plan)) {
        Ok(own) => elsewhere = own.map(|engine| Box::new(ctx.on_engine(engine))),
        Err(reason) => resolved = Err(reason),
    }
    let ctx = elsewhere.as_deref().unwrap_or(ctx);
    // What has passed on one machine has not on another.
    let mut passed_elsewhere = Vec::new();
    let has_moved = elsewhere.is_some() && !needed_by.is_empty();
    let passed_needs = if has_moved { &mut passed_elsewhere } else { passed_needs };
    let label = match &resolved {
        Ok(plan) => label_of_plan(plan),
        Err(_) => label_of_subject(&request.subject),
    };
    let details = request_details(request, needed_by, resolved.as_ref().ok());
    let record = Record::open(
        ctx,
        NewRequest {
            id,
            call: request.call.as_deref(),
            label,
            details,
        },
    )?;
    let plan = match resolved {
        Ok(plan) => plan,
        Err(BadInput(reason)) => return record.close(Ok(DispatchResult::Refused(reason))),
    };

    let span = debug_span!("dispatch", id = record.id, task = plan.task_id());
    let mut attempt = scoring::attempt(ctx, &plan);
    // Nobody could open a rehearsed server. A script, though, may count on the command not to return.
    let would_be_unreachable = ctx.sandbox.tier.rehearses()
        && ctx.sandbox.lifetime() == Lifetime::Command
        && request.escalate.is_none()
        && plan.external_effects.is_none();
    let starts_as_server = plan.is_known_server() && would_be_unreachable && needed_by.is_empty() && ctx.can_ask();
    let is_job = request.background || plan.is_background_task() || starts_as_server;
    let is_scored = replaces.is_none();
    let mut dispatch = Dispatch {
        ctx,
        request,
        record,
        plan,
        needed_by,
        passed_needs,
        is_job,
        wants: Wants::default(),
        replaces,
        server_address: None,
        largest_offer: None,
        had_unreviewed_effects: false,
    };
    let result = dispatch.run_to_end().instrument(span).await;

    if is_scored && let Ok(result) = &result {
        attempt.had_unreviewed_effects = dispatch.had_unreviewed_effects;
        draft::record_check(ctx, &attempt, result)?;
        ctx.progress.score.lock().record_run(attempt, result);
    }
    dispatch.record.close(result)
}

impl Dispatch<'_> {
    async fn run_to_end(&mut self) -> Result<DispatchResult> {
        let mut step = Step::MeetNeeds;
        loop {
            debug!(step = step.name());
            if let Step::Done(result) = step {
                return Ok(result);
            }
            step = self.take(step).await?;
        }
    }

    /// Each step is boxed. Needs make dispatches nest, and the steps' futures are too large to stack that deep.
    fn take(&mut self, step: Step) -> BoxFuture<'_, Result<Step>> {
        match step {
            Step::MeetNeeds => self.meet_needs().boxed(),
            Step::Begin => self.begin().boxed(),
            Step::Approve => self.approve().boxed(),
            Step::Recheck(approved) => self.recheck(approved).boxed(),
            Step::Run(approved) => self.run(approved).boxed(),
            Step::StartJob(approved) => self.start_job(approved).boxed(),
            Step::Offer { run, offer, ran_with } => self.offer(run, offer, ran_with).boxed(),
            Step::Review(run) => self.review(run).boxed(),
            Step::Done(result) => async { Ok(Step::Done(result)) }.boxed(),
        }
    }
}

impl Step {
    fn name(&self) -> &'static str {
        match self {
            Self::MeetNeeds => "meet needs",
            Self::Begin => "begin",
            Self::Approve => "approve",
            Self::Recheck(_) => "recheck",
            Self::Run(_) => "run",
            Self::StartJob(_) => "start job",
            Self::Offer { .. } => "offer",
            Self::Review(_) => "review",
            Self::Done(_) => "done",
        }
    }
}

/// Plans the request against the workspace as it is now. The inner error is a reason to refuse it.
async fn resolve(
    ctx: &TurnContext,
    id: &str,
    request: &Request,
    needed_by: &[String],
) -> Result<Result<Plan, BadInput>> {
    let index = ctx.fresh_index().await?;
    Ok(block_in_place(|| {
        let plan = Plan::new(&ctx.env, &index, &request.subject, id)?;
        if plan.is_model_authored(&ctx.actor) && !ctx.allows_own_commands(&index) {
            bad_input!("{TASK_FILE} sets `commands = false`, so only named tasks run, with no added arguments");
        }
        if let Some(id) = plan.task_id()
            && needed_by.iter().any(|other| other == id)
        {
            bad_input!(
                "the `needs` in {TASK_FILE} go round in a circle: {} → {id}",
                needed_by.join(" → ")
            );
        }
        if needed_by.len() > MAX_NEEDS_DEPTH {
            bad_input!("the `needs` in {TASK_FILE} are nested more than {MAX_NEEDS_DEPTH} deep");
        }
        Ok(plan)
    }))
}

fn label_of_plan(plan: &Plan) -> Value {
    json!({"task": plan.task_id(), "argv": plan.command.argv, "dir": plan.command.dir.to_string_lossy()})
}

fn label_of_subject(subject: &Subject) -> Value {
    match subject {
        Subject::Task(call) => json!({"task": call.task, "args": call.args}),
        Subject::Command(command) => json!({"command": command.mode}),
    }
}

/// What only the first audit entry of a dispatch holds.
fn request_details(request: &Request, needed_by: &[String], plan: Option<&Plan>) -> Value {
    let mut details = json!({"escalate": request.escalate, "reason": request.reason, "needed_by": needed_by.last()});
    if request.background {
        details["background"] = json!(true);
    }
    if let Some(Plan { command, .. }) = plan {
        details["script"] = json!(command.script.as_ref().map(|script| &script.content));
        details["stdin"] = json!(command.stdin);
        if !command.env.is_empty() {
            details["env"] = json!(Vec::from_iter(command.env.keys()));
        }
    }
    details
}
