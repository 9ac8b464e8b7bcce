//! The SQLite store. Every write is committed at once, so it survives a killed daemon.

mod bulk;
mod damage;
mod dispatches;
mod forms;
mod history;
mod ledger;
mod moved;
mod pending;
mod released;
mod search;
mod sessions;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use devhelp_proto::home::open_private;
pub use moved::Marks;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;
pub use sessions::{NewTurn, SessionRow};
use tokio_util::sync::CancellationToken;

/// Entry N takes a store from format N to format N + 1. A released entry never changes.
const MIGRATIONS: [&str; 3] = [
    include_str!("schema_1.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
];

pub struct Store {
    connection: Mutex<Connection>,
    path: PathBuf,
    /// Cancelled on meeting damage, so that the next daemon can set the store aside.
    shutdown: CancellationToken,
    /// For the user, once.
    pub notice: Mutex<Option<String>>,
}

impl Store {
    pub fn open(path: &Path, shutdown: CancellationToken) -> Result<Self> {
        let open = || {
            // SQLite gives its journal the mode of this file.
            open_private(path)?;
            let connection = Connection::open(path)?;
            prepare(&connection).with_context(|| format!("cannot open the session store {}", path.display()))?;
            anyhow::Ok(Self {
                connection: Mutex::new(connection),
                path: path.to_owned(),
                shutdown: shutdown.clone(),
                notice: Mutex::default(),
            })
        };
        match (!damage::marker(path).exists()).then(open) {
            Some(Err(error)) if damage::is_damage(&error) => {}
            Some(opened) => return opened,
            None => {}
        }
        let (kept, store) = (damage::set_aside(path)?, open()?);
        let notice = store.salvage(&kept)?;
        tracing::warn!("{notice}");
        *store.notice.lock() = Some(notice);
        Ok(store)
    }

    /// Says what to do about a fault of the store.
    fn explained<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> Result<T> {
        result.map_err(|error| {
            let error: anyhow::Error = error.into();
            let code = error
                .downcast_ref::<rusqlite::Error>()
                .and_then(rusqlite::Error::sqlite_error_code);
            let said = if damage::is_damage(&error) {
                let _ = std::fs::write(damage::marker(&self.path), "");
                self.shutdown.cancel();
                "the session store is damaged. Run devhelp again: it sets the store aside and recovers what it can"
                    .to_owned()
            } else if code == Some(rusqlite::ErrorCode::DiskFull) {
                format!(
                    "the disk that holds {} is full. Free some space, and try again",
                    self.path.display()
                )
            } else {
                format!(
                    "cannot use the session store {}. Check that its disk has room",
                    self.path.display()
                )
            };
            error.context(said)
        })
    }

    /// Moves the journal into the main file.
    pub fn checkpoint(&self) -> Result<()> {
        if damage::marker(&self.path).exists() {
            return Ok(());
        }
        Ok(self
            .connection
            .lock()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn drop_cache(&self) {
        let _ = self.connection.lock().release_memory();
    }

    fn write(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.explained(
            self.connection
                .lock()
                .prepare_cached(sql)
                .and_then(|mut statement| statement.execute(params)),
        )
    }

    /// Runs several writes as one.
    fn transaction<T>(&self, writes: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction()?;
        let written = writes(&transaction).and_then(|result| Ok(transaction.commit().map(|()| result)?));
        self.explained(written)
    }

    /// Also survives a power cut, at the price of a disk sync.
    fn write_synced(&self, sql: &str, params: impl Params) -> Result<usize> {
        let connection = self.connection.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let written = connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params));
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        self.explained(written)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        let connection = self.connection.lock();
        let rows = (|| {
            connection
                .prepare_cached(sql)?
                .query_and_then(params, read)?
                .collect::<Result<_>>()
        })();
        self.explained(rows)
    }

    fn row<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.pop())
    }
}

fn prepare(connection: &Connection) -> Result<()> {
    // Or closing a damaged or newer store would write its journal into it.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format as usize <= MIGRATIONS.len(),
        "it has format {format}, from a newer devhelp, and this one reads up to {}. It is untouched: upgrade devhelp",
        MIGRATIONS.len()
    );
    if format == 0 {
        // Lets the file shrink. It can be set only before the first table is made.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
    )?;
    connection.set_prepared_statement_cache_capacity(48);
    for (from, migration) in MIGRATIONS.iter().enumerate().skip(format as usize) {
        connection.execute_batch(&format!(
            "BEGIN; {migration} PRAGMA user_version = {}; COMMIT",
            from + 1
        ))?;
    }
    // The first things that a daemon reads, so that damage to them is met here.
    Ok(connection.execute_batch(
        "SELECT count(*) FROM sessions WHERE running; SELECT count(*) FROM dispatches WHERE state != 'finished'",
    )?)
}

fn json_column<T: DeserializeOwned>(row: &Row, index: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(index)?.as_str()?)?)
}

fn count_column(row: &Row, index: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(index)?.try_into()?)
}
