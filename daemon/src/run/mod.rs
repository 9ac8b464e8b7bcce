//! Direct runs, which have no session and no model: `run`, `exec`, `argv run`, `undo`, `redo` and `apply`.

mod channel;
mod ending;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::caller::Caller;
use devhelp_base::event::{Ending, Event, Status};
use devhelp_base::masked::Masked;
use devhelp_base::threads::spawn_on_own_thread;
use devhelp_gate::{Actor, DispatchResult, PreApprovals, Request, Subject, TurnContext, TurnOptions, UndoRequest};
use devhelp_proto::bad_input;
use devhelp_proto::decision::Decider;
use devhelp_workspace::secrets::Masker;
use futures_util::{Stream, StreamExt};
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;
use tracing::{Instrument, debug, debug_span};

use self::channel::event_channel;
use self::ending::ending_of;
use crate::session::{self, Holder};
use crate::state::Daemon;

pub enum Action {
    Dispatch(Box<Request>),
    Undo(UndoRequest),
    /// Applies the changes that a session holds back. With no `session`, those of the workspace's latest such session.
    Apply {
        session: Option<String>,
        only: Vec<String>,
    },
}

impl Action {
    fn task_name(&self) -> Option<&str> {
        let Self::Dispatch(request) = self else {
            return None;
        };
        match &request.subject {
            Subject::Task(call) => Some(&call.task),
            _ => None,
        }
    }
}

/// Starts the action in the background, and returns its events with their sequence numbers.
///
/// Dropping the stream cancels the run only if the client has no terminal. Closing a terminal must not abort a deploy
/// halfway.
pub async fn start(
    daemon: Arc<Daemon>,
    caller: Caller,
    mut action: Action,
    pre_approvals: PreApprovals,
    dry_run: bool,
    engine: Option<String>,
) -> Result<impl Stream<Item = Result<(u64, Event)>> + use<>> {
    let dir = caller.dir.clone();
    let env = match daemon.request_env(caller).await {
        Ok(env) => env,
        Err(error) => {
            audit_early_refusal(&daemon, &action, &dir, &error);
            return Err(error);
        }
    };
    if let Action::Apply { session, only } = &mut action {
        *session = Some(
            match session::idle_holder(&daemon, session.as_deref(), env.workspace())? {
                Holder::Scratch(_) if !only.is_empty() => {
                    bad_input!("`--only` is for a draft. A scratch session is applied whole")
                }
                Holder::Scratch(id) | Holder::Draft(id) => id,
            },
        );
    }
    let options = TurnOptions {
        dry_run,
        grants: pre_approvals.grants(&env)?,
        ..TurnOptions::default()
    };
    let sandbox = daemon.sandbox(&env, engine.as_deref()).await?;

    let cancel = daemon.shutdown.child_token();
    let cancel_on_drop = if env.caller.interactive {
        None
    } else {
        Some(cancel.clone().drop_guard())
    };
    let (sink, receiver) = event_channel();
    let ctx = TurnContext::new(
        daemon.gate.clone(),
        env,
        sandbox,
        Actor::User,
        options,
        Arc::new(sink),
        cancel,
    );

    let id = devhelp_base::ids::new_id();
    let span = debug_span!("run", id);
    spawn_on_own_thread(&daemon.tasks, run(daemon.clone(), id, ctx, action).instrument(span));

    Ok(ReceiverStream::new(receiver).map(move |event| {
        // This makes the closure own the guard, which is then dropped with the stream.
        let _guard = &cancel_on_drop;
        Ok(event)
    }))
}

/// Logs a request that failed before its workspace was loaded, and so before any of its secrets were known.
fn audit_early_refusal(daemon: &Daemon, action: &Action, dir: &Path, error: &anyhow::Error) {
    let details = json!({
        "task": action.task_name(),
        "dir": dir.to_string_lossy(),
        "by": Decider::Gate,
        "reason": error.to_string(),
    });
    let masked = Masked::new(details, &Masker::new(&[]));
    let _ = daemon.audit.record(AuditEvent::Refused, &Origin::user(None), masked);
}

async fn run(daemon: Arc<Daemon>, id: String, ctx: TurnContext, mut action: Action) {
    daemon.runs.insert(&id, ctx.cancel.clone());
    let sandbox = match action {
        Action::Dispatch(_) => ctx.describe_sandbox(),
        Action::Undo(_) | Action::Apply { .. } => String::new(),
    };
    debug!(
        sandbox,
        interactive = ctx.can_ask(),
        dry_run = ctx.options().dry_run,
        "run started"
    );
    let started = Event::Started {
        id: id.clone(),
        workspace: ctx.workspace().key(),
        sandbox,
        model: String::new(),
        prompt: String::new(),
        is_silent: !ctx.env.config.notify.rings_bell(),
    };
    let _ = ctx.emit(started).await;

    let ending = match perform(&daemon, &ctx, &mut action).await {
        Ok(result) => conclude(&ctx, &action, &result),
        Err(error) => Ending::from_error(&error),
    };

    devhelp_gate::leave_engines(&ctx).await;
    debug!(status = ?ending.status, exit_code = ending.exit_code, "run ended");
    daemon.runs.remove(&id);
    let _ = ctx.emit(Event::Finished(ending)).await;
}

async fn perform(daemon: &Daemon, ctx: &TurnContext, action: &mut Action) -> Result<DispatchResult> {
    match action {
        Action::Dispatch(request) => {
            if let Subject::Task(call) = &mut request.subject {
                devhelp_gate::ask_for_missing_params(ctx, call).await?;
            }
            devhelp_gate::dispatch(ctx, request).await
        }
        Action::Undo(request) => devhelp_gate::undo(ctx, request).await,
        Action::Apply { session, only } => {
            let holder = session::idle_holder(daemon, session.as_deref(), ctx.workspace())?;
            let (Holder::Draft(id) | Holder::Scratch(id)) = &holder;
            // No turn may add to the changes while the user is asked about them.
            let _reservation = daemon.turns.reserve(id)?;
            match holder {
                Holder::Draft(_) => devhelp_gate::apply_draft(ctx, id, only).await,
                Holder::Scratch(_) => devhelp_gate::apply_scratch(ctx, id).await,
            }
        }
    }
}

fn conclude(ctx: &TurnContext, action: &Action, result: &DispatchResult) -> Ending {
    if let Action::Undo(_) = action
        && let DispatchResult::Refused(reason) = result
    {
        return Ending::new(Status::Failed, reason);
    }
    // A plain denial says that nothing was done, which is false once a task in `needs` has taken effect.
    if result.denial().is_some() && ctx.progress.score.lock().has_taken_effect() {
        return ctx.progress.score.lock().ending(ctx.gate().jobs());
    }
    let mut ending = ending_of(result, ctx.env.caller.is_watching());
    let explanation = devhelp_agent::explain_direct_run(ctx);
    if !ending.message.is_empty() && !explanation.is_empty() {
        ending.message.push('\n');
    }
    ending.message += explanation.trim_end();
    ending
}
