//! The form in which changes travel: a list of entries, each file's followed by its content.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::record::{Digest, FileState};

/// Walks recurse, so this also bounds their stack.
pub const MAX_DEPTH: usize = 256;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4096;
/// No piece is larger, whether it is an entry or a part of a file.
const MAX_PIECE_BYTES: usize = 64 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the root.
    pub path: OsString,
    pub change: Change,
}

/// A directory comes before what is in it. Times are in nanoseconds since 1970, by the daemon's clock.
#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    Removed,
    Dir {
        mode: u32,
    },
    File {
        mode: u32,
        modified: i64,
        /// Git tracks the file, and the other side has had another version of it.
        is_source: bool,
    },
    Link {
        target: OsString,
    },
    /// The file has its old content, with a new time.
    Dated {
        modified: i64,
        is_source: bool,
    },
    /// The sender has this file or link, and is not sending it.
    Listed(FileState),
    /// Whether the sender has a folder of its own here.
    Own(bool),
}

impl Entry {
    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        write_piece(output, &postcard::to_stdvec(self).map_err(io::Error::other)?)
    }

    /// `None` at the end of the list. The entry's path is sure to lead below the root, by names alone.
    pub fn read(input: &mut impl Read) -> io::Result<Option<Self>> {
        let mut piece = Vec::new();
        read_piece(input, &mut piece)?;
        if piece.is_empty() {
            return Ok(None);
        }
        let entry: Self = postcard::from_bytes(&piece).map_err(|_| invalid("an entry that cannot be read"))?;
        let mut names = entry.path.as_bytes().split(|byte| *byte == b'/');
        let is_plain_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        if names.clone().count() > MAX_DEPTH || !names.all(is_plain_name) {
            return Err(invalid(format!("a path outside the workspace, {:?}", entry.path)));
        }
        if entry.path.len() > MAX_PATH_BYTES || entry.dir_and_name().1.len() > MAX_NAME_BYTES {
            return Err(invalid("too long a path"));
        }
        Ok(Some(entry))
    }

    /// The path of the directory, and the name in it.
    pub fn dir_and_name(&self) -> (&Path, &OsStr) {
        let path = Path::new(&self.path);
        (
            path.parent().unwrap_or(Path::new("")),
            path.file_name().unwrap_or_default(),
        )
    }
}

/// Ends a list of entries, or a file's content.
pub fn write_end(output: &mut impl Write) -> io::Result<()> {
    write_piece(output, &[])
}

/// Returns the content's digest and size.
pub fn write_content(
    output: &mut impl Write,
    mut content: impl Read,
    sent_bytes: &AtomicU64,
) -> io::Result<(Digest, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut piece = Vec::with_capacity(MAX_PIECE_BYTES);
    loop {
        piece.clear();
        (&mut content).take(MAX_PIECE_BYTES as u64).read_to_end(&mut piece)?;
        write_piece(output, &piece)?;
        if piece.is_empty() {
            return Ok((Digest::of(&hasher), hasher.count()));
        }
        hasher.update(&piece);
        sent_bytes.fetch_add(piece.len() as u64, Ordering::Relaxed);
    }
}

/// Returns the content's digest and size. Past `max_bytes`, the error's kind is `FileTooLarge`.
pub fn read_content(input: &mut impl Read, mut file: impl Write, max_bytes: u64) -> io::Result<(Digest, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut piece = Vec::new();
    loop {
        read_piece(input, &mut piece)?;
        if piece.is_empty() {
            return Ok((Digest::of(&hasher), hasher.count()));
        }
        if hasher.update(&piece).count() > max_bytes {
            return Err(ErrorKind::FileTooLarge.into());
        }
        file.write_all(&piece)?;
    }
}

pub fn invalid(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the other side sent {what}"))
}

fn write_piece(output: &mut impl Write, piece: &[u8]) -> io::Result<()> {
    output.write_all(&(piece.len() as u32).to_le_bytes())?;
    output.write_all(piece)
}

fn read_piece(input: &mut impl Read, piece: &mut Vec<u8>) -> io::Result<()> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_PIECE_BYTES {
        return Err(invalid("too large a piece"));
    }
    piece.resize(length, 0);
    input.read_exact(piece)
}
