//! Appends entries to the audit log, and rotates its file when that is full.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use devhelp_proto::home::open_private;
use devhelp_proto::text::inert_json;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::task::block_in_place;

use super::{AuditEvent, AuditLog, EXTENSION, ROTATED_PREFIX};
use crate::masked::Masked;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Who caused an entry, and where.
#[derive(Clone, Default, Serialize)]
pub struct Origin {
    pub session: Option<String>,
    pub workspace: Option<String>,
    /// `user`, `builtin`, `devhelp`, or a model's name.
    pub actor: Option<String>,
    pub subagent: Option<String>,
}

impl Origin {
    /// The origin of what the user does outside any turn.
    pub fn user(workspace: Option<String>) -> Self {
        Self {
            workspace,
            actor: Some("user".to_owned()),
            ..Self::default()
        }
    }
}

/// Joins JSON objects into one, without their null fields. A later field replaces an earlier one of the same name.
pub fn join(objects: impl IntoIterator<Item = Value>) -> Value {
    let mut joined = Map::new();
    for object in objects {
        if let Value::Object(fields) = object {
            joined.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
    }
    Value::Object(joined)
}

impl AuditLog {
    /// Appends one entry, with the fields of `details` and of `origin`. Null fields are left out.
    pub fn record(&self, event: AuditEvent, origin: &Origin, details: Masked<Value>) -> Result<()> {
        let fields = join([details.into_inner(), serde_json::to_value(origin)?]);
        let written = block_in_place(|| {
            let _guard = self.write_lock.lock();
            // Readers rely on the time being the first field.
            let header = json!({"time": crate::time::now(), "id": crate::ids::new_id(), "event": event});
            self.append(&inert_json(&join([header, fields]).to_string()))
        });
        written.context("the audit log cannot be written, and nothing runs without it")
    }

    /// Waits until the entries so far are on the disk.
    pub fn sync(&self) -> Result<()> {
        open_private(&self.current())?
            .sync_data()
            .with_context(|| format!("cannot sync {}", self.current().display()))
    }

    /// The file is opened for each entry, so that no entry goes to a file that has been moved or removed.
    fn append(&self, line: &str) -> Result<()> {
        let mut file = open_private(&self.current())?;
        let length = file.metadata()?.len();
        if length > MAX_FILE_BYTES {
            return self.rotate_and_append(&file, line);
        }

        let separator = if ends_mid_line(&file, length)? { "\n" } else { "" };
        file.write_all(format!("{separator}{line}\n").as_bytes())
            .with_context(|| self.current().display().to_string())
    }

    fn rotate_and_append(&self, full_file: &File, line: &str) -> Result<()> {
        full_file.sync_data()?;
        let time = crate::time::now().replace(':', "");
        fs::rename(
            self.current(),
            self.dir.join(format!("{ROTATED_PREFIX}{time}{EXTENSION}")),
        )?;
        self.append(line)?;
        File::open(&self.dir)?.sync_all()?;
        Ok(())
    }
}

/// Whether a crash or a full disk has cut off the file's last line.
fn ends_mid_line(file: &File, length: u64) -> Result<bool> {
    if length == 0 {
        return Ok(false);
    }
    let mut last_byte = [0];
    file.read_exact_at(&mut last_byte, length - 1)?;
    Ok(last_byte != *b"\n")
}
