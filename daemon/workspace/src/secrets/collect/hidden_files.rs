//! Collects the whole content of the files that a `hidden` pattern covers and git tracks.
//!
//! Git has to find a tracked file as it is, so commands can read such a file. Everything in it is masked instead.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use devhelp_proto::limits::MIB;
use parking_lot::Mutex;

use super::reader::read_text_prefix;
use crate::index::WorkspaceIndex;
use crate::secrets::Masker;
use crate::secrets::detect::value_shapes::{is_trivial, is_words};
use crate::secrets::mask::{Certainty, ValueSet};
use crate::stamp::Stamp;

/// A team can hide a whole data set, so only the start of each file is masked, up to a total.
pub const MAX_HIDDEN_FILE_BYTES: usize = 2 * MIB;
pub const MAX_HIDDEN_TOTAL_BYTES: usize = 8 * MIB;
const MAX_CACHED_WORKSPACES: usize = 16;

/// The content of each workspace's hidden files, by the workspace's root.
static CONTENT_CACHE: LazyLock<Mutex<HashMap<PathBuf, HiddenContent>>> = LazyLock::new(Mutex::default);

type StampedFile = (PathBuf, Option<Stamp>);

struct HiddenContent {
    files: Vec<StampedFile>,
    values: Arc<ValueSet>,
}

pub fn learn_tracked_hidden_files(masker: &Masker, index: &WorkspaceIndex) {
    let files: Vec<StampedFile> = index
        .tracked_hidden()
        .map(|path| (path.clone(), Stamp::of(path)))
        .collect();
    if files.is_empty() {
        return;
    }
    if let Some(values) = cached_values(&index.root, &files) {
        masker.learn_set(values);
        return;
    }

    let started = SystemTime::now();
    let values = Arc::new(tokio::task::block_in_place(|| read_smallest_first(&files)));
    masker.learn_set(values.clone());

    let mut stamps = files.iter().filter_map(|(_, stamp)| *stamp);
    if stamps.all(|stamp| stamp.settled_before(started)) {
        let mut cache = CONTENT_CACHE.lock();
        if cache.len() >= MAX_CACHED_WORKSPACES {
            cache.clear();
        }
        cache.insert(index.root.clone(), HiddenContent { files, values });
    }
}

fn cached_values(root: &Path, files: &[StampedFile]) -> Option<Arc<ValueSet>> {
    match CONTENT_CACHE.lock().get(root) {
        Some(cached) if cached.files == files => Some(cached.values.clone()),
        _ => None,
    }
}

fn read_smallest_first(files: &[StampedFile]) -> ValueSet {
    let mut by_size = Vec::new();
    for (path, stamp) in files {
        if let Some(stamp) = stamp {
            by_size.push((stamp.size(), path));
        }
    }
    by_size.sort();

    let mut values = ValueSet::default();
    let mut bytes_left = MAX_HIDDEN_TOTAL_BYTES;
    for (_, path) in by_size {
        let text = read_text_prefix(path, MAX_HIDDEN_FILE_BYTES.min(bytes_left)).unwrap_or_default();
        bytes_left = bytes_left.saturating_sub(text.len());
        add_whole_content(&text, &mut values);
    }
    values
}

/// Adds everything that a hidden file says: its lines, their fields, and the uncommon words in those.
pub fn add_whole_content(text: &str, values: &mut ValueSet) {
    const FIELD_SEPARATORS: [char; 10] = [',', ';', '\t', '|', ':', '=', '"', '\'', '<', '>'];

    for line in text.split(['\n', '\r']) {
        let line = line.trim();
        add_if_distinctive(line, values);
        for field in line.split(FIELD_SEPARATORS) {
            add_if_distinctive(field.trim(), values);

            // A short field is likely to be a person's name, and a long one to be prose.
            let is_short_field = field.split_whitespace().count() <= 3;
            for word in field.split_whitespace() {
                if is_short_field || !is_words(word) {
                    add_if_distinctive(word, values);
                }
            }
        }
    }
}

fn add_if_distinctive(text: &str, values: &mut ValueSet) {
    let is_common_word = text.len() < 12 && text.bytes().all(|byte| byte.is_ascii_lowercase());
    if text.len() >= 5 && !is_common_word && text.contains(char::is_alphanumeric) && !is_trivial(text) {
        values.add(text, Certainty::Likely);
    }
}
