//! Sessions, with their transcripts and their events.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Store, count_column, json_column};
use crate::event::{Ending, Event};
use crate::model::{Message, Preamble, Transcript, Usage};

pub struct SessionRow {
    pub id: String,
    pub workspace: String,
    pub title: String,
    pub model: String,
    pub running: bool,
    pub waiting: bool,
    pub ending: Option<String>,
    pub scratch: bool,
    pub updated: String,
    pub turn_start: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

pub struct NewTurn<'a> {
    pub session: &'a str,
    pub workspace: &'a str,
    pub title: &'a str,
    pub model: &'a str,
    pub scratch: bool,
    /// Kept only if the session is new.
    pub preamble: &'a Preamble,
}

const SELECT_SESSIONS: &str = "SELECT id, workspace, title, model, running,
    running AND EXISTS (SELECT 1 FROM dispatches WHERE session = sessions.id AND state = 'waiting'),
    updated, turn_start, input_tokens, output_tokens, ending, scratch FROM sessions";

/// Enough for a quick replay, and little for a slow client to hold.
const EVENT_PAGE_BYTES: usize = 256 << 10;

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>> {
        self.row(&format!("{SELECT_SESSIONS} WHERE id = ?"), [id], session_row)
    }

    pub fn latest_session(&self, workspace: &str) -> Result<Option<SessionRow>> {
        self.row(
            &format!("{SELECT_SESSIONS} WHERE workspace = ? ORDER BY updated DESC LIMIT 1"),
            [workspace],
            session_row,
        )
    }

    pub fn latest_scratch_session(&self, workspace: &str) -> Result<Option<SessionRow>> {
        self.row(
            &format!("{SELECT_SESSIONS} WHERE workspace = ? AND scratch ORDER BY updated DESC LIMIT 1"),
            [workspace],
            session_row,
        )
    }

    pub fn sessions(&self, limit: u32) -> Result<Vec<SessionRow>> {
        self.rows(&format!("{SELECT_SESSIONS} ORDER BY updated DESC LIMIT ?"), [limit], session_row)
    }

    pub fn running_sessions(&self) -> Result<Vec<SessionRow>> {
        self.rows(&format!("{SELECT_SESSIONS} WHERE running"), [], session_row)
    }

    /// Creates the session if need be, marks it running, and returns the sequence number of the turn's first event.
    pub fn begin_turn(&self, turn: &NewTurn) -> Result<u64> {
        let first = self.next_seq(turn.session)?;
        self.transaction(|store| {
            store
                .prepare_cached(
                    "INSERT INTO sessions (id, workspace, title, model, running, created, updated, turn_start, scratch)
                     VALUES (?1, ?2, ?3, ?4, 1, ?5, ?5, ?6, ?7)
                     ON CONFLICT DO UPDATE SET model = ?4, running = 1, updated = ?5, turn_start = ?6, scratch = ?7, ending = NULL",
                )?
                .execute(params![turn.session, turn.workspace, turn.title, turn.model, crate::now(), first as i64, turn.scratch])?;
            store
                .prepare_cached("INSERT OR IGNORE INTO preambles VALUES (?, ?)")?
                .execute([turn.session, &serde_json::to_string(turn.preamble)?])?;
            Ok(first)
        })
    }

    pub fn end_turn(&self, session: &str, seq: u64, ending: &Ending) -> Result<()> {
        self.transaction(|store| {
            let now = crate::now();
            store.prepare_cached(INSERT_EVENT)?.execute(params![
                session,
                seq as i64,
                now,
                serde_json::to_string(&Event::Finished(ending.clone()))?
            ])?;
            store
                .prepare_cached("UPDATE sessions SET running = 0, updated = ?, ending = ? WHERE id = ?")?
                .execute(params![now, serde_json::to_value(ending.status)?.as_str(), session])?;
            Ok(())
        })
    }

    pub fn add_usage(&self, session: &str, usage: Usage) -> Result<()> {
        let signed = |tokens: u64| tokens.min(u32::MAX.into()) as i64;
        self.write(
            "UPDATE sessions SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ? WHERE id = ?",
            params![signed(usage.input), signed(usage.output), session],
        )?;
        Ok(())
    }

    pub fn transcript(&self, session: &str) -> Result<Option<Transcript>> {
        let Some(preamble) =
            self.row("SELECT body FROM preambles WHERE session = ?", [session], |row| json_column(row, 0))?
        else {
            return Ok(None);
        };
        let messages =
            self.rows("SELECT body FROM messages WHERE session = ? ORDER BY position", [session], |row| {
                json_column(row, 0)
            })?;
        Ok(Some(Transcript { preamble, messages }))
    }

    /// Stores a message and then adds it to the transcript, so that the two never differ.
    pub fn append_message(&self, session: &str, transcript: &mut Transcript, message: Message) -> Result<()> {
        let position = transcript.messages.len() as i64;
        self.write(
            "INSERT INTO messages VALUES (?, ?, ?)",
            params![session, position, serde_json::to_string(&message)?],
        )?;
        transcript.messages.push(message);
        Ok(())
    }

    pub fn next_seq(&self, session: &str) -> Result<u64> {
        let last = "SELECT seq FROM events WHERE session = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.row(last, [session], |row| count_column(row, 0))?.unwrap_or(0) + 1)
    }

    pub fn append_event(&self, session: &str, seq: u64, event: &Event) -> Result<()> {
        self.write(INSERT_EVENT, params![session, seq as i64, crate::now(), serde_json::to_string(event)?])?;
        Ok(())
    }

    /// A page of events, starting at `from`.
    pub fn events(&self, session: &str, from: u64) -> Result<Vec<(u64, Event)>> {
        let connection = self.0.lock();
        let mut select =
            connection.prepare_cached("SELECT seq, body FROM events WHERE session = ? AND seq >= ? ORDER BY seq")?;
        let mut rows = select.query(params![session, i64::try_from(from).unwrap_or(i64::MAX)])?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < EVENT_PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            bytes += row.get_ref(1)?.as_bytes()?.len();
            page.push((count_column(row, 0)?, json_column(row, 1)?));
        }
        Ok(page)
    }
}

const INSERT_EVENT: &str = "INSERT INTO events VALUES (?, ?, ?, ?)";

fn session_row(row: &Row) -> Result<SessionRow> {
    Ok(SessionRow {
        id: row.get(0)?,
        workspace: row.get(1)?,
        title: row.get(2)?,
        model: row.get(3)?,
        running: row.get(4)?,
        waiting: row.get(5)?,
        updated: row.get(6)?,
        turn_start: count_column(row, 7)?,
        input_tokens: count_column(row, 8)?,
        output_tokens: count_column(row, 9)?,
        ending: row.get(10)?,
        scratch: row.get(11)?,
    })
}
