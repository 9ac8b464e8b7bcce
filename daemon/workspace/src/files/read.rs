//! `read`: a page of a file as numbered lines, or of a directory.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use devhelp_base::files::open_regular;
use devhelp_proto::exit::BadInput;
use serde::{Deserialize, Serialize};

use super::shortened;
use crate::files::FileOpOutput;
use crate::files::edit::version_of;
use crate::view::View;

const MOST_LINES: usize = 500;
const MOST_BYTES: usize = 48 << 10;
const LONGEST_LINE: usize = 2000;
/// Read past the part shown, so that a secret across the cut is whole when it is masked.
const LONGEST_LINE_READ: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.path,
            self.offset.map(|line| format!(":{line}")).unwrap_or_default()
        )
    }
}

impl Arguments {
    pub fn first_page(path: String) -> Self {
        Self {
            path,
            offset: None,
            limit: None,
        }
    }

    pub fn last_line(&self) -> usize {
        let (first, limit) = self.range();
        first.saturating_add(limit - 1)
    }

    /// The first line, and how many.
    fn range(&self) -> (usize, usize) {
        (
            self.offset.unwrap_or(1).max(1),
            self.limit.unwrap_or(MOST_LINES).clamp(1, MOST_LINES),
        )
    }
}

pub fn read(view: &View, arguments: Arguments) -> Result<FileOpOutput, BadInput> {
    let (path, range) = (view.resolve(&arguments.path)?, arguments.range());
    // Taken first, so that a change during the read makes it stale.
    let file = version_of(view, &path);
    let page = if path.is_dir() {
        list(view, &path, range)
    } else {
        page_of_file(view, &path, range)
    };
    Ok(FileOpOutput {
        text: page.map_err(|error| BadInput(format!("cannot read {}: {error}", arguments.path)))?,
        file,
    })
}

pub fn page_of(view: &View, text: &str, arguments: &Arguments) -> io::Result<String> {
    numbered_lines(view, text.as_bytes(), arguments.range())
}

fn page_of_file(view: &View, path: &Path, range: (usize, usize)) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(64 << 10, open_regular(path)?);
    if reader.fill_buf()?.contains(&0) {
        return Err(io::Error::other("it is a binary file"));
    }
    view.masker.learn_keys(reader.buffer());
    numbered_lines(view, reader, range)
}

fn numbered_lines(view: &View, mut reader: impl BufRead, (first, limit): (usize, usize)) -> io::Result<String> {
    if reader.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        reader.consume('\u{feff}'.len_utf8());
    }
    let mut number = 1;
    while number < first && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }
    let (mut page, mut line) = (String::new(), Vec::new());
    while !reader.fill_buf()?.is_empty() {
        if number - first == limit || page.len() > MOST_BYTES {
            return Ok(page + &format!("[more follows: read on with offset {number}]"));
        }
        line.clear();
        reader.by_ref().take(LONGEST_LINE_READ).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        page += &format!("{number}\t{}\n", shortened(view, &line, LONGEST_LINE));
        number += 1;
    }
    Ok(if page.is_empty() {
        format!("[the file has {} lines]", number - 1)
    } else {
        page
    })
}

fn list(view: &View, dir: &Path, (first, limit): (usize, usize)) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(dir)? {
        let entry = entry?;
        let is_dir = entry.file_type()?.is_dir();
        if view.shows(&entry.path(), is_dir) {
            names.push(format!(
                "{}{}\n",
                entry.file_name().to_string_lossy(),
                if is_dir { "/" } else { "" }
            ));
        }
    }
    names.sort();
    let page: String = names.iter().skip(first - 1).take(limit).map(String::as_str).collect();
    let next = first.saturating_add(limit);
    Ok(match names.len() {
        total if total >= next => page + &format!("[{total} entries: read on with offset {next}]"),
        total if page.is_empty() => format!("[the directory has {total} entries]"),
        _ => page,
    })
}
