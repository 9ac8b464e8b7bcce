//! Sets a damaged store aside, untouched, and copies from it whatever can still be read.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_proto::text::count;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, params_from_iter};
use tracing::debug;

use super::{Store, sqlite_error_code};

/// Each table comes after those that its foreign keys refer to.
const TABLES: [&str; 9] = [
    "sessions",
    "preambles",
    "messages",
    "events",
    "dispatches",
    "parked",
    "grants",
    "unseen_changes",
    "unread",
];

/// A database's content is in its main file and its write-ahead log.
const CONTENT_SUFFIXES: [&str; 2] = ["", "-wal"];
const SHARED_MEMORY_SUFFIX: &str = "-shm";
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// The rest of a table is given up once a jump over this many rowids finds nothing readable.
const MAX_SKIPPED_ROWIDS: i64 = u32::MAX as i64;

pub fn is_damage(error: &anyhow::Error) -> bool {
    matches!(
        sqlite_error_code(error),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

/// A daemon that meets damage while it runs creates this file, to tell the next daemon.
pub fn marker_path(store_path: &Path) -> PathBuf {
    store_path.with_extension("is-damaged")
}

/// Renames the store, and returns its new path.
pub fn set_aside(store_path: &Path) -> Result<PathBuf> {
    let time = devhelp_base::time::now().replace(':', "");
    let new_path = store_path.with_file_name(format!("sessions-damaged-{time}.db"));
    for suffix in CONTENT_SUFFIXES {
        let file = with_suffix(store_path, suffix);
        if file.exists() {
            fs::rename(file, with_suffix(&new_path, suffix))?;
        }
    }
    let _ = fs::remove_file(with_suffix(store_path, SHARED_MEMORY_SUFFIX));
    let _ = fs::remove_file(marker_path(store_path));
    Ok(new_path)
}

impl Store {
    /// Fills this new store from the damaged one, and returns a message for the user.
    pub(super) fn salvage(&self, damaged_path: &Path) -> Result<String> {
        // Even reading can make SQLite write, so it only gets a copy.
        let copy_path = damaged_path.with_file_name("salvage.db");
        match open_copy(damaged_path, &copy_path) {
            Ok(damaged) => self.transaction(|connection| copy_tables(&damaged, connection))?,
            Err(error) => debug!("cannot open a copy of the damaged store: {error:#}"),
        }
        remove_database(&copy_path);

        let sessions = count(self.sessions(u32::MAX)?.len() as u64, "session");
        Ok(format!(
            "The session store was damaged. It is kept as {}, and {sessions} could be recovered from it. \
             If a task asks again, run `devhelp trust`. Delete that file once you no longer need it.",
            damaged_path.display()
        ))
    }
}

fn open_copy(damaged_path: &Path, copy_path: &Path) -> Result<Connection> {
    for suffix in CONTENT_SUFFIXES {
        let file = with_suffix(damaged_path, suffix);
        if file.exists() {
            fs::copy(file, with_suffix(copy_path, suffix))?;
        }
    }
    restore_magic(copy_path)?;

    let connection = Connection::open(copy_path)?;
    // This makes SQLite read a file that is shorter than its header says.
    let _ = connection.execute_batch("PRAGMA writable_schema = ON");
    Ok(connection)
}

/// SQLite reads nothing of a file whose first bytes are wrong.
fn restore_magic(path: &Path) -> io::Result<()> {
    fs::File::options().write(true).open(path)?.write_all(SQLITE_MAGIC)
}

fn remove_database(path: &Path) {
    for suffix in CONTENT_SUFFIXES.into_iter().chain([SHARED_MEMORY_SUFFIX]) {
        let _ = fs::remove_file(with_suffix(path, suffix));
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn copy_tables(damaged: &Connection, new: &Connection) -> Result<()> {
    for table in TABLES {
        let is_complete = copy_table(damaged, new, table);
        debug!(table, is_complete, "salvaged a table");
        // Unseen changes suspend grants, so the grants must go if any record of such a change may be lost.
        if table == "unseen_changes" && !is_complete {
            new.execute("DELETE FROM grants", [])?;
        }
    }
    new.execute_batch(include_str!("after_salvage.sql"))?;
    Ok(())
}

/// Copies the readable rows, jumping over damage in steps that double. Returns whether nothing was lost.
fn copy_table(damaged: &Connection, new: &Connection, table: &str) -> bool {
    let mut last_rowid = 0;
    let mut jump = 1;
    let mut is_complete = true;
    loop {
        let rowid_before = last_rowid;
        if copy_rows_after(&mut last_rowid, damaged, new, table).is_ok() {
            return is_complete;
        }
        if jump > MAX_SKIPPED_ROWIDS {
            return false;
        }
        is_complete = false;
        jump = if last_rowid > rowid_before { 1 } else { jump * 2 };
        last_rowid = last_rowid.saturating_add(jump);
    }
}

/// Copies rows until the end of the table or the first error, and advances `last_rowid` as it goes.
fn copy_rows_after(last_rowid: &mut i64, damaged: &Connection, new: &Connection, table: &str) -> rusqlite::Result<()> {
    let mut select = damaged.prepare(&format!("SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid"))?;
    let column_count = select.column_count();
    // The columns are named, since a store of an older format has fewer.
    let columns = select.column_names().skip(1).collect::<Vec<_>>().join(", ");
    let placeholders = vec!["?"; column_count - 1].join(", ");
    let mut insert = new.prepare(&format!("INSERT INTO {table} ({columns}) VALUES ({placeholders})"))?;

    let mut rows = select.query([*last_rowid])?;
    while let Some(row) = rows.next()? {
        let rowid: i64 = row.get(0)?;
        *last_rowid = rowid.max(*last_rowid);
        let values = (1..column_count)
            .map(|column| row.get(column))
            .collect::<rusqlite::Result<Vec<Value>>>()?;
        // The insert fails for a row whose session is lost, and that row is dropped.
        let _ = insert.execute(params_from_iter(values));
    }
    Ok(())
}
