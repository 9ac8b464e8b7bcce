//! Handles Ctrl-C and SIGTERM on a dedicated thread, so that they work even while output is blocked.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::v1::CancelRequest;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{connect, screen, terminal};

/// How long to wait for a cancellation before exiting anyway. The daemon ends a process tree in less time.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(7);

/// The work that a signal cancels. While this is `None`, a signal ends the process.
static CURRENT: Mutex<Option<Arc<Interrupt>>> = Mutex::new(None);
static RECEIVED_SIGTERM: AtomicBool = AtomicBool::new(false);

/// What the process does after Ctrl-C has cancelled its turn or run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterCtrlC {
    Exit,
    Continue,
}

/// The cancellation state of one turn or run.
pub struct Interrupt {
    /// The id of the session or run to cancel, which is known once the work has started.
    pub target_id: OnceLock<String>,
    home: Home,
    after_ctrl_c: AfterCtrlC,
    triggered: AtomicBool,
    announcement: Once,
}

/// Routes signals to an [`Interrupt`] until the guard is dropped.
pub struct InterruptGuard {
    pub interrupt: Arc<Interrupt>,
}

/// Starts the signal thread, unless it is already running.
pub fn install_handler() -> Result<()> {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if INSTALLED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in signals.forever() {
            handle_signal(signal);
        }
    });
    Ok(())
}

pub fn received_sigterm() -> bool {
    RECEIVED_SIGTERM.load(Ordering::Relaxed)
}

fn handle_signal(signal: i32) {
    if signal == SIGTERM {
        RECEIVED_SIGTERM.store(true, Ordering::Relaxed);
    }
    let Some(interrupt) = current() else { exit_now() };

    let is_repeat = interrupt.triggered.swap(true, Ordering::Relaxed);
    if !is_repeat {
        interrupt.cancel_in_background();
    } else if !interrupt.process_continues() {
        // A second signal does not wait for the cancellation.
        exit_now();
    }
}

fn current() -> Option<Arc<Interrupt>> {
    CURRENT.lock().ok()?.clone()
}

fn set_current(interrupt: Option<Arc<Interrupt>>) {
    if let Ok(mut current) = CURRENT.lock() {
        *current = interrupt;
    }
}

fn exit_now() -> ! {
    screen::clear_status();
    terminal::modes::restore();
    std::process::exit(exit::INTERRUPTED.into())
}

impl InterruptGuard {
    pub fn new(home: &Home, after_ctrl_c: AfterCtrlC) -> Result<Self> {
        let interrupt = Arc::new(Interrupt {
            target_id: OnceLock::new(),
            home: home.clone(),
            after_ctrl_c,
            triggered: AtomicBool::new(false),
            announcement: Once::new(),
        });
        set_current(Some(interrupt.clone()));
        install_handler()?;
        Ok(Self { interrupt })
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        set_current(None);
    }
}

impl Interrupt {
    pub fn is_triggered(&self) -> bool {
        self.triggered.load(Ordering::Relaxed)
    }

    /// Tells the user that the work is stopping. Only the first call prints, whichever thread makes it.
    pub fn announce(&self) {
        // A terminal has just echoed `^C` on the current line.
        let line_break = if std::io::stderr().is_terminal() { "\n" } else { "" };
        let message = if self.process_continues() {
            "Stopping..."
        } else {
            "Shutting down..."
        };
        self.announcement
            .call_once(|| screen::note(&format!("{line_break}{message}")));
    }

    /// Asks the daemon to cancel the work. Blocks until the work's id is known.
    pub async fn cancel(&self) -> Result<()> {
        let request = CancelRequest {
            id: Some(self.target_id.wait().clone()),
            ..Default::default()
        };
        if let Some(mut daemon) = connect::find_running(&self.home).await? {
            daemon.client.cancel(request).await?;
        }
        Ok(())
    }

    fn process_continues(&self) -> bool {
        self.after_ctrl_c == AfterCtrlC::Continue && !received_sigterm()
    }

    /// Each step can block, so each gets its own thread.
    fn cancel_in_background(self: Arc<Self>) {
        let for_timeout = self.clone();
        thread::spawn(move || {
            thread::sleep(CANCEL_TIMEOUT);
            if current().is_some_and(|current| Arc::ptr_eq(&current, &for_timeout)) {
                exit_now();
            }
        });

        let for_request = self.clone();
        thread::spawn(move || crate::block_on(for_request.cancel()));
        thread::spawn(move || self.announce());
    }
}
