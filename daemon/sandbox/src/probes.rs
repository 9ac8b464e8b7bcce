//! Remembers which tiers work in which workspace. A success lasts; a failure may have been a passing one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::tier::Tier;

/// Every request probes again until a tier has failed for this long.
const SETTLING: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Probes(Mutex<HashMap<(PathBuf, Tier), Option<Failure>>>);

struct Failure {
    reason: String,
    first: Instant,
    last: Instant,
}

impl Probes {
    /// `None` if it is time to probe.
    pub fn known(&self, root: &Path, tier: Tier) -> Option<Result<(), String>> {
        let probes = self.0.lock();
        let Some(failure) = probes.get(&(root.to_owned(), tier))? else {
            return Some(Ok(()));
        };
        // Below this tier every command asks, which costs far more than a probe.
        if tier == Tier::ReadOnly {
            return None;
        }
        let wait = (failure.last - failure.first)
            .saturating_sub(SETTLING)
            .min(LONGEST_WAIT);
        if failure.last.elapsed() < wait {
            Some(Err(failure.reason.clone()))
        } else {
            None
        }
    }

    pub fn record(&self, root: &Path, tier: Tier, result: Result<(), String>) {
        let mut probes = self.0.lock();
        let known = probes.entry((root.to_owned(), tier)).or_default();
        let now = Instant::now();
        let first = known.as_ref().map_or(now, |failure| failure.first);
        *known = result.err().map(|reason| Failure {
            reason,
            first,
            last: now,
        });
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
