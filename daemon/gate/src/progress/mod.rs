//! What a turn has spent and achieved.
//!
//! A turn's subagents share its progress. The progress is also stored with a waiting question, so that it survives a
//! restart of the daemon. The serialised form of every type in this module must therefore stay readable.

mod budget;
mod check;
mod invocation;
mod scope;
mod score;
mod shell;

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::debug;

use self::budget::{Budget, Spent};
pub use self::check::Check;
pub use self::scope::Scope;
pub use self::score::Attempt;
use self::score::Score;
pub use self::shell::change_dir;
use crate::failure::Failure;

#[derive(Default)]
pub struct TurnProgress {
    pub budget: Budget,
    pub score: Mutex<Score>,
    /// Set while the latest command is one that failed. It is not stored.
    pub(crate) last_failure: Mutex<Option<Arc<Failure>>>,
}

/// The stored form of [`TurnProgress`]. A new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredProgress {
    spent: Spent,
    score: Score,
}

impl TurnProgress {
    pub fn save(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(StoredProgress {
            spent: self.budget.spent(),
            score: self.score.lock().clone(),
        })
    }

    /// Returns false, and changes nothing, if `saved` cannot be read.
    pub fn restore(&self, saved: &serde_json::Value) -> bool {
        let Ok(stored) = StoredProgress::deserialize(saved) else {
            debug!("the turn's stored progress cannot be read");
            return false;
        };
        self.budget.restore(stored.spent);
        *self.score.lock() = stored.score;
        true
    }
}
