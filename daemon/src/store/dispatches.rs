//! The state of each dispatch, stored before the step that it names.

use anyhow::Result;
use rusqlite::params;
use serde_json::Value;

use super::{Store, json_column};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DispatchState {
    Requested,
    /// A question is open.
    Waiting,
    Running,
    /// It has run, and its changes are not applied yet.
    Captured,
}

pub struct OpenDispatch {
    pub id: String,
    pub session: Option<String>,
    pub request: Value,
    pub state: DispatchState,
}

const SET_STATE: &str = "UPDATE dispatches SET state = ? WHERE id = ?";

impl Store {
    pub fn create_dispatch(&self, id: &str, session: Option<&str>, call: Option<&str>, request: &Value) -> Result<()> {
        self.write(
            "INSERT INTO dispatches (id, session, call, state, request) VALUES (?, ?, ?, 'requested', ?)",
            params![id, session, call, request.to_string()],
        )?;
        Ok(())
    }

    pub fn set_dispatch_state(&self, id: &str, state: DispatchState) -> Result<()> {
        let name = match state {
            DispatchState::Requested => "requested",
            DispatchState::Waiting => "waiting",
            DispatchState::Running => "running",
            DispatchState::Captured => "captured",
        };
        self.write(SET_STATE, [name, id]).map(drop)
    }

    /// For a run with lasting effects, whose start must be known even after a power cut.
    pub fn mark_running_synced(&self, id: &str) -> Result<()> {
        self.write_synced(SET_STATE, ["running", id]).map(drop)
    }

    pub fn finish_dispatch(&self, id: &str, outcome: &str) -> Result<()> {
        let finish = "UPDATE dispatches SET state = 'finished', outcome = ? WHERE id = ? AND session NOT NULL";
        // Only a session ever asks what became of one.
        if self.write(finish, [outcome, id])? == 0 {
            self.write("DELETE FROM dispatches WHERE id = ?", [id])?;
        }
        Ok(())
    }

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

    /// What became of each dispatch of one tool call, in order. `None` for one that never finished.
    pub fn outcomes_of_call(&self, session: &str, call: &str) -> Result<Vec<Option<String>>> {
        self.rows(
            "SELECT outcome FROM dispatches WHERE session = ? AND call = ? ORDER BY rowid",
            [session, call],
            |row| Ok(row.get(0)?),
        )
    }
}
