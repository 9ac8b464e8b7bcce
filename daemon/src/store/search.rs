//! Full-text search over what was said and run.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::{SessionRow, Store, json_column};
use crate::model::{Block, Message};

const EXCERPT_BYTES: usize = 100;

/// The message must be the last row that was inserted.
pub(super) fn index(store: &Connection, message: &Message) -> Result<()> {
    store
        .prepare_cached("INSERT INTO said (rowid, text) VALUES (last_insert_rowid(), ?)")?
        .execute([text_of(message)])?;
    Ok(())
}

impl Store {
    /// The sessions with a message that holds every word, newest first, each with an excerpt.
    pub fn search(&self, query: &str, limit: u32) -> Result<Vec<(SessionRow, String)>> {
        // Quoted, so that nothing in a word is read as an operator.
        let phrases: Vec<String> =
            query.split_whitespace().map(|word| format!("\"{}\"*", word.replace('"', "\"\""))).collect();
        let found: Vec<(String, Message)> = self.rows(
            "SELECT session, body FROM messages WHERE rowid IN (
                 SELECT max(messages.rowid) FROM said JOIN messages ON messages.rowid = said.rowid WHERE said MATCH ? GROUP BY session
             ) ORDER BY rowid DESC LIMIT ?",
            params![phrases.join(" "), limit],
            |row| Ok((row.get(0)?, json_column(row, 1)?)),
        )?;
        let first_word = query.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        let described = found.into_iter().map(|(session, message)| {
            let text = text_of(&message).split_whitespace().collect::<Vec<_>>().join(" ");
            let start = text.floor_char_boundary(
                text.to_ascii_lowercase().find(&first_word).unwrap_or(0).saturating_sub(EXCERPT_BYTES / 4),
            );
            Ok(self
                .session(&session)?
                .map(|session| (session, text[start..text.floor_char_boundary(start + EXCERPT_BYTES)].to_owned())))
        });
        described.filter_map(Result::transpose).collect()
    }

    pub(super) fn index_all_messages(&self) -> Result<()> {
        self.transaction(|store| {
            let mut select = store.prepare("SELECT rowid, body FROM messages")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let text = json_column(row, 1).map(|message| text_of(&message)).unwrap_or_default();
                store
                    .prepare_cached("INSERT INTO said (rowid, text) VALUES (?, ?)")?
                    .execute(params![row.get::<_, i64>(0)?, text])?;
            }
            Ok(())
        })
    }
}

fn text_of(message: &Message) -> String {
    match message {
        Message::User { prompt, .. } => prompt.clone(),
        Message::Result { content, .. } => content.clone(),
        Message::Compaction(_) => String::new(),
        Message::Assistant(assistant) => {
            let parts = assistant
                .blocks
                .iter()
                .filter_map(|block: &Block| block.text().or(block.call().map(|call| call.arguments.as_str())));
            parts.collect::<Vec<_>>().join("\n")
        }
    }
}
