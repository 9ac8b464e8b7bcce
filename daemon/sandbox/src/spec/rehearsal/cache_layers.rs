//! The overlays on toolchains and their caches. What a command writes to them lasts, in the workspace's cache folder.

use std::fs;
use std::path::{Path, PathBuf};

use devhelp_workspace::changes::remove_tree;

use crate::process::Layer;
use crate::spec::visible::VisiblePaths;
use crate::spec::visible::toolchains::SHARED_CACHE_DIR;
use crate::spec::{CommandProfile, RunDir, mount_points, path_hash};

/// An unvetted command sees what vetted commands wrote, but not the other way round.
pub fn cache_layers(
    run_dir: &RunDir,
    profile: &CommandProfile,
    visible: &mut VisiblePaths,
    caches: &Path,
) -> Vec<Layer> {
    let vetted = caches.join("vetted");
    let unvetted = caches.join("unvetted");
    // The unvetted copies would shadow what is about to be downloaded.
    if profile.permissions.network && fs::rename(&unvetted, run_dir.dir.join("outdated")).is_err() {
        let _ = remove_tree(&unvetted);
    }

    let dirs = collect_tool_dirs(visible);
    let mut layers = Vec::new();
    for (real, shown) in group_by_overlay(dirs, visible.home.as_deref()) {
        let name = path_hash(&real);
        let (upper, middle) = if profile.is_vetted {
            (vetted.join(&name), None)
        } else {
            (unvetted.join(&name), Some(vetted.join(&name)))
        };
        layers.push(Layer {
            real,
            upper,
            middle,
            shown,
            is_cache: true,
            is_copy: false,
        });
    }
    layers
}

/// The directories that need an overlay. Also hides the entries of `~/.cache` that belong to no toolchain.
fn collect_tool_dirs(visible: &mut VisiblePaths) -> Vec<PathBuf> {
    let mut dirs: Vec<PathBuf> = visible.tools.iter().map(|tool| tool.real.clone()).collect();
    if let Some(home) = &visible.home {
        let shared_cache = home.join(SHARED_CACHE_DIR);
        if !shared_cache.is_symlink() {
            hide_all_except(&shared_cache, &dirs, &mut visible.hidden);
            dirs.push(shared_cache);
        }
    }
    dirs.sort();
    dirs.dedup_by(|inner, outer| inner.starts_with(outer));

    // An overlay does not reach into another mount, so each mount needs its own.
    let mounts: Vec<PathBuf> = dirs.iter().flat_map(|dir| mount_points::inside(dir)).collect();
    for mount in mounts {
        if visible.hidden.iter().any(|hidden| mount.starts_with(hidden)) {
            continue;
        }
        if mount.is_dir() {
            dirs.push(mount);
        } else {
            visible.readable.push(mount);
        }
    }
    dirs
}

/// The root of each overlay, with the parts of it to show.
///
/// Each mount costs time, so one overlay serves the whole home directory. Every other directory gets its own.
fn group_by_overlay(dirs: Vec<PathBuf>, home: Option<&Path>) -> Vec<(PathBuf, Vec<PathBuf>)> {
    let mounts_in_home = home.map(mount_points::inside).unwrap_or_default();
    let mut parts_of_home = Vec::new();
    let mut overlays = Vec::new();
    for dir in dirs {
        let is_on_other_mount = mounts_in_home.iter().any(|mount| dir.starts_with(mount));
        match home.and_then(|home| dir.strip_prefix(home).ok()) {
            Some(part) if !is_on_other_mount => parts_of_home.push(part.to_owned()),
            _ => overlays.push((dir, vec![PathBuf::new()])),
        }
    }
    if let Some(home) = home {
        overlays.push((home.to_owned(), parts_of_home));
    }
    overlays
}

fn hide_all_except(dir: &Path, shown: &[PathBuf], hidden: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let path = entry.path();
        let leads_to_shown = shown.iter().any(|shown_dir| shown_dir.starts_with(&path));
        if !leads_to_shown {
            hidden.push(path);
        } else if !shown.contains(&path) {
            hide_all_except(&path, shown, hidden);
        }
    }
}
