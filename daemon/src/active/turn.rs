//! One turn in progress. It stores each event first, and only then tells its followers.

use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::Inbox;
use devhelp_base::event::{Ending, Event};
use devhelp_base::masked::Masked;
use devhelp_gate::EventSink;
use devhelp_workspace::secrets::Masker;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::store::Store;

pub struct Turn {
    pub session: String,
    /// The sequence number of the turn's first event.
    pub first_seq: u64,
    pub cancel: CancellationToken,
    store: Arc<Store>,
    /// Held while an event is stored, so that no two get the same number. Take it only inside `block_in_place`.
    append_lock: Mutex<()>,
    /// Async code reads this channel, so it is never kept locked during a write to the store.
    progress: watch::Sender<Progress>,
    inbox: Mutex<InboxState>,
}

struct InboxState {
    /// Set while the turn takes messages.
    masker: Option<Masker>,
    /// While this is false, the store need not be asked.
    may_have_unread: bool,
}

#[derive(Clone)]
pub struct Progress {
    /// Every event with a lower sequence number is in the store.
    pub next_seq: u64,
    /// The ending is kept here too, so that followers get it even if the store cannot take it.
    pub ending: Option<Ending>,
}

impl Turn {
    pub(super) fn new(session: String, first_seq: u64, store: Arc<Store>, cancel: CancellationToken) -> Self {
        Self {
            session,
            first_seq,
            cancel,
            store,
            append_lock: Mutex::new(()),
            inbox: Mutex::new(InboxState {
                masker: None,
                may_have_unread: first_seq > 1,
            }),
            progress: watch::Sender::new(Progress {
                next_seq: first_seq,
                ending: None,
            }),
        }
    }

    pub fn is_first_in_session(&self) -> bool {
        self.first_seq == 1
    }

    pub fn subscribe(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    pub async fn ended(&self) {
        let _ = self.subscribe().wait_for(|progress| progress.ending.is_some()).await;
    }

    pub fn open_inbox(&self, masker: Masker) {
        self.inbox.lock().masker = Some(masker);
    }

    /// Stores a message for the model. Returns false if the turn takes none. This waits for the disk.
    pub fn tell(&self, text: String) -> Result<bool> {
        let mut inbox = self.inbox.lock();
        let Some(masker) = inbox.masker.clone() else {
            return Ok(false);
        };
        self.store
            .add_unread(&self.session, &Masked::new(text.clone(), &masker))?;
        inbox.may_have_unread = true;
        self.append(&Masked::new(Event::Told(text), &masker))?;
        Ok(true)
    }

    fn append(&self, event: &Masked<Event>) -> Result<()> {
        let _guard = self.append_lock.lock();
        let seq = self.progress.borrow().next_seq;
        self.store.append_event(&self.session, seq, event)?;
        self.progress.send_modify(|progress| progress.next_seq = seq + 1);
        Ok(())
    }

    /// Stores the ending and publishes it. If the store fails, followers get that failure as the ending.
    pub(super) fn finish(&self, ending: Masked<Ending>) {
        self.inbox.lock().masker = None;
        let _guard = self.append_lock.lock();
        let seq = self.progress.borrow().next_seq;
        let published = match self.store.end_turn(&self.session, seq, &ending) {
            Ok(()) => ending.into_inner(),
            Err(error) => {
                debug!("cannot store the turn's ending: {error:#}");
                Ending::from_error(&error)
            }
        };
        self.progress.send_modify(|progress| progress.ending = Some(published));
    }
}

impl Inbox for Turn {
    fn first_unread(&self) -> Result<Option<(i64, String)>> {
        let mut inbox = self.inbox.lock();
        if !inbox.may_have_unread {
            return Ok(None);
        }
        let first = self.store.first_unread(&self.session)?;
        inbox.may_have_unread = first.is_some();
        Ok(first)
    }

    fn remove(&self, id: i64) -> Result<()> {
        self.store.remove_unread(id)
    }

    fn close_if_empty(&self) -> bool {
        let mut inbox = self.inbox.lock();
        if !inbox.may_have_unread {
            inbox.masker = None;
        }
        !inbox.may_have_unread
    }

    fn close(&self) -> bool {
        self.inbox.lock().masker = None;
        self.first_unread().is_ok_and(|first| first.is_some())
    }
}

#[async_trait::async_trait]
impl EventSink for Turn {
    async fn emit(&self, event: Masked<Event>) -> Result<()> {
        block_in_place(|| self.append(&event))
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
