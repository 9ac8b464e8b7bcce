//! Works out what a file would hold after `edit` or `write`. Its mode, line endings and other bytes stay.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use devhelp_base::files::{FileVersion, open_regular};
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;
use devhelp_proto::text::without_bom;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::changes::copy_extended_attributes;
use crate::files::LINE_CUT;
use crate::secrets::{MASK, count_masks};
use crate::view::View;

/// Also the largest whose diff can be shown.
const LARGEST_FILE: usize = 4 * MIB;

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    /// The text to replace; without it, the whole file.
    pub old: Option<String>,
    pub new: String,
    /// The digest of each file when the model last saw it.
    pub known: HashMap<String, String>,
    /// Whether anything that the model has read was masked.
    #[serde(default)]
    pub has_seen_mask: bool,
}

pub struct Draft {
    path: PathBuf,
    content: Vec<u8>,
    replaced: Option<Metadata>,
    pub version: FileVersion,
    pub is_change: bool,
}

/// `None` for a file that is too large to edit anyway.
pub fn version_of(view: &View, path: &Path) -> Option<FileVersion> {
    read_small(path).ok().map(|(content, _)| version(view, path, &content))
}

fn version(view: &View, path: &Path, content: &[u8]) -> FileVersion {
    FileVersion {
        path: view.workspace.relative(path),
        digest: blake3::hash(content).to_hex()[..32].to_owned(),
    }
}

fn read_small(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let (file, mut content) = (open_regular(path)?, Vec::new());
    let metadata = file.metadata()?;
    if metadata.len() > LARGEST_FILE as u64 {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB. Use exec",
            LARGEST_FILE / MIB
        )));
    }
    (&file).read_to_end(&mut content).map(|_| (content, metadata))
}

impl Edit {
    pub fn tool(&self) -> &'static str {
        if self.old.is_some() { "edit" } else { "write" }
    }

    /// What the model is to know from now on, if the file was removed since it read it.
    pub fn finds_gone(&self, view: &View) -> Option<FileVersion> {
        let path = view.resolve_new(&self.path).ok().filter(|path| !path.exists())?;
        let gone = FileVersion {
            path: view.workspace.relative(&path),
            digest: String::new(),
        };
        self.known
            .get(&gone.path)
            .is_some_and(|digest| !digest.is_empty())
            .then_some(gone)
    }

    /// Whether `[secret]` would be written where a real value belongs.
    fn adds_mask(&self, view: &View, before: &[u8], after: &[u8]) -> bool {
        if !self.new.contains(MASK) {
            return false;
        }
        let before = String::from_utf8_lossy(before);
        let after = String::from_utf8_lossy(after);
        if after.matches(MASK).count() > before.matches(MASK).count() && view.masker.finds_secret(&before) {
            return true;
        }
        let is_prose = [".md", ".mdx", ".rst", ".adoc", ".txt"]
            .iter()
            .any(|ending| self.path.ends_with(ending));
        self.has_seen_mask && count_masks(&after, is_prose) > count_masks(&before, is_prose)
    }

    pub fn draft(&self, view: &View) -> Result<Draft, BadInput> {
        let name = &self.path;
        let path = if self.old.is_some() {
            view.resolve(name)?
        } else {
            view.resolve_new(name)?
        };
        let (before, replaced) = match read_small(&path) {
            Ok((content, metadata)) => (content, Some(metadata)),
            Err(error) if error.kind() == ErrorKind::NotFound => (Vec::new(), None),
            Err(error) => bad_input!("cannot change {name}: {error}"),
        };
        let now = version(view, &path, &before);
        if replaced.is_some() && self.known.get(&now.path).is_some_and(|digest| *digest != now.digest) {
            bad_input!("{name} has changed since you read it. Read it again, and then redo the change");
        }
        if self.new.contains(LINE_CUT) && memmem::find(&before, LINE_CUT.as_bytes()).is_none() {
            bad_input!("{LINE_CUT} stands for the rest of a long line. Use edit on the part that you can see");
        }
        let content = match &self.old {
            _ if before.contains(&0) => Err("it is a binary file, or UTF-16. Use exec".to_owned()),
            Some(old) => replace(&before, old, &self.new),
            None => rewrite(&before, &self.new),
        };
        match content {
            Err(why) => bad_input!("cannot change {name}: {why}"),
            Ok(content) if content.len() > LARGEST_FILE => {
                bad_input!("{name} would be over the limit of {} MiB", LARGEST_FILE / MIB)
            }
            Ok(content) if self.adds_mask(view, &before, &content) => bad_input!(
                "{MASK} stands for a value that you cannot see. Use edit on the text around it, or leave it to the user"
            ),
            Ok(content) => {
                let is_change = replaced.is_none() || content != before;
                Ok(Draft {
                    version: version(view, &path, &content),
                    path,
                    content,
                    replaced,
                    is_change,
                })
            }
        }
    }
}

impl Draft {
    pub fn replaces(&self) -> bool {
        self.replaced.is_some()
    }

    /// The file, or the outermost of the directories that have to be made for it.
    pub fn top(&self) -> &Path {
        self.path
            .ancestors()
            .skip(1)
            .take_while(|dir| !dir.exists())
            .last()
            .unwrap_or(&self.path)
    }

    /// Writes what is to stand at [`Self::top`] at `place`.
    pub fn write_at(&self, place: &Path, umask: u32) -> io::Result<()> {
        let mut file = place.to_owned();
        for part in self.path.strip_prefix(self.top()).into_iter().flatten() {
            fs::create_dir(&file)?;
            fs::set_permissions(&file, Permissions::from_mode(0o777 & !umask))?;
            file.push(part);
        }
        fs::write(&file, &self.content)?;
        if let Some(replaced) = &self.replaced {
            // Only root may, and only root needs to.
            let _ = std::os::unix::fs::chown(&file, Some(replaced.uid()), Some(replaced.gid()));
            copy_extended_attributes(&self.path, &file);
        }
        let as_new = Permissions::from_mode(0o666 & !umask);
        fs::set_permissions(&file, self.replaced.as_ref().map_or(as_new, Metadata::permissions))
    }
}

/// A model sees neither carriage returns nor a byte order mark, so it cannot be expected to write them.
fn rewrite(before: &[u8], content: &str) -> Result<Vec<u8>, String> {
    let before = std::str::from_utf8(before).map_err(|_| "it is not UTF-8, which write would damage. Use edit")?;
    let (mark, text) = before.split_at(before.len() - without_bom(before).len());
    let content = if mark.is_empty() { content } else { without_bom(content) };
    let content = if text.contains("\r\n") {
        replace(text.as_bytes(), text, content)?
    } else {
        content.into()
    };
    Ok([mark.as_bytes(), &content].concat())
}

fn replace(before: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old.is_empty() {
        return Err("`old` is empty. Quote the text to replace, or use write".to_owned());
    }
    let returns: Vec<usize> = memmem::find_iter(before, b"\r\n").collect();
    let seen: Vec<u8> = before
        .iter()
        .enumerate()
        .filter(|(at, byte)| **byte != b'\r' || before.get(at + 1) != Some(&b'\n'))
        .map(|(_, byte)| *byte)
        .collect();
    let Some(found) = memmem::find(&seen, old.as_bytes()) else {
        return Err(
            match [MASK, LINE_CUT, "\u{fffd}"].into_iter().find(|mark| old.contains(mark)) {
                Some(mark) => format!("{mark} stands for bytes that you cannot see. Quote only the text beside it"),
                None => "`old` is not in it. Read it again, and copy the text exactly, without line numbers".to_owned(),
            },
        );
    };
    if memmem::find(&seen[found + 1..], old.as_bytes()).is_some() {
        let places = memmem::find_iter(&seen, old.as_bytes()).count().max(2);
        return Err(format!(
            "`old` is in it {places} times. Quote more of the lines around the one that you mean"
        ));
    }
    let in_file = |offset: usize| {
        offset
            + returns
                .iter()
                .enumerate()
                .take_while(|(n, at)| *at - n < offset)
                .count()
    };
    let (start, end) = (in_file(found), in_file(found + old.len()));
    // A line that stays keeps its ending. A new one ends as the line at the start of the match does.
    let old_lines: Vec<&[u8]> = before[start..end].split_inclusive(|byte| *byte == b'\n').collect();
    let line_end = memchr::memchr(b'\n', &before[start..])
        .map(|at| start + at)
        .or(memchr::memrchr(b'\n', before));
    let ending = if line_end.is_some_and(|at| before[..at].ends_with(b"\r")) {
        "\r\n"
    } else {
        "\n"
    };
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(1);
    let mut after = before[..start].to_vec();
    for step in similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, Some(deadline)) {
        match step.tag() {
            similar::DiffTag::Equal => after.extend(old_lines[step.old_range()].concat()),
            _ => after.extend(new[step.new_range()].concat().replace('\n', ending).bytes()),
        }
    }
    after.extend(&before[end..]);
    Ok(after)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_line_keeps_its_own_ending() {
        let after = replace(b"\xffa\r\nb\nc\r\nd\n", "a\nb\nc\n", "A\nb\nnew\nc\n");
        assert_eq!(after.unwrap(), b"\xffA\r\nb\nnew\r\nc\r\nd\n");
        assert!(replace(b"aaa", "aa", "b").unwrap_err().contains("2 times"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_the_quoted_text_changes(parts in ["[ab\n]{0,8}", "[aé\n]{0,5}", "[aé\n]{0,5}", "[aéc\n]{0,8}", "[ab\n]{0,8}"], crlf: bool) {
            let [head, old_start, old_end, new, tail] = parts;
            let old = format!("{old_start}X{old_end}");
            let saved = |middle: &str| format!("first\n{head}{middle}{tail}").replace('\n', if crlf { "\r\n" } else { "\n" });
            prop_assert_eq!(replace(saved(&old).as_bytes(), &old, &new).unwrap(), saved(&new).into_bytes());
        }
    }
}
