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
use std::sync::atomic::{AtomicBool, Ordering};

use devhelp_sandbox::engine::{Link, Reached};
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
use crate::grants::Grant;

#[derive(Default)]
pub struct TurnProgress {
    /// The links to engines that the turn has used.
    links: Mutex<Vec<Reached>>,
    has_built_on_copy: AtomicBool,
    pub budget: Budget,
    pub score: Mutex<Score>,
    /// Set while the latest command is one that failed. It is not stored.
    pub(crate) last_failure: Mutex<Option<Arc<Failure>>>,
    /// A task in the draft has failed, perhaps for want of the real `.env`. So the next one asks for it.
    wants_dotenv: AtomicBool,
    is_plan_accepted: AtomicBool,
    /// The connections and job writes that the user has said yes to for this turn. They are not stored.
    pub(crate) turn_grants: Mutex<Vec<Grant>>,
}

/// The stored form of [`TurnProgress`]. A new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredProgress {
    spent: Spent,
    score: Score,
    wants_dotenv: bool,
    is_plan_accepted: bool,
}

impl TurnProgress {
    pub(crate) fn note_link(&self, link: &Arc<Link>) {
        let mut links = self.links.lock();
        if !links.iter().any(|known| Arc::ptr_eq(&known.0, link)) {
            links.push(Reached::new(link.clone()));
        }
    }

    pub(crate) fn take_links(&self) -> Vec<Reached> {
        std::mem::take(&mut self.links.lock())
    }

    /// True once in a turn, so that the user hears only once where builds stay.
    pub(crate) fn is_first_build_on_copy(&self) -> bool {
        !self.has_built_on_copy.swap(true, Ordering::Relaxed)
    }

    pub fn save(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(StoredProgress {
            spent: self.budget.spent(),
            score: self.score.lock().clone(),
            wants_dotenv: self.wants_dotenv(),
            is_plan_accepted: self.is_plan_accepted(),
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
        self.set_wants_dotenv(stored.wants_dotenv);
        self.is_plan_accepted.store(stored.is_plan_accepted, Ordering::Relaxed);
        true
    }

    pub(crate) fn wants_dotenv(&self) -> bool {
        self.wants_dotenv.load(Ordering::Relaxed)
    }

    pub(crate) fn set_wants_dotenv(&self, is_wanted: bool) {
        self.wants_dotenv.store(is_wanted, Ordering::Relaxed);
    }

    pub(crate) fn is_plan_accepted(&self) -> bool {
        self.is_plan_accepted.load(Ordering::Relaxed)
    }

    pub(crate) fn accept_plan(&self) {
        self.is_plan_accepted.store(true, Ordering::Relaxed);
    }
}
