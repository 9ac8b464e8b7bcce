//! The SQLite store. Every write is committed at once, so it survives a killed daemon.
//!
//! Async code may call the store directly: see [`Store::with_connection`]. The exceptions are the methods whose work
//! grows with what is stored, in [`bulk`] and [`search`]. Call those from a blocking thread.

mod bulk;
mod damage;
mod dispatches;
mod forms;
mod history;
mod ledger;
mod moved;
mod pending;
mod released;
mod schema;
mod search;
mod sessions;
mod turns;
mod unread;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devhelp_proto::home::open_private;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Params, Row};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

pub use self::dispatches::OpenDispatch;
pub use self::moved::WorkspaceIdentity;
pub use self::sessions::SessionRow;
pub use self::turns::NewTurn;

pub struct Store {
    /// Use this only through [`Store::with_connection`].
    connection: Mutex<Connection>,
    path: PathBuf,
    /// The store cancels this when it meets damage, so that the next daemon can set the file aside.
    shutdown: CancellationToken,
    /// A message about what happened at start-up. The first client that asks takes it.
    pub startup_notice: Mutex<Option<String>>,
}

impl Store {
    /// Opens or creates the store. A damaged one is set aside, and what can be read of it is copied to a new one.
    pub fn open(path: &Path, shutdown: CancellationToken) -> Result<Self> {
        if !damage::marker_path(path).exists() {
            match Self::open_file(path, shutdown.clone()) {
                Err(error) if damage::is_damage(&error) => tracing::debug!("the store is damaged: {error:#}"),
                result => return result,
            }
        }

        let damaged_path = damage::set_aside(path)?;
        let store = Self::open_file(path, shutdown)?;
        let startup_notice = store.salvage(&damaged_path)?;
        tracing::warn!("{startup_notice}");
        *store.startup_notice.lock() = Some(startup_notice);
        Ok(store)
    }

    fn open_file(path: &Path, shutdown: CancellationToken) -> Result<Self> {
        // The file is created first, and private, because SQLite gives its journal the same mode.
        open_private(path)?;
        let connection = Connection::open(path)?;
        schema::prepare(&connection).with_context(|| format!("cannot open the session store {}", path.display()))?;
        Ok(Self {
            connection: Mutex::new(connection),
            path: path.to_owned(),
            shutdown,
            startup_notice: Mutex::default(),
        })
    }

    /// Moves the journal into the main file, unless that is known to be damaged.
    pub fn checkpoint(&self) -> Result<()> {
        if damage::marker_path(&self.path).exists() {
            return Ok(());
        }
        self.with_connection(|connection| connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"))?;
        Ok(())
    }

    pub fn drop_cache(&self) {
        let _ = self.with_connection(|connection| connection.release_memory());
    }

    /// The only way to the connection.
    ///
    /// Both the lock and SQLite can wait for the disk, so an async worker first hands its other tasks to another
    /// thread. A dedicated writer thread would add a round trip to each of the many calls in a step.
    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        tokio::task::block_in_place(|| work(&mut self.connection.lock()))
    }

    /// Like [`Store::with_connection`], but a failure also tells the user what to do about it.
    fn with_connection_and_advice<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.with_connection(|connection| work(connection).map_err(|error| self.handle_failure(error)))
    }

    /// Adds advice to the error. If the store is damaged, this also leaves the marker file and stops the daemon.
    fn handle_failure(&self, error: anyhow::Error) -> anyhow::Error {
        if damage::is_damage(&error) {
            let _ = std::fs::write(damage::marker_path(&self.path), "");
            self.shutdown.cancel();
            return error.context(
                "the session store is damaged. Run devhelp again: it sets the store aside and recovers what it can",
            );
        }

        let path = self.path.display();
        if sqlite_error_code(&error) == Some(ErrorCode::DiskFull) {
            return error.context(format!(
                "the disk that holds {path} is full. Free some space, and try again"
            ));
        }
        error.context(format!(
            "cannot use the session store {path}. Check that its disk has room"
        ))
    }

    /// Runs one statement, and returns how many rows it changed.
    fn write(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with_connection_and_advice(|connection| execute(connection, sql, params))
    }

    /// Like [`Store::write`], but the change also survives a power cut, at the price of a disk sync.
    fn write_synced(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with_connection_and_advice(|connection| {
            connection.pragma_update(None, "synchronous", "FULL")?;
            let written = execute(connection, sql, params);
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            written
        })
    }

    fn transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_connection_and_advice(|connection| {
            let transaction = connection.transaction()?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.with_connection_and_advice(|connection| {
            connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
        })
    }

    /// For a query that finds at most one row.
    fn row<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.pop())
    }

    fn has_row(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.row(sql, params, |_| Ok(()))?.is_some())
    }
}

/// Runs a statement through the connection's cache, and returns how many rows it changed.
fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

fn sqlite_error_code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

fn json_column<T: DeserializeOwned>(row: &Row, index: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(index)?.as_str()?)?)
}

/// SQLite's integers are signed.
fn u64_column(row: &Row, index: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(index)?.try_into()?)
}
