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
            params![
                parked.id,
                parked.session,
                serde_json::to_string(&ParkedForm::from(parked.clone()))?
            ],
        )
        .map(drop)
    }

    /// False if it was gone already.
    pub fn unpark(&self, question: &str) -> Result<bool> {
        Ok(self.write("DELETE FROM parked WHERE id = ?", [question])? > 0)
    }

    /// Oldest first. One that cannot be read costs only itself.
    pub fn all_parked(&self) -> Result<Vec<Parked>> {
        Ok(self
            .rows("SELECT body FROM parked ORDER BY rowid", [], parked_row)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// By the question's id, or by its session's.
    pub fn parked(&self, id: &str) -> Result<Option<Parked>> {
        Ok(self
            .row(
                "SELECT body FROM parked WHERE id = ?1 OR session = ?1",
                [id],
                parked_row,
            )?
            .flatten())
    }

    /// Each as its id and its session's.
    pub fn unreadable_parked(&self) -> Result<Vec<(String, String)>> {
        let unreadable = |row: &Row| match parked_row(row)? {
            Some(_) => Ok(None),
            None => Ok(Some((row.get(1)?, row.get(2)?))),
        };
        Ok(self
            .rows("SELECT body, id, session FROM parked", [], unreadable)?
            .into_iter()
            .flatten()
            .collect())
    }
}

fn parked_row(row: &Row) -> Result<Option<Parked>> {
    Ok(json_column::<ParkedForm>(row, 0).ok().map(Parked::from))
}
