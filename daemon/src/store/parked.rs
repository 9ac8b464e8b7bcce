//! The open questions of sessions, with what it takes to go on from them after a restart.

use anyhow::Result;
use rusqlite::{Row, params};

use super::forms::ParkedForm;
use super::{Store, json_column};
use crate::gate::Parked;

impl Store {
    pub fn park(&self, parked: &Parked) -> Result<()> {
        self.write(
            "INSERT OR REPLACE INTO parked VALUES (?, ?, ?)",
            params![parked.id, parked.session, serde_json::to_string(&ParkedForm::from(parked.clone()))?],
        )
        .map(drop)
    }

    /// False if it was gone already.
    pub fn unpark(&self, question: &str) -> Result<bool> {
        Ok(self.write("DELETE FROM parked WHERE id = ?", [question])? > 0)
    }

    /// Oldest first.
    pub fn all_parked(&self) -> Result<Vec<Parked>> {
        self.rows("SELECT body FROM parked ORDER BY rowid", [], parked_row)
    }

    /// By the question's id, or by its session's.
    pub fn parked(&self, id: &str) -> Result<Option<Parked>> {
        self.row("SELECT body FROM parked WHERE id = ?1 OR session = ?1", [id], parked_row)
    }
}

fn parked_row(row: &Row) -> Result<Parked> {
    Ok(json_column::<ParkedForm>(row, 0)?.into())
}
