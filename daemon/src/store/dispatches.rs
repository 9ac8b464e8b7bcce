//! The stored state of each dispatch. A state is stored before the step that it names begins.

use anyhow::Result;
use devhelp_gate::DispatchState;
use serde_json::Value;

use super::{Store, json_column};

/// A dispatch that has not finished.
pub struct OpenDispatch {
    pub id: String,
    pub session: Option<String>,
    /// The fields that describe the dispatch in the audit log, already masked.
    pub request: Value,
    pub state: DispatchState,
}

impl Store {
    pub fn open_dispatches(&self) -> Result<Vec<OpenDispatch>> {
        let select = "SELECT id, session, request, state FROM dispatches WHERE state != 'finished'";
        self.rows(select, [], |row| {
            Ok(OpenDispatch {
                id: row.get(0)?,
                session: row.get(1)?,
                request: json_column(row, 2).unwrap_or_default(),
                state: parse_state(row.get_ref(3)?.as_str()?),
            })
        })
    }
}

pub(super) fn state_name(state: DispatchState) -> &'static str {
    match state {
        DispatchState::Requested => "requested",
        DispatchState::Waiting => "waiting",
        DispatchState::Running => "running",
        DispatchState::Captured => "captured",
    }
}

fn parse_state(name: &str) -> DispatchState {
    match name {
        "waiting" => DispatchState::Waiting,
        "running" => DispatchState::Running,
        "captured" => DispatchState::Captured,
        _ => DispatchState::Requested,
    }
}
