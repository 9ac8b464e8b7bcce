//! Work that grows with a session: copying it, removing it, and freeing its disk space.
//!
//! The work is done in short transactions, since every other request waits while one is open. Meanwhile the session is
//! marked `partial`, which hides it, and makes the next daemon erase it after a crash.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::forms::ExpiryForm;
use super::{Store, execute};

pub(super) const MAX_BATCH_TIME: Duration = Duration::from_millis(5);
/// This is long enough for another request to make several writes in a row.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(2);
const PAGES_PER_STEP: i32 = 64;
/// What `PRAGMA auto_vacuum` returns in incremental mode.
const AUTO_VACUUM_INCREMENTAL: u32 = 2;

// Each of these copies session ?1's first row after the key ?3 to session ?2, and returns that row's key.
// A `started` event gets the new session's id, because a follower cancels the turn by that id.
const COPY_NEXT_EVENT: &str = "INSERT INTO events
    SELECT ?2, seq, time, iif(body LIKE '{\"started\":%', json_set(body, '$.started.id', ?2), body)
    FROM events WHERE session = ?1 AND seq > ?3 ORDER BY seq LIMIT 1 RETURNING seq";
const COPY_NEXT_MESSAGE: &str = "INSERT INTO messages SELECT ?2, position, body
    FROM messages WHERE session = ?1 AND position > ?3 ORDER BY position LIMIT 1 RETURNING position";

impl Store {
    pub fn fork_session(&self, from: &str, to: &str) -> Result<()> {
        self.erase_if_partial(to)?;
        let result = self.copy_session(from, to);
        if result.is_err() {
            let _ = self.erase_if_partial(to);
        }
        result
    }

    fn copy_session(&self, from: &str, to: &str) -> Result<()> {
        self.transaction(|connection| begin_copy(connection, from, to))?;
        self.copy_rows(COPY_NEXT_EVENT, from, to)?;
        self.copy_rows(COPY_NEXT_MESSAGE, from, to)?;
        self.write("UPDATE sessions SET partial = 0 WHERE id = ?", [to])?;
        Ok(())
    }

    fn copy_rows(&self, copy_next: &str, from: &str, to: &str) -> Result<()> {
        let mut last_key: i64 = -1;
        self.repeat_step(|connection| {
            let mut statement = connection.prepare_cached(copy_next)?;
            let copied = statement.query_row(params![from, to, last_key], |row| row.get(0));
            let Some(key) = copied.optional()? else {
                return Ok(false);
            };
            last_key = key;
            Ok(true)
        })
    }

    /// Also deletes the session's grants, which a new session with the same id must not inherit.
    pub fn delete_session(&self, session: &str) -> Result<()> {
        let expiry = serde_json::to_string(&ExpiryForm::Session(session.to_owned()))?;
        self.transaction(|connection| {
            connection.execute("DELETE FROM grants WHERE expiry = ?", [expiry])?;
            connection.execute("UPDATE sessions SET partial = 1 WHERE id = ?", [session])?;
            Ok(())
        })?;
        self.erase_if_partial(session)
    }

    pub(super) fn erase_if_partial(&self, session: &str) -> Result<()> {
        if !self.has_row("SELECT 1 FROM sessions WHERE id = ? AND partial", [session])? {
            return Ok(());
        }
        for table in ["events", "messages"] {
            let delete_one =
                format!("DELETE FROM {table} WHERE rowid = (SELECT rowid FROM {table} WHERE session = ? LIMIT 1)");
            self.repeat_step(|connection| Ok(execute(connection, &delete_one, [session])? > 0))?;
        }
        self.write("DELETE FROM sessions WHERE id = ?", [session])?;
        Ok(())
    }

    /// Erases the sessions that a killed daemon was copying or removing.
    pub fn erase_partial_sessions(&self) -> Result<()> {
        let sessions: Vec<String> = self.rows("SELECT id FROM sessions WHERE partial", [], |row| Ok(row.get(0)?))?;
        for session in sessions {
            self.erase_if_partial(&session)?;
        }
        Ok(())
    }

    /// Removes deleted text from the search index and the journal, where it lingers, and shrinks the file.
    pub fn wipe_deleted(&self) -> Result<()> {
        self.optimize_search_index()?;
        if let Err(error) = self.shrink() {
            tracing::warn!("cannot shrink the session store: {error:#}");
        }
        self.checkpoint()
    }

    /// Does FTS5's `optimize` in steps. A negative page count starts it, and a step with no work changes only one row.
    fn optimize_search_index(&self) -> Result<()> {
        let mut pages = -PAGES_PER_STEP;
        self.repeat_step(|connection| {
            let changes_before = connection.total_changes();
            connection.execute("INSERT INTO said (said, rank) VALUES ('merge', ?)", [pages])?;
            pages = PAGES_PER_STEP;
            Ok(connection.total_changes() - changes_before > 1)
        })
    }

    fn shrink(&self) -> Result<()> {
        let mode = self.with_connection(|connection| read_pragma(connection, "auto_vacuum"))?;
        if mode != AUTO_VACUUM_INCREMENTAL {
            return self.with_connection(|connection| vacuum_if_worthwhile(connection));
        }
        self.repeat_step(|connection| {
            // This pragma frees one page for each row that is fetched from it.
            connection.pragma(None, "incremental_vacuum", PAGES_PER_STEP, |_| Ok(()))?;
            Ok(read_pragma(connection, "freelist_count")? > 0)
        })
    }

    /// Repeats `step` until it returns false, as many times in each transaction as there is time for.
    fn repeat_step(&self, mut step: impl FnMut(&Connection) -> Result<bool>) -> Result<()> {
        self.repeat_batch(|connection| {
            let started = Instant::now();
            while step(connection)? {
                if started.elapsed() >= MAX_BATCH_TIME {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Repeats `batch` until it returns false, each time in a transaction of its own.
    pub(super) fn repeat_batch(&self, mut batch: impl FnMut(&Connection) -> Result<bool>) -> Result<()> {
        while self.transaction(&mut batch)? {
            std::thread::sleep(PAUSE_BETWEEN_BATCHES);
        }
        Ok(())
    }
}

/// Creates session `to` as a partial copy of `from`, with everything but its events and messages.
fn begin_copy(connection: &Connection, from: &str, to: &str) -> Result<()> {
    connection.execute(
        "INSERT INTO sessions (id, workspace, title, model, running, ending, scratch, engine, created, updated,
             turn_start, folder_mark, history_mark, partial)
         SELECT ?2, workspace, title, model, 0, ending, scratch, engine, ?3, ?3, turn_start, folder_mark, history_mark, 1
         FROM sessions WHERE id = ?1",
        [from, to, &devhelp_base::time::now()],
    )?;
    connection.execute(
        "INSERT INTO preambles SELECT ?2, body FROM preambles WHERE session = ?1",
        [from, to],
    )?;
    connection.execute(
        "INSERT INTO dispatches SELECT id || '-' || ?2, ?2, call, 'finished', request, outcome
         FROM dispatches WHERE session = ?1",
        [from, to],
    )?;
    Ok(())
}

/// A store from before format 3 can shrink only after one full rewrite. That holds up every request, so it is done
/// only when a tenth of the file is free.
fn vacuum_if_worthwhile(connection: &Connection) -> Result<()> {
    if read_pragma(connection, "freelist_count")? >= read_pragma(connection, "page_count")? / 10 {
        // The search index refers to messages by rowid, and VACUUM keeps the rowids of a table that has an index.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    }
    Ok(())
}

fn read_pragma(connection: &Connection, name: &str) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, name, |row| row.get(0))
}
