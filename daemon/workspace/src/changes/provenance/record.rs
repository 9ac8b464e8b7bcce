//! The stored record of which command generated which file in a workspace.
//!
//! The file has one row for each generated file. A row is four little-endian `u64`s: the hash of the path, and then the
//! fields of [`Origin`] in order.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::changes::disk::files::{create_parent_dirs, remove_tree};

/// A record with more rows is discarded. Rows are never removed, so it would otherwise grow without limit.
const MAX_ROWS: usize = 500_000;

/// Where a generated file came from.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The file's [`version_of`] when it was generated.
    pub version: u64,
    /// A hash of the command that generated the file.
    pub command: u64,
    /// The file replaced an unproven one, so it may be that file with an edit.
    pub may_be_hand_made: bool,
}

pub struct Record {
    file: PathBuf,
    /// The origins by the hash of their path. They are read on first use.
    origins: Option<HashMap<u64, Origin>>,
    is_modified: bool,
}

impl Record {
    pub fn new(file: PathBuf) -> Self {
        Self {
            file,
            origins: None,
            is_modified: false,
        }
    }

    /// Returns `None` if the file is unknown, or has changed since it was generated.
    pub fn origin_of(&mut self, file: &Path, metadata: &Metadata) -> Option<Origin> {
        let origin = *self.origins().get(&path_hash(file))?;
        (origin.version == version_of(metadata)).then_some(origin)
    }

    pub fn insert(&mut self, file: &Path, origin: Origin) {
        self.origins().insert(path_hash(file), origin);
        self.is_modified = true;
    }

    /// Writes the record without syncing it. Losing it only means that undo saves more files.
    pub fn save(&self) -> io::Result<()> {
        let Some(origins) = &self.origins else {
            return Ok(());
        };
        if !self.is_modified {
            return Ok(());
        }

        let mut bytes = Vec::new();
        for (path_hash, origin) in origins {
            let row = [
                *path_hash,
                origin.version,
                origin.command,
                origin.may_be_hand_made.into(),
            ];
            bytes.extend(row.map(u64::to_le_bytes).as_flattened());
        }
        create_parent_dirs(&self.file)?;
        // ext4 flushes a file that is overwritten in place, which is slow.
        remove_tree(&self.file)?;
        fs::write(&self.file, bytes)
    }

    fn origins(&mut self) -> &mut HashMap<u64, Origin> {
        self.origins.get_or_insert_with(|| read_origins(&self.file))
    }
}

fn read_origins(file: &Path) -> HashMap<u64, Origin> {
    let bytes = fs::read(file).unwrap_or_default();
    let (numbers, _) = bytes.as_chunks::<8>();
    let (rows, _) = numbers.as_chunks::<4>();
    if rows.len() > MAX_ROWS {
        return HashMap::new();
    }

    let mut origins = HashMap::with_capacity(rows.len());
    for row in rows {
        let [path_hash, version, command, may_be_hand_made] = row.map(u64::from_le_bytes);
        let origin = Origin {
            version,
            command,
            may_be_hand_made: may_be_hand_made != 0,
        };
        origins.insert(path_hash, origin);
    }
    origins
}

/// A hash of a file's size and modification time, which stays the same when the file is moved or copied into place.
pub fn version_of(metadata: &Metadata) -> u64 {
    let numbers = [metadata.len() as i64, metadata.mtime(), metadata.mtime_nsec()];
    short_hash(numbers.map(i64::to_le_bytes).as_flattened())
}

fn path_hash(path: &Path) -> u64 {
    short_hash(path.as_os_str().as_encoded_bytes())
}

/// The first eight bytes of the BLAKE3 hash.
pub fn short_hash(bytes: &[u8]) -> u64 {
    let hash = blake3::hash(bytes);
    let (chunks, _) = hash.as_bytes().as_chunks();
    u64::from_le_bytes(chunks[0])
}
