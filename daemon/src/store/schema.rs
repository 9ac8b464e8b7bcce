//! Configures a new connection, and migrates the store to the current format.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

/// Entry N takes a store from format N to format N + 1. A released entry never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("schema_1.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
    include_str!("schema_4.sql"),
    include_str!("schema_5.sql"),
];

const MAX_CACHED_STATEMENTS: usize = 48;

pub fn prepare(connection: &Connection) -> Result<()> {
    // Without this, closing a damaged or newer store would write its journal into it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;

    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format as usize <= MIGRATIONS.len(),
        "it has format {format}, from a newer devhelp, and this one reads up to {}. It is untouched: upgrade devhelp",
        MIGRATIONS.len()
    );

    if format == 0 {
        // This lets the file shrink, and can be set only before the first table is made.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
    )?;
    connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);

    for (index, migration) in MIGRATIONS.iter().enumerate().skip(format as usize) {
        let new_format = index + 1;
        tracing::debug!(new_format, "migrating the store");
        connection.execute_batch(&format!(
            "BEGIN; {migration} PRAGMA user_version = {new_format}; COMMIT"
        ))?;
    }

    // Recovery reads these rows first. Reading them here finds any damage while the store can still be set aside.
    connection.execute_batch(
        "SELECT count(*) FROM sessions WHERE running; SELECT count(*) FROM dispatches WHERE state != 'finished'",
    )?;
    Ok(())
}
