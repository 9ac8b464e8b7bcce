//! Carries a direct run's events straight to its client. They are never stored.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_base::masked::Masked;
use devhelp_gate::EventSink;
use tokio::sync::mpsc;

/// The channel is bounded, so that a command waits for a slow reader as it would on a pipe.
const MAX_BUFFERED_EVENTS: usize = 8;

pub struct ChannelSink {
    sender: mpsc::Sender<(u64, Event)>,
    next_seq: AtomicU64,
}

/// The receiver gets each event with its sequence number.
pub fn event_channel() -> (ChannelSink, mpsc::Receiver<(u64, Event)>) {
    let (sender, receiver) = mpsc::channel(MAX_BUFFERED_EVENTS);
    let sink = ChannelSink {
        sender,
        next_seq: AtomicU64::new(1),
    };
    (sink, receiver)
}

#[async_trait::async_trait]
impl EventSink for ChannelSink {
    async fn emit(&self, event: Masked<Event>) -> Result<()> {
        let seq = self.next_seq.fetch_add(1, Ordering::Relaxed);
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
