//! Full-text search over what was said and run.

use std::time::Instant;

use anyhow::Result;
use devhelp_agent::prompts::PIPED_INPUT;
use devhelp_llm::{Block, Message};
use indexmap::IndexMap;
use indexmap::map::Entry;
use rusqlite::{Connection, OpenFlags, params};
use serde_json::Value;

use super::bulk::BATCH_TIME;
use super::{SessionRow, Store, json_column};

const EXCERPT_BYTES: usize = 100;

impl Store {
    /// The sessions with a message that holds every word, newest first, each with an excerpt.
    pub fn search(&self, query: &str, limit: u32) -> Result<Vec<(SessionRow, String)>> {
        self.index_new_messages()?;
        // Quoted, so that nothing in a word is read as an operator.
        let phrases: Vec<String> = query
            .split_whitespace()
            .map(|word| format!("\"{}\"*", spaced(word).replace('"', "\"\"")))
            .collect();
        let found = self.explained(self.latest_matches(&phrases.join(" "), limit as usize))?;
        let first_word = query.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        let described = found.into_iter().map(|(session, message)| {
            let text = text_of(&message).split_whitespace().collect::<Vec<_>>().join(" ");
            let start = text.floor_char_boundary(
                text.to_ascii_lowercase()
                    .find(&first_word)
                    .unwrap_or(0)
                    .saturating_sub(EXCERPT_BYTES / 4),
            );
            Ok(self.session(&session)?.map(|session| {
                (
                    session,
                    text[start..text.floor_char_boundary(start + EXCERPT_BYTES)].to_owned(),
                )
            }))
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
            let started = Instant::now();
            let (mut rows, mut indexed) = (select.query([])?, 0);
            while (indexed == 0 || started.elapsed() < BATCH_TIME)
                && let Some(row) = rows.next()?
            {
                let text = json_column(row, 1)
                    .map(|message| spaced(&text_of(&message)))
                    .unwrap_or_default();
                indexed += insert.execute(params![row.get::<_, i64>(0)?, text])?;
            }
            Ok(indexed > 0)
        };
        self.in_batches(index_some)
    }
}

fn text_of(message: &Message) -> String {
    match message {
        Message::User { prompt, context, .. } => {
            format!(
                "{prompt}\n{}",
                context.split_once(PIPED_INPUT).map_or("", |(_, piped)| piped)
            )
        }
        Message::Result { content, .. } => content.clone(),
        Message::Compaction(_) => String::new(),
        Message::Assistant(assistant) => {
            let said = assistant.blocks.iter().filter_map(Block::text).map(str::to_owned);
            let given = assistant
                .calls()
                .filter_map(|call| call.parsed_arguments().ok())
                .map(|values| strings_in(&values));
            said.chain(given).collect::<Vec<_>>().join("\n")
        }
    }
}

fn strings_in(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings_in).collect(),
        Value::Object(fields) => fields.values().map(strings_in).collect(),
        _ => String::new(),
    }
}

/// Chinese and Japanese have no spaces, so each character counts as a word, and a word as a phrase.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        if ('\u{3040}'..='\u{9fff}').contains(&c) {
            spaced.extend([' ', c, ' '])
        } else {
            spaced.push(c)
        }
    }
    spaced
}
