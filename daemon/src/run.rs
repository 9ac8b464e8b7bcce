//! What the user does with no session and no model: `run`, `argv run`, `undo`, `redo` and `apply`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::caller::Caller;
use devhelp_base::event::{Ending, Event, Status};
use devhelp_base::masked::Masked;
use devhelp_gate::{
    Actor, ChangeOutcome, DispatchResult, EventSink, PreApprovals, Request, Subject, TurnContext, TurnOptions,
    UndoRequest,
};
use devhelp_workspace::secrets::Masker;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::session;
use crate::state::Daemon;

pub enum Action {
    Dispatch(Box<Request>),
    UndoRequest(UndoRequest),
    /// The changes of this scratch session, or of the latest.
    Apply(Option<String>),
}

#[derive(Default)]
pub struct Runs(Mutex<HashMap<String, CancellationToken>>);

impl Runs {
    pub fn cancel(&self, id: &str) -> bool {
        self.0.lock().get(id).map(CancellationToken::cancel).is_some()
    }
}

/// Bounded, so that a command waits for a slow reader as it would on a pipe.
pub struct RunChannel {
    sender: mpsc::Sender<(u64, Event)>,
    sent: AtomicU64,
}

#[async_trait::async_trait]
impl EventSink for RunChannel {
    async fn emit(&self, event: Masked<Event>) -> Result<()> {
        let seq = self.sent.fetch_add(1, Ordering::Relaxed) + 1;
        // The run goes on if its client has gone.
        let _ = self.sender.send((seq, event.into_inner())).await;
        Ok(())
    }

    fn session(&self) -> Option<&str> {
        None
    }

    fn next_seq(&self) -> Option<u64> {
        None
    }

    async fn abandoned(&self) {
        self.sender.closed().await;
    }
}

/// A client with no terminal takes its run with it when it goes. A closed terminal must not abort a deploy halfway.
pub async fn start(
    daemon: Arc<Daemon>,
    caller: Caller,
    mut action: Action,
    advance: PreApprovals,
    dry_run: bool,
) -> Result<impl Stream<Item = Result<(u64, Event)>> + use<>> {
    let dir = caller.dir.clone();
    let env = daemon.request_env(caller).await.inspect_err(|error| {
        let task = if let Action::Dispatch(request) = &action {
            Some(&request.subject)
        } else {
            None
        };
        let task = task.and_then(|subject| {
            if let Subject::Task(call) = subject {
                Some(&call.task)
            } else {
                None
            }
        });
        let details = json!({"task": task, "dir": dir.to_string_lossy(), "by": "gate", "reason": error.to_string()});
        let _ = daemon.audit.record(
            AuditEvent::Refused,
            &Origin::user(None),
            Masked::new(details, &Masker::new(&[])),
        );
    })?;
    if let Action::Apply(session) = &mut action {
        *session = Some(session::idle_scratch(&daemon, session.as_deref(), env.workspace())?);
    }
    let grants = advance.grants(&env)?;
    let sandbox = daemon.sandboxes.choose(&env.sandbox_inputs()).await?;
    let (sender, receiver) = mpsc::channel(8);
    let cancel = daemon.shutdown.child_token();
    let cancel_on_drop = (!env.caller.interactive).then(|| cancel.clone().drop_guard());
    let sink = Arc::new(RunChannel {
        sender,
        sent: AtomicU64::new(0),
    });
    let terms = TurnOptions {
        dry_run,
        grants,
        ..TurnOptions::default()
    };
    let ctx = TurnContext::new(daemon.gate.clone(), env, sandbox, Actor::User, terms, sink, cancel);
    daemon.tasks.spawn(run(daemon.clone(), ctx, action));
    Ok(ReceiverStream::new(receiver).map(move |event| {
        let _held_by_stream = &cancel_on_drop;
        Ok(event)
    }))
}

async fn run(daemon: Arc<Daemon>, ctx: TurnContext, action: Action) {
    let id = devhelp_base::ids::new_id();
    daemon.runs.0.lock().insert(id.clone(), ctx.cancel.clone());
    let sandbox = if matches!(action, Action::Dispatch(_)) {
        ctx.describe_sandbox()
    } else {
        String::new()
    };
    let started = Event::Started {
        id: id.clone(),
        workspace: ctx.workspace().key(),
        sandbox,
        model: String::new(),
        prompt: String::new(),
    };
    let _ = ctx.emit(started).await;
    let result = match &action {
        Action::Dispatch(request) => devhelp_gate::dispatch(&ctx, request).await,
        Action::UndoRequest(request) => devhelp_gate::undo(&ctx, request).await,
        Action::Apply(session) => apply(&daemon, &ctx, session.as_deref().unwrap_or_default()).await,
    };
    let ending = match (result, action) {
        (Ok(DispatchResult::Refused(reason)), Action::UndoRequest(_)) => Ending::new(Status::Failed, reason),
        // A task that it needed has done something, so "nothing" would be false.
        (Ok(result), _) if result.denial().is_some() && ctx.progress.score.lock().has_taken_effect() => {
            ctx.progress.score.lock().ending(daemon.gate.jobs())
        }
        (Ok(result), _) => ending_of(&result),
        (Err(error), _) => Ending::from_error(&error),
    };
    daemon.runs.0.lock().remove(&id);
    let _ = ctx
        .emit(Event::Finished(Ending {
            message: ctx.mask(&ending.message),
            ..ending
        }))
        .await;
}

async fn apply(daemon: &Daemon, ctx: &TurnContext, session: &str) -> Result<DispatchResult> {
    // A turn that started now would wait for the session's copy for as long as a question does.
    let _reservation = daemon.turns.reserve(session)?;
    devhelp_gate::apply_scratch(ctx, session).await
}

fn ending_of(result: &DispatchResult) -> Ending {
    if let Some(failure) = result.failure() {
        return Ending::new(Status::Failed, failure);
    }
    match (result, result.denial()) {
        (DispatchResult::NeedUnmet { because, .. }, _) => Ending {
            message: result.to_string(),
            ..ending_of(because)
        },
        (_, Some(denial)) => Ending::new(Status::NotApproved, denial),
        (DispatchResult::Ran(report), _) if report.outcome.cancelled => Ending::new(Status::Interrupted, ""),
        (DispatchResult::Ran(report), _) => {
            let outcome = &report.outcome;
            let mut message = Vec::new();
            // A command that chose its own exit code has said what it has to say.
            message.extend((!outcome.exited_by_itself()).then(|| format!("The command {outcome}.")));
            message.extend(matches!(report.changes, ChangeOutcome::Dropped(_)).then(|| report.changes.to_string()));
            message.extend(
                outcome
                    .tried_network
                    .then(|| format!("It ran {}.", report.how_it_ran())),
            );
            message.extend(report.offer.as_ref().map(|offer| offer.advice_for_user()));
            let status = if outcome.passed() { Status::Done } else { Status::Failed };
            Ending {
                exit_code: outcome.shell_code(),
                ..Ending::new(status, message.join("\n"))
            }
        }
        (DispatchResult::Job { has_failed, .. }, _) => Ending::new(
            if *has_failed { Status::Failed } else { Status::Done },
            result.to_string(),
        ),
        (DispatchResult::Refused(reason), _) => Ending::new(Status::BadInput, reason),
        (DispatchResult::Cancelled | DispatchResult::Reviewed(ChangeOutcome::Dropped(_)), _) => {
            Ending::new(Status::Interrupted, "")
        }
        (
            DispatchResult::Previewed(_)
            | DispatchResult::Reviewed(_)
            | DispatchResult::Chosen { .. }
            | DispatchResult::NotApproved(_),
            _,
        ) => Ending::new(Status::Done, ""),
    }
}
