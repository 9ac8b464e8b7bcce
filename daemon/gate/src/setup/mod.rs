//! One yes for a list of steps, as `devhelp setup` needs. Each step is still a dispatch of its own.

mod history;
mod question;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::{Event, Question};
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_proto::question::QuestionKind;
use devhelp_proto::text::visible;
use devhelp_sandbox::engine::devcontainer::Devcontainer;
use devhelp_sandbox::spec::Logins;
use devhelp_sandbox::{Permissions, Tier};
use devhelp_workspace::tasks::Task;
use serde_json::json;
use tokio::task::block_in_place;

pub use self::history::{LastRun, last_run};
pub use crate::engine::offer_devcontainer;

use crate::approval::{ApprovalRequest, logins_for};
use crate::context::TurnContext;
use crate::dispatch::dispatch;
use crate::engine;
use crate::grants::Scope;
use crate::plan::Plan;
use crate::record::{Ask, NewRequest, Record};
use crate::request::{Escalation, Request, Subject, TaskCall};
use crate::result::DispatchResult;

/// The fingerprint of the grant that `devhelp setup --yes` makes. No command has it.
pub(crate) const YES_FINGERPRINT: &str = "setup";
/// A first install or build often takes longer than other confined commands may.
pub(crate) const STEP_TIMEOUT: Duration = Duration::from_secs(3600);
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct SetupStep {
    pub subject: Subject,
    /// The id of the task that the step runs, also if `subject` is only that task's command.
    pub task: Option<String>,
    /// Variables that the step gets beside the caller's.
    pub env: BTreeMap<String, String>,
    pub escalate: Option<Escalation>,
    /// Whether the step gets the real `.env` files, rather than their stand-ins.
    pub reads_dotenv: bool,
    /// The file that calls for the step.
    pub source: String,
}

/// A step with its yes. Only [`approve`] makes one.
pub struct ApprovedStep {
    pub(crate) step: SetupStep,
    /// The plan as it was shown.
    plan: Plan,
    /// The step's task as it was shown, with its fingerprint.
    shown_task: Option<(Task, String)>,
    /// Whether a file of that task has changed since. [`run`] sets this and `met_needs`.
    is_rewritten: bool,
    pub(crate) met_needs: Vec<TaskCall>,
    pub(crate) permissions: Permissions,
    pub(crate) logins: Logins,
    pub(crate) by: Approver,
}

pub enum SetupApproval {
    /// One entry for each step, in order.
    Given(Vec<ApprovedStep>),
    Withheld(DispatchResult),
}

impl ApprovedStep {
    /// Whether `plan` is the step that was shown.
    ///
    /// The steps before it may have installed its tool, which changes a standard task's command. They may also have
    /// changed the task's own files, which is allowed only where the sandbox still holds.
    pub(crate) fn covers(&self, plan: &Plan) -> bool {
        // The question named no engine of a task's own.
        let has_own_engine = plan.declared().is_some_and(|declared| declared.engine.is_some());
        if has_own_engine || plan.external_effects.is_some() || (self.is_rewritten && self.permissions.unconfined) {
            return false;
        }
        if plan.fingerprint == self.plan.fingerprint {
            return true;
        }
        let (Some(shown), Some(task)) = (&self.plan.task, &plan.task) else {
            return false;
        };
        let is_same_task = shown.id == task.id && task.declared.is_none();
        if shown.is_standard && task.is_standard {
            return is_same_task && (shown.file == task.file || !self.permissions.unconfined);
        }
        is_same_task && shown.body == task.body && !self.permissions.unconfined
    }
}

/// Whether the user typed `devhelp setup --yes`.
pub fn is_approved_in_advance(ctx: &TurnContext) -> Result<bool> {
    Ok(ctx.grants()?.covers(&Scope::Typed, YES_FINGERPRINT))
}

/// Whether a step that is given no network has none.
pub fn is_confined(ctx: &TurnContext) -> bool {
    ctx.sandbox.tier != Tier::Ask
}

/// Whether the repository has a devcontainer, and the user has not said where commands run.
pub fn could_use_devcontainer(ctx: &TurnContext) -> bool {
    let is_undecided = ctx.sandbox.engine().is_none() && !ctx.sandbox.is_pinned();
    is_undecided && block_in_place(|| Devcontainer::read(&ctx.env.index)).is_ok()
}

/// A plan depends on the programs that the turn's engine has. Returns how the setup ends if that cannot be reached.
pub async fn reach_engine(ctx: &TurnContext, call: &str) -> Result<Option<DispatchResult>> {
    if ctx.sandbox.engine().is_none() || ctx.options.dry_run {
        return Ok(None);
    }
    let record = Record::open(ctx, NewRequest::new(Some(call), json!({"tool": "setup"})))?;
    let reached = DispatchResult::Chosen {
        option: Some("to use the engine".to_owned()),
        instead: None,
    };
    let ending = engine::reach(&record, is_approved_in_advance(ctx)?).await;
    let result = record.close(ending.map(|ending| ending.unwrap_or(reached)))?;
    Ok(Some(result).filter(|result| !matches!(result, DispatchResult::Chosen { .. })))
}

/// Shows the steps, and asks once. A dry run asks nothing, since its dispatches end before they need a yes.
pub async fn approve(ctx: &TurnContext, call: &str, steps: &[SetupStep]) -> Result<SetupApproval> {
    let mut record = Record::open(ctx, NewRequest::new(Some(call), json!({"tool": "setup"})))?;
    match get_approval(&mut record, steps).await {
        Ok(SetupApproval::Given(approved)) => {
            record.close(Ok(DispatchResult::Chosen {
                option: Some("to run the steps".to_owned()),
                instead: None,
            }))?;
            Ok(SetupApproval::Given(approved))
        }
        Ok(SetupApproval::Withheld(result)) => record.close(Ok(result)).map(SetupApproval::Withheld),
        Err(error) => {
            let result = error.downcast().map(|BadInput(reason)| DispatchResult::Refused(reason));
            record.close(result).map(SetupApproval::Withheld)
        }
    }
}

/// The tasks in `met_needs` have passed as earlier steps, and do not run again if this one needs them.
pub async fn run(
    ctx: &TurnContext,
    call: &str,
    mut approved: ApprovedStep,
    met_needs: Vec<TaskCall>,
) -> Result<DispatchResult> {
    approved.met_needs = met_needs;
    let step = approved.step.clone();
    let request = Request {
        escalate: step.escalate,
        call: Some(call.to_owned()),
        ..Request::new(step.subject.clone())
    };
    if ctx.options.dry_run {
        return dispatch(&ctx.for_setup_step(ctx.env.clone(), approved), &request).await;
    }

    let mut env = ctx.env.clone();
    env.index = ctx.env.fresh_index().await?;
    if let Some((task, shown)) = &approved.shown_task {
        let current = block_in_place(|| env.index.catalog.fingerprint(&ctx.workspace().root, task));
        approved.is_rewritten = current != *shown;
    }
    // Poetry and others would install into whatever environment is active, which may be another project's.
    env.caller.env.remove("VIRTUAL_ENV");
    for (name, value) in &step.env {
        env.caller.env.insert(name.clone(), value.into());
    }

    // A step that is cut short has not passed.
    history::save(ctx, &step, false);
    let result = dispatch(&ctx.for_setup_step(env, approved), &request).await?;
    history::save(ctx, &step, result.went_well());
    Ok(result)
}

/// What a tool prints of its own version, in the sandbox. The inner `None` means that the tool failed.
///
/// There is no answer in a dry run or with no sandbox: a version manager's shim reads the repository's files.
pub async fn probe_version(ctx: &TurnContext, argv: Vec<String>) -> Option<Option<String>> {
    if ctx.options.dry_run || !is_confined(ctx) || ctx.sandbox.engine().is_some() {
        return None;
    }
    let inputs = ctx.env.sandbox_inputs();
    let probe = ctx.sandbox.capture(&inputs, argv, None);
    let output = tokio::time::timeout(VERSION_TIMEOUT, probe).await.ok()?;
    Some(output.ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

async fn get_approval(record: &mut Record<'_>, steps: &[SetupStep]) -> Result<SetupApproval> {
    let ctx = record.ctx;
    if ctx.actor.is_llm() {
        bad_input!("only devhelp itself plans a setup");
    }
    let has_flag = is_approved_in_advance(ctx)?;
    let by = if has_flag { Approver::YesFlag } else { Approver::User };
    let approved = resolve(record, steps, by).await?;

    let workspace = ctx.workspace().key();
    let unseen_changes = ctx.gate.ledger.unseen_changes(&workspace)?;
    let question = Question::new(QuestionKind::Run, question::describe(ctx, &approved, &unseen_changes));
    if has_flag || ctx.options.dry_run {
        let lines = question.lines();
        let text: String = lines.iter().map(|line| format!("  {}\n", visible(line))).collect();
        ctx.emit(Event::Text(text)).await?;
        return Ok(SetupApproval::Given(approved));
    }

    let shown = fingerprint(&approved);
    record.resume_point.fingerprint = shown.clone();
    let reply = record.ask(Ask::new(question)).await?;
    if ctx.cancel.is_cancelled() {
        return Ok(SetupApproval::Withheld(DispatchResult::Cancelled));
    }
    if reply.is_no() {
        let denial = record.denial(reply, Some("run `devhelp setup --yes`".to_owned()));
        return Ok(SetupApproval::Withheld(DispatchResult::NotApproved(denial)));
    }
    // A question can wait for hours.
    if fingerprint(&resolve(record, steps, by).await?) != shown {
        bad_input!("a step changed while the question waited. Run `devhelp setup` again");
    }
    ctx.gate.ledger.mark_seen(&workspace, &unseen_changes)?;
    Ok(SetupApproval::Given(approved))
}

/// The steps as they would run now, if `by` says yes.
async fn resolve(record: &Record<'_>, steps: &[SetupStep], by: Approver) -> Result<Vec<ApprovedStep>> {
    let ctx = record.ctx;
    let index = ctx.env.fresh_index().await?;
    let mut resolved = Vec::new();
    for step in steps {
        let plan = block_in_place(|| Plan::new(&ctx.env, &index, &step.subject, &record.id))?;
        if let Some(effects) = &plan.external_effects {
            let task = plan.task_id().unwrap_or_default();
            bad_input!("{task} cannot be a step of a setup, since it seems to reach outside the workspace: {effects}");
        }
        let request = ApprovalRequest {
            record,
            plan: &plan,
            tier: ctx.sandbox.tier,
            reason: None,
            is_typed: false,
        };
        let mut permissions = request.permissions_after_yes(step.escalate)?;
        // With no overlay, a step can create nothing unless it writes in place.
        permissions.write |= ctx.sandbox.tier == Tier::ReadOnly && step.escalate.is_some();
        let task = step.task.as_ref().and_then(|id| index.catalog.find(id, ".").ok());
        let fingerprint_of = |task| block_in_place(|| index.catalog.fingerprint(&ctx.workspace().root, task));
        resolved.push(ApprovedStep {
            step: step.clone(),
            logins: logins_for(ctx, &plan, permissions)?,
            plan,
            shown_task: task.map(|task| (task.clone(), fingerprint_of(task))),
            is_rewritten: false,
            met_needs: Vec::new(),
            permissions,
            by,
        });
    }
    Ok(resolved)
}

fn fingerprint(steps: &[ApprovedStep]) -> String {
    let mut digest = blake3::Hasher::new();
    for step in steps {
        digest.update(step.plan.fingerprint.as_bytes());
        if let Some((_, of_task)) = &step.shown_task {
            digest.update(of_task.as_bytes());
        }
    }
    digest.finalize().to_string()
}
