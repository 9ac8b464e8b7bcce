//! The store as the agent's history: a session's messages, usage and events.

use std::time::SystemTime;

use anyhow::Result;
use devhelp_agent::SessionHistory;
use devhelp_base::event::Event;
use devhelp_base::masked::Masked;
use devhelp_base::usage::Usage;
use devhelp_llm::Message;
use rusqlite::params;

use super::{Store, json_column, u64_column};

/// A page of events is large enough for a quick replay, and small enough for a slow client to hold.
const EVENT_PAGE_BYTES: usize = 256 << 10;

impl SessionHistory for Store {
    fn outcomes_of_call(&self, session: &str, call: &str) -> Result<Vec<Option<String>>> {
        self.rows(
            "SELECT outcome FROM dispatches WHERE session = ? AND call = ? ORDER BY rowid",
            [session, call],
            |row| Ok(row.get(0)?),
        )
    }

    fn append_message(&self, session: &str, position: usize, message: &Masked<Message>) -> Result<()> {
        self.write(
            "INSERT INTO messages VALUES (?, ?, ?)",
            params![session, position as i64, serde_json::to_string(message)?],
        )?;
        Ok(())
    }

    fn add_usage(&self, session: &str, usage: Usage, cost: Option<f64>) -> Result<()> {
        // A provider may report any number, and the sums must not overflow.
        let clamped = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
        self.write(
            "UPDATE sessions SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?,
             cached_tokens = cached_tokens + ?, cost = coalesce(coalesce(cost, 0) + ?, cost) WHERE id = ?",
            params![
                clamped(usage.input),
                clamped(usage.output),
                clamped(usage.cache_read),
                cost,
                session
            ],
        )?;
        Ok(())
    }

    fn start_of_previous_turn(&self, session: &str) -> Result<Option<SystemTime>> {
        let select = "SELECT time FROM events
             WHERE session = ?1 AND seq < (SELECT turn_start FROM sessions WHERE id = ?1) AND body GLOB '{\"started\"*'
             ORDER BY seq DESC LIMIT 1";
        self.row(select, [session], |row| {
            let time: jiff::Timestamp = row.get_ref(0)?.as_str()?.parse()?;
            Ok(time.try_into()?)
        })
    }

    fn events(&self, session: &str, from: u64) -> Result<Vec<(u64, Event)>> {
        self.with_connection_and_advice(|connection| {
            let mut select = connection
                .prepare_cached("SELECT seq, body FROM events WHERE session = ? AND seq >= ? ORDER BY seq")?;
            let mut rows = select.query(params![session, i64::try_from(from).unwrap_or(i64::MAX)])?;

            let mut page = Vec::new();
            let mut page_bytes = 0;
            while page_bytes < EVENT_PAGE_BYTES
                && let Some(row) = rows.next()?
            {
                page_bytes += row.get_ref(1)?.as_bytes()?.len();
                page.push((u64_column(row, 0)?, json_column(row, 1)?));
            }
            Ok(page)
        })
    }
}
