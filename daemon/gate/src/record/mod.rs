//! The trail of one request: its stored state, its audit entries and its questions.

mod ask;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, join};
use devhelp_base::event::Suspended;
use devhelp_base::ids::new_id;
use devhelp_proto::decision::Decider;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::block_in_place;

pub use self::ask::Ask;
use crate::context::TurnContext;
use crate::ledger::{DispatchState, NewDispatch};
use crate::pending::CapturedRun;
use crate::request::TaskCall;
use crate::result::{DispatchResult, NOT_RUN, OUTCOME_UNKNOWN};

pub struct Record<'a> {
    pub ctx: &'a TurnContext,
    pub id: String,
    /// The id of the tool call that made the request.
    pub call: Option<String>,
    /// The fields that every audit entry of this request repeats, so that one grep finds them all.
    pub label: Value,
    pub resume_point: ResumePoint,
    /// What the user has been told about the changes, which the model is told too.
    notes_for_model: Mutex<Vec<String>>,
}

/// What is stored with a question, so that the request can go on from there after a restart.
#[derive(Default)]
pub struct ResumePoint {
    pub fingerprint: String,
    pub passed_needs: Vec<TaskCall>,
    pub captured_run: Option<CapturedRun>,
}

/// What a record starts from.
pub struct NewRequest<'a> {
    pub id: String,
    pub call: Option<&'a str>,
    pub label: Value,
    /// The fields that only the first audit entry holds.
    pub details: Value,
}

impl<'a> NewRequest<'a> {
    pub fn new(call: Option<&'a str>, label: Value) -> Self {
        Self {
            id: new_id(),
            call,
            label,
            details: Value::Null,
        }
    }
}

impl<'a> Record<'a> {
    /// Logs and stores a request. This is the only way to get a record, so nothing can happen before it.
    pub fn open(ctx: &'a TurnContext, request: NewRequest) -> Result<Self> {
        let record = Self {
            ctx,
            id: request.id,
            call: request.call.map(str::to_owned),
            label: request.label,
            resume_point: ResumePoint::default(),
            notes_for_model: Mutex::default(),
        };
        record.audit(AuditEvent::Requested, request.details)?;

        // The stored transcript knows a subagent's work only by the call that started it.
        let call = match &ctx.subagent {
            Some(subagent) => Some(subagent.call.as_str()),
            None => request.call,
        };
        ctx.gate.ledger.create_dispatch(NewDispatch {
            id: &record.id,
            workspace: &ctx.workspace().key(),
            session: ctx.session(),
            call,
            label: ctx.env.masked(record.label.clone()),
        })?;
        Ok(record)
    }

    /// Logs and stores how the request came out, and passes that on.
    pub fn close(&self, result: Result<DispatchResult>) -> Result<DispatchResult> {
        let logged = match result {
            // A job closes its record when it ends.
            Ok(job @ DispatchResult::Job { .. }) => return Ok(job),
            Ok(result) => self.log_result(&result).map(|()| result),
            Err(error) => Err(error),
        };
        let outcome = match &logged {
            Ok(result) => result.to_string(),
            Err(error) if error.is::<Suspended>() => NOT_RUN.to_owned(),
            Err(error) => {
                let outcome = format!("{OUTCOME_UNKNOWN} ({error:#})");
                // The error may be that the log cannot be written.
                let _ = self.audit(AuditEvent::Finished, json!({"outcome": outcome}));
                outcome
            }
        };
        self.ctx
            .gate
            .ledger
            .finish_dispatch(&self.id, &self.ctx.env.masked(outcome))?;
        logged
    }

    pub fn audit(&self, event: AuditEvent, details: Value) -> Result<()> {
        self.ctx.audit(event, join([self.audit_fields(), details]))
    }

    /// The fields that tie an audit entry to this request.
    pub fn audit_fields(&self) -> Value {
        join([json!({"dispatch": self.id}), self.label.clone()])
    }

    pub fn log_refusal(&self, by: Decider, reason: &str) -> Result<()> {
        self.audit(AuditEvent::Refused, json!({"by": by, "reason": reason}))
    }

    /// Tells the user now, and the model with the command's output.
    pub async fn tell_user_and_model(&self, notice: String) -> Result<()> {
        self.ctx.notice(&notice).await?;
        self.notes_for_model.lock().push(notice);
        Ok(())
    }

    pub fn take_notes_for_model(&self) -> Vec<String> {
        std::mem::take(&mut self.notes_for_model.lock())
    }

    pub fn set_state(&self, state: DispatchState) -> Result<()> {
        self.ctx.gate.ledger.set_dispatch_state(&self.id, state)
    }

    /// Call this before anything with lasting effects. What was logged and stored so far then survives a power cut.
    pub fn sync_as_running(&self) -> Result<()> {
        block_in_place(|| self.ctx.gate.audit.sync())?;
        self.ctx.gate.ledger.mark_running_synced(&self.id)
    }

    fn log_result(&self, result: &DispatchResult) -> Result<()> {
        match result {
            // These were logged as they happened.
            DispatchResult::Ran(_)
            | DispatchResult::Job { .. }
            | DispatchResult::Reviewed(_)
            | DispatchResult::Chosen { .. } => Ok(()),
            DispatchResult::Previewed(_) => self.audit(AuditEvent::Finished, json!({"outcome": "dry run"})),
            DispatchResult::AlreadyRunning(_) => self.log_refusal(Decider::Gate, "it runs as a job already"),
            DispatchResult::Refused(reason) => self.log_refusal(Decider::Gate, reason),
            DispatchResult::NotApproved(denial) => {
                self.log_refusal(denial.decider(), &format!("not approved: {denial}"))
            }
            DispatchResult::NeedUnmet { need, .. } => {
                self.log_refusal(Decider::Gate, &format!("it needs {need}, which did not pass"))
            }
            DispatchResult::Cancelled => self.log_refusal(Decider::Cancel, "interrupted before it ran"),
        }
    }
}
