//! Says what a change set would do, in a person's terms.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devhelp_proto::text::{count, grouped};

use super::files::{are_alike, look, starts_with_all_of, visit_tree};
use super::git_objects::SavedByGit;
use super::lost_work::{Loss, loss};
use super::scan::holds_data;
use super::{Attributes, Change, ChangeSet, New, git_effects, inside_git};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::root::Workspace;
use crate::tasks;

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
    pub were_put_back: bool,
    pub can_be_undone: bool,
    pub replaced_bytes: u64,
    /// Such a step is given up before one that holds sources.
    pub replaces_only_build_folders: bool,
    pub(super) with_users_work: HashSet<PathBuf>,
}

/// The names of the files whose uncommitted work a change takes away.
#[derive(Default)]
struct Losses {
    edits: Vec<String>,
    untracked: Vec<String>,
    in_part: Vec<String>,
}

impl Summary {
    pub fn new(set: &ChangeSet, workspace: &Workspace, uncommitted: &Uncommitted, undo_bytes: u64) -> Self {
        let git = GitDirs::of(&workspace.root);
        let (in_git, in_tree): (Vec<&Change>, Vec<&Change>) = set
            .changes
            .iter()
            .partition(|change| inside_git(&change.path, &workspace.root, git.as_ref()).is_some());
        let mut lines = Vec::new();
        for verb in [
            "deletes",
            "changes",
            "creates",
            "changes the permissions of",
            "changes the owner of",
        ] {
            let changes: Vec<&Change> = in_tree
                .iter()
                .copied()
                .filter(|change| verb_for(change) == verb)
                .collect();
            if !changes.is_empty() {
                lines.push(format!("{verb} {}", described(&changes, workspace)));
            }
        }
        let mut with_users_work = HashSet::new();
        for change in in_tree.iter().filter(|change| change.replaces()) {
            if at_stake(change, uncommitted).next().is_some() {
                with_users_work.insert(change.path.clone());
            }
        }
        // Work that went from one place may have come to another, and is still the user's there.
        // What git brings into the tree may be such work too, from a stash.
        let moves_work = in_tree
            .iter()
            .any(|change| change.deletes() && with_users_work.contains(&change.path));
        if moves_work || !in_git.is_empty() {
            with_users_work.extend(in_tree.iter().map(|change| change.path.clone()));
        }
        let saved_by_git = git.as_ref().and_then(|git| SavedByGit::new(&set.changes, git));
        let losses = Losses::of(&in_tree, &set.databases, workspace, uncommitted, saved_by_git.as_ref()).lines();
        let loses_work = !losses.is_empty();
        lines.extend(losses);
        lines.extend(parted_links(&in_tree, workspace));
        lines.extend(git_effects::describe(&in_git, workspace, git.as_ref()));

        let replaced_bytes = set.replaced_bytes();
        let can_be_undone = replaced_bytes <= undo_bytes;
        let changes_git = !in_git.is_empty() || in_tree.iter().any(|change| brings_git(change));
        let reasons = [
            (loses_work, "it discards uncommitted work"),
            (changes_git, "it changes .git"),
            (
                in_tree.iter().any(|change| change.path.ends_with(tasks::FILE)),
                "it changes devhelp.toml",
            ),
            (!can_be_undone, "it cannot be undone"),
        ];
        let needs_own_yes = reasons
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason));
        Self {
            lines,
            caution: None,
            were_put_back: set.were_put_back,
            needs_own_yes,
            can_be_undone,
            replaced_bytes,
            replaces_only_build_folders: false,
            with_users_work,
        }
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
        (New::Attributes(Attributes { owner: Some(_), .. }), _) => "changes the owner of",
        (New::Attributes(_), _) => "changes the permissions of",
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
            by_top
                .entry(item.1.split_inclusive('/').next().unwrap_or_default())
                .or_default()
                .push(item);
        }
        let grouped = by_top
            .into_iter()
            .flat_map(|(top, within)| match within.iter().map(|(files, _)| files).sum() {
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
        New::Attributes(_) => return (1, format!("{name}/")),
        New::Content(staged) if !is_dir(&change.path) => staged,
        _ => &change.path,
    };
    if tree.is_symlink() && tree != &change.path {
        return (
            1,
            format!(
                "{name} (a link to {})",
                std::fs::read_link(tree).unwrap_or_default().display()
            ),
        );
    }
    if !is_dir(tree) {
        return (1, name);
    }
    let mut files = 0;
    visit_tree(tree, &mut |_, metadata| {
        files += u64::from(!metadata.is_dir() && holds_data(metadata))
    });
    (files, format!("{name}/ ({})", count(files, "file")))
}

pub fn listed(names: &[String]) -> String {
    listed_up_to(names, MOST_NAMED)
}

pub fn listed_for_model(names: &[String]) -> String {
    listed_up_to(names, MOST_NAMED_AS_LOST)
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

impl Losses {
    fn of(
        changes: &[&Change],
        databases: &[PathBuf],
        workspace: &Workspace,
        uncommitted: &Uncommitted,
        git: Option<&SavedByGit>,
    ) -> Self {
        let mut losses = Self::default();
        if uncommitted.is_empty() {
            return losses;
        }
        let mut created = HashMap::<u64, Vec<PathBuf>>::new();
        for staged in changes
            .iter()
            .filter(|change| !change.existed)
            .filter_map(|change| change.staged())
        {
            visit_tree(staged, &mut |path, metadata| {
                created.entry(metadata.len()).or_default().push(path.to_owned())
            });
        }
        for change in changes.iter().filter(|change| change.replaces()) {
            for (path, committed) in at_stake(change, uncommitted) {
                let mut loss = if *path == change.path {
                    loss_in(change, committed.as_deref())
                } else {
                    Loss::Most
                };
                // Rows can go by way of a side file, while the database's own file stays as it is.
                if loss == Loss::Nothing && databases.contains(path) {
                    loss = Loss::Some;
                }
                if loss == Loss::Nothing || is_moved(path, &created) || git.is_some_and(|git| git.holds(path)) {
                    continue;
                }
                let names = match (loss, committed) {
                    (Loss::Some, _) => &mut losses.in_part,
                    (_, Some(_)) => &mut losses.edits,
                    (_, None) => &mut losses.untracked,
                };
                names.push(workspace.relative(path));
            }
        }
        losses
    }

    fn lines(&self) -> Vec<String> {
        let sentences = [
            (&self.edits, "discards your uncommitted edits to ", ""),
            (&self.untracked, "discards ", ", which you never committed"),
            (&self.in_part, "rewrites part of your uncommitted work in ", ""),
        ];
        let applying = sentences.into_iter().filter(|(names, ..)| !names.is_empty());
        applying
            .map(|(names, start, end)| format!("{start}{}{end}", listed_up_to(names, MOST_NAMED_AS_LOST)))
            .collect()
    }
}

fn at_stake<'a>(
    change: &'a Change,
    uncommitted: &'a Uncommitted,
) -> impl Iterator<Item = (&'a PathBuf, &'a Option<Vec<u8>>)> {
    uncommitted
        .range(change.path.clone()..)
        .take_while(|(path, _)| path.starts_with(&change.path))
}

fn loss_in(change: &Change, committed: Option<&[u8]>) -> Loss {
    let Some(staged) = change.staged() else {
        return Loss::Most;
    };
    let (Ok(now), Ok(new)) = (change.path.symlink_metadata(), staged.symlink_metadata()) else {
        return Loss::Most;
    };
    if !now.is_file() || !new.is_file() {
        return Loss::Most;
    }
    if now.len().max(new.len()) > LARGEST_COMPARED {
        return match new.len() {
            _ if starts_with_all_of(staged, &change.path) => Loss::Nothing,
            length if length < now.len() / 2 => Loss::Most,
            _ => Loss::Some,
        };
    }
    match (std::fs::read(&change.path), std::fs::read(staged)) {
        (Ok(now), Ok(new)) => loss(committed.unwrap_or_default(), &now, &new),
        _ => Loss::Most,
    }
}

/// A changed file is a new one, so its other names keep the old content. Package managers link on purpose.
fn parted_links(changes: &[&Change], workspace: &Workspace) -> Option<String> {
    let mut names = Vec::new();
    for change in changes
        .iter()
        .filter(|change| change.existed && change.staged().is_some())
    {
        let name = workspace.relative(&change.path);
        let is_linked = change
            .path
            .symlink_metadata()
            .is_ok_and(|old| old.is_file() && old.nlink() > 1);
        if is_linked && Path::new(&name).iter().all(|part| Folder::named(part).is_none()) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "parts {} from its hard links, which keep the old content",
        listed(&names)
    ))
}

/// What a run did to the files that its quiet step keeps.
pub fn of_quiet_step(changes: &[Change], root: &Path) -> String {
    let mut lines = Vec::new();
    for (verb, deletes) in [("deletes", true), ("replaces", false)] {
        let paths = changes
            .iter()
            .filter(|change| change.deletes() == deletes)
            .map(|change| &change.path);
        let names: Vec<String> = paths
            .map(|path| path.strip_prefix(root).unwrap_or(path).display().to_string())
            .collect();
        if !names.is_empty() {
            lines.push(format!("{verb} {}", listed(&names)));
        }
    }
    lines.join("; ")
}

/// A nested repository has hooks and config of its own, and deleting one loses its history.
fn brings_git(change: &Change) -> bool {
    let mut found = false;
    for tree in change
        .staged()
        .into_iter()
        .chain(change.replaces().then_some(&*change.path))
    {
        visit_tree(tree, &mut |path, _| found |= path.ends_with(".git"));
    }
    found
}
