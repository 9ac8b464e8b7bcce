//! Streams a session's events from the store. A slow follower falls behind, and never holds up the turn.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::SessionHistory;
use devhelp_base::caller::Caller;
use devhelp_base::event::Event;
use futures_util::Stream;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::active::{Progress, Turn};
use crate::state::Daemon;

/// Whether the turn is cancelled when its follower disconnects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    /// The turn goes on.
    None,
    /// The turn is cancelled, unless it has asked a question. That question waits for a person.
    UntilAsked,
    /// The turn is cancelled.
    Whole,
}

impl Ownership {
    /// The ownership of the client that starts a turn. Closing a terminal only detaches, but a program that dies
    /// cancels its turn.
    pub fn of_starter(caller: &Caller, is_relayed: bool) -> Self {
        if !caller.interactive {
            Self::Whole
        } else if is_relayed {
            Self::UntilAsked
        } else {
            Self::None
        }
    }
}

/// Replays the session's events from sequence number `from`, and then follows `turn`, if there is one, to its end.
pub fn follow(
    daemon: Arc<Daemon>,
    session: String,
    from: u64,
    turn: Option<&Turn>,
    ownership: Ownership,
) -> impl Stream<Item = Result<(u64, Event)>> + use<> {
    let cancel_on_drop = match turn {
        Some(turn) if ownership != Ownership::None => Some(turn.cancel.clone().drop_guard()),
        _ => None,
    };
    let follower = Follower {
        daemon,
        session,
        next_seq: from,
        buffered: VecDeque::new(),
        progress: turn.map(Turn::subscribe),
        ownership,
        cancel_on_drop,
    };
    futures_util::stream::try_unfold(follower, |mut follower| async move {
        let next = follower.next().await?;
        Ok(next.map(|event| (event, follower)))
    })
}

struct Follower {
    daemon: Arc<Daemon>,
    session: String,
    next_seq: u64,
    /// Events that have been read from the store, and not yet sent.
    buffered: VecDeque<(u64, Event)>,
    /// `None` if the follower only replays what is stored.
    progress: Option<watch::Receiver<Progress>>,
    ownership: Ownership,
    cancel_on_drop: Option<DropGuard>,
}

impl Follower {
    async fn next(&mut self) -> Result<Option<(u64, Event)>> {
        let Some(receiver) = &mut self.progress else {
            return self.next_stored();
        };
        let wanted = self.next_seq;
        let progress = receiver
            .wait_for(|progress| progress.next_seq > wanted || progress.ending.is_some())
            .await?
            .clone();
        if wanted < progress.next_seq {
            return self.next_stored();
        }
        if wanted > progress.next_seq {
            return Ok(None);
        }

        // The ending comes from memory, because the store may have failed to take it.
        self.next_seq += 1;
        Ok(progress.ending.map(|ending| (wanted, Event::Finished(ending))))
    }

    fn next_stored(&mut self) -> Result<Option<(u64, Event)>> {
        if self.buffered.is_empty() {
            self.buffered = self.daemon.store.events(&self.session, self.next_seq)?.into();
        }
        let Some((seq, event)) = self.buffered.pop_front() else {
            return Ok(None);
        };
        self.next_seq = seq + 1;

        if self.ownership == Ownership::UntilAsked
            && matches!(event, Event::Question { .. })
            && let Some(guard) = self.cancel_on_drop.take()
        {
            guard.disarm();
        }
        Ok(Some((seq, event)))
    }
}
