//! Says what a change set would do, in a person's terms.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use devhelp_proto::text::{count, grouped};

use super::files::{are_alike, look, visit_tree};
use super::scan::holds_data;
use super::{Change, ChangeSet, New, git_effects, inside_git};
use crate::survey::GitDirs;
use crate::tasks;
use crate::workspace::Workspace;

const MOST_NAMED: usize = 6;
/// Work that would be lost is worth more room.
const MOST_NAMED_AS_LOST: usize = 20;
const LARGEST_COMPARED: u64 = 8 << 20;

/// The files with work of the user's that no commit holds, each with its committed content if it has any.
pub type Uncommitted = BTreeMap<PathBuf, Option<Vec<u8>>>;

pub struct Summary {
    /// Each completes "The command …", as in `deletes src/old.rs`.
    pub lines: Vec<String>,
    /// Why no standing yes for file changes covers this, if none does.
    pub needs_own_yes: Option<&'static str>,
    pub caution: Option<String>,
    pub can_be_undone: bool,
    pub replaced_bytes: u64,
    pub(super) with_users_work: HashSet<PathBuf>,
}

impl Summary {
    pub fn new(set: &ChangeSet, workspace: &Workspace, uncommitted: &Uncommitted, undo_bytes: u64) -> Self {
        let git = GitDirs::of(&workspace.root);
        let (in_git, in_tree): (Vec<&Change>, Vec<&Change>) =
            set.changes.iter().partition(|change| inside_git(&change.path, &workspace.root, git.as_ref()).is_some());
        let mut lines = Vec::new();
        for verb in ["deletes", "changes", "creates", "changes the permissions of"] {
            let changes: Vec<&Change> = in_tree.iter().copied().filter(|change| verb_for(change) == verb).collect();
            lines.extend((!changes.is_empty()).then(|| format!("{verb} {}", described(&changes, workspace))));
        }
        let mut created = HashMap::<u64, Vec<PathBuf>>::new();
        for staged in in_tree
            .iter()
            .filter(|change| !change.existed && !uncommitted.is_empty())
            .filter_map(|change| change.staged())
        {
            visit_tree(staged, &mut |path, metadata| created.entry(metadata.len()).or_default().push(path.to_owned()));
        }
        let (mut lost, mut with_users_work) = ([Vec::new(), Vec::new()], HashSet::new());
        for change in in_tree.iter().filter(|change| change.replaces()) {
            let at_stake =
                uncommitted.range(change.path.clone()..).take_while(|(path, _)| path.starts_with(&change.path));
            for (path, committed) in at_stake {
                with_users_work.insert(change.path.clone());
                if (*path != change.path || !keeps_edits(change, committed.as_deref())) && !is_moved(path, &created) {
                    lost[usize::from(committed.is_none())].push(workspace.relative(path));
                }
            }
        }
        // Work that went from one place may have come to another, and is still the user's there.
        if in_tree.iter().any(|change| change.deletes() && with_users_work.contains(&change.path)) {
            with_users_work.extend(in_tree.iter().map(|change| change.path.clone()));
        }
        let [edits, untracked] =
            lost.each_ref().map(|paths| (!paths.is_empty()).then(|| listed_up_to(paths, MOST_NAMED_AS_LOST)));
        lines.extend(edits.iter().map(|paths| format!("discards your uncommitted edits to {paths}")));
        lines.extend(untracked.iter().map(|paths| format!("discards {paths}, which you never committed")));
        lines.extend(git_effects::describe(&in_git, workspace, git.as_ref()));

        let mut replaced_bytes = 0;
        for change in set.changes.iter().filter(|change| change.replaces()) {
            visit_tree(&change.path, &mut |_, metadata| replaced_bytes += metadata.len());
        }
        let can_be_undone = replaced_bytes <= undo_bytes;
        let reasons = [
            (edits.is_some() || untracked.is_some(), "it discards uncommitted work"),
            (!in_git.is_empty() || in_tree.iter().any(|change| brings_git(change)), "it changes .git"),
            (in_tree.iter().any(|change| change.path.ends_with(tasks::FILE)), "it changes devhelp.toml"),
            (!can_be_undone, "it cannot be undone"),
        ];
        let needs_own_yes = reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
        Self { lines, caution: None, needs_own_yes, can_be_undone, replaced_bytes, with_users_work }
    }

    /// For changes that take others back, where to create a file is to restore it.
    pub fn undo_sentence(&self) -> String {
        let reworded = |line: &String| match line.strip_prefix("creates ") {
            Some(rest) => format!("restores {rest}"),
            None => line.clone(),
        };
        if self.lines.is_empty() {
            "changes nothing".to_owned()
        } else {
            self.lines.iter().map(reworded).collect::<Vec<_>>().join("; ")
        }
    }

    pub fn sentence(&self) -> String {
        self.lines.join("; ")
    }
}

fn verb_for(change: &Change) -> &'static str {
    match (&change.new, change.existed) {
        (New::Nothing, _) => "deletes",
        (New::Mode(_), _) => "changes the permissions of",
        (New::Content(_), true) => "changes",
        (New::Content(_), false) => "creates",
    }
}

/// Names a few paths, the largest first, or else says how many files in which directories.
fn described(changes: &[&Change], workspace: &Workspace) -> String {
    let mut items: Vec<(u64, String)> = changes.iter().map(|change| item(change, workspace)).collect();
    if items.len() > MOST_NAMED {
        let mut by_top = BTreeMap::<&str, Vec<&(u64, String)>>::new();
        for item in &items {
            by_top.entry(item.1.split_inclusive('/').next().unwrap_or_default()).or_default().push(item);
        }
        let grouped = by_top.into_iter().flat_map(|(top, within)| match within.iter().map(|(files, _)| files).sum() {
            files if within.len() > 2 => vec![(files, format!("{} in {top}", count(files, "file")))],
            _ => within.into_iter().cloned().collect(),
        });
        items = grouped.collect();
    }
    items.sort_by_key(|(files, _)| std::cmp::Reverse(*files));
    listed(&items.into_iter().map(|(_, name)| name).collect::<Vec<_>>())
}

/// How many files a change concerns, and its name.
fn item(change: &Change, workspace: &Workspace) -> (u64, String) {
    let name = workspace.relative(&change.path);
    let is_dir = |path: &Path| look(path).ok().flatten().is_some_and(|metadata| metadata.is_dir());
    let tree = match &change.new {
        New::Mode(_) => return (1, format!("{name}/")),
        New::Content(staged) if !is_dir(&change.path) => staged,
        _ => &change.path,
    };
    if tree.is_symlink() && tree != &change.path {
        return (1, format!("{name} (a link to {})", std::fs::read_link(tree).unwrap_or_default().display()));
    }
    if !is_dir(tree) {
        return (1, name);
    }
    let mut files = 0;
    visit_tree(tree, &mut |_, metadata| files += u64::from(!metadata.is_dir() && holds_data(metadata)));
    (files, format!("{name}/ ({})", count(files, "file")))
}

pub fn listed(names: &[String]) -> String {
    listed_up_to(names, MOST_NAMED)
}

fn listed_up_to(names: &[String], most: usize) -> String {
    match names.split_at(names.len().min(most)) {
        (named, []) => named.join(", "),
        (named, more) => format!("{} and {} more", named.join(", "), grouped(more.len() as u64)),
    }
}

/// Whether a file's content lives on in one of those `created`, which are listed by size.
fn is_moved(path: &Path, created: &HashMap<u64, Vec<PathBuf>>) -> bool {
    const MOST_COMPARED: usize = 20;
    let Ok(Some(old)) = look(path) else { return false };
    let same_size = created.get(&old.len()).into_iter().flatten().take(MOST_COMPARED);
    same_size
        .filter_map(|new| Some((new, look(new).ok()??)))
        .any(|(new, metadata)| are_alike(path, &old, new, &metadata))
}

/// Whether the new content still has every line that the user added, spacing aside, as after a formatter.
fn keeps_edits(change: &Change, committed: Option<&[u8]>) -> bool {
    let read = |path: &Path| {
        look(path).ok()?.filter(|metadata| metadata.is_file() && metadata.len() <= LARGEST_COMPARED)?;
        std::fs::read(path).ok()
    };
    let Some(staged) = change.staged() else { return false };
    let (Some(now), Some(new)) = (read(&change.path), read(staged)) else { return false };
    let indentation_counts =
        change.path.extension().is_some_and(|ending| ["py", "yml", "yaml"].iter().any(|known| ending == *known));
    let squeeze = |line: &[u8]| -> Vec<u8> {
        let (indentation, text) = line.trim_ascii_end().split_at(line.trim_ascii_end().len() - line.trim_ascii().len());
        indentation
            .iter()
            .filter(|_| indentation_counts)
            .chain(text.iter().filter(|byte| !byte.is_ascii_whitespace()))
            .copied()
            .collect()
    };
    let lines = |bytes: &[u8]| {
        let mut counts = HashMap::<Vec<u8>, usize>::new();
        let squeezed = bytes.split(|byte| *byte == b'\n').map(squeeze);
        squeezed.filter(|line: &Vec<u8>| !line.is_empty()).for_each(|line| *counts.entry(line).or_default() += 1);
        counts
    };
    let (before, now, after) = (lines(committed.unwrap_or_default()), lines(&now), lines(&new));
    let times = |counts: &HashMap<Vec<u8>, usize>, line: &Vec<u8>| counts.get(line).copied().unwrap_or(0);
    let keeps_additions =
        now.iter().all(|(line, count)| *count <= times(&before, line) || times(&after, line) >= *count);
    let keeps_removals = before.iter().all(|(line, count)| *count <= times(&now, line) || times(&after, line) < *count);
    keeps_additions && keeps_removals && committed != Some(&new)
}

/// A nested repository has hooks and config of its own, and deleting one loses its history.
fn brings_git(change: &Change) -> bool {
    let mut found = false;
    for tree in change.staged().into_iter().chain(change.replaces().then_some(&*change.path)) {
        visit_tree(tree, &mut |path, _| found |= path.ends_with(".git"));
    }
    found
}
