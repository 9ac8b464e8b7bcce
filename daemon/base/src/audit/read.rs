//! Reads the audit log, across all of its files. This can take long, so do it on a blocking thread.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use devhelp_proto::home::open_private;
use memchr::memmem::Finder;

use super::reverse_reader::ReverseReader;
use super::{AuditLog, EXTENSION, Filter, ROTATED_PREFIX};

const READ_BUFFER_BYTES: usize = 256 << 10;

/// A search ends after this many lines in a row that are too old. One such line is not enough, because a clock that
/// is set back puts older times after newer ones.
const MAX_OLD_LINES_IN_A_ROW: u32 = 10_000;

#[derive(Default)]
pub struct Page {
    /// The matching lines, oldest first.
    pub entries: Vec<String>,
    /// How many damaged lines the search passed.
    pub unreadable: u32,
}

impl AuditLog {
    /// Visits every line of every file, holding only one line in memory at a time.
    pub fn for_each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        let mut line = Vec::new();
        for file in self.files_newest_first()? {
            let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, file?);
            while reader.read_until(b'\n', &mut line)? > 0 {
                visit(&String::from_utf8_lossy(&line));
                line.clear();
            }
        }
        Ok(())
    }

    /// The newest `limit` entries that match. The log is read from its end, and only as far back as needed.
    pub fn newest(&self, limit: usize, filter: &Filter) -> Result<Page> {
        let mut search = Search::new(limit, filter);
        for file in self.files_newest_first()? {
            let mut reader = ReverseReader::new(file?)?;
            while let Some(chunk) = reader.previous_chunk()? {
                search.scan_chunk(&chunk);
                if search.is_done() {
                    return Ok(search.into_page());
                }
            }
        }
        Ok(search.into_page())
    }

    fn files_newest_first(&self) -> Result<impl Iterator<Item = Result<File>> + use<>> {
        // The listing and the opening share one lock, so that a rotation between them cannot hide a file.
        let _guard = self.write_lock.lock();
        let rotated_paths = self.rotated_paths_oldest_first()?;
        let current = open_private(&self.current());

        let rotated = rotated_paths
            .into_iter()
            .rev()
            .map(|path| File::open(&path).with_context(|| format!("cannot read {}", path.display())));
        Ok(std::iter::once(current).chain(rotated))
    }

    fn rotated_paths_oldest_first(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(&self.dir)?.flatten() {
            if let Some(name) = entry.file_name().to_str()
                && name.starts_with(ROTATED_PREFIX)
                && name.ends_with(EXTENSION)
            {
                paths.push(entry.path());
            }
        }
        paths.sort();
        Ok(paths)
    }
}

/// A search from the newest line to the oldest.
struct Search<'a> {
    limit: usize,
    filter: &'a Filter,
    required_texts: Vec<Finder<'static>>,
    matches_newest_first: Vec<String>,
    unreadable: u32,
    old_lines_in_a_row: u32,
}

impl<'a> Search<'a> {
    fn new(limit: usize, filter: &'a Filter) -> Self {
        let required_texts = filter
            .required_texts()
            .iter()
            .map(|text| Finder::new(text).into_owned())
            .collect();
        Self {
            limit,
            filter,
            required_texts,
            matches_newest_first: Vec::new(),
            unreadable: 0,
            old_lines_in_a_row: 0,
        }
    }

    fn is_done(&self) -> bool {
        self.matches_newest_first.len() == self.limit || self.old_lines_in_a_row > MAX_OLD_LINES_IN_A_ROW
    }

    fn may_match(&self, text: &[u8]) -> bool {
        self.required_texts.iter().all(|finder| finder.find(text).is_some())
    }

    fn scan_chunk(&mut self, chunk: &[u8]) {
        // With `since`, no chunk is skipped, because the times of its lines decide when the search ends.
        if self.filter.since.is_none() && !self.may_match(chunk) {
            self.unreadable += count_truncated_lines(chunk);
            return;
        }
        for line in String::from_utf8_lossy(chunk).lines().rev() {
            if self.is_done() {
                return;
            }
            if !line.trim().is_empty() {
                self.scan_line(line);
            }
        }
    }

    fn scan_line(&mut self, line: &str) {
        if self.filter.is_too_old(line) {
            self.old_lines_in_a_row += 1;
            return;
        }
        self.old_lines_in_a_row = 0;

        if !self.may_match(line.as_bytes()) {
            if is_truncated(line.as_bytes()) {
                self.unreadable += 1;
            }
            return;
        }
        match serde_json::from_str(line) {
            Ok(entry) if self.filter.matches(&entry) => self.matches_newest_first.push(line.to_owned()),
            Ok(_) => {}
            Err(_) => self.unreadable += 1,
        }
    }

    fn into_page(self) -> Page {
        let mut entries = self.matches_newest_first;
        entries.reverse();
        Page {
            entries,
            unreadable: self.unreadable,
        }
    }
}

/// A truncated line counts as unreadable even if it does not match, since it may have lost the part that would.
fn is_truncated(line: &[u8]) -> bool {
    line.trim_ascii_end().last().is_some_and(|last| *last != b'}')
}

fn count_truncated_lines(chunk: &[u8]) -> u32 {
    let mut count = 0;
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', chunk).chain([chunk.len()]) {
        if is_truncated(&chunk[start..end]) {
            count += 1;
        }
        start = end + 1;
    }
    count
}
