//! Finds what a rehearsed command wrote to its private directories. Such writes seem to succeed, and are then lost.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::process::SandboxSpec;

const MAX_REPORTED_PATHS: usize = 8;

/// What the private directories held before the command started.
pub struct Baseline {
    entries: HashMap<PathBuf, Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Directory,
    File { inode: u64, size: u64 },
}

impl Baseline {
    pub fn record(spec: &SandboxSpec) -> Self {
        let mut entries = HashMap::new();
        walk_private_dirs(spec, |path, entry| {
            let previous = entries.insert(path.to_owned(), entry);
            previous.is_none()
        });
        Self { entries }
    }

    /// The paths that are new or changed. A new directory is reported without its content.
    pub fn changed_paths(&self, spec: &SandboxSpec) -> Vec<String> {
        let mut changed = Vec::new();
        walk_private_dirs(spec, |path, entry| {
            let before = self.entries.get(path);
            // Tools keep their own state in dot files, which nobody misses.
            let is_tool_state = before.is_none() && path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            if before != Some(&entry) && !is_tool_state && changed.len() < MAX_REPORTED_PATHS {
                changed.push(path.to_string_lossy().into_owned());
            }
            before.is_some()
        });
        changed
    }
}

/// `visit` returns whether to descend into a directory. Other mounts are left out.
fn walk_private_dirs(spec: &SandboxSpec, mut visit: impl FnMut(&Path, Entry) -> bool) {
    let keeps_temp = spec
        .namespaces
        .iter()
        .any(|namespaces| namespaces.shared_temp.is_some());
    let is_private = |dir: &&PathBuf| *dir != "/dev" && !(keeps_temp && *dir == "/tmp");
    let private_dirs = spec.denied.iter().filter(is_private);
    let mut pending: Vec<(PathBuf, u64)> = private_dirs
        .filter_map(|dir| Some((dir.clone(), dir.metadata().ok()?.dev())))
        .collect();
    while let Some((dir, device)) = pending.pop() {
        for child in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let Ok(metadata) = child.metadata() else { continue };
            if metadata.dev() != device {
                continue;
            }
            let entry = if metadata.is_dir() {
                Entry::Directory
            } else {
                Entry::File {
                    inode: metadata.ino(),
                    size: metadata.size(),
                }
            };
            let should_descend = visit(&child.path(), entry);
            if should_descend && entry == Entry::Directory {
                pending.push((child.path(), device));
            }
        }
    }
}
