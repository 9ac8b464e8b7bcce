//! What a turn may spend, and has spent. Its subagents share it.

use devhelp_base::usage::Usage;
use devhelp_proto::text::{count, dollars};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::pending::TurnOptions;

#[derive(Default)]
pub struct Budget(Mutex<Spent>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    /// The replies that have come, from any agent.
    pub steps: u32,
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    /// The requests that count against the limit. Taken beforehand, since subagents run side by side.
    taken: u32,
    has_unknown_cost: bool,
}

impl Budget {
    /// Completes "Stopped at …", if no request may be made.
    pub fn take_step(&self, options: &TurnOptions, is_subagent: bool) -> Option<String> {
        let mut spent = self.0.lock();
        let counts = options.counts_subagents || !is_subagent;
        match options.max_cost {
            Some(_) if spent.has_unknown_cost => Some("the cost limit, since a reply did not say what it used".into()),
            Some(limit) if spent.cost.is_some_and(|cost| cost >= limit) => {
                Some(format!("the cost limit of {}", dollars(limit)))
            }
            _ if counts && spent.taken >= options.max_steps => {
                Some(format!("the limit of {}", count(options.max_steps.into(), "step")))
            }
            _ => {
                spent.taken += u32::from(counts);
                None
            }
        }
    }

    /// Returns the step's number.
    pub fn count_step(&self) -> u32 {
        let mut spent = self.0.lock();
        spent.steps += 1;
        spent.steps
    }

    pub fn charge(&self, usage: Option<Usage>, cost: Option<f64>) {
        let mut spent = self.0.lock();
        spent.usage = usage
            .map(|usage| usage + spent.usage.unwrap_or_default())
            .or(spent.usage);
        spent.cost = cost.map(|cost| cost + spent.cost.unwrap_or_default()).or(spent.cost);
        spent.has_unknown_cost |= cost.is_none();
    }

    pub(super) fn restore(&self, spent: Spent) {
        *self.0.lock() = spent;
    }

    /// For a turn that goes on after a restart, of which only the number of replies is known.
    pub fn assume_steps(&self, steps: u32) {
        self.restore(Spent {
            steps,
            taken: steps,
            ..Spent::default()
        });
    }

    pub fn spent(&self) -> Spent {
        *self.0.lock()
    }
}
