//! A database and its side files are one thing: a new write-ahead log commits rows to the file beside it.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;

use super::{Change, files};

/// SQLite's, and DuckDB's.
const SIDE_ENDINGS: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];

/// Where a format's mark stands in its file, and the mark: SQLite, DuckDB, H2, LMDB, bbolt and Redis.
const MARKS: [(usize, &[u8]); 6] = [
    (0, b"SQLite format 3\0"),
    (8, b"DUCK"),
    (0, b"H:2,"),
    (16, b"\xde\xc0\xef\xbe"),
    (16, b"\xed\xda\x0c\xed"),
    (0, b"REDIS0"),
];

/// Known by its content, or by the side files beside it, since an encrypted one has no mark.
pub fn is_database(path: &Path) -> bool {
    let mut start = [0; 20];
    let Ok(mut file) = open_regular(path) else { return false };
    let has_start = file.read_exact(&mut start).is_ok();
    (has_start && MARKS.iter().any(|(at, mark)| start[*at..].starts_with(mark)))
        || side_files_of(path).any(|side| files::exists(&side))
}

/// Quick enough for every file of a build: a database is made of whole pages, so few files need opening.
pub fn is_part_of_one(file: &Path, metadata: &Metadata) -> bool {
    let may_be_main = metadata.len().is_multiple_of(512) || file.extension().is_some_and(|ending| ending == "rdb");
    main_file_of(file).is_some() || (may_be_main && is_database(file))
}

/// If `path` is named as a side file of a file that exists, that file.
pub fn main_file_of(path: &Path) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes();
    let main = SIDE_ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending.as_bytes()))?;
    Some(PathBuf::from(OsStr::from_bytes(main))).filter(|main| main.is_file())
}

/// Whether or not they exist.
pub fn side_files_of(main: &Path) -> impl Iterator<Item = PathBuf> {
    SIDE_ENDINGS.iter().map(move |ending| with_ending(main, ending))
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The database that `path` is, or belongs to.
pub fn database_of(path: &Path) -> Option<PathBuf> {
    main_file_of(path).or_else(|| is_database(path).then(|| path.to_owned()))
}

/// SQLite builds this again from the log, and writes to it even to read.
pub fn is_log_index(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"-shm")
}

/// Whether `staged` is the SQLite database `main` with its log folded in, and nothing else. A reader in a rehearsal does
/// that as it closes, since it cannot see that other programs have the database open.
pub fn is_only_checkpointed(main: &Path, staged: &Path, work_dir: &Path) -> bool {
    const MAX_LEN: u64 = 1 << 30;
    let compare = || -> anyhow::Result<bool> {
        let log = with_ending(main, "-wal");
        anyhow::ensure!(log.metadata()?.len() + main.metadata()?.len() <= MAX_LEN);
        let dir = tempfile::tempdir_in(work_dir)?;
        let copy = dir.path().join("copy");
        std::fs::copy(main, &copy)?;
        std::fs::copy(log, with_ending(&copy, "-wal"))?;
        rusqlite::Connection::open(&copy)?
            .execute_batch("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(copy.metadata()?.len() == staged.metadata()?.len() && files::starts_with_all_of(staged, &copy))
    };
    compare().unwrap_or(false)
}

/// Even a reader leaves these: the index of the log, and a new log with nothing in it.
pub fn is_readers_trace(change: &Change) -> bool {
    if main_file_of(&change.path).is_none() {
        return false;
    }
    let is_empty = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.len() == 0);
    let is_log = change.path.as_os_str().as_bytes().ends_with(b"-wal");
    is_log_index(&change.path) || (is_log && !change.existed && change.staged().is_some_and(is_empty))
}
