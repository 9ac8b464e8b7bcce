//! `audit.jsonl`: one line for each thing that was requested, decided or done.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use devhelp_proto::home::open_private;
use devhelp_proto::text::inert_json;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

pub struct AuditLog {
    path: PathBuf,
    writing: Mutex<()>,
}

#[derive(Default)]
pub struct Page {
    /// Oldest first.
    pub entries: Vec<String>,
    pub unreadable: u32,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, writing: Mutex::new(()) }
    }

    /// Appends one entry with the fields of all `parts`. Null fields are left out.
    pub fn record(&self, event: &str, parts: impl IntoIterator<Item = Value>) -> Result<()> {
        let _in_order = self.writing.lock();
        let mut entry = Map::new();
        entry.insert("time".into(), crate::now().into());
        entry.insert("id".into(), crate::new_id().into());
        entry.insert("event".into(), event.into());
        for part in parts {
            if let Value::Object(fields) = part {
                entry.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
            }
        }
        self.append(&inert_json(&Value::Object(entry).to_string()))
            .context("the audit log cannot be written, and nothing runs without it")
    }

    /// Opened each time, so that a log that was moved or removed is never written into the void.
    fn append(&self, line: &str) -> Result<()> {
        let mut file = open_private(&self.path)?;
        let mut last = *b"\n";
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        let after_torn_line = if last == *b"\n" { "" } else { "\n" };
        file.write_all(format!("{after_torn_line}{line}\n").as_bytes()).with_context(|| self.path.display().to_string())
    }

    pub fn sync(&self) -> Result<()> {
        open_private(&self.path)?.sync_data().with_context(|| format!("cannot sync {}", self.path.display()))
    }

    /// Oldest first, in constant memory.
    pub fn for_each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        let (mut reader, mut line) = (BufReader::with_capacity(256 << 10, open_private(&self.path)?), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            visit(&String::from_utf8_lossy(&line));
            line.clear();
        }
        Ok(())
    }

    /// Reads from the end, so that a page costs the same in a log of any length.
    pub fn newest(&self, limit: usize) -> Result<Page> {
        let mut page = Page::default();
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(page),
            file => file.with_context(|| format!("cannot read {}", self.path.display()))?,
        };
        for line in rev_lines::RawRevLines::with_capacity(64 << 10, file) {
            match String::from_utf8(line?) {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) if line.starts_with('{') && serde_json::from_str::<IgnoredAny>(&line).is_ok() => {
                    page.entries.push(line);
                }
                _ => page.unreadable += 1,
            }
            if page.entries.len() == limit {
                break;
            }
        }
        page.entries.reverse();
        Ok(page)
    }
}
