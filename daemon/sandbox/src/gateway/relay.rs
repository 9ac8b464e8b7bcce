//! Carries bytes between a command and one target that was allowed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Target;
use super::dial::Dialer;

/// Any further connection to the same target waits for one of these to end.
pub const MAX_CONNECTIONS: usize = 256;
pub const RETRY_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Relay {
    pub target: Target,
    pub dialer: Arc<Dialer>,
    /// Set if the target could not be reached.
    pub has_failed: Arc<AtomicBool>,
}

impl Relay {
    /// Once `ending` is cancelled, this returns as soon as the connections so far have ended.
    pub async fn serve(self, listener: TcpListener, ending: CancellationToken) {
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                biased;
                accepted = listener.accept() => accepted,
                () = ending.cancelled() => break,
            };
            // Descriptors may run out for a moment.
            let Ok((inside, _)) = accepted else {
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            };
            connections.spawn(self.clone().carry(inside));
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
        }
        connections.join_all().await;
    }

    async fn carry(self, inside: TcpStream) {
        if let Some(outside) = self.dial().await {
            Self::join(inside, outside).await;
        }
    }

    pub async fn dial(&self) -> Option<TcpStream> {
        let dialed = self.dialer.dial(&self.target).await;
        let note_failure = |error: &anyhow::Error| {
            debug!(target = %self.target, "cannot connect for a command: {error:#}");
            self.has_failed.store(true, Ordering::Relaxed);
        };
        dialed.inspect_err(note_failure).ok()
    }

    pub async fn join(mut inside: TcpStream, mut outside: TcpStream) {
        // A database's small messages must not wait for more.
        let _ = inside.set_nodelay(true).and(outside.set_nodelay(true));
        let _ = tokio::io::copy_bidirectional(&mut inside, &mut outside).await;
    }
}
