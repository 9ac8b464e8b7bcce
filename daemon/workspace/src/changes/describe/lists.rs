//! Lists paths briefly enough for one line of a summary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devhelp_proto::text::{count, grouped};

use crate::changes::disk::files::{is_file_or_symlink, is_real_dir, visit_tree};
use crate::changes::{Change, NewState};
use crate::folders::SELF_IGNORING;
use crate::root::Workspace;

const MAX_NAMES: usize = 6;
const MAX_NAMES_AT_LENGTH: usize = 20;
/// In a long list, this many paths under one top-level directory are replaced by a count.
const MIN_GROUP_SIZE: usize = 3;

/// Joins the first few names with commas, and counts the rest.
pub fn listed(names: &[String]) -> String {
    listed_up_to(names, MAX_NAMES)
}

/// Like [`listed`], with room for more names.
pub fn listed_for_model(names: &[String]) -> String {
    listed_at_length(names)
}

/// Like [`listed`], for lists that deserve more room, such as work that would be lost.
pub fn listed_at_length(names: &[String]) -> String {
    listed_up_to(names, MAX_NAMES_AT_LENGTH)
}

fn listed_up_to(names: &[String], max_names: usize) -> String {
    if names.len() <= max_names {
        return names.join(", ");
    }
    let (shown, omitted) = names.split_at(max_names);
    format!("{} and {} more", shown.join(", "), grouped(omitted.len() as u64))
}

/// A path in a list, relative to the workspace.
enum Item {
    File {
        name: String,
    },
    Symlink {
        name: String,
        target: PathBuf,
    },
    /// A directory with everything in it.
    Tree {
        name: String,
        file_count: u64,
    },
    /// A directory whose content does not change.
    Dir {
        name: String,
    },
    /// Several paths under one top-level directory.
    Group {
        dir: String,
        /// The name of the cache folders that hold all of them. A bare count would read as the directory's sources.
        cache: Option<&'static str>,
        file_count: u64,
    },
}

/// Labels for the changed paths, largest first and caches last. If there are many, they are grouped by top-level
/// directory.
pub fn labels_for(changes: &[&Change], workspace: &Workspace) -> Vec<String> {
    let mut items: Vec<Item> = changes.iter().map(|change| Item::of(change, workspace)).collect();
    if items.len() > MAX_NAMES {
        items = group_by_top_dir(items);
    }
    items.sort_by_key(|item| (item.cache().is_some(), Reverse(item.file_count())));
    items.iter().map(Item::label).collect()
}

fn group_by_top_dir(items: Vec<Item>) -> Vec<Item> {
    let mut groups = BTreeMap::<(String, Option<&str>), Vec<Item>>::new();
    for item in items {
        // A top-level file is a group of its own, and takes its alphabetical place among the directories.
        let dir = item.top_dir().unwrap_or_else(|| item.label());
        groups.entry((dir, item.cache())).or_default().push(item);
    }

    let mut grouped_items = Vec::new();
    for ((dir, cache), members) in groups {
        if members.len() >= MIN_GROUP_SIZE {
            let file_count = members.iter().map(Item::file_count).sum();
            grouped_items.push(Item::Group { dir, cache, file_count });
        } else {
            grouped_items.extend(members);
        }
    }
    grouped_items
}

impl Item {
    fn of(change: &Change, workspace: &Workspace) -> Self {
        let name = workspace.relative(&change.path);
        // A directory that is replaced is described by what it holds now, since that is what would be lost.
        let content = match &change.new {
            NewState::Attributes(_) => return Self::Dir { name },
            NewState::Content(staged) if !is_real_dir(&change.path) => staged,
            NewState::Content(_) | NewState::Nothing => &change.path,
        };

        let is_new_symlink = content.is_symlink() && *content != change.path;
        if is_new_symlink {
            let target = std::fs::read_link(content).unwrap_or_default();
            Self::Symlink { name, target }
        } else if is_real_dir(content) {
            let file_count = count_files(content);
            Self::Tree { name, file_count }
        } else {
            Self::File { name }
        }
    }

    fn file_count(&self) -> u64 {
        match self {
            Self::Tree { file_count, .. } | Self::Group { file_count, .. } => *file_count,
            Self::File { .. } | Self::Symlink { .. } | Self::Dir { .. } => 1,
        }
    }

    /// The top-level directory that the item is or is in, with a trailing slash.
    fn top_dir(&self) -> Option<String> {
        let top = match self {
            Self::File { name } | Self::Symlink { name, .. } => name.split_once('/')?.0,
            Self::Tree { name, .. } | Self::Dir { name } | Self::Group { dir: name, .. } => name.split('/').next()?,
        };
        Some(format!("{top}/"))
    }

    /// The name of the cache folder that the item is or is in.
    fn cache(&self) -> Option<&'static str> {
        let path = match self {
            Self::Group { cache, .. } => return *cache,
            Self::File { name } | Self::Symlink { name, .. } | Self::Tree { name, .. } | Self::Dir { name } => name,
        };
        let mut caches = SELF_IGNORING.into_iter().chain(["__pycache__"]);
        caches.find(|cache| path.split('/').any(|part| part == *cache))
    }

    fn label(&self) -> String {
        match self {
            Self::File { name } => name.clone(),
            Self::Symlink { name, target } => format!("{name} (a link to {})", target.display()),
            Self::Tree { name, file_count } => format!("{name}/ ({})", count(*file_count, "file")),
            Self::Dir { name } => format!("{name}/"),
            Self::Group { dir, cache, file_count } => match cache {
                Some(cache) => format!("{} ({cache}) in {dir}", count(*file_count, "cache file")),
                None => format!("{} in {dir}", count(*file_count, "file")),
            },
        }
    }
}

fn count_files(tree: &Path) -> u64 {
    let mut file_count = 0;
    visit_tree(tree, &mut |_, metadata| {
        if is_file_or_symlink(metadata) {
            file_count += 1;
        }
    });
    file_count
}
