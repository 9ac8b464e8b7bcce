//! Which sessions are in use. A session has at most one turn at a time, and an idle session takes no memory.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::Ending;
use devhelp_base::masked::Masked;
use parking_lot::{Mutex, MutexGuard};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Turn;
use crate::store::{NewTurn, Store};

pub struct Turns {
    store: Arc<Store>,
    /// This stays locked while the start or end of a turn is stored, so that the map and the store never disagree.
    /// Take it only through [`Turns::lock`].
    in_use: Mutex<SessionsInUse>,
}

type SessionsInUse = HashMap<String, SessionUse>;

enum SessionUse {
    Running(Arc<Turn>),
    Reserved,
}

/// Why a session cannot be used now. Each variant holds the session's id.
#[derive(Debug)]
pub enum Unavailable {
    Busy(String),
    Reserved(String),
}

/// A session that nothing uses. Every other session's turns wait to start or end while this exists, so drop it soon.
pub struct IdleSession<'a> {
    id: &'a str,
    store: &'a Arc<Store>,
    in_use: MutexGuard<'a, SessionsInUse>,
}

/// Keeps turns out of one session until it is dropped. Other sessions go on, however long that takes.
pub struct Reservation<'a> {
    turns: &'a Turns,
    session: &'a str,
}

impl Turns {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            in_use: Mutex::default(),
        }
    }

    /// The holder of the lock may be waiting for the disk, so an async worker hands off its other tasks before it waits.
    fn lock(&self) -> MutexGuard<'_, SessionsInUse> {
        match self.in_use.try_lock() {
            Some(guard) => guard,
            None => block_in_place(|| self.in_use.lock()),
        }
    }

    pub fn get(&self, session: &str) -> Option<Arc<Turn>> {
        match self.lock().get(session)? {
            SessionUse::Running(turn) => Some(turn.clone()),
            SessionUse::Reserved => None,
        }
    }

    pub fn lock_idle<'a>(&'a self, session: &'a str) -> Result<IdleSession<'a>, Unavailable> {
        let in_use = self.lock();
        let unavailable = match in_use.get(session) {
            Some(SessionUse::Running(_)) => Unavailable::Busy(session.to_owned()),
            Some(SessionUse::Reserved) => Unavailable::Reserved(session.to_owned()),
            None => {
                return Ok(IdleSession {
                    id: session,
                    store: &self.store,
                    in_use,
                });
            }
        };
        debug!(?unavailable, "the session is in use");
        Err(unavailable)
    }

    pub fn reserve<'a>(&'a self, session: &'a str) -> Result<Reservation<'a>> {
        let mut idle = self.lock_idle(session)?;
        idle.in_use.insert(session.to_owned(), SessionUse::Reserved);
        Ok(Reservation { turns: self, session })
    }

    /// Runs `action` with the session reserved.
    pub fn while_idle<T>(&self, session: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let _reservation = self.reserve(session)?;
        action()
    }

    /// Publishes the ending and frees the session under one lock, so that a client that has seen the end never finds
    /// the session busy.
    pub fn end(&self, turn: &Turn, ending: Masked<Ending>) {
        block_in_place(|| {
            let mut in_use = self.lock();
            turn.finish(ending);
            in_use.remove(&turn.session);
        });
    }
}

impl IdleSession<'_> {
    /// Marks the session as running, in the store and in memory.
    pub fn begin_turn(mut self, new_turn: &NewTurn, cancel: CancellationToken) -> Result<Arc<Turn>> {
        let first_seq = self.store.begin_turn(self.id, new_turn)?;
        let turn = Arc::new(Turn::new(self.id.to_owned(), first_seq, self.store.clone(), cancel));
        self.in_use
            .insert(self.id.to_owned(), SessionUse::Running(turn.clone()));
        Ok(turn)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.turns.lock().remove(self.session);
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Busy(id) => write!(
                f,
                "session {id} is busy. Follow it with `devhelp attach {id}`, or stop it with `devhelp cancel {id}`"
            ),
            Self::Reserved(id) => write!(
                f,
                "session {id} is being applied, copied, removed or cancelled. Try again once that has ended"
            ),
        }
    }
}

impl std::error::Error for Unavailable {}
