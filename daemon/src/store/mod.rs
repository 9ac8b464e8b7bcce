//! The SQLite store. Every write is committed at once, so it survives a killed daemon.

mod dispatches;
mod grants;
mod sessions;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use devhelp_proto::home::open_private;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;

pub use dispatches::DispatchState;
pub use sessions::{NewTurn, SessionRow};

/// Entry N takes a store from format N to format N + 1. A released entry never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema_1.sql")];

pub struct Store(Mutex<Connection>);

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite gives its journal the mode of this file.
        open_private(path)?;
        let connection = Connection::open(path)?;
        prepare(&connection).with_context(|| format!("cannot open the session store {}", path.display()))?;
        Ok(Self(Mutex::new(connection)))
    }

    /// Moves the journal into the main file.
    pub fn checkpoint(&self) -> Result<()> {
        Ok(self.0.lock().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    fn write(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.0.lock().prepare_cached(sql)?.execute(params).context("cannot write to the session store")
    }

    /// Runs several writes as one.
    fn transaction<T>(&self, writes: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.0.lock();
        let transaction = connection.transaction()?;
        let written = writes(&transaction).and_then(|result| Ok(transaction.commit().map(|()| result)?));
        written.context("cannot write to the session store")
    }

    /// Also survives a power cut, at the price of a disk sync.
    fn write_synced(&self, sql: &str, params: impl Params) -> Result<usize> {
        let connection = self.0.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let written = connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params));
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        written.context("cannot write to the session store")
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        let connection = self.0.lock();
        let rows = connection.prepare_cached(sql)?.query_and_then(params, read)?.collect::<Result<_>>();
        rows.context("cannot read the session store")
    }

    fn row<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.pop())
    }
}

fn prepare(connection: &Connection) -> Result<()> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format as usize <= MIGRATIONS.len(),
        "it has format {format}, from a newer devhelp, and this one reads up to {}. It is untouched: upgrade devhelp",
        MIGRATIONS.len()
    );
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    connection.set_prepared_statement_cache_capacity(48);
    for (from, migration) in MIGRATIONS.iter().enumerate().skip(format as usize) {
        connection.execute_batch(&format!("BEGIN; {migration} PRAGMA user_version = {}; COMMIT", from + 1))?;
    }
    Ok(())
}

fn json_column<T: DeserializeOwned>(row: &Row, index: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(index)?.as_str()?)?)
}

fn count_column(row: &Row, index: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(index)?.try_into()?)
}
