//! Full-text search over the messages of all sessions. The index is the FTS5 table `said`.

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::Result;
use devhelp_agent::prompts::PIPED_INPUT;
use devhelp_llm::{Block, Message};
use indexmap::IndexMap;
use indexmap::map::Entry;
use rusqlite::{Connection, OpenFlags, params};
use serde_json::Value;

use super::bulk::MAX_BATCH_TIME;
use super::{SessionRow, Store, json_column};

const EXCERPT_BYTES: usize = 100;
/// How much of an excerpt comes before the word that was found.
const EXCERPT_LEAD_BYTES: usize = 25;
/// Kana and Han characters.
const CJK_CHARACTERS: RangeInclusive<char> = '\u{3040}'..='\u{9fff}';

impl Store {
    /// The sessions with a message that holds every word of `query`, newest first, each with an excerpt.
    pub fn search(&self, query: &str, limit: u32) -> Result<Vec<(SessionRow, String)>> {
        self.index_new_messages()?;
        let matches = self
            .latest_match_by_session(&fts_query(query), limit as usize)
            .map_err(|error| self.handle_failure(error))?;

        let first_word = query.split_whitespace().next().unwrap_or_default();
        let mut results = Vec::new();
        for (id, message) in matches {
            if let Some(session) = self.session(&id)? {
                results.push((session, excerpt_around(first_word, &searchable_text(&message))));
            }
        }
        Ok(results)
    }

    /// The query runs on a connection of its own, so that no turn waits for it.
    fn latest_match_by_session(&self, fts_query: &str, limit: usize) -> Result<IndexMap<String, Message>> {
        let connection = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut select = connection.prepare(
            "SELECT session, body FROM said JOIN messages ON messages.rowid = said.rowid
             WHERE said MATCH ? ORDER BY said.rowid DESC",
        )?;
        let mut rows = select.query([fts_query])?;

        let mut matches = IndexMap::new();
        while matches.len() < limit
            && let Some(row) = rows.next()?
        {
            if let Entry::Vacant(slot) = matches.entry(row.get(0)?) {
                slot.insert(json_column(row, 1)?);
            }
        }
        Ok(matches)
    }

    /// Messages are indexed at a quiet moment or by the next search, in short batches, so that no turn is held up.
    pub fn index_new_messages(&self) -> Result<()> {
        self.repeat_batch(index_batch)
    }
}

/// Indexes the next few messages. Returns false if there were none.
fn index_batch(connection: &Connection) -> Result<bool> {
    let mut select = connection.prepare_cached(
        "SELECT rowid, body FROM messages
         WHERE rowid > coalesce((SELECT max(id) FROM said_docsize), 0) ORDER BY rowid LIMIT 100",
    )?;
    let mut insert = connection.prepare_cached("INSERT INTO said (rowid, text) VALUES (?, ?)")?;

    let started = Instant::now();
    let mut rows = select.query([])?;
    let mut indexed = 0;
    while let Some(row) = rows.next()? {
        let rowid: i64 = row.get(0)?;
        let text = match json_column(row, 1) {
            Ok(message) => separate_cjk(&searchable_text(&message)),
            // An unreadable message is indexed as empty, so that it is not tried again.
            Err(_) => String::new(),
        };
        indexed += insert.execute(params![rowid, text])?;
        if started.elapsed() >= MAX_BATCH_TIME {
            break;
        }
    }
    Ok(indexed > 0)
}

/// Makes each word a prefix search. The words are quoted, so that FTS5 reads nothing in them as an operator.
fn fts_query(query: &str) -> String {
    let phrases: Vec<String> = query
        .split_whitespace()
        .map(|word| format!("\"{}\"*", separate_cjk(word).replace('"', "\"\"")))
        .collect();
    phrases.join(" ")
}

fn excerpt_around(word: &str, text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let position = line.to_ascii_lowercase().find(&word.to_ascii_lowercase()).unwrap_or(0);
    let start = line.floor_char_boundary(position.saturating_sub(EXCERPT_LEAD_BYTES));
    let end = line.floor_char_boundary(start + EXCERPT_BYTES);
    line[start..end].to_owned()
}

fn searchable_text(message: &Message) -> String {
    match message {
        Message::User { prompt, context, .. } => {
            let piped = context.split_once(PIPED_INPUT).map_or("", |(_, piped)| piped);
            format!("{prompt}\n{piped}")
        }
        Message::Result { content, .. } => content.clone(),
        Message::Compaction(_) | Message::Note(_) => String::new(),
        Message::Assistant(assistant) => {
            let texts = assistant.blocks.iter().filter_map(Block::text).map(str::to_owned);
            let tool_arguments = assistant
                .calls()
                .filter_map(|call| call.parsed_arguments().ok())
                .map(|arguments| strings_in(&arguments));
            texts.chain(tool_arguments).collect::<Vec<_>>().join("\n")
        }
    }
}

/// Every string in the value, each followed by a newline.
fn strings_in(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings_in).collect(),
        Value::Object(fields) => fields.values().map(strings_in).collect(),
        _ => String::new(),
    }
}

/// Chinese and Japanese have no spaces, so each character is indexed as a word, and a word is searched as a phrase.
fn separate_cjk(text: &str) -> String {
    let mut separated = String::with_capacity(text.len());
    for c in text.chars() {
        if CJK_CHARACTERS.contains(&c) {
            separated.extend([' ', c, ' ']);
        } else {
            separated.push(c);
        }
    }
    separated
}
