//! What a turn has spent and achieved. Its subagents share it, and it waits with a question through a restart.

mod budget;
mod check;
mod score;
mod shell;

use budget::{Budget, Spent};
pub use check::Scope;
use parking_lot::Mutex;
pub use score::Attempt;
use score::Score;
use serde::{Deserialize, Serialize};
pub use shell::change_dir;

#[derive(Default)]
pub struct TurnProgress {
    pub budget: Budget,
    pub score: Mutex<Score>,
}

/// Stored in this form, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    spent: Spent,
    score: Score,
}

impl TurnProgress {
    pub fn save(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(Saved {
            spent: self.budget.spent(),
            score: self.score.lock().clone(),
        })
    }

    /// False if it cannot be read.
    pub fn restore(&self, saved: &serde_json::Value) -> bool {
        let Ok(Saved { spent, score }) = Saved::deserialize(saved) else {
            return false;
        };
        self.budget.restore(spent);
        *self.score.lock() = score;
        true
    }
}
