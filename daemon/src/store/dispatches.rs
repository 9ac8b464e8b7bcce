//! The state of each dispatch, stored before the step that it names.

use anyhow::Result;
use devhelp_gate::DispatchState;
use serde_json::Value;

use super::{Store, json_column};

pub struct OpenDispatch {
    pub id: String,
    pub session: Option<String>,
    pub request: Value,
    pub state: DispatchState,
}

impl Store {
    pub fn open_dispatches(&self) -> Result<Vec<OpenDispatch>> {
        self.rows(
            "SELECT id, session, request, state FROM dispatches WHERE state != 'finished'",
            [],
            |row| {
                Ok(OpenDispatch {
                    id: row.get(0)?,
                    session: row.get(1)?,
                    request: json_column(row, 2).unwrap_or_default(),
                    state: match row.get_ref(3)?.as_str()? {
                        "waiting" => DispatchState::Waiting,
                        "running" => DispatchState::Running,
                        "captured" => DispatchState::Captured,
                        _ => DispatchState::Requested,
                    },
                })
            },
        )
    }
}
