//! Replaces secrets in text with `[secret]`: the collected values and any evident secret, also when they are encoded.

mod markers;
mod stream;
mod value_set;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use markers::count_masks;
use parking_lot::{Mutex, RwLock};
use serde_json::Value as Json;
pub use stream::StreamMask;
pub use value_set::{Certainty, SecretValue, ValueSet};

use super::detect::in_text::evident_secrets;
use super::detect::private_keys::find_key_lines;
use super::parse::decode::{Escapes, decode_base64, unescape};
use super::spans::{merge_overlapping, replace_spans};
use super::tracked_search::appear_in_tracked_files;
use crate::index::WorkspaceIndex;
use crate::stamp::Stamp;

pub const MASK: &str = "[secret]";

/// Masks secrets in text. Clones share their values, and a value stays masked even after its file has changed.
#[derive(Clone, Default)]
pub struct Masker(Arc<MaskerState>);

#[derive(Default)]
struct MaskerState {
    /// The secrets of variables and files.
    values: RwLock<ValueSet>,
    /// Large sets that several requests share: the content of hidden files, and the old versions of secret files.
    shared_sets: RwLock<Vec<Arc<ValueSet>>>,
    /// The version of each file whose secrets are in `values`.
    files_read: Mutex<HashMap<PathBuf, Stamp>>,
    /// The workspace whose tracked files tell placeholders from secrets. Without one, every value is masked.
    index: Option<Arc<WorkspaceIndex>>,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Self {
        let masker = Self::default();
        for secret in secrets {
            masker.0.values.write().add(secret, Certainty::Sure);
        }
        masker
    }

    pub(super) fn for_workspace(index: &Arc<WorkspaceIndex>) -> Self {
        Self(Arc::new(MaskerState {
            index: Some(index.clone()),
            ..MaskerState::default()
        }))
    }

    pub(super) fn learn(&self, values: &[SecretValue]) {
        self.0.values.write().add_all(values);
    }

    pub(super) fn learn_set(&self, set: Arc<ValueSet>) {
        let mut sets = self.0.shared_sets.write();
        if !set.is_empty() && !sets.iter().any(|other| Arc::ptr_eq(other, &set)) {
            sets.push(set);
        }
    }

    /// Learns the lines of the private keys in a file. Call this before showing only part of the file, because a key's
    /// lines can be recognised only by the header above them.
    pub fn learn_private_keys(&self, content: &[u8]) {
        const MIN_LINE_BYTES: usize = 16;

        let text = to_text_of_same_length(content);
        let mut lines = Vec::new();
        find_key_lines(&text, &mut lines);
        for line in lines {
            if line.len() >= MIN_LINE_BYTES {
                self.0.values.write().add(&text[line], Certainty::Sure);
            }
        }
    }

    pub(super) fn has_read(&self, file: &Path, stamp: Stamp) -> bool {
        self.0.files_read.lock().get(file) == Some(&stamp)
    }

    pub(super) fn mark_read(&self, file: &Path, stamp: Stamp) {
        self.0.files_read.lock().insert(file.to_owned(), stamp);
    }

    /// The values with which to build a masker in another process. The shared sets are left out, so that process's
    /// output has to be masked again here.
    pub fn secrets(&self) -> Vec<String> {
        let values = self.0.values.read();
        let candidates: Vec<(&[u8], Certainty)> = values.iter().collect();
        let are_secret = self.are_secret(&candidates, &values, &[]);

        let mut secrets = Vec::new();
        for ((value, _), is_secret) in candidates.into_iter().zip(are_secret) {
            if is_secret {
                secrets.push(String::from_utf8_lossy(value).into_owned());
            }
        }
        secrets
    }

    pub fn finds_secret(&self, text: &str) -> bool {
        !self.secret_spans(text.as_bytes()).is_empty()
    }

    /// Masks `text`. The first match of a doubtful value blocks while the tracked files are searched for it.
    pub fn mask(&self, text: &str) -> String {
        let bytes = text.as_bytes();
        let masked = replace_spans(bytes, &self.secret_spans(bytes), MASK);
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Masks every string in `value`, but not the names of its fields.
    pub fn mask_json(&self, value: Json) -> Json {
        match value {
            Json::String(text) => self.mask(&text).into(),
            Json::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Json::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (name, self.mask_json(field)))
                .collect(),
            other => other,
        }
    }

    /// The spans of all secrets, in order. Overlapping secrets are merged, so that no part of either shows.
    fn secret_spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = self.literal_spans(bytes);
        let decodings = [
            unescape(bytes, Escapes::Strings),
            unescape(bytes, Escapes::Web),
            decode_base64(bytes),
        ];
        for decoded in decodings {
            for span in self.literal_spans(&decoded.bytes) {
                spans.push(decoded.source_of(&span));
            }
        }
        merge_overlapping(spans)
    }

    /// The spans of the secrets that appear in `bytes` without any encoding.
    fn literal_spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = self.value_spans(bytes, &self.0.shared_sets.read());
        spans.extend(evident_secrets(&to_text_of_same_length(bytes)));
        spans.retain(|span| !span.is_empty());
        spans
    }

    /// The spans of the secrets of variables and files. The shared sets are left out, because the whole content of
    /// hidden files would match too many ordinary settings.
    pub(super) fn own_value_spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        self.value_spans(bytes, &[])
    }

    /// The spans of this masker's own values, and of the values of `sets`.
    fn value_spans(&self, bytes: &[u8], sets: &[Arc<ValueSet>]) -> Vec<Range<usize>> {
        let values = self.0.values.read();
        let mut occurrences = Vec::new();
        values.find_all(bytes, &mut occurrences);
        for set in sets {
            set.find_all(bytes, &mut occurrences);
        }

        let candidates: Vec<(&[u8], Certainty)> = occurrences
            .iter()
            .map(|occurrence| (&bytes[occurrence.span.clone()], occurrence.certainty))
            .collect();
        let are_secret = self.are_secret(&candidates, &values, sets);

        let mut spans = Vec::new();
        for (occurrence, is_secret) in occurrences.into_iter().zip(are_secret) {
            if is_secret {
                spans.push(occurrence.span);
            }
        }
        spans
    }

    /// Whether each candidate, which is a member of `values` or of `sets`, is a secret and not a placeholder.
    fn are_secret(&self, candidates: &[(&[u8], Certainty)], values: &ValueSet, sets: &[Arc<ValueSet>]) -> Vec<bool> {
        // Searching the tracked files is slow, so it waits until a doubtful value turns up.
        let any_is_doubtful = candidates.iter().any(|(_, certainty)| *certainty == Certainty::Likely);
        let index = match &self.0.index {
            Some(index) if any_is_doubtful => index,
            _ => return vec![true; candidates.len()],
        };

        let texts: Vec<&[u8]> = candidates.iter().map(|(text, _)| *text).collect();
        let are_tracked = appear_in_tracked_files(index, &texts, values, sets);
        candidates
            .iter()
            .zip(are_tracked)
            .map(|((_, certainty), is_tracked)| *certainty == Certainty::Sure || !is_tracked)
            .collect()
    }

    /// The length of the longest suffix of `bytes` that could be the start of a collected value.
    fn partial_match_length(&self, bytes: &[u8]) -> usize {
        let mut longest = self.0.values.read().partial_match_length(bytes);
        for set in self.0.shared_sets.read().iter() {
            longest = longest.max(set.partial_match_length(bytes));
        }
        longest
    }
}

/// Replaces each invalid byte with `?`, so that a position in the text is the same position in `bytes`.
fn to_text_of_same_length(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(std::iter::repeat_n('?', chunk.invalid().len()));
    }
    text.into()
}
