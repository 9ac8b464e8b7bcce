//! What the user wrote during a turn, and the model has not got yet.

use anyhow::Result;
use devhelp_base::masked::Masked;

use super::Store;

impl Store {
    pub fn add_unread(&self, session: &str, text: &Masked<String>) -> Result<()> {
        self.write("INSERT INTO unread (session, text) VALUES (?, ?)", [session, text])?;
        Ok(())
    }

    pub fn first_unread(&self, session: &str) -> Result<Option<(i64, String)>> {
        let select = "SELECT id, text FROM unread WHERE session = ? ORDER BY id LIMIT 1";
        self.row(select, [session], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn remove_unread(&self, id: i64) -> Result<()> {
        self.write("DELETE FROM unread WHERE id = ?", [id])?;
        Ok(())
    }
}
