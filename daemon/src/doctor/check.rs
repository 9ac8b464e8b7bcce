//! The result of one of the doctor's checks.

use serde::Serialize;

pub struct Check {
    pub id: &'static str,
    pub state: State,
    pub found: String,
    /// How to fix the problem. This is empty if there is no problem, or if `found` already says how.
    pub fix: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    /// devhelp works, but with fewer features.
    Warning,
    Fault,
}

impl Check {
    pub(super) fn ok(id: &'static str, found: impl ToString) -> Self {
        Self::new(id, State::Ok, found)
    }

    pub(super) fn warning(id: &'static str, found: impl ToString) -> Self {
        Self::new(id, State::Warning, found)
    }

    pub(super) fn fault(id: &'static str, error: &anyhow::Error) -> Self {
        Self::new(id, State::Fault, format!("{error:#}"))
    }

    pub(super) fn new(id: &'static str, state: State, found: impl ToString) -> Self {
        Self {
            id,
            state,
            found: found.to_string(),
            fix: String::new(),
        }
    }

    pub(super) fn with_fix(self, fix: impl ToString) -> Self {
        Self {
            fix: fix.to_string(),
            ..self
        }
    }
}
