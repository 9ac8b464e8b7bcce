//! Reads files for their secrets, within size limits, and caches what each version of a file holds.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use devhelp_base::files::open_regular;
use devhelp_proto::limits::MIB;
use parking_lot::Mutex;

use super::extract::secret_values_in_file;
use crate::secrets::file_kinds::name_suggests_secrets;
use crate::secrets::mask::SecretValue;
use crate::secrets::parse::decode::decode_file;
use crate::secrets::{Masker, Origin};
use crate::stamp::Stamp;

pub const MAX_FILE_BYTES: usize = 256 << 10;
pub const MAX_DOTENV_BYTES: usize = 8 * MIB;
const MAX_CACHED_FILES: usize = 4096;

/// The files parsed so far, so that the next request only has to compare stamps.
static PARSE_CACHE: LazyLock<Mutex<HashMap<Candidate, ParsedFile>>> = LazyLock::new(Mutex::default);

/// A file that may hold secrets.
#[derive(PartialEq, Eq, Hash)]
pub struct Candidate {
    pub path: PathBuf,
    pub origin: Origin,
}

struct ParsedFile {
    stamp: Stamp,
    values: Arc<[SecretValue]>,
}

/// The error for a file that was skipped because of its size.
pub struct TooLarge;

/// Learns the secrets of one file. A missing file is not an error.
pub fn learn_file(masker: &Masker, path: &Path, origin: Origin, max_bytes: usize) -> Result<(), TooLarge> {
    let started = SystemTime::now();
    let Some(stamp) = Stamp::of(path) else {
        return Ok(());
    };
    if stamp.size() > max_bytes as u64 {
        return Err(TooLarge);
    }
    let path = path.to_owned();
    learn_version(masker, Candidate { path, origin }, stamp, started);
    Ok(())
}

/// Learns from as many files as fit in the budget: the likeliest first, and among those the smallest.
pub fn learn_within_budget(masker: &Masker, candidates: impl IntoIterator<Item = Candidate>, budget_bytes: usize) {
    /// Settings files are short, and data files are not.
    const SMALL_FILE_BYTES: u64 = 8 << 10;

    let started = SystemTime::now();
    let mut files = Vec::new();
    for file in candidates {
        if let Some(stamp) = Stamp::of(&file.path)
            && stamp.size() <= MAX_FILE_BYTES as u64
        {
            files.push((file, stamp));
        }
    }

    let total_bytes: u64 = files.iter().map(|(_, stamp)| stamp.size()).sum();
    if total_bytes > budget_bytes as u64 {
        tracing::debug!(total_bytes, budget_bytes, "not every file can be searched for secrets");
        files.sort_by_cached_key(|(file, stamp)| {
            let is_likely = file.origin == Origin::SecretFile
                || stamp.size() <= SMALL_FILE_BYTES
                || name_suggests_secrets(&file.path);
            (!is_likely, stamp.size())
        });
    }

    let mut bytes_left = budget_bytes as u64;
    for (file, stamp) in files {
        if stamp.size() <= bytes_left {
            bytes_left -= stamp.size();
            learn_version(masker, file, stamp, started);
        }
    }
}

/// Learns the secrets of the version of `file` that has `stamp`. The stamp must have been taken after `started`.
fn learn_version(masker: &Masker, file: Candidate, stamp: Stamp, started: SystemTime) {
    if masker.has_read(&file.path, stamp) {
        return;
    }
    let values = match cached_values(&file, stamp) {
        Some(values) => values,
        None => tokio::task::block_in_place(|| parse(&file)),
    };
    masker.learn(&values);

    // A file that was written a moment ago can change again and keep its stamp, so it has to be read again next time.
    if stamp.settled_before(started) {
        masker.mark_read(&file.path, stamp);
        let mut cache = PARSE_CACHE.lock();
        if cache.len() >= MAX_CACHED_FILES {
            cache.clear();
        }
        cache.insert(file, ParsedFile { stamp, values });
    }
}

fn cached_values(file: &Candidate, stamp: Stamp) -> Option<Arc<[SecretValue]>> {
    match PARSE_CACHE.lock().get(file) {
        Some(parsed) if parsed.stamp == stamp => Some(parsed.values.clone()),
        _ => None,
    }
}

fn parse(file: &Candidate) -> Arc<[SecretValue]> {
    let text = read_text_prefix(&file.path, MAX_DOTENV_BYTES).unwrap_or_default();
    secret_values_in_file(&file.path, &text, file.origin).into()
}

/// Reads the first `max_bytes` of a file as text. A binary file is an error.
pub fn read_text_prefix(file: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_regular(file)?.take(max_bytes as u64).read_to_end(&mut bytes)?;
    decode_file(&bytes).ok_or(io::ErrorKind::InvalidData.into())
}

/// Reads a `.env` file with the same decoding and size limit as when its secrets are collected.
pub fn read_dotenv(file: &Path) -> io::Result<String> {
    read_text_prefix(file, MAX_DOTENV_BYTES)
}
