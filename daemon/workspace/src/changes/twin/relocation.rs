//! Translates between the workspace's real paths and the twin's, in paths and in text.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A twin's path is the prefix followed by the whole real path, so translating back only removes the prefix.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Relocation {
    pub prefix: PathBuf,
    /// The workspace's root, and its git directory if that lies outside.
    pub roots: Vec<PathBuf>,
}

impl Relocation {
    /// Where the absolute path `real` is, or would be, in the twin.
    pub fn path(&self, real: &Path) -> PathBuf {
        let mut path = OsString::from(&self.prefix);
        path.push(real);
        path.into()
    }

    pub fn covers(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| real.starts_with(root))
    }

    /// Puts the prefix before each mention of a root. Text that has been translated stays as it is.
    pub fn to_copy<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let mut starts = Vec::new();
        for root in self.roots.iter().map(|root| root.as_os_str().as_bytes()) {
            let is_whole = |start: &usize| {
                let next = text.get(start + root.len());
                begins_path(&text[..*start]) && !next.copied().is_some_and(is_in_name)
            };
            starts.extend(memmem::find_iter(text, root).filter(is_whole));
        }
        if starts.is_empty() {
            return Cow::Borrowed(text);
        }
        starts.sort_unstable();
        starts.dedup();

        let mut translated = Vec::new();
        let mut done = 0;
        for start in starts {
            translated.extend_from_slice(&text[done..start]);
            translated.extend_from_slice(self.prefix_bytes());
            done = start;
        }
        translated.extend_from_slice(&text[done..]);
        Cow::Owned(translated)
    }

    /// Like [`Self::to_copy`], for an argument, a variable or the target of a link.
    pub fn word_to_copy(&self, word: OsString) -> OsString {
        OsString::from_vec(self.to_copy(word.as_bytes()).into_owned())
    }

    pub fn to_real<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if !self.is_named_in(text) {
            return Cow::Borrowed(text);
        }
        let mut translated = Vec::new();
        let mut done = 0;
        for start in memmem::find_iter(text, self.prefix_bytes()) {
            translated.extend_from_slice(&text[done..start]);
            done = start + self.prefix_bytes().len();
            // The prefix by itself stands for `/`.
            if text.get(done) != Some(&b'/') {
                translated.push(b'/');
            }
        }
        translated.extend_from_slice(&text[done..]);
        Cow::Owned(translated)
    }

    /// Like [`Self::to_real`], and also where a file spells the slashes as a URL or as JSON may.
    pub fn file_to_real<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        let mut content = self.to_real(content);
        for slash in ["%2F", "\\/"] {
            let prefix = self.prefix.to_string_lossy().replace('/', slash);
            let mut starts: Vec<usize> = memmem::find_iter(&content, &prefix).collect();
            if starts.is_empty() {
                continue;
            }
            starts.push(content.len());
            let mut kept = content[..starts[0]].to_vec();
            for pair in starts.windows(2) {
                kept.extend_from_slice(&content[pair[0] + prefix.len()..pair[1]]);
            }
            content = Cow::Owned(kept);
        }
        content
    }

    fn is_named_in(&self, text: &[u8]) -> bool {
        memmem::find(text, self.prefix_bytes()).is_some()
    }

    /// How many bytes at the end of `text` could be the prefix or its start. A stream holds those back.
    pub fn undecided_length(&self, text: &[u8]) -> usize {
        let prefix = self.prefix_bytes();
        let mut lengths = (1..=prefix.len().min(text.len())).rev();
        let mut undecided = lengths.find(|length| text.ends_with(&prefix[..*length])).unwrap_or(0);
        // A whole prefix just before that must stay with the `/` that follows it.
        while text[..text.len() - undecided].ends_with(prefix) {
            undecided += prefix.len();
        }
        undecided
    }

    pub fn prefix_bytes(&self) -> &[u8] {
        self.prefix.as_os_str().as_bytes()
    }
}

/// Whether a `/` that follows `before` starts a path, and does not continue one.
fn begins_path(before: &[u8]) -> bool {
    match before {
        _ if before.ends_with(b"file://") => true,
        // An option such as `-I/include`.
        [rest @ .., b'-', letter] if letter.is_ascii_alphabetic() => !rest.last().copied().is_some_and(is_in_name),
        [.., b':', b'-'] => true,
        // A variable, a command or a pattern is followed by the rest of a path.
        [.., last] => !is_in_name(*last) && !b"/})*~".contains(last),
        [] => true,
    }
}

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte) || !byte.is_ascii()
}
