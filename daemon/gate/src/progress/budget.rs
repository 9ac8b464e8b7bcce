//! Counts a turn's steps, tokens and cost, and enforces its limits. A step is one request to a model.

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
    /// How many replies the agent and its subagents have received.
    pub steps: u32,
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    /// The steps that count toward the limit. Each is reserved before its request, since subagents run in parallel.
    #[serde(rename = "taken")]
    reserved_steps: u32,
    has_unknown_cost: bool,
}

impl Budget {
    /// Reserves a step. If a limit forbids that, returns the words that complete "Stopped at …".
    pub fn reserve_step(&self, options: &TurnOptions, is_subagent: bool) -> Option<String> {
        let mut spent = self.0.lock();
        if let Some(max_cost) = options.max_cost {
            if spent.has_unknown_cost {
                return Some("the cost limit, since a reply did not say what it used".to_owned());
            }
            if spent.cost.is_some_and(|cost| cost >= max_cost) {
                return Some(format!("the cost limit of {}", dollars(max_cost)));
            }
        }

        if is_subagent && !options.counts_subagents {
            return None;
        }
        if spent.reserved_steps >= options.max_steps {
            return Some(format!("the limit of {}", count(options.max_steps.into(), "step")));
        }
        spent.reserved_steps += 1;
        None
    }

    pub(crate) fn is_out_of_steps(&self, options: &TurnOptions) -> bool {
        self.0.lock().reserved_steps >= options.max_steps
    }

    pub(crate) fn renew_steps(&self) {
        self.0.lock().reserved_steps = 0;
    }

    /// Counts a reply, and returns the number of its step.
    pub fn count_step(&self) -> u32 {
        let mut spent = self.0.lock();
        spent.steps += 1;
        spent.steps
    }

    pub fn charge(&self, usage: Option<Usage>, cost: Option<f64>) {
        let mut spent = self.0.lock();
        if let Some(usage) = usage {
            spent.usage = Some(usage + spent.usage.unwrap_or_default());
        }
        match cost {
            Some(cost) => spent.cost = Some(cost + spent.cost.unwrap_or_default()),
            None => spent.has_unknown_cost = true,
        }
    }

    pub(super) fn restore(&self, spent: Spent) {
        *self.0.lock() = spent;
    }

    /// Resets the budget of a turn that resumes after a restart, when only its number of replies is known.
    pub fn assume_steps(&self, steps: u32) {
        self.restore(Spent {
            steps,
            reserved_steps: steps,
            ..Spent::default()
        });
    }

    pub fn spent(&self) -> Spent {
        *self.0.lock()
    }
}
