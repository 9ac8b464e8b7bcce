//! The store as the agent's history: a session's messages, usage and events.

use std::time::SystemTime;

use anyhow::Result;
use devhelp_agent::SessionHistory;
use devhelp_base::event::Event;
use devhelp_base::usage::Usage;
use devhelp_llm::Message;
use rusqlite::params;

use super::Store;

impl SessionHistory for Store {
    fn outcomes_of_call(&self, session: &str, call: &str) -> Result<Vec<Option<String>>> {
        self.rows(
            "SELECT outcome FROM dispatches WHERE session = ? AND call = ? ORDER BY rowid",
            [session, call],
            |row| Ok(row.get(0)?),
        )
    }

    fn append_message(&self, session: &str, position: usize, message: &Message) -> Result<()> {
        self.write(
            "INSERT INTO messages VALUES (?, ?, ?)",
            params![session, position as i64, serde_json::to_string(message)?],
        )
        .map(drop)
    }

    fn add_usage(&self, session: &str, usage: Usage, cost: Option<f64>) -> Result<()> {
        let signed = |tokens: u64| tokens.min(u32::MAX.into()) as i64;
        self.write(
            "UPDATE sessions SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?,
             cached_tokens = cached_tokens + ?, cost = coalesce(coalesce(cost, 0) + ?, cost) WHERE id = ?",
            params![
                signed(usage.input),
                signed(usage.output),
                signed(usage.cache_read),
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
            Ok(row.get_ref(0)?.as_str()?.parse::<jiff::Timestamp>()?.try_into()?)
        })
    }

    fn events(&self, session: &str, from: u64) -> Result<Vec<(u64, Event)>> {
        self.explained(self.read_events(session, from))
    }
}
