//! Starts a supervisor ahead of time, so that its namespaces are ready when a model's next command arrives.

use std::time::Duration;

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::process::{Isolation, Launch, OutputSink, Supervisor};

/// A spare holds 1.5 MB to save 2 ms, which nobody notices among many sessions. So the daemon keeps at most two.
static SPARES: Semaphore = Semaphore::const_new(2);

/// Gives one turn's commands their supervisors. The default keeps no spare.
#[derive(Default)]
pub struct Supervisors {
    /// The isolation that a spare is made with, if one is wanted.
    spare_isolation: Option<Isolation>,
    spare: Mutex<Option<(Supervisor, SemaphorePermit<'static>)>>,
}

impl Supervisors {
    pub fn with_spare(isolation: Isolation) -> Self {
        Self {
            spare_isolation: Some(isolation),
            spare: Mutex::default(),
        }
    }

    pub async fn run(
        &self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        let follows_a_command = self.spare.lock().is_some();
        let supervisor = self.take(launch.isolation())?;

        // In a series of commands, the next spare is made during this one. Otherwise that can wait for the model.
        let refill_early = async {
            if follows_a_command {
                // Let the command get on its way first.
                tokio::task::yield_now().await;
                self.refill();
            }
        };
        let (outcome, ()) = tokio::join!(supervisor.run(launch, timeout, cancel, output), refill_early);
        self.refill();
        outcome
    }

    fn take(&self, isolation: Isolation) -> Result<Supervisor> {
        if self.spare_isolation == Some(isolation)
            && let Some((spare, _slot)) = self.spare.lock().take()
        {
            return Ok(spare);
        }
        Supervisor::start(isolation)
    }

    fn refill(&self) {
        let mut spare = self.spare.lock();
        if let Some(isolation) = self.spare_isolation
            && spare.is_none()
            && let Ok(slot) = SPARES.try_acquire()
            && let Ok(supervisor) = Supervisor::start(isolation)
        {
            *spare = Some((supervisor, slot));
        }
    }
}
