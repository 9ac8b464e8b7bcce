//! Replaces secrets in text: the values that are known, and whatever is one by its content, also when encoded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde_json::Value as Json;

use super::content::secrets_in;
use super::encoded::{IN_STRINGS, ON_THE_WEB, from_base64, unescaped};
use super::known::{Certainty, Known, Value};
use super::tracked::stand_in_tracked_files;
use crate::index::WorkspaceIndex;
use crate::stamp::Stamp;

pub const MASK: &str = "[secret]";

/// Its clones share what it knows, and it never forgets: a value stays masked after its file has changed.
#[derive(Clone, Default)]
pub struct Masker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    values: RwLock<Known>,
    /// Large sets that several requests share: what hidden files say, and what they once said.
    sets: RwLock<Vec<Arc<Known>>>,
    /// The files whose values it has, each as it was then.
    files_read: Mutex<HashMap<PathBuf, Stamp>>,
    /// For telling placeholders from secrets.
    index: Option<Arc<WorkspaceIndex>>,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Self {
        let masker = Self::default();
        secrets
            .iter()
            .for_each(|secret| masker.0.values.write().add(secret, Certainty::Sure));
        masker
    }

    pub(super) fn for_workspace(index: &Arc<WorkspaceIndex>) -> Self {
        Self(Arc::new(Shared {
            index: Some(index.clone()),
            ..Shared::default()
        }))
    }

    pub(super) fn learn(&self, values: &[Value]) {
        let mut known = self.0.values.write();
        values
            .iter()
            .for_each(|(value, certainty)| known.add(value, *certainty));
    }

    pub(super) fn learn_set(&self, set: Arc<Known>) {
        let mut sets = self.0.sets.write();
        if !set.is_empty() && !sets.iter().any(|known| Arc::ptr_eq(known, &set)) {
            sets.push(set);
        }
    }

    /// For a file that is shown in parts: a private key's lines are known as such only by the header above them.
    pub fn learn_keys(&self, bytes: &[u8]) {
        let text = as_text(bytes);
        let mut lines = Vec::new();
        super::tokens::private_keys(&text, &mut lines);
        for line in lines.into_iter().filter(|line| line.len() >= 16) {
            self.0.values.write().add(&text[line], Certainty::Sure);
        }
    }

    pub(super) fn files_read(&self) -> &Mutex<HashMap<PathBuf, Stamp>> {
        &self.0.files_read
    }

    /// For a masker in another process. It leaves out the large sets, so what that returns is to be masked again.
    pub fn secrets(&self) -> Vec<String> {
        let known = self.0.values.read();
        let (values, certainties): (Vec<&[u8]>, Vec<Certainty>) = known.values().unzip();
        let are_secret = self.are_secret(&values, &certainties, &known, &[]);
        let secrets = values.into_iter().zip(are_secret).filter(|(_, is_secret)| *is_secret);
        secrets
            .map(|(value, _)| String::from_utf8_lossy(value).into_owned())
            .collect()
    }

    pub fn finds_secret(&self, text: &str) -> bool {
        !self.spans(text.as_bytes()).is_empty()
    }

    pub fn mask(&self, text: &str) -> String {
        let bytes = text.as_bytes();
        String::from_utf8_lossy(&replace(bytes, &self.spans(bytes), MASK)).into_owned()
    }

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

    /// Where secrets stand, in order, with overlapping ones joined so that no part of either shows.
    pub(super) fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = self.as_written(bytes);
        for decoded in [
            unescaped(bytes, IN_STRINGS),
            unescaped(bytes, ON_THE_WEB),
            from_base64(bytes),
        ] {
            spans.extend(self.as_written(&decoded.bytes).iter().map(|span| decoded.origin(span)));
        }
        joined(spans)
    }

    /// Where the values of variables and files stand. The content of hidden files is too wide a net for a setting.
    pub(super) fn known_spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        self.known_in(bytes, &[])
    }

    fn as_written(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = self.known_in(bytes, &self.0.sets.read());
        spans.extend(secrets_in(&as_text(bytes)));
        spans.retain(|span| !span.is_empty());
        spans
    }

    fn known_in(&self, bytes: &[u8], sets: &[Arc<Known>]) -> Vec<Range<usize>> {
        let known = self.0.values.read();
        let mut found = Vec::new();
        known.find(bytes, &mut found);
        sets.iter().for_each(|set| set.find(bytes, &mut found));
        let (spans, certainties): (Vec<Range<usize>>, Vec<Certainty>) = found.into_iter().unzip();
        let values: Vec<&[u8]> = spans.iter().map(|span| &bytes[span.clone()]).collect();
        let are_secret = self.are_secret(&values, &certainties, &known, sets);
        spans
            .into_iter()
            .zip(are_secret)
            .filter(|(_, is_secret)| *is_secret)
            .map(|(span, _)| span)
            .collect()
    }

    /// Looking for placeholders is slow, so it waits until a doubtful value turns up.
    fn are_secret(&self, values: &[&[u8]], certainties: &[Certainty], known: &Known, sets: &[Arc<Known>]) -> Vec<bool> {
        let Some(index) = self
            .0
            .index
            .as_ref()
            .filter(|_| certainties.contains(&Certainty::Likely))
        else {
            return vec![true; values.len()];
        };
        let are_tracked = stand_in_tracked_files(index, values, known, sets);
        certainties
            .iter()
            .zip(are_tracked)
            .map(|(sure, is_tracked)| *sure == Certainty::Sure || !is_tracked)
            .collect()
    }

    /// The length of the longest end of `bytes` that could be the start of a known value.
    pub(super) fn unfinished(&self, bytes: &[u8]) -> usize {
        let in_sets = self.0.sets.read().iter().map(|set| set.unfinished(bytes)).max();
        self.0.values.read().unfinished(bytes).max(in_sets.unwrap_or(0))
    }
}

/// Of the same length, so that a place in one is the same place in the other.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    text.into()
}

pub fn joined(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if span.start < last.end => last.end = last.end.max(span.end),
            _ => joined.push(span),
        }
    }
    joined
}

/// `spans` are in order, and do not overlap.
pub fn replace(bytes: &[u8], spans: &[Range<usize>], with: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for span in spans {
        replaced.extend_from_slice(&bytes[copied..span.start]);
        replaced.extend_from_slice(with.as_bytes());
        copied = span.end;
    }
    replaced.extend_from_slice(&bytes[copied..]);
    replaced
}
