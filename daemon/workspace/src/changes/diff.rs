//! A change set as a unified diff.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devhelp_proto::limits::MIB;
use similar::TextDiff;

use super::files::{look, mode, visit_tree};
use super::scan::holds_data;
use super::{Attributes, Change, New, inside_git};
use crate::git::GitDirs;
use crate::view::View;

const LARGEST_FILE: u64 = 4 * MIB as u64;
const LARGEST_DIFF: usize = 32 * MIB;

/// Unless it `is_patch`, bytes that are not UTF-8 are spelled out, so that such a file's lines can be shown.
pub fn diff<'a>(changes: impl Iterator<Item = &'a Change>, view: &View, is_patch: bool) -> String {
    let (root, mut text) = (&view.workspace.root, String::new());
    let git = GitDirs::of(root);
    for change in changes.filter(|change| {
        !inside_git(&change.path, root, git.as_ref()).is_some_and(|inside| inside.starts_with("objects"))
    }) {
        if let New::Attributes(Attributes { mode, owner }) = change.new {
            let name = view.workspace.relative(&change.path);
            text += &format!("mode of {name}/ becomes {mode:o}\n");
            if let Some((user, group)) = owner {
                text += &format!("owner of {name}/ becomes {user}:{group}\n");
            }
        }
        for (path, [old, new]) in files_of(change) {
            if text.len() > LARGEST_DIFF {
                return view.masker.mask(&text) + &format!("[… the diff goes on past {} MiB …]\n", LARGEST_DIFF / MIB);
            }
            let is_secret =
                path.starts_with(root) && !view.shows(&path, false) && inside_git(&path, root, git.as_ref()).is_none();
            text += &file_diff(
                &view.workspace.relative(&path),
                old.as_deref(),
                new.as_deref(),
                is_secret,
                is_patch,
            );
        }
    }
    view.masker.mask(&text)
}

/// Each file that the change concerns, with where its old and its new content are.
fn files_of(change: &Change) -> BTreeMap<PathBuf, [Option<PathBuf>; 2]> {
    let trees = match &change.new {
        New::Attributes(_) => [None, None],
        New::Nothing => [Some(&change.path), None],
        New::Content(staged) => [Some(&change.path), Some(staged)],
    };
    let mut files = BTreeMap::<PathBuf, [Option<PathBuf>; 2]>::new();
    for (side, tree) in trees
        .into_iter()
        .enumerate()
        .filter_map(|(side, tree)| Some((side, tree?)))
    {
        visit_tree(tree, &mut |path, metadata| {
            if let (true, Ok(inside)) = (!metadata.is_dir() && holds_data(metadata), path.strip_prefix(tree)) {
                files.entry(change.path.iter().chain(inside).collect()).or_default()[side] = Some(path.to_owned());
            }
        });
    }
    files
}

fn file_diff(name: &str, old: Option<&Path>, new: Option<&Path>, is_secret: bool, is_patch: bool) -> String {
    let name = devhelp_proto::text::visible(name);
    let label = |side: Option<&Path>, prefix| side.map_or("/dev/null".to_owned(), |_| format!("{prefix}/{name}"));
    let (from, to) = (label(old, "a"), label(new, "b"));
    let mut text = format!("diff --git a/{name} b/{name}\n");
    let [old_mode, new_mode] = [old, new].map(|side| {
        look(side?)
            .ok()?
            .map(|metadata| mode(&metadata) | if metadata.is_symlink() { 0o120000 } else { 0o100000 })
    });
    match (old_mode, new_mode) {
        (Some(old), Some(new)) if old != new => text += &format!("old mode {old:o}\nnew mode {new:o}\n"),
        (None, Some(new)) => text += &format!("new file mode {new:o}\n"),
        (Some(old), None) => text += &format!("deleted file mode {old:o}\n"),
        _ => {}
    }
    match [old, new].map(|side| side.map_or(Some(String::new()), |path| content(path, is_patch))) {
        _ if is_secret => text + "It may hold secrets, so its content is not shown\n",
        [Some(old), Some(new)] => {
            let lines = TextDiff::configure()
                .timeout(Duration::from_secs(1))
                .diff_lines(&old, &new);
            text + &lines.unified_diff().header(&from, &to).to_string()
        }
        _ => text + &format!("Binary files {from} and {to} differ\n"),
    }
}

/// `None` for what is not text, or too large to compare.
fn content(path: &Path, is_patch: bool) -> Option<String> {
    match look(path).ok()?? {
        metadata if metadata.is_symlink() => Some(std::fs::read_link(path).ok()?.to_string_lossy().into_owned()),
        metadata if metadata.len() <= LARGEST_FILE => {
            let bytes = std::fs::read(path).ok().filter(|bytes| !bytes.contains(&0))?;
            let spelled = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
            if is_patch {
                String::from_utf8(bytes).ok()
            } else {
                Some(bytes.utf8_chunks().map(spelled).collect())
            }
        }
        _ => None,
    }
}
