//! Ctrl-C and SIGTERM, on a thread of their own so that they work while output is blocked.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::v1::CancelRequest;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{connect, screen};

/// Longer than the daemon takes to end a process tree.
const PATIENCE: Duration = Duration::from_secs(7);

/// What a signal would cancel. With nothing, it ends the process.
static CURRENT: Mutex<Option<Arc<Interrupt>>> = Mutex::new(None);
static IS_TERMINATED: AtomicBool = AtomicBool::new(false);

pub struct Interrupt {
    /// The turn or run to cancel, once it has started.
    pub target: OnceLock<String>,
    home: Home,
    /// The process outlives a Ctrl-C.
    goes_on: bool,
    happened: AtomicBool,
    announced: Once,
}

/// Signals cancel its target until it is dropped.
pub struct Watch(pub Arc<Interrupt>);

pub fn catch_signals() -> Result<()> {
    static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
    if IS_CAUGHT.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            IS_TERMINATED.fetch_or(signal == SIGTERM, Ordering::Relaxed);
            match current() {
                Some(interrupt) if !interrupt.happened.swap(true, Ordering::Relaxed) => interrupt.carry_out(),
                Some(interrupt) if interrupt.goes_on && !is_terminated() => {}
                // A second one does not wait.
                _ => give_up(),
            }
        }
    });
    Ok(())
}

pub fn is_terminated() -> bool {
    IS_TERMINATED.load(Ordering::Relaxed)
}

fn current() -> Option<Arc<Interrupt>> {
    CURRENT.lock().ok()?.clone()
}

impl Watch {
    pub fn start(home: &Home, goes_on: bool) -> Result<Self> {
        let (target, happened) = Default::default();
        let interrupt = Arc::new(Interrupt {
            target,
            home: home.clone(),
            goes_on,
            happened,
            announced: Once::new(),
        });
        let _ = CURRENT.lock().map(|mut current| current.replace(interrupt.clone()));
        catch_signals().map(|()| Self(interrupt))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = CURRENT.lock().map(|mut current| current.take());
    }
}

impl Interrupt {
    fn carry_out(self: Arc<Self>) {
        let (waiting, cancelling) = (self.clone(), self.clone());
        std::thread::spawn(move || {
            std::thread::sleep(PATIENCE);
            current()
                .filter(|current| Arc::ptr_eq(current, &waiting))
                .map(|_| give_up())
        });
        std::thread::spawn(move || crate::block_on(cancelling.cancel()));
        std::thread::spawn(move || self.announce());
    }

    pub fn happened(&self) -> bool {
        self.happened.load(Ordering::Relaxed)
    }

    /// Says it once, from whichever thread comes first.
    pub fn announce(&self) {
        let after_caret = if std::io::stderr().is_terminal() { "\n" } else { "" };
        let said = if self.goes_on && !is_terminated() {
            "Stopping..."
        } else {
            "Shutting down..."
        };
        self.announced
            .call_once(|| screen::note(&format!("{after_caret}{said}")));
    }

    pub async fn cancel(&self) -> Result<()> {
        let id = Some(self.target.wait().clone());
        if let Some(mut daemon) = connect::reach(&self.home).await? {
            daemon
                .client
                .cancel(CancelRequest {
                    id,
                    ..Default::default()
                })
                .await?;
        }
        Ok(())
    }
}

fn give_up() -> ! {
    screen::clear_status();
    crate::terminal::leave_raw_mode();
    std::process::exit(exit::INTERRUPTED.into())
}
