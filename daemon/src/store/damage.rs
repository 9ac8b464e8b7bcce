//! Sets a damaged store aside, untouched, and takes from it whatever can still be read.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_proto::text::count;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::Store;

/// Parents first.
const TABLES: [&str; 8] = [
    "sessions",
    "preambles",
    "messages",
    "events",
    "dispatches",
    "parked",
    "grants",
    "unseen_changes",
];
const PARTS: [&str; 2] = ["", "-wal"];

pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Left by a daemon that met damage while it ran, for the next one.
pub fn marker(store: &Path) -> PathBuf {
    store.with_extension("is-damaged")
}

/// Returns where it went.
pub fn set_aside(store: &Path) -> Result<PathBuf> {
    let kept = store.with_file_name(format!(
        "sessions-damaged-{}.db",
        devhelp_base::time::now().replace(':', "")
    ));
    for part in PARTS.into_iter().filter(|part| with_part(store, part).exists()) {
        fs::rename(with_part(store, part), with_part(&kept, part))?;
    }
    let _ = fs::remove_file(with_part(store, "-shm"));
    let _ = fs::remove_file(marker(store));
    Ok(kept)
}

fn with_part(store: &Path, part: &str) -> PathBuf {
    [store.as_os_str(), part.as_ref()]
        .into_iter()
        .collect::<std::ffi::OsString>()
        .into()
}

impl Store {
    /// Returns a message for the user.
    pub(super) fn salvage(&self, kept: &Path) -> Result<String> {
        // Even reading can make SQLite write, so it gets a copy.
        let copy = kept.with_file_name("salvage.db");
        let copied = PARTS
            .into_iter()
            .filter(|part| with_part(kept, part).exists())
            .try_for_each(|part| fs::copy(with_part(kept, part), with_part(&copy, part)).map(drop));
        // SQLite reads nothing of a file whose first bytes are wrong.
        let copied = copied.and_then(|()| {
            fs::File::options()
                .write(true)
                .open(&copy)?
                .write_all(b"SQLite format 3\0")
        });
        if let (Ok(()), Ok(old)) = (copied, Connection::open(&copy)) {
            // With this, SQLite reads a file that is shorter than its header says.
            let _ = old.execute_batch("PRAGMA writable_schema = ON");
            self.transaction(|new| {
                let are_whole = TABLES.map(|table| copy_rows(&old, new, table));
                // A standing yes must not outlive the record of what suspends it.
                if are_whole.last() == Some(&false) {
                    new.execute("DELETE FROM grants", [])?;
                }
                Ok(new.execute_batch(include_str!("after_salvage.sql"))?)
            })?;
        }
        ["", "-wal", "-shm"]
            .iter()
            .for_each(|part| drop(fs::remove_file(with_part(&copy, part))));
        let sessions = count(self.sessions(u32::MAX)?.len() as u64, "session");
        Ok(format!(
            "The session store was damaged. It is kept as {}, and {sessions} could be recovered from it. \
             If a task asks again, run `devhelp trust`. Delete that file once you no longer need it.",
            kept.display()
        ))
    }
}

/// Steps over what cannot be read, in growing strides. Returns whether nothing was lost.
fn copy_rows(old: &Connection, new: &Connection, table: &str) -> bool {
    let (mut after, mut stride, mut is_whole) = (0i64, 1i64, true);
    let copy_from = |after: &mut i64| -> rusqlite::Result<()> {
        let mut select = old.prepare(&format!("SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid"))?;
        let columns = select.column_count();
        // Named, since a store of an older format has fewer.
        let (names, marks) = (
            Vec::from_iter(select.column_names().skip(1)).join(", "),
            vec!["?"; columns - 1].join(", "),
        );
        let mut insert = new.prepare(&format!("INSERT INTO {table} ({names}) VALUES ({marks})"))?;
        let mut rows = select.query([*after])?;
        while let Some(row) = rows.next()? {
            *after = row.get::<_, i64>(0)?.max(*after);
            let values = (1..columns)
                .map(|column| row.get(column))
                .collect::<rusqlite::Result<Vec<Value>>>()?;
            // A row whose session is lost has nowhere to go.
            let _ = insert.execute(params_from_iter(values));
        }
        Ok(())
    };
    loop {
        let before = after;
        if copy_from(&mut after).is_ok() || stride > i64::from(u32::MAX) {
            return is_whole && stride <= i64::from(u32::MAX);
        }
        is_whole = false;
        stride = if after > before { 1 } else { stride * 2 };
        after = after.saturating_add(stride);
    }
}
