//! Sessions, with their transcripts and their events.

use anyhow::Result;
use devhelp_base::event::{Ending, Event};
use devhelp_llm::{Preamble, Transcript};
use devhelp_proto::RELAY_PREFIX;
use rusqlite::{Row, params};

use super::forms::ExpiryForm;
use super::{Marks, Store, count_column, json_column};

pub struct SessionRow {
    pub id: String,
    pub workspace: String,
    pub title: String,
    pub model: String,
    pub running: bool,
    pub waiting: bool,
    pub ending: Option<String>,
    pub scratch: bool,
    pub cost: Option<f64>,
    pub updated: String,
    pub turn_start: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

pub struct NewTurn<'a> {
    pub session: &'a str,
    pub workspace: &'a str,
    pub marks: Marks,
    pub title: &'a str,
    pub model: &'a str,
    pub scratch: bool,
    /// Kept only if the session is new.
    pub preamble: &'a Preamble,
}

const SELECT_SESSIONS: &str = "SELECT id, workspace, title, model, running,
    EXISTS (SELECT 1 FROM parked WHERE session = sessions.id),
    updated, turn_start, input_tokens, output_tokens, ending, scratch, cost, cached_tokens
    FROM (SELECT * FROM sessions WHERE NOT partial) AS sessions";

/// Enough for a quick replay, and little for a slow client to hold.
const EVENT_PAGE_BYTES: usize = 256 << 10;

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>> {
        self.row(&format!("{SELECT_SESSIONS} WHERE id = ?"), [id], session_row)
    }

    /// Of the user's own, so not one that another agent's call made.
    pub fn latest_session(&self, workspace: &str) -> Result<Option<SessionRow>> {
        self.row(
            &format!("{SELECT_SESSIONS} WHERE workspace = ? AND model NOT LIKE '{RELAY_PREFIX}%' ORDER BY updated DESC LIMIT 1"),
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
        self.rows(
            &format!("{SELECT_SESSIONS} ORDER BY updated DESC LIMIT ?"),
            [limit],
            session_row,
        )
    }

    pub fn running_sessions(&self) -> Result<Vec<SessionRow>> {
        self.rows(&format!("{SELECT_SESSIONS} WHERE running"), [], session_row)
    }

    /// Creates the session if need be, marks it running, and returns the sequence number of the turn's first event.
    pub fn begin_turn(&self, turn: &NewTurn) -> Result<u64> {
        self.erase(turn.session)?;
        let first = self.next_seq(turn.session)?;
        self.transaction(|store| {
            store
                .prepare_cached(
                    "INSERT INTO sessions (id, workspace, title, model, running, created, updated, turn_start, scratch,
                         folder_mark, history_mark)
                     VALUES (?1, ?2, ?3, ?4, 1, ?5, ?5, ?6, ?7, ?8, ?9)
                     ON CONFLICT DO UPDATE SET model = ?4, running = 1, updated = ?5, turn_start = ?6, scratch = ?7,
                         ending = NULL, folder_mark = ?8, history_mark = ?9",
                )?
                .execute(params![
                    turn.session,
                    turn.workspace,
                    turn.title,
                    turn.model,
                    devhelp_base::time::now(),
                    first as i64,
                    turn.scratch,
                    turn.marks.folder,
                    turn.marks.history
                ])?;
            store
                .prepare_cached("INSERT OR IGNORE INTO preambles VALUES (?, ?)")?
                .execute([turn.session, &serde_json::to_string(turn.preamble)?])?;
            Ok(first)
        })
    }

    pub fn end_turn(&self, session: &str, seq: u64, ending: &Ending) -> Result<()> {
        self.transaction(|store| {
            let now = devhelp_base::time::now();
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

    pub fn transcript(&self, session: &str) -> Result<Option<Transcript>> {
        let Some(preamble) = self.row("SELECT body FROM preambles WHERE session = ?", [session], |row| {
            json_column(row, 0)
        })?
        else {
            return Ok(None);
        };
        let messages = self.rows(
            "SELECT body FROM messages WHERE session = ? ORDER BY position",
            [session],
            |row| json_column(row, 0),
        )?;
        Ok(Some(Transcript { preamble, messages }))
    }

    /// Oldest first. One that is too long to edit on a terminal is left out.
    pub fn latest_prompts(&self, workspace: &str) -> Result<Vec<String>> {
        let select = format!(
            "SELECT body ->> '$.user.prompt' FROM messages WHERE rowid IN (
                 SELECT rowid FROM messages INDEXED BY prompts WHERE body GLOB '{{\"user\"*' AND session IN (
                     SELECT id FROM sessions WHERE workspace = ? AND model NOT LIKE '{RELAY_PREFIX}%'
                     ORDER BY updated DESC LIMIT 200
                 ) ORDER BY rowid DESC LIMIT 200
             ) AND length(body ->> '$.user.prompt') < 10000 ORDER BY rowid"
        );
        self.rows(&select, [workspace], |row| Ok(row.get(0)?))
    }

    /// With the yeses that were given in it, which a new session of the same id must not inherit.
    pub fn delete_session(&self, session: &str) -> Result<()> {
        self.transaction(|store| {
            store.execute(
                "DELETE FROM grants WHERE expiry = ?",
                [serde_json::to_string(&ExpiryForm::Session(session.to_owned()))?],
            )?;
            Ok(store.execute("UPDATE sessions SET partial = 1 WHERE id = ?", [session])?)
        })?;
        self.erase(session)
    }

    pub fn next_seq(&self, session: &str) -> Result<u64> {
        let last = "SELECT seq FROM events WHERE session = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.row(last, [session], |row| count_column(row, 0))?.unwrap_or(0) + 1)
    }

    pub fn append_event(&self, session: &str, seq: u64, event: &Event) -> Result<()> {
        self.write(
            INSERT_EVENT,
            params![
                session,
                seq as i64,
                devhelp_base::time::now(),
                serde_json::to_string(event)?
            ],
        )?;
        Ok(())
    }

    pub(super) fn read_events(&self, session: &str, from: u64) -> Result<Vec<(u64, Event)>> {
        let connection = self.connection.lock();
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
        cost: row.get(12)?,
        cached_tokens: count_column(row, 13)?,
    })
}
