//! `audit.jsonl`: one line for each thing that was requested, decided or done.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use devhelp_proto::home::open_private;
use devhelp_proto::text::inert_json;
use memchr::memmem::Finder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::task::block_in_place;

use crate::masked::Masked;

/// A full file gets a dated name, and is never deleted.
const LARGEST_FILE: u64 = 16 << 20;

/// A clock that is set back puts older times after newer ones.
const MOST_OUT_OF_ORDER: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditEvent {
    Requested,
    Asked,
    Answered,
    Started,
    Finished,
    Refused,
    /// Changes reached the workspace.
    Applied,
    /// Build output was kept without a question.
    Kept,
    Granted,
    Revoked,
    Trusted,
    Downloading,
    /// The builtin model found no task for a request.
    Unmatched,
}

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
    /// For what the user does outside any turn.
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

pub struct AuditLog {
    dir: PathBuf,
    writing: Mutex<()>,
}

#[derive(Default)]
pub struct Page {
    /// Oldest first.
    pub entries: Vec<String>,
    pub unreadable: u32,
}

/// Times are as they are logged, so that they compare as text.
#[derive(Default)]
pub struct Filter {
    pub since: Option<String>,
    pub until: Option<String>,
    pub session: Option<String>,
    pub task: Option<String>,
    pub decision: Option<Decision>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approved,
    Refused,
}

#[derive(Deserialize)]
struct Entry {
    time: String,
    event: String,
    by: Option<String>,
    session: Option<String>,
    task: Option<String>,
}

impl AuditLog {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            writing: Mutex::new(()),
        }
    }

    pub fn current(&self) -> PathBuf {
        self.dir.join("audit.jsonl")
    }

    /// Appends one entry, with the fields of `details` and of `origin`. Null fields are left out.
    pub fn record(&self, event: AuditEvent, origin: &Origin, details: Masked<Value>) -> Result<()> {
        let fields = join([details.into_inner(), serde_json::to_value(origin)?]);
        let written = block_in_place(|| {
            let _in_order = self.writing.lock();
            let start = json!({"time": crate::time::now(), "id": crate::ids::new_id(), "event": event});
            self.append(&inert_json(&join([start, fields]).to_string()))
        });
        written.context("the audit log cannot be written, and nothing runs without it")
    }

    /// Opened each time, so that a log that was moved or removed is never written into the void.
    fn append(&self, line: &str) -> Result<()> {
        let mut file = open_private(&self.current())?;
        let length = file.metadata()?.len();
        if length > LARGEST_FILE {
            file.sync_data()?;
            fs::rename(
                self.current(),
                self.dir
                    .join(format!("audit-{}.jsonl", crate::time::now().replace(':', ""))),
            )?;
            self.append(line)?;
            return Ok(File::open(&self.dir)?.sync_all()?);
        }
        let mut last = *b"\n";
        if let Some(end) = length.checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        let after_torn_line = if last == *b"\n" { "" } else { "\n" };
        file.write_all(format!("{after_torn_line}{line}\n").as_bytes())
            .with_context(|| self.current().display().to_string())
    }

    pub fn sync(&self) -> Result<()> {
        open_private(&self.current())?
            .sync_data()
            .with_context(|| format!("cannot sync {}", self.current().display()))
    }

    /// Newest first. The current one is opened together with the listing, so that a rotation cannot hide it.
    fn files(&self) -> Result<impl Iterator<Item = Result<File>> + use<>> {
        let _steady = self.writing.lock();
        let names = fs::read_dir(&self.dir)?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut full: Vec<PathBuf> = names
            .filter(|name| name.starts_with("audit-") && name.ends_with(".jsonl"))
            .map(|name| self.dir.join(name))
            .collect();
        full.sort();
        let open = |path: PathBuf| File::open(&path).with_context(|| format!("cannot read {}", path.display()));
        Ok([open_private(&self.current())]
            .into_iter()
            .chain(full.into_iter().rev().map(open)))
    }

    /// In constant memory.
    pub fn for_each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        for file in self.files()? {
            let (mut reader, mut line) = (BufReader::with_capacity(256 << 10, file?), Vec::new());
            while reader.read_until(b'\n', &mut line)? > 0 {
                visit(&String::from_utf8_lossy(&line));
                line.clear();
            }
        }
        Ok(())
    }

    /// Reads from the end, and only as far back as the page reaches.
    pub fn newest(&self, limit: usize, filter: &Filter) -> Result<Page> {
        let (mut page, mut older) = (Page::default(), 0);
        let refused = matches!(filter.decision, Some(Decision::Refused)).then_some("refused");
        let marks = filter
            .session
            .as_deref()
            .into_iter()
            .chain(filter.task.as_deref())
            .chain(refused);
        let marks: Vec<Finder> = marks
            .map(|mark| Finder::new(&Value::from(mark).to_string()).into_owned())
            .collect();
        let has_marks = |bytes: &[u8]| marks.iter().all(|mark| mark.find(bytes).is_some());
        'files: for file in self.files()? {
            let mut file = Backwards::new(file?)?;
            while let Some(lines) = file.earlier_lines()? {
                if filter.since.is_none() && !has_marks(&lines) {
                    page.unreadable += count_torn(&lines);
                    continue;
                }
                for line in String::from_utf8_lossy(&lines)
                    .lines()
                    .rev()
                    .filter(|line| !line.trim().is_empty())
                {
                    let time = line
                        .strip_prefix(r#"{"time":""#)
                        .and_then(|rest| rest.split('"').next());
                    let is_older = time.is_some_and(|time| filter.since.as_deref().is_some_and(|since| time < since));
                    older = if is_older { older + 1 } else { 0 };
                    if !is_older && has_marks(line.as_bytes()) {
                        match serde_json::from_str(line) {
                            Ok(entry) => page.entries.extend(filter.admits(&entry).then(|| line.to_owned())),
                            Err(_) => page.unreadable += 1,
                        }
                    } else if !is_older {
                        page.unreadable += u32::from(is_torn(line.as_bytes()));
                    }
                    if page.entries.len() == limit || older > MOST_OUT_OF_ORDER {
                        break 'files;
                    }
                }
            }
        }
        page.entries.reverse();
        Ok(page)
    }
}

/// Such a line may have lost the very part that a filter looks for.
fn is_torn(line: &[u8]) -> bool {
    line.trim_ascii_end().last().is_some_and(|last| *last != b'}')
}

fn count_torn(lines: &[u8]) -> u32 {
    let (ends, mut start) = (memchr::memchr_iter(b'\n', lines).chain([lines.len()]), 0);
    ends.map(|end| u32::from(is_torn(&lines[std::mem::replace(&mut start, end + 1)..end])))
        .sum()
}

/// Reads a file from its end, many whole lines at a time.
struct Backwards {
    file: File,
    unread: u64,
}

impl Backwards {
    fn new(file: File) -> Result<Self> {
        Ok(Self {
            unread: file.metadata()?.len(),
            file,
        })
    }

    fn earlier_lines(&mut self) -> Result<Option<Vec<u8>>> {
        let mut size = 64 << 10;
        while self.unread > 0 {
            let start = self.unread.saturating_sub(size);
            let mut bytes = vec![0; (self.unread - start) as usize];
            self.file.read_exact_at(&mut bytes, start)?;
            let first_line = memchr::memchr(b'\n', &bytes[..bytes.len() - 1]).map(|end| end + 1);
            if let Some(first_line) = first_line.filter(|_| start > 0).or((start == 0).then_some(0)) {
                self.unread = start + first_line as u64;
                bytes.drain(..first_line);
                return Ok(Some(bytes));
            }
            size *= 2;
        }
        Ok(None)
    }
}

impl Filter {
    fn admits(&self, entry: &Entry) -> bool {
        let events: &[&str] = match self.decision {
            Some(Decision::Approved) => &["started", "applied", "granted", "trusted"],
            Some(Decision::Refused) => &["refused"],
            None => &[&entry.event],
        };
        let needed_no_decision = self.decision.is_some() && entry.by.as_deref() == Some("sandbox");
        events.contains(&entry.event.as_str())
            && !needed_no_decision
            && self.until.as_ref().is_none_or(|until| entry.time <= *until)
            && (self.session.is_none() || self.session == entry.session)
            && (self.task.is_none() || self.task == entry.task)
    }
}
