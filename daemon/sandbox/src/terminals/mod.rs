//! Gives an approved command a pseudo-terminal, to which a client attaches to relay keys and screen output.

#![deny(unsafe_code)]

mod input_mask;
mod terminal;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use devhelp_base::caller::Window;
use devhelp_proto::error::RequestError;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use self::terminal::Terminal;

/// Screen output waits for a client to attach or to catch up. More than this is dropped, so that nothing stalls.
const MAX_QUEUED_CHUNKS: usize = 256;
/// A client that takes over from another is shown this much of what the other one saw.
const MAX_REPLAYED_BYTES: usize = 64 << 10;
/// A client that attaches this soon after the command's end still gets its output.
const LATE_ATTACH_PERIOD: Duration = Duration::from_secs(5);

/// The terminals of the running commands.
#[derive(Default)]
pub struct Terminals {
    by_dispatch: Mutex<HashMap<String, OpenTerminal>>,
}

#[derive(Clone)]
struct OpenTerminal {
    terminal: Arc<Terminal>,
    /// The attached client holds this lock.
    screen: Arc<tokio::sync::Mutex<Screen>>,
}

struct Screen {
    queued: mpsc::Receiver<Vec<u8>>,
    /// The latest output that a client has been sent.
    history: VecDeque<u8>,
}

impl Terminals {
    pub fn open(&self, dispatch: &str, window: Window) -> Result<Arc<Terminal>> {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_CHUNKS);
        let terminal = Arc::new(Terminal::open(sender)?);
        terminal.resize(window.rows, window.columns);

        let screen = Screen {
            queued: receiver,
            history: VecDeque::new(),
        };
        let open = OpenTerminal {
            terminal: terminal.clone(),
            screen: Arc::new(screen.into()),
        };
        self.by_dispatch.lock().insert(dispatch.to_owned(), open);
        Ok(terminal)
    }

    /// Call this when the command has ended. The terminal is removed after a short delay.
    pub fn forget(self: &Arc<Self>, dispatch: &str) {
        if !self.by_dispatch.lock().contains_key(dispatch) {
            return;
        }
        let terminals = self.clone();
        let dispatch = dispatch.to_owned();
        tokio::spawn(async move {
            tokio::time::sleep(LATE_ATTACH_PERIOD).await;
            terminals.by_dispatch.lock().remove(&dispatch);
        });
    }

    /// Attaches a client, and returns the terminal and its output.
    /// No other client can attach until the stream is dropped.
    pub fn attach(&self, dispatch: &str) -> Result<(Arc<Terminal>, impl Stream<Item = Vec<u8>> + use<>)> {
        let open = self.by_dispatch.lock().get(dispatch).cloned();
        let OpenTerminal { terminal, screen } = open.context("that command has ended")?;
        let Ok(screen) = screen.try_lock_owned() else {
            bail!(RequestError::TerminalInUse);
        };

        let mut replayed = None;
        if !screen.history.is_empty() {
            replayed = Some(Vec::from(screen.history.clone()));
        }
        let live = stream::unfold(screen, async |mut screen| {
            let bytes = screen.next_chunk().await?;
            Some((bytes, screen))
        });
        Ok((terminal, stream::iter(replayed).chain(live)))
    }
}

impl Screen {
    async fn next_chunk(&mut self) -> Option<Vec<u8>> {
        let bytes = self.queued.recv().await?;
        self.history.extend(&bytes);
        let excess = self.history.len().saturating_sub(MAX_REPLAYED_BYTES);
        self.history.drain(..excess);
        Some(bytes)
    }
}
