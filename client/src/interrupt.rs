//! Ctrl-C and SIGTERM, on a thread of their own so that they work while output is blocked.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};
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

pub struct Interrupt {
    /// The turn or run to cancel, once it has started.
    pub target: OnceLock<String>,
    happened: AtomicBool,
    announced: Once,
}

impl Interrupt {
    pub fn watch(home: &Home) -> Result<Arc<Self>> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let interrupt =
            Arc::new(Self { target: OnceLock::new(), happened: AtomicBool::new(false), announced: Once::new() });
        let (shared, home) = (interrupt.clone(), home.clone());
        std::thread::spawn(move || {
            signals.forever().next();
            shared.happened.store(true, Ordering::Relaxed);
            std::thread::spawn(|| {
                std::thread::sleep(PATIENCE);
                give_up()
            });
            let cancel = shared.clone();
            std::thread::spawn(move || crate::block_on(cancel.cancel(&home)));
            std::thread::spawn(move || shared.announce());
            // A second one does not wait.
            signals.forever().next();
            give_up()
        });
        Ok(interrupt)
    }

    pub fn happened(&self) -> bool {
        self.happened.load(Ordering::Relaxed)
    }

    /// Says it once, from whichever thread comes first.
    pub fn announce(&self) {
        let after_caret = if std::io::stderr().is_terminal() { "\n" } else { "" };
        self.announced.call_once(|| screen::note(&format!("{after_caret}Shutting down...")));
    }

    pub async fn cancel(&self, home: &Home) -> Result<()> {
        let id = Some(self.target.wait().clone());
        if let Some(mut daemon) = connect::reach(home).await? {
            daemon.client.cancel(CancelRequest { id, ..Default::default() }).await?;
        }
        Ok(())
    }
}

fn give_up() -> ! {
    crate::terminal::leave_raw_mode();
    std::process::exit(exit::INTERRUPTED.into())
}
