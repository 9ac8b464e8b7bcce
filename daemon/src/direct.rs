//! `devhelp run` and `devhelp argv run`: one dispatch with no session and no model.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::event::{Ending, Event, Status};
use crate::gate::{self, Grant, Request, Subject, Verdict};
use crate::state::Daemon;
use crate::work::{Actor, Setting, Sink, Work};

pub struct RunOptions {
    pub subject: Subject,
    pub yes: bool,
    pub dry_run: bool,
    pub allow: Vec<String>,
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
        // A reader that left has cancelled the run.
        let _ = self.sender.send((self.sent.fetch_add(1, Ordering::Relaxed) + 1, event)).await;
    }
}

/// The run lasts only while its events are read.
pub async fn start(
    daemon: Arc<Daemon>,
    caller: Caller,
    options: RunOptions,
) -> Result<impl Stream<Item = Result<(u64, Event)>> + use<>> {
    let setting = Setting::load(&daemon, caller).await?;
    let mut grants = Grant::for_allowed_tasks(&setting, &options.allow)?;
    if options.yes {
        grants.extend(Grant::for_typed(&setting, &options.subject));
    }
    let (sender, receiver) = mpsc::channel(8);
    let cancel = daemon.shutdown.child_token();
    let cancel_on_drop = cancel.clone().drop_guard();
    let sink = Sink::Direct(RunChannel { sender, sent: AtomicU64::new(0) });
    let work =
        Work { daemon: daemon.clone(), setting, actor: Actor::User, dry_run: options.dry_run, grants, sink, cancel };
    daemon.tasks.spawn(run(work, options.subject));
    Ok(ReceiverStream::new(receiver).map(move |event| {
        let _held_by_stream = &cancel_on_drop;
        Ok(event)
    }))
}

async fn run(work: Work, subject: Subject) {
    let id = crate::new_id();
    work.daemon.runs.0.lock().insert(id.clone(), work.cancel.clone());
    let started = Event::Started {
        id: id.clone(),
        workspace: work.workspace().key(),
        sandbox: gate::TIER.to_owned(),
        model: String::new(),
        prompt: String::new(),
    };
    let _ = work.emit(started).await;
    let ending = match gate::dispatch(&work, &Request { subject, reason: None, call: None }).await {
        Ok(verdict) => ending_of(&verdict),
        Err(error) => Ending::from_error(&error),
    };
    work.daemon.runs.0.lock().remove(&id);
    let _ = work.emit(Event::Finished(ending)).await;
}

fn ending_of(verdict: &Verdict) -> Ending {
    match verdict {
        Verdict::Ran(report) if report.outcome.cancelled => Ending::new(Status::Interrupted, ""),
        Verdict::Ran(report) => {
            let outcome = &report.outcome;
            let status = if outcome.passed() { Status::Done } else { Status::Failed };
            // A command that chose its own exit code has said what it has to say.
            let message = if outcome.exited_by_itself() { String::new() } else { format!("The command {outcome}.") };
            Ending { exit_code: outcome.shell_code(), ..Ending::new(status, message) }
        }
        Verdict::NeedUnmet { because, .. } => Ending { message: verdict.to_string(), ..ending_of(because) },
        Verdict::Refused(reason) => Ending::new(Status::BadInput, reason),
        Verdict::NotApproved(_) => Ending::new(Status::NotApproved, verdict.to_string()),
        Verdict::Previewed(_) => Ending::new(Status::Done, ""),
        Verdict::Cancelled => Ending::new(Status::Interrupted, ""),
    }
}
