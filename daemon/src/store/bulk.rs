//! Work that grows with a session: copying it, removing it, and giving its room back. It goes in short batches, since
//! every other request waits while one is written.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::Store;

pub(super) const BATCH_TIME: Duration = Duration::from_millis(5);
/// Lets a request make several writes in a row between two batches.
const PAUSE: Duration = Duration::from_millis(2);
const INCREMENTAL: u32 = 2;

/// Each copies the first row of session ?1 after the key ?3 to session ?2, and gives that row's key.
const COPY_NEXT: [&str; 2] = [
    // A follower cancels by the id in a turn's first event.
    "INSERT INTO events SELECT ?2, seq, time, iif(body LIKE '{\"started\":%', json_set(body, '$.started.id', ?2), body)
     FROM events WHERE session = ?1 AND seq > ?3 ORDER BY seq LIMIT 1 RETURNING seq",
    "INSERT INTO messages SELECT ?2, position, body
     FROM messages WHERE session = ?1 AND position > ?3 ORDER BY position LIMIT 1 RETURNING position",
];

impl Store {
    pub fn fork_session(&self, from: &str, to: &str) -> Result<()> {
        self.erase(to)?;
        let copied = self.copy_session(from, to);
        if copied.is_err() {
            let _ = self.erase(to);
        }
        copied
    }

    fn copy_session(&self, from: &str, to: &str) -> Result<()> {
        self.transaction(|store| {
            store.execute(
                "INSERT INTO sessions (id, workspace, title, model, running, ending, scratch, created, updated,
                     turn_start, folder_mark, history_mark, partial)
                 SELECT ?2, workspace, title, model, 0, ending, scratch, ?3, ?3, turn_start, folder_mark, history_mark, 1
                 FROM sessions WHERE id = ?1",
                [from, to, &devhelp_base::time::now()],
            )?;
            store.execute("INSERT INTO preambles SELECT ?2, body FROM preambles WHERE session = ?1", [from, to])?;
            store.execute(
                "INSERT INTO dispatches SELECT id || '-' || ?2, ?2, call, 'finished', request, outcome
                 FROM dispatches WHERE session = ?1",
                [from, to],
            )?;
            Ok(())
        })?;
        for copy_next in COPY_NEXT {
            let mut after = -1i64;
            self.step_by_step(|store| {
                let mut copy = store.prepare_cached(copy_next)?;
                let copied = copy.query_row(params![from, to, after], |row| row.get(0)).optional()?;
                after = copied.unwrap_or(after);
                Ok(copied.is_some())
            })?;
        }
        self.write("UPDATE sessions SET partial = 0 WHERE id = ?", [to])
            .map(drop)
    }

    /// Removes a session that is marked as partial, and leaves any other alone.
    pub(super) fn erase(&self, session: &str) -> Result<()> {
        if self
            .row("SELECT 1 FROM sessions WHERE id = ? AND partial", [session], |_| Ok(()))?
            .is_none()
        {
            return Ok(());
        }
        for table in ["events", "messages"] {
            let delete =
                format!("DELETE FROM {table} WHERE rowid = (SELECT rowid FROM {table} WHERE session = ? LIMIT 1)");
            self.step_by_step(|store| Ok(store.prepare_cached(&delete)?.execute([session])? > 0))?;
        }
        self.write("DELETE FROM sessions WHERE id = ?", [session]).map(drop)
    }

    /// What a killed daemon was copying or removing.
    pub fn erase_partial_sessions(&self) -> Result<()> {
        let partial: Vec<String> = self.rows("SELECT id FROM sessions WHERE partial", [], |row| Ok(row.get(0)?))?;
        partial.iter().try_for_each(|session| self.erase(session))
    }

    /// Deleted text stays in the search index and the journal until they are rewritten, and its room in the file.
    pub fn wipe_deleted(&self) -> Result<()> {
        // FTS5's `optimize` in steps: a negative number of pages starts it, and a step with no work changes one row.
        let mut pages = -64;
        self.step_by_step(|store| {
            let before = store.total_changes();
            store.execute("INSERT INTO said (said, rank) VALUES ('merge', ?)", [pages])?;
            pages = 64;
            Ok(store.total_changes() - before > 1)
        })?;
        if let Err(error) = self.shrink() {
            tracing::warn!("cannot shrink the session store: {error:#}");
        }
        self.checkpoint()
    }

    fn shrink(&self) -> Result<()> {
        let number = |store: &Connection, name| store.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        let store = self.connection.lock();
        if number(&store, "auto_vacuum")? != INCREMENTAL {
            // A store from before format 3 must be written anew once, which holds up everyone and so has to be worth it.
            // The search index refers to messages by rowid, and VACUUM keeps the rowids of a table that has an index.
            if number(&store, "freelist_count")? >= number(&store, "page_count")? / 10 {
                store.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            }
            return Ok(());
        }
        drop(store);
        self.step_by_step(|store| {
            // It frees one page for each row that is asked for.
            store.pragma(None, "incremental_vacuum", 64, |_| Ok(()))?;
            Ok(number(store, "freelist_count")? > 0)
        })
    }

    /// Repeats `step` until it returns false, as many times in a transaction as there is time for.
    fn step_by_step(&self, mut step: impl FnMut(&Connection) -> Result<bool>) -> Result<()> {
        self.in_batches(|store| {
            let started = Instant::now();
            while step(store)? {
                if started.elapsed() >= BATCH_TIME {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Repeats `batch`, each time in a transaction of its own, until it returns false.
    pub(super) fn in_batches(&self, mut batch: impl FnMut(&Connection) -> Result<bool>) -> Result<()> {
        while self.transaction(&mut batch)? {
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }
}
