//! What the user does with no session and no model: `run`, `argv run`, `undo`, `redo` and `apply`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::event::{Ending, Event, Status};
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::gate::{self, Advance, Fate, Request, Subject, TakeBack, TurnTerms, Verdict};
use crate::session;
use crate::state::Daemon;
use crate::work::{Actor, Setting, Sink, Work};

pub enum Action {
    Dispatch(Box<Request>),
    TakeBack(TakeBack),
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

impl RunChannel {
    pub async fn send(&self, event: Event) {
        let _ = self
            .sender
            .send((self.sent.fetch_add(1, Ordering::Relaxed) + 1, event))
            .await;
    }

    pub async fn closed(&self) {
        self.sender.closed().await;
    }
}

/// A client with no terminal takes its run with it when it goes. A closed terminal must not abort a deploy halfway.
pub async fn start(
    daemon: Arc<Daemon>,
    caller: Caller,
    mut action: Action,
    advance: Advance,
    dry_run: bool,
) -> Result<impl Stream<Item = Result<(u64, Event)>> + use<>> {
    let dir = caller.dir.clone();
    let setting = Setting::load(&daemon, caller).await.inspect_err(|error| {
        let task = if let Action::Dispatch(request) = &action { Some(&request.subject) } else { None };
        let task = task.and_then(|subject| if let Subject::Task { task, .. } = subject { Some(task) } else { None });
        let _ = daemon.audit.record("refused", [json!({"task": task, "dir": dir.to_string_lossy(), "by": "gate", "reason": error.to_string(), "actor": "user"})]);
    })?;
    if let Action::Apply(session) = &mut action {
        *session = Some(session::idle_scratch(&daemon, session.as_deref(), setting.workspace())?);
    }
    let grants = advance.grants(&setting)?;
    let sandbox = daemon.sandboxes.choose(&setting.inputs(&daemon)).await?;
    let (sender, receiver) = mpsc::channel(8);
    let cancel = daemon.shutdown.child_token();
    let cancel_on_drop = (!setting.caller.interactive).then(|| cancel.clone().drop_guard());
    let sink = Sink::Direct(Arc::new(RunChannel {
        sender,
        sent: AtomicU64::new(0),
    }));
    let terms = TurnTerms {
        dry_run,
        grants,
        ..TurnTerms::default()
    };
    let work = Work::new(&daemon, setting, sandbox, Actor::User, terms, sink, cancel);
    daemon.tasks.spawn(run(work, action));
    Ok(ReceiverStream::new(receiver).map(move |event| {
        let _held_by_stream = &cancel_on_drop;
        Ok(event)
    }))
}

async fn run(work: Work, action: Action) {
    let id = devhelp_base::ids::new_id();
    work.daemon.runs.0.lock().insert(id.clone(), work.cancel.clone());
    let sandbox = if matches!(action, Action::Dispatch(_)) {
        work.sandbox.to_string()
    } else {
        String::new()
    };
    let started = Event::Started {
        id: id.clone(),
        workspace: work.workspace().key(),
        sandbox,
        model: String::new(),
        prompt: String::new(),
    };
    let _ = work.emit(started).await;
    let verdict = match &action {
        Action::Dispatch(request) => gate::dispatch(&work, request).await,
        Action::TakeBack(request) => gate::take_back(&work, request).await,
        Action::Apply(session) => gate::apply_scratch(&work, session.as_deref().unwrap_or_default()).await,
    };
    let ending = match (verdict, action) {
        (Ok(Verdict::Refused(reason)), Action::TakeBack(_)) => Ending::new(Status::Failed, reason),
        // A task that it needed has done something, so "nothing" would be false.
        (Ok(verdict), _) if verdict.denial().is_some() && work.tally.score.lock().has_taken_effect() => {
            work.tally.score.lock().ending(&work.daemon.jobs)
        }
        (Ok(verdict), _) => ending_of(&verdict),
        (Err(error), _) => Ending::from_error(&error),
    };
    work.daemon.runs.0.lock().remove(&id);
    let _ = work
        .emit(Event::Finished(Ending {
            message: work.mask(&ending.message),
            ..ending
        }))
        .await;
}

fn ending_of(verdict: &Verdict) -> Ending {
    if let Some(failure) = verdict.failure() {
        return Ending::new(Status::Failed, failure);
    }
    match (verdict, verdict.denial()) {
        (Verdict::NeedUnmet { because, .. }, _) => Ending {
            message: verdict.to_string(),
            ..ending_of(because)
        },
        (_, Some(denial)) => Ending::new(Status::NotApproved, denial),
        (Verdict::Ran(report), _) if report.outcome.cancelled => Ending::new(Status::Interrupted, ""),
        (Verdict::Ran(report), _) => {
            let outcome = &report.outcome;
            let mut message = Vec::new();
            // A command that chose its own exit code has said what it has to say.
            message.extend((!outcome.exited_by_itself()).then(|| format!("The command {outcome}.")));
            message.extend(matches!(report.fate, Fate::Dropped(_)).then(|| report.fate.to_string()));
            message.extend(outcome.tried_network.then(|| format!("It ran {}.", report.confinement)));
            message.extend(report.offer.map(|offer| offer.advice_for_user()));
            let status = if outcome.passed() { Status::Done } else { Status::Failed };
            Ending {
                exit_code: outcome.shell_code(),
                ..Ending::new(status, message.join("\n"))
            }
        }
        (Verdict::Job { has_failed, .. }, _) => Ending::new(
            if *has_failed { Status::Failed } else { Status::Done },
            verdict.to_string(),
        ),
        (Verdict::Refused(reason), _) => Ending::new(Status::BadInput, reason),
        (Verdict::Cancelled | Verdict::Reviewed(Fate::Dropped(_)), _) => Ending::new(Status::Interrupted, ""),
        (Verdict::Previewed(_) | Verdict::Reviewed(_) | Verdict::Chosen { .. } | Verdict::NotApproved(_), _) => {
            Ending::new(Status::Done, "")
        }
    }
}
