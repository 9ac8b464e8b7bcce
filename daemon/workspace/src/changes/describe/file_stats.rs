//! Lists changed files as a pull request does: with the lines added and removed, and renames as renames.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use devhelp_proto::text::count;
use similar::{ChangeTag, TextDiff};

use super::diff::{ContentMode, FILE_DIFF_TIMEOUT, Versions, changed_files, git_mode, text_of};
use crate::changes::disk::files::{is_file_or_symlink, visit_tree};
use crate::changes::disk::stamp;
use crate::changes::{BuildOutput, Change, ChangeSet, inside_git};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::root::Workspace;

/// With more pairs of a deleted and a new file than this, only exact renames are found.
const MAX_COMPARED_PAIRS: usize = 400;
/// The share of lines that a renamed file must keep, as in git.
const MIN_RENAME_SIMILARITY: f32 = 0.5;

pub struct FileStat {
    kind: Kind,
    name: String,
    /// Where the two versions are. Lines are counted only for the files that are shown.
    versions: Versions,
}

enum Kind {
    Added,
    Changed,
    Deleted,
    Renamed {
        from: String,
    },
    /// A folder of dependencies or build output, with the number of its files that change.
    Generated {
        files: u64,
        only_deletes: bool,
    },
    /// A directory with no files, or one whose permissions change.
    Dir(&'static str),
}

/// The changes outside git's own data: deletions first, and generated folders last.
pub fn file_stats(set: &ChangeSet, workspace: &Workspace, build_output: &mut BuildOutput) -> Vec<FileStat> {
    let git = GitDirs::of(&workspace.root);
    let mut stats = Vec::new();
    let mut generated: Vec<FileStat> = Vec::new();
    for change in &set.changes {
        if inside_git(&change.path, &workspace.root, git.as_ref()).is_some() {
            continue;
        }
        if build_output.is_generated(change) {
            add_generated(&mut generated, change, workspace);
        } else {
            add_files(&mut stats, change, workspace);
        }
    }

    pair_renames(&mut stats);
    stats.sort_by_key(|stat| !matches!(stat.kind, Kind::Deleted));
    stats.extend(generated);
    stats
}

fn add_files(stats: &mut Vec<FileStat>, change: &Change, workspace: &Workspace) {
    let files = if change.only_sets_attributes() {
        Default::default()
    } else {
        changed_files(change)
    };
    if files.is_empty() {
        let what = if change.only_sets_attributes() {
            "new permissions"
        } else if change.deletes() {
            "deleted"
        } else {
            "new"
        };
        stats.push(FileStat {
            kind: Kind::Dir(what),
            name: workspace.relative(&change.path),
            versions: Versions::default(),
        });
    }
    for (path, versions) in files {
        let kind = match (&versions.old, &versions.new) {
            (None, _) => Kind::Added,
            (_, None) => Kind::Deleted,
            _ => Kind::Changed,
        };
        let name = workspace.relative(&path);
        stats.push(FileStat { kind, name, versions });
    }
}

/// The changes come in order of path, so those of one folder are neighbours.
fn add_generated(generated: &mut Vec<FileStat>, change: &Change, workspace: &Workspace) {
    let mut number = 0;
    visit_tree(change.staged().unwrap_or(&change.path), &mut |_, metadata| {
        number += u64::from(is_file_or_symlink(metadata));
    });
    let relative = PathBuf::from(workspace.relative(&change.path));
    let is_named = |dir: &&Path| dir.file_name().and_then(Folder::named).is_some();
    let folder = relative.ancestors().filter(is_named).last().unwrap_or(&relative);
    let name = folder.to_string_lossy().into_owned();

    if let Some(last) = generated.last_mut().filter(|last| last.name == name)
        && let Kind::Generated { files, only_deletes } = &mut last.kind
    {
        *files += number;
        *only_deletes &= change.deletes();
        return;
    }
    generated.push(FileStat {
        kind: Kind::Generated {
            files: number,
            only_deletes: change.deletes(),
        },
        name,
        versions: Versions::default(),
    });
}

/// Turns each deleted file that reappears under another name into a rename.
fn pair_renames(stats: &mut Vec<FileStat>) {
    let mut deleted: Vec<FileStat> = stats
        .extract_if(.., |stat| matches!(stat.kind, Kind::Deleted))
        .collect();
    if deleted.is_empty() {
        return;
    }
    let digest = |version: &Option<PathBuf>| version.as_deref().map(|file| stamp::of_content(file, file, None));
    let mut deleted_by_digest: HashMap<_, Vec<FileStat>> = HashMap::new();
    for stat in deleted.drain(..).rev() {
        deleted_by_digest
            .entry(digest(&stat.versions.old))
            .or_default()
            .push(stat);
    }
    for stat in stats.iter_mut().filter(|stat| matches!(stat.kind, Kind::Added)) {
        if let Some(old) = deleted_by_digest
            .get_mut(&digest(&stat.versions.new))
            .and_then(Vec::pop)
        {
            stat.become_rename_of(old);
        }
    }

    deleted.extend(deleted_by_digest.into_values().flatten());
    deleted.sort_by(|a, b| a.name.cmp(&b.name));
    let added: Vec<&mut FileStat> = stats
        .iter_mut()
        .filter(|stat| matches!(stat.kind, Kind::Added))
        .collect();
    if added.len() * deleted.len() <= MAX_COMPARED_PAIRS {
        for stat in added {
            let is_similar = |old: &FileStat| similarity(old, stat).is_some_and(|ratio| ratio >= MIN_RENAME_SIMILARITY);
            if let Some(position) = deleted.iter().position(is_similar) {
                stat.become_rename_of(deleted.remove(position));
            }
        }
    }
    stats.extend(deleted);
}

fn similarity(deleted: &FileStat, added: &FileStat) -> Option<f32> {
    const MAX_COMPARED_BYTES: usize = 256 << 10;
    let old = text_of(deleted.versions.old.as_deref(), ContentMode::Escaped)?;
    let new = text_of(added.versions.new.as_deref(), ContentMode::Escaped)?;
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return None;
    }
    let timeout = FILE_DIFF_TIMEOUT / 100;
    Some(TextDiff::configure().timeout(timeout).diff_lines(&old, &new).ratio())
}

impl FileStat {
    fn become_rename_of(&mut self, old: Self) {
        self.kind = Kind::Renamed { from: old.name };
        self.versions.old = old.versions.old;
    }

    /// Such as `+3 -1`. Empty if the content stays the same.
    fn line_counts(&self) -> String {
        let old = text_of(self.versions.old.as_deref(), ContentMode::Escaped);
        let new = text_of(self.versions.new.as_deref(), ContentMode::Escaped);
        let (Some(old), Some(new)) = (old, new) else {
            return "binary".to_owned();
        };
        let diff = TextDiff::configure().timeout(FILE_DIFF_TIMEOUT).diff_lines(&old, &new);
        let mut counts = Vec::new();
        for (tag, sign) in [(ChangeTag::Insert, '+'), (ChangeTag::Delete, '-')] {
            let lines = diff.iter_all_changes().filter(|line| line.tag() == tag).count();
            if lines > 0 {
                counts.push(format!("{sign}{lines}"));
            }
        }
        counts.join(" ")
    }

    fn mode_change(&self) -> Option<String> {
        let old = git_mode(self.versions.old.as_deref()?)?;
        let new = git_mode(self.versions.new.as_deref()?)?;
        (old != new).then(|| format!("mode {old:o} → {new:o}"))
    }
}

impl fmt::Display for FileStat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        let mut notes = Vec::new();
        match &self.kind {
            Kind::Generated { files, only_deletes } => {
                let what = if *only_deletes { "deleted" } else { "changed" };
                return write!(f, "{name}/  {} {what}", count(*files, "file"));
            }
            Kind::Dir(what) => return write!(f, "{name}/  {what}"),
            Kind::Renamed { from } => write!(f, "{from} → ")?,
            Kind::Added => notes.push("new".to_owned()),
            Kind::Deleted => notes.push("deleted".to_owned()),
            Kind::Changed => {}
        }
        if let Some(target) = self.versions.new.as_deref().and_then(|new| new.read_link().ok()) {
            notes.push(format!("a link to {}", target.display()));
        } else {
            notes.extend(Some(self.line_counts()).filter(|counts| !counts.is_empty()));
            notes.extend(self.mode_change());
        }
        f.write_str(format!("{name}  {}", notes.join(", ")).trim_end())
    }
}
