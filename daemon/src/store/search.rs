//! Full-text search over what was said and run.

use anyhow::Result;
use indexmap::IndexMap;
use indexmap::map::Entry;
use rusqlite::{Connection, OpenFlags, params};

use super::{SessionRow, Store, json_column};
use crate::model::{Block, Message};

const EXCERPT_BYTES: usize = 100;

impl Store {
    /// The sessions with a message that holds every word, newest first, each with an excerpt.
    pub fn search(&self, query: &str, limit: u32) -> Result<Vec<(SessionRow, String)>> {
        self.index_new_messages()?;
        // Quoted, so that nothing in a word is read as an operator.
        let phrases: Vec<String> =
            query.split_whitespace().map(|word| format!("\"{}\"*", word.replace('"', "\"\""))).collect();
        let found = self.explained(self.latest_matches(&phrases.join(" "), limit as usize))?;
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

    /// On a connection of its own, so that no turn waits for it.
    fn latest_matches(&self, phrases: &str, limit: usize) -> Result<IndexMap<String, Message>> {
        let reader = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut select = reader.prepare(
            "SELECT session, body FROM said JOIN messages ON messages.rowid = said.rowid
             WHERE said MATCH ? ORDER BY said.rowid DESC",
        )?;
        let (mut rows, mut found) = (select.query([phrases])?, IndexMap::new());
        while found.len() < limit
            && let Some(row) = rows.next()?
        {
            if let Entry::Vacant(latest) = found.entry(row.get(0)?) {
                latest.insert(json_column(row, 1)?);
            }
        }
        Ok(found)
    }

    /// Indexing is left for a quiet moment or the next search, and goes in batches that hold up no turn.
    pub fn index_new_messages(&self) -> Result<()> {
        let index_some = |store: &Connection| {
            let mut select = store.prepare_cached(
                "SELECT rowid, body FROM messages
                 WHERE rowid > coalesce((SELECT max(id) FROM said_docsize), 0) ORDER BY rowid LIMIT 100",
            )?;
            let mut insert = store.prepare_cached("INSERT INTO said (rowid, text) VALUES (?, ?)")?;
            let (mut rows, mut indexed) = (select.query([])?, 0);
            while let Some(row) = rows.next()? {
                let text = json_column(row, 1).map(|message| text_of(&message)).unwrap_or_default();
                indexed += insert.execute(params![row.get::<_, i64>(0)?, text])?;
            }
            Ok(indexed)
        };
        while self.transaction(index_some)? > 0 {}
        Ok(())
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
