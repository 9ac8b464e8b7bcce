//! The walls of a rehearsal: the workspace and the tool caches as copy-on-write views.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::git::GitDirs;

use super::settings::{StandIn, stand_in};
use super::sight::Sight;
use super::toolchains::{Kind, SHARED_CACHE};
use super::{CommandProfile, RunDir, SandboxInputs, mount_points, tag, workspace_layers, worktrees};
use crate::process::{Layer, Namespaces, SandboxSpec};

pub fn walls(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    mut sight: Sight,
    caches: &Path,
    stage: &Path,
) -> Result<SandboxSpec> {
    fs::create_dir_all(stage).with_context(|| format!("cannot create {}", stage.display()))?;
    run_dir.env.insert("TMPDIR".into(), "/tmp".into());

    let mut layers = Vec::new();
    for layered in &run_dir.layers {
        // The upper directory gives the view's root its mode and owner.
        let real = layered.real.metadata()?;
        // Mounted since the tier was chosen. The overlay would show it empty, so it is shown read-only.
        sight.readable.extend(mount_points::inside(&layered.real));
        fs::create_dir_all(&layered.upper)?;
        fs::set_permissions(&layered.upper, real.permissions())?;
        let _ = std::os::unix::fs::chown(&layered.upper, Some(real.uid()), None);
        layers.push(Layer {
            real: layered.real.clone(),
            upper: layered.upper.clone(),
            shown: vec![PathBuf::new()],
            ..Layer::default()
        });
    }
    let (vetted, unvetted) = (caches.join("vetted"), caches.join("unvetted"));
    if profile.permissions.network {
        // Its copies would shadow what is about to be downloaded.
        let _ = fs::rename(&unvetted, run_dir.dir.join("outdated")).or_else(|_| remove_tree(&unvetted));
    }
    for (real, shown) in cache_views(&mut sight) {
        let (upper, under) = if profile.is_vetted {
            (&vetted, None)
        } else {
            (&unvetted, Some(&vetted))
        };
        let name = tag(&real);
        layers.push(Layer {
            upper: upper.join(&name),
            under: under.map(|under| under.join(&name)),
            real,
            shown,
            is_cache: true,
        });
    }
    // These must never replace the real files.
    for config in cleaned_git_configs(&inputs.index.root) {
        run_dir.hidden.push(config.path.clone());
        sight.stand_ins.push(config);
    }
    if let Some(lock) = GitDirs::of(&inputs.index.root).and_then(|git| worktrees::lock_of_main(&git, &sight)) {
        run_dir.hidden.push(lock.clone());
        sight.stand_ins.push(StandIn {
            path: lock,
            content: String::new(),
            differs: true,
        });
    }
    let views = layers
        .iter()
        .flat_map(|layer| layer.shown.iter().map(|part| layer.real.join(part)));
    // A socket in a view is the command's own: one in the real directory does not connect through an overlay.
    let own_sockets = views
        .chain(["/tmp".into(), "/var/tmp".into(), "/dev/shm".into()])
        .collect();
    Ok(SandboxSpec {
        own_sockets,
        ..around(run_dir, inputs, sight, stage, layers)
    })
}

/// The same sight with no overlay, so that nothing at all can be written but a temporary folder.
pub fn for_looking(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    mut sight: Sight,
    stage: &Path,
) -> Result<SandboxSpec> {
    fs::create_dir_all(stage).with_context(|| format!("cannot create {}", stage.display()))?;
    run_dir.env.insert("TMPDIR".into(), "/dev/shm".into());
    sight.stand_ins.extend(cleaned_git_configs(&inputs.index.root));
    let workspace = workspace_layers(&inputs.index.root, &run_dir.dir)
        .into_iter()
        .map(|layer| layer.real);
    let tools = sight
        .tools
        .iter()
        .filter(|tool| tool.kind == Kind::Tool)
        .map(|tool| tool.real.clone());
    sight.readable.extend(workspace.chain(tools));
    Ok(around(run_dir, inputs, sight, stage, Vec::new()))
}

fn around(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    mut sight: Sight,
    stage: &Path,
    layers: Vec<Layer>,
) -> SandboxSpec {
    let nested = inputs
        .index
        .nested_repositories
        .iter()
        .filter(|dir| dir.join(".git/worktrees").is_dir());
    for git in nested.chain([&inputs.index.root]).filter_map(|dir| GitDirs::of(dir)) {
        let links = worktrees::links(&git, &mut sight);
        sight.stand_ins.extend(links);
    }
    if let Some(home) = &sight.home {
        run_dir.env.extend(
            sight
                .home_variables
                .iter()
                .map(|(name, path)| (name.to_string(), home.join(path).into())),
        );
    }
    let Sight {
        covered,
        readable,
        hidden,
        stand_ins,
        links,
        ..
    } = sight;
    let stand_ins = stand_ins
        .into_iter()
        .map(|stand_in| (stand_in.path, stand_in.content))
        .collect();
    let namespaces = Namespaces {
        stage: stage.to_owned(),
        work: run_dir.dir.clone(),
        layers,
        stand_ins,
        links,
    };
    SandboxSpec {
        covered,
        readable,
        hidden,
        namespaces: Some(namespaces),
        ..SandboxSpec::default()
    }
}

/// Those that hold a token, such as in a remote's URL, each without it.
pub fn cleaned_git_configs(root: &Path) -> impl Iterator<Item = StandIn> + use<> {
    let configs = GitDirs::of(root)
        .map(|git| git.configs())
        .unwrap_or_default()
        .into_iter();
    configs
        .filter_map(|config| stand_in(&config, config.clone()))
        .filter(|config| config.differs)
}

/// One overlay serves the whole home directory, since each mount costs time, and one each whatever lies elsewhere.
fn cache_views(sight: &mut Sight) -> Vec<(PathBuf, Vec<PathBuf>)> {
    let mut dirs: Vec<PathBuf> = sight.tools.iter().map(|tool| tool.real.clone()).collect();
    if let Some(shared) = sight
        .home
        .as_ref()
        .map(|home| home.join(SHARED_CACHE))
        .filter(|shared| !shared.is_symlink())
    {
        hide_all_but(&shared, &dirs, &mut sight.hidden);
        dirs.push(shared);
    }
    dirs.sort();
    dirs.dedup_by(|inner, outer| inner.starts_with(outer));
    // An overlay does not reach into another mount, so each of those needs its own.
    let mut mounts: Vec<PathBuf> = dirs.iter().flat_map(|dir| mount_points::inside(dir)).collect();
    mounts.retain(|mount| !sight.hidden.iter().any(|hidden| mount.starts_with(hidden)));
    for mount in mounts {
        if mount.is_dir() {
            dirs.push(mount)
        } else {
            sight.readable.push(mount)
        }
    }
    let mounts_in_home = sight.home.as_deref().map(mount_points::inside).unwrap_or_default();
    let (mut in_home, mut views) = (Vec::new(), Vec::new());
    for dir in dirs {
        let is_mounted = mounts_in_home.iter().any(|mount| dir.starts_with(mount));
        match sight.home.as_ref().and_then(|home| dir.strip_prefix(home).ok()) {
            Some(part) if !is_mounted => in_home.push(part.to_owned()),
            _ => views.push((dir, vec![PathBuf::new()])),
        }
    }
    views.extend(sight.home.clone().map(|home| (home, in_home)));
    views
}

fn hide_all_but(dir: &Path, shown: &[PathBuf], hidden: &mut Vec<PathBuf>) {
    for path in fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if !shown.iter().any(|kept| kept.starts_with(&path)) {
            hidden.push(path);
        } else if !shown.contains(&path) {
            hide_all_but(&path, shown, hidden);
        }
    }
}
