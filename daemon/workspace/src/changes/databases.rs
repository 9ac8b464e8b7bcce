//! Recognises database files and their side files, such as a write-ahead log.
//!
//! A database and its side files must be treated as one unit, because a new log commits rows to the main file.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;

use super::disk::files::exists;

const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const SQLITE_LOG_SUFFIX: &str = "-wal";
const SQLITE_LOG_INDEX_SUFFIX: &str = "-shm";
/// The suffixes that SQLite and DuckDB add to a database's name for its side files.
const SIDE_FILE_SUFFIXES: [&str; 4] = [SQLITE_LOG_SUFFIX, SQLITE_LOG_INDEX_SUFFIX, "-journal", ".wal"];

/// The offset and the magic number of each known format.
const MAGIC_NUMBERS: [(usize, &[u8]); 6] = [
    (0, SQLITE_MAGIC),
    (8, b"DUCK"),              // DuckDB
    (0, b"H:2,"),              // H2
    (16, b"\xde\xc0\xef\xbe"), // LMDB
    (16, b"\xed\xda\x0c\xed"), // bbolt
    (0, b"REDIS0"),
];
const HEADER_BYTES: usize = 20;
const MIN_PAGE_BYTES: u64 = 512;

/// Whether `path` is a database's main file. Side files count as evidence, since an encrypted database has no magic
/// number.
pub fn is_database(path: &Path) -> bool {
    let Ok(mut file) = open_regular(path) else {
        return false;
    };
    let mut header = [0; HEADER_BYTES];
    if file.read_exact(&mut header).is_ok() && has_magic_number(&header) {
        return true;
    }
    side_files_of(path).any(|side_file| exists(&side_file))
}

fn has_magic_number(header: &[u8; HEADER_BYTES]) -> bool {
    MAGIC_NUMBERS
        .iter()
        .any(|(offset, magic)| header[*offset..].starts_with(magic))
}

pub fn is_sqlite(path: &Path) -> bool {
    let mut header = [0; HEADER_BYTES];
    let is_read = open_regular(path).is_ok_and(|mut file| file.read_exact(&mut header).is_ok());
    is_read && header.starts_with(SQLITE_MAGIC)
}

/// This is quick enough to call for every file of a build. Most databases consist of whole pages, so few files need
/// to be opened.
pub fn is_main_or_side_file(file: &Path, metadata: &Metadata) -> bool {
    let is_redis_dump = file.extension().is_some_and(|extension| extension == "rdb");
    let may_be_main = metadata.len().is_multiple_of(MIN_PAGE_BYTES) || is_redis_dump;
    main_file_of(file).is_some() || (may_be_main && is_database(file))
}

/// If `path` is named like a side file of an existing file, returns that file.
pub fn main_file_of(path: &Path) -> Option<PathBuf> {
    let bytes = path.as_os_str().as_bytes();
    let without_suffix = SIDE_FILE_SUFFIXES
        .iter()
        .find_map(|suffix| bytes.strip_suffix(suffix.as_bytes()))?;
    let main = PathBuf::from(OsStr::from_bytes(without_suffix));
    main.is_file().then_some(main)
}

/// The main file of the database that `path` is, or is a side file of.
pub fn database_of(path: &Path) -> Option<PathBuf> {
    if let Some(main) = main_file_of(path) {
        return Some(main);
    }
    is_database(path).then(|| path.to_owned())
}

/// Every path that a side file of `main` could have, whether or not it exists.
pub fn side_files_of(main: &Path) -> impl Iterator<Item = PathBuf> {
    SIDE_FILE_SUFFIXES.iter().map(move |suffix| with_suffix(main, suffix))
}

/// Every path that could hold data of the database, whether or not it exists. The log index holds none.
pub fn data_files_of(main: &Path) -> impl Iterator<Item = PathBuf> {
    side_files_of(main)
        .chain([main.to_owned()])
        .filter(|file| !is_log_index(file))
}

/// The path of SQLite's write-ahead log for `main`.
pub fn log_of(main: &Path) -> PathBuf {
    with_suffix(main, SQLITE_LOG_SUFFIX)
}

pub fn is_log(path: &Path) -> bool {
    has_suffix(path, SQLITE_LOG_SUFFIX)
}

/// SQLite can rebuild the log index from the log, and writes to the index even when it only reads the database.
pub fn is_log_index(path: &Path) -> bool {
    has_suffix(path, SQLITE_LOG_INDEX_SUFFIX)
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.as_os_str().as_bytes().ends_with(suffix.as_bytes())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
