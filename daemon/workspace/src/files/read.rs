//! The `read` tool: shows a page of a file as numbered lines, a page of a directory's entries, or an image.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use devhelp_base::files::open_regular;
use devhelp_proto::exit::BadInput;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edit::version_of;
use super::{FileOpOutput, image, mask_and_truncate};
use crate::view::View;

const MAX_PAGE_LINES: usize = 500;
const MAX_PAGE_BYTES: usize = 48 << 10;
const MAX_SHOWN_LINE_BYTES: usize = 2000;
/// More of a line is read than is shown, so that a secret that crosses the cut is whole when it is masked.
const MAX_READ_LINE_BYTES: u64 = 64 << 10;
/// This much of the start of a file is checked for binary content and for private keys.
const BUFFER_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[serde(alias = "file_path")]
    pub path: String,
    #[schemars(description = "The first line, from 1")]
    offset: Option<usize>,
    limit: Option<usize>,
}

/// The lines of a file, or the entries of a directory, to show.
#[derive(Clone, Copy)]
struct Page {
    /// The number of the first line, counted from 1.
    first: usize,
    max_lines: usize,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if let Some(line) = self.offset {
            write!(f, ":{line}")?;
        }
        Ok(())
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

    /// The number of the last line that could be shown.
    pub fn last_line(&self) -> usize {
        let page = self.page();
        page.first.saturating_add(page.max_lines - 1)
    }

    fn page(&self) -> Page {
        Page {
            first: self.offset.unwrap_or(1).max(1),
            max_lines: self.limit.unwrap_or(MAX_PAGE_LINES).clamp(1, MAX_PAGE_LINES),
        }
    }
}

pub fn read(view: &View, arguments: Arguments) -> Result<FileOpOutput, BadInput> {
    let path = view.resolve(&arguments.path)?;
    // The version is taken first, so that a change during the read makes it stale.
    let version = version_of(view, &path);
    let result = if view.tree.is_dir(&path) {
        read_dir(view, &path, arguments.page()).map(FileOpOutput::from)
    } else {
        read_file(view, &path, arguments.page())
    };
    let output = result.map_err(|error| BadInput(format!("cannot read {}: {error}", arguments.path)))?;
    Ok(FileOpOutput {
        file: version,
        ..output
    })
}

/// Shows a page of `text` as if it were the content of a file.
pub fn page_of(view: &View, text: &str, arguments: &Arguments) -> io::Result<String> {
    numbered_lines(view, text.as_bytes(), arguments.page())
}

fn read_file(view: &View, path: &Path, page: Page) -> io::Result<FileOpOutput> {
    let stored = view.tree.locate(path).ok_or(io::ErrorKind::NotFound)?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, open_regular(&stored)?);
    if let Some(media_type) = image::media_type(reader.fill_buf()?) {
        return image::read(reader, media_type);
    }
    if reader.buffer().contains(&0) {
        return Err(io::Error::other("it is a binary file"));
    }
    view.masker.learn_private_keys(reader.buffer());
    numbered_lines(view, reader, page).map(FileOpOutput::from)
}

fn numbered_lines(view: &View, mut reader: impl BufRead, page: Page) -> io::Result<String> {
    if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    let mut number = 1;
    while number < page.first && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }

    let mut output = String::new();
    let mut line = Vec::new();
    while !reader.fill_buf()?.is_empty() {
        if number - page.first == page.max_lines || output.len() > MAX_PAGE_BYTES {
            output += &format!("[more follows: read on with offset {number}]");
            return Ok(output);
        }
        line.clear();
        reader.by_ref().take(MAX_READ_LINE_BYTES).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        output += &format!("{number}\t{}\n", mask_and_truncate(view, &line, MAX_SHOWN_LINE_BYTES));
        number += 1;
    }

    if output.is_empty() {
        return Ok(format!("[the file has {} lines]", number - 1));
    }
    Ok(output)
}

fn read_dir(view: &View, dir: &Path, page: Page) -> io::Result<String> {
    let mut lines = Vec::new();
    for (name, kind) in view.tree.list(dir)? {
        if view.shows(&dir.join(&name), kind.is_dir()) {
            let suffix = if kind.is_dir() { "/" } else { "" };
            lines.push(format!("{}{suffix}\n", name.to_string_lossy()));
        }
    }
    lines.sort();

    let total = lines.len();
    let next = page.first.saturating_add(page.max_lines);
    let mut output: String = lines.into_iter().skip(page.first - 1).take(page.max_lines).collect();
    if total >= next {
        output += &format!("[{total} entries: read on with offset {next}]");
    } else if output.is_empty() {
        output = format!("[the directory has {total} entries]");
    }
    Ok(output)
}
