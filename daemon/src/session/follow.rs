//! Reads a session's events from the store as they come. A slow follower only falls behind.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::SessionHistory;
use devhelp_base::caller::Caller;
use devhelp_base::event::Event;
use futures_util::Stream;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use super::turn::{Progress, Turn};
use crate::state::Daemon;

struct Follower {
    daemon: Arc<Daemon>,
    session: String,
    next_seq: u64,
    page: VecDeque<(u64, Event)>,
    progress: Option<watch::Receiver<Progress>>,
    ownership: Ownership,
    cancel_on_drop: Option<DropGuard>,
}

/// For how long a follower that leaves takes the turn with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    None,
    /// A question then waits for a person, whatever becomes of the follower.
    UntilAsked,
    Whole,
}

impl Ownership {
    /// A person's closed terminal only detaches, but a program that dies takes its turn with it.
    pub fn of_starter(caller: &Caller, is_relayed: bool) -> Self {
        match (caller.interactive, is_relayed) {
            (false, _) => Self::Whole,
            (true, true) => Self::UntilAsked,
            (true, false) => Self::None,
        }
    }
}

/// Replays from `from`, and follows `turn` to its end.
pub fn follow(
    daemon: Arc<Daemon>,
    session: String,
    from: u64,
    turn: Option<&Turn>,
    ownership: Ownership,
) -> impl Stream<Item = Result<(u64, Event)>> + use<> {
    let follower = Follower {
        daemon,
        session,
        next_seq: from,
        page: VecDeque::new(),
        progress: turn.map(|turn| turn.progress.subscribe()),
        ownership,
        cancel_on_drop: turn
            .filter(|_| ownership != Ownership::None)
            .map(|turn| turn.cancel.clone().drop_guard()),
    };
    futures_util::stream::try_unfold(follower, |mut follower| async move {
        Ok(follower.next().await?.map(|event| (event, follower)))
    })
}

impl Follower {
    async fn next(&mut self) -> Result<Option<(u64, Event)>> {
        if let Some(progress) = &mut self.progress {
            let wanted = self.next_seq;
            let Progress {
                next_seq: end,
                finished,
            } = progress
                .wait_for(|turn| turn.next_seq > wanted || turn.finished.is_some())
                .await?
                .clone();
            if wanted >= end {
                self.next_seq += 1;
                return Ok(finished.filter(|_| wanted == end).map(|finished| (end, finished)));
            }
        }
        if self.page.is_empty() {
            self.page = self.daemon.store.events(&self.session, self.next_seq)?.into();
        }
        if self.ownership == Ownership::UntilAsked && matches!(self.page.front(), Some((_, Event::Question { .. }))) {
            self.cancel_on_drop.take().map(DropGuard::disarm);
        }
        Ok(self.page.pop_front().inspect(|(seq, _)| self.next_seq = seq + 1))
    }
}
