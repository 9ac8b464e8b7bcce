//! Looks up sessions, and reads their transcripts and prompts.

use anyhow::Result;
use devhelp_base::masked::{Exemption, Masked};
use devhelp_llm::Transcript;
use devhelp_proto::RELAY_PREFIX;
use rusqlite::Row;

use super::{Store, json_column, u64_column};

pub struct SessionRow {
    pub id: String,
    pub workspace: String,
    pub title: String,
    pub model: String,
    pub running: bool,
    /// Whether a question waits for an answer.
    pub waiting: bool,
    /// The status with which the latest turn ended.
    pub ending: Option<String>,
    pub scratch: bool,
    /// Where its commands run, as `--sandbox` named it.
    pub engine: Option<String>,
    pub cost: Option<f64>,
    pub updated: String,
    /// The sequence number of the latest turn's first event.
    pub turn_start: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

/// Selects the columns that [`session_row`] reads, and hides the sessions that are being copied or removed.
const SELECT_SESSIONS: &str = "SELECT id, workspace, title, model, running,
    EXISTS (SELECT 1 FROM parked WHERE session = sessions.id),
    updated, turn_start, input_tokens, output_tokens, ending, scratch, cost, cached_tokens, engine
    FROM (SELECT * FROM sessions WHERE NOT partial) AS sessions";

const MAX_RECALLED_PROMPTS: u32 = 200;
/// A longer prompt is of no use in a terminal's line editor.
const MAX_RECALLED_PROMPT_CHARS: u32 = 10_000;

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>> {
        self.row(&format!("{SELECT_SESSIONS} WHERE id = ?"), [id], session_row)
    }

    /// The latest session that the user started. Those that another agent's calls made do not count.
    pub fn latest_session(&self, workspace: &str) -> Result<Option<SessionRow>> {
        let select = format!(
            "{SELECT_SESSIONS} WHERE workspace = ? AND model NOT LIKE '{RELAY_PREFIX}%' ORDER BY updated DESC LIMIT 1"
        );
        self.row(&select, [workspace], session_row)
    }

    /// Newest first.
    pub fn sessions_in(&self, workspace: &str) -> Result<Vec<SessionRow>> {
        let select = format!("{SELECT_SESSIONS} WHERE workspace = ? ORDER BY updated DESC");
        self.rows(&select, [workspace], session_row)
    }

    /// The sessions of all workspaces, newest first.
    pub fn sessions(&self, limit: u32) -> Result<Vec<SessionRow>> {
        let select = format!("{SELECT_SESSIONS} ORDER BY updated DESC LIMIT ?");
        self.rows(&select, [limit], session_row)
    }

    pub fn running_sessions(&self) -> Result<Vec<SessionRow>> {
        self.rows(&format!("{SELECT_SESSIONS} WHERE running"), [], session_row)
    }

    pub fn transcript(&self, session: &str) -> Result<Option<Transcript>> {
        let select_preamble = "SELECT body FROM preambles WHERE session = ?";
        let Some(preamble) = self.row(select_preamble, [session], |row| json_column(row, 0))? else {
            return Ok(None);
        };
        let select_messages = "SELECT body FROM messages WHERE session = ? ORDER BY position";
        let messages = self.rows(select_messages, [session], |row| json_column(row, 0))?;

        let mut transcript = Transcript::new(Masked::exempt(preamble, Exemption::Stored));
        for message in messages {
            transcript.push(Masked::exempt(message, Exemption::Stored));
        }
        Ok(Some(transcript))
    }

    /// The latest prompts that the user typed in the workspace, oldest first.
    pub fn latest_prompts(&self, workspace: &str) -> Result<Vec<String>> {
        let select = format!(
            "SELECT body ->> '$.user.prompt' FROM messages WHERE rowid IN (
                 SELECT rowid FROM messages INDEXED BY prompts WHERE body GLOB '{{\"user\"*' AND session IN (
                     SELECT id FROM sessions WHERE workspace = ? AND model NOT LIKE '{RELAY_PREFIX}%'
                     ORDER BY updated DESC LIMIT {MAX_RECALLED_PROMPTS}
                 ) ORDER BY rowid DESC LIMIT {MAX_RECALLED_PROMPTS}
             ) AND length(body ->> '$.user.prompt') < {MAX_RECALLED_PROMPT_CHARS} ORDER BY rowid"
        );
        self.rows(&select, [workspace], |row| Ok(row.get(0)?))
    }
}

fn session_row(row: &Row) -> Result<SessionRow> {
    Ok(SessionRow {
        id: row.get(0)?,
        workspace: row.get(1)?,
        title: row.get(2)?,
        model: row.get(3)?,
        running: row.get(4)?,
        waiting: row.get(5)?,
        updated: row.get(6)?,
        turn_start: u64_column(row, 7)?,
        input_tokens: u64_column(row, 8)?,
        output_tokens: u64_column(row, 9)?,
        ending: row.get(10)?,
        scratch: row.get(11)?,
        cost: row.get(12)?,
        engine: row.get(14)?,
        cached_tokens: u64_column(row, 13)?,
    })
}
