//! Notices what a command writes to the private directories, where it seems to succeed and then vanishes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::process::SandboxSpec;

const MOST_REPORTED: usize = 8;

/// What the set-up put in the private directories: each path, and for a file its inode and size.
pub struct Furniture(HashMap<PathBuf, Option<(u64, u64)>>);

impl Furniture {
    pub fn of(spec: &SandboxSpec) -> Self {
        let mut found = HashMap::new();
        visit(spec, &mut |path, mark| found.insert(path.to_owned(), mark).is_none());
        Self(found)
    }

    /// Tools keep their own state in dot files, which nobody misses.
    pub fn additions(&self, spec: &SandboxSpec) -> Vec<String> {
        let mut added = Vec::new();
        visit(spec, &mut |path, mark| {
            let known = self.0.get(path);
            let is_state = known.is_none() && path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            if known != Some(&mark) && !is_state && added.len() < MOST_REPORTED {
                added.push(path.to_string_lossy().into_owned());
            }
            known.is_some()
        });
        added
    }
}

/// `enter` says whether to go into a directory. Other mounts are left out.
fn visit(spec: &SandboxSpec, enter: &mut impl FnMut(&Path, Option<(u64, u64)>) -> bool) {
    let covers = spec.covered.iter().filter(|dir| *dir != "/dev");
    let mut pending: Vec<(PathBuf, u64)> = covers
        .filter_map(|dir| Some((dir.clone(), dir.metadata().ok()?.dev())))
        .collect();
    while let Some((dir, device)) = pending.pop() {
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.dev() == device) else {
                continue;
            };
            let mark = (!metadata.is_dir()).then(|| (metadata.ino(), metadata.size()));
            if enter(&entry.path(), mark) && metadata.is_dir() {
                pending.push((entry.path(), device));
            }
        }
    }
}
