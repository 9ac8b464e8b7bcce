//! Stores the start of a turn, its events and its end.

use anyhow::Result;
use devhelp_base::event::{Ending, Event};
use devhelp_base::masked::Masked;
use devhelp_base::time::now;
use devhelp_llm::Preamble;
use rusqlite::{named_params, params};

use super::{Store, WorkspaceIdentity, execute, u64_column};

pub struct NewTurn<'a> {
    pub workspace: &'a str,
    pub identity: &'a WorkspaceIdentity,
    pub model: &'a str,
    pub scratch: bool,
    pub engine: Option<&'a str>,
    /// The title is stored only if the session is new.
    pub title: &'a Masked<String>,
    /// The preamble is stored only if the session is new.
    pub preamble: &'a Masked<Preamble>,
}

const INSERT_EVENT: &str = "INSERT INTO events VALUES (?, ?, ?, ?)";

const UPSERT_RUNNING_SESSION: &str = "INSERT INTO sessions
        (id, workspace, title, model, running, created, updated, turn_start, scratch, engine, folder_mark, history_mark)
    VALUES (:id, :workspace, :title, :model, 1, :now, :now, :first_seq, :scratch, :engine, :folder, :reflog)
    ON CONFLICT DO UPDATE SET model = :model, running = 1, updated = :now, turn_start = :first_seq,
        scratch = :scratch, engine = :engine, ending = NULL, folder_mark = :folder, history_mark = :reflog";

impl Store {
    /// Creates the session if need be, marks it running, and returns the sequence number of the turn's first event.
    ///
    /// This first erases any half-removed session of the same id, so call it from a blocking thread.
    pub fn begin_turn(&self, session: &str, turn: &NewTurn) -> Result<u64> {
        self.erase_if_partial(session)?;
        let first_seq = self.next_seq(session)?;
        let preamble = serde_json::to_string(turn.preamble)?;

        self.transaction(|connection| {
            let values = named_params! {
                ":id": session,
                ":workspace": turn.workspace,
                ":title": turn.title.as_str(),
                ":model": turn.model,
                ":now": now(),
                ":first_seq": first_seq as i64,
                ":scratch": turn.scratch,
                ":engine": turn.engine,
                ":folder": turn.identity.folder,
                ":reflog": turn.identity.reflog,
            };
            execute(connection, UPSERT_RUNNING_SESSION, values)?;
            execute(
                connection,
                "INSERT OR IGNORE INTO preambles VALUES (?, ?)",
                [session, &preamble],
            )?;
            Ok(first_seq)
        })
    }

    /// The sequence number that the session's next event must get. The first is 1.
    pub fn next_seq(&self, session: &str) -> Result<u64> {
        let select = "SELECT seq FROM events WHERE session = ? ORDER BY seq DESC LIMIT 1";
        let last_seq = self.row(select, [session], |row| u64_column(row, 0))?;
        Ok(last_seq.unwrap_or(0) + 1)
    }

    pub fn append_event(&self, session: &str, seq: u64, event: &Masked<Event>) -> Result<()> {
        let body = serde_json::to_string(event)?;
        self.write(INSERT_EVENT, params![session, seq as i64, now(), body])?;
        Ok(())
    }

    /// Stores the turn's last event and marks the session idle, in one transaction.
    pub fn end_turn(&self, session: &str, seq: u64, ending: &Masked<Ending>) -> Result<()> {
        let body = serde_json::to_string(&Event::Finished(Ending::clone(ending)))?;
        let status = serde_json::to_value(ending.status)?;

        self.transaction(|connection| {
            let time = now();
            execute(connection, INSERT_EVENT, params![session, seq as i64, time, body])?;
            let mark_idle = "UPDATE sessions SET running = 0, updated = ?, ending = ? WHERE id = ?";
            execute(connection, mark_idle, params![time, status.as_str(), session])?;
            Ok(())
        })
    }
}
