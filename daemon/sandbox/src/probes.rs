//! Remembers which tiers work in which workspace. A success is kept, and a failure is retried, as it may be transient.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::tier::{Tier, WhyLowered};

/// Every request probes again until a tier has failed for this long.
const IMMEDIATE_RETRY_PERIOD: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Probes {
    /// By workspace and tier. `None` means that the tier works.
    failures: Mutex<HashMap<(PathBuf, Tier), Option<Failure>>>,
}

struct Failure {
    reason: WhyLowered,
    first_seen: Instant,
    last_seen: Instant,
}

impl Probes {
    /// The result of the last probe, or `None` if it is time to probe again.
    pub fn cached_result(&self, root: &Path, tier: Tier) -> Option<Result<(), WhyLowered>> {
        let failures = self.failures.lock();
        let Some(failure) = failures.get(&(root.to_owned(), tier))? else {
            return Some(Ok(()));
        };
        // Below this tier every command asks, which costs far more than a probe.
        if tier == Tier::ReadOnly {
            return None;
        }

        // The longer a tier has been failing, the less often it is probed.
        let failing_for = failure.last_seen - failure.first_seen;
        let wait = failing_for.saturating_sub(IMMEDIATE_RETRY_PERIOD).min(MAX_RETRY_DELAY);
        if failure.last_seen.elapsed() < wait {
            Some(Err(failure.reason.clone()))
        } else {
            None
        }
    }

    pub fn record(&self, root: &Path, tier: Tier, result: Result<(), WhyLowered>) {
        let mut failures = self.failures.lock();
        let recorded = failures.entry((root.to_owned(), tier)).or_default();
        let now = Instant::now();
        let first_seen = recorded.as_ref().map_or(now, |failure| failure.first_seen);
        *recorded = result.err().map(|reason| Failure {
            reason,
            first_seen,
            last_seen: now,
        });
    }

    pub fn clear(&self) {
        self.failures.lock().clear();
    }
}
