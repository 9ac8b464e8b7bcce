//! The turns in progress. A session has at most one, and an idle session takes no memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use devhelp_base::event::{Ending, Event};
use devhelp_base::masked::Masked;
use devhelp_gate::EventSink;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::state::Daemon;
use crate::store::{NewTurn, Store};

#[derive(Default)]
pub struct Turns {
    running: Mutex<HashMap<String, Arc<Turn>>>,
    /// The sessions that are being copied, applied or removed. Locked after `running`.
    reserved: Mutex<HashSet<String>>,
}

/// Keeps turns out of a session until it is dropped.
pub struct Reservation<'a> {
    turns: &'a Turns,
    session: &'a str,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.turns.reserved.lock().remove(self.session);
    }
}

pub struct Turn {
    pub session: String,
    pub first_seq: u64,
    store: Arc<Store>,
    pub cancel: CancellationToken,
    pub(super) progress: watch::Sender<Progress>,
}

#[derive(Clone)]
pub(super) struct Progress {
    pub next_seq: u64,
    /// Also kept here, so that followers hear the end even when the store cannot take it.
    pub finished: Option<Event>,
}

impl Turns {
    pub fn get(&self, session: &str) -> Option<Arc<Turn>> {
        self.running.lock().get(session).cloned()
    }

    /// No turn of the session can start meanwhile. Other sessions go on, however long it takes.
    pub fn while_idle<T>(&self, session: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let _reservation = self.reserve(session)?;
        action()
    }

    pub fn reserve<'a>(&'a self, session: &'a str) -> Result<Reservation<'a>> {
        let running = self.running.lock();
        if running.contains_key(session) {
            return Err(busy(session));
        }
        if !self.reserved.lock().insert(session.to_owned()) {
            return Err(reserved(session));
        }
        Ok(Reservation { turns: self, session })
    }

    /// `claim` hears whether the session is busy, and may refuse first.
    pub(super) fn begin(
        &self,
        daemon: &Daemon,
        new: &NewTurn,
        claim: impl FnOnce(bool) -> Result<()>,
    ) -> Result<Arc<Turn>> {
        let (mut turns, session) = (self.running.lock(), new.session);
        if self.reserved.lock().contains(session) {
            return Err(reserved(session));
        }
        claim(turns.contains_key(session))?;
        if turns.contains_key(session) {
            return Err(busy(session));
        }
        let first_seq = daemon.store.begin_turn(new)?;
        let turn = Arc::new(Turn {
            session: session.to_owned(),
            first_seq,
            store: daemon.store.clone(),
            cancel: daemon.shutdown.child_token(),
            progress: watch::Sender::new(Progress {
                next_seq: first_seq,
                finished: None,
            }),
        });
        turns.insert(session.to_owned(), turn.clone());
        Ok(turn)
    }

    /// Under the lock, so that a client that has seen the end never finds the session busy.
    pub(super) fn end(&self, store: &Store, turn: &Turn, ending: Ending) {
        let mut turns = self.running.lock();
        turn.progress.send_modify(|progress| {
            let stored = store.end_turn(&turn.session, progress.next_seq, &ending);
            progress.finished = Some(Event::Finished(
                stored.map_or_else(|error| Ending::from_error(&error), |()| ending),
            ));
        });
        turns.remove(&turn.session);
    }
}

fn reserved(session: &str) -> anyhow::Error {
    anyhow!("session {session} is being applied, copied, removed or cancelled. Try again once that has ended")
}

fn busy(session: &str) -> anyhow::Error {
    anyhow!(
        "session {session} is busy. Follow it with `devhelp attach {session}`, or stop it with `devhelp cancel {session}`"
    )
}

#[async_trait::async_trait]
impl EventSink for Turn {
    /// An event is stored before anyone is shown it.
    async fn emit(&self, event: Masked<Event>) -> Result<()> {
        let mut stored = Ok(());
        self.progress.send_modify(|progress| {
            stored = self.store.append_event(&self.session, progress.next_seq, &event);
            progress.next_seq += u64::from(stored.is_ok());
        });
        stored
    }

    fn session(&self) -> Option<&str> {
        Some(&self.session)
    }

    fn next_seq(&self) -> Option<u64> {
        Some(self.progress.borrow().next_seq)
    }

    async fn abandoned(&self) {
        std::future::pending().await
    }
}
