//! The sandbox of the rehearsal tier: the workspace and the tool caches as copy-on-write overlays.

mod cache_layers;
mod mirror;
mod shared_temp;
mod worktrees;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::{OverlayLayer, workspace_layers};

use self::cache_layers::cache_layers;
pub use self::mirror::show_mirror;
use super::visible::VisiblePaths;
use super::visible::settings::StandIn;
use super::{CommandProfile, RunDir, SandboxInputs, mount_points};
use crate::process::{Layer, Namespaces, SandboxSpec};

/// In a rehearsal each of these is an empty file system of the command's own.
const TEMP_DIRS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub fn spec(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    mut visible: VisiblePaths,
    caches: &Path,
    stage: &Path,
) -> Result<SandboxSpec> {
    fs::create_dir_all(stage).with_context(|| format!("cannot create {}", stage.display()))?;
    run_dir.env.insert("TMPDIR".into(), "/tmp".into());

    let mut layers = Vec::new();
    for overlay in &run_dir.layers {
        let in_draft = run_dir.draft_layers.iter().find(|draft| draft.real == overlay.real);
        layers.push(Layer {
            middle: in_draft.map(|draft| draft.upper.clone()),
            ..prepare_workspace_layer(overlay, &mut visible)?
        });
    }
    layers.extend(cache_layers(run_dir, profile, &mut visible, caches));

    // These stand-ins also count as hidden, so that they are never applied over the real files.
    for stand_in in git_stand_ins(&inputs.index.root, &visible) {
        run_dir.hidden.push(stand_in.path.clone());
        visible.stand_ins.push(stand_in);
    }

    // A socket in an overlay is the command's own, because one in the real directory does not connect through it.
    let mut own_sockets: Vec<PathBuf> = layers.iter().flat_map(Layer::shown_paths).collect();
    own_sockets.extend(TEMP_DIRS.map(PathBuf::from));
    Ok(SandboxSpec {
        own_sockets,
        ..namespaced_spec(run_dir, inputs, visible, stage, layers)
    })
}

/// Shows the same paths as [`spec`], but nothing can be written except a temporary folder.
pub fn spec_without_overlay(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    mut visible: VisiblePaths,
    stage: &Path,
) -> Result<SandboxSpec> {
    fs::create_dir_all(stage).with_context(|| format!("cannot create {}", stage.display()))?;
    run_dir.env.insert("TMPDIR".into(), "/dev/shm".into());
    visible.stand_ins.extend(cleaned_git_configs(&inputs.index.root));

    for layer in workspace_layers(&inputs.index.root, &run_dir.dir) {
        visible.readable.push(layer.real);
    }
    let program_dirs: Vec<PathBuf> = visible.program_dirs().cloned().collect();
    visible.readable.extend(program_dirs);
    Ok(namespaced_spec(run_dir, inputs, visible, stage, Vec::new()))
}

fn prepare_workspace_layer(overlay: &OverlayLayer, visible: &mut VisiblePaths) -> Result<Layer> {
    let real_metadata = overlay.real.metadata()?;
    // Something may have been mounted since the tier was chosen. The overlay would show it empty, so it is read-only.
    visible.readable.extend(mount_points::inside(&overlay.real));

    // The upper directory gives the overlay's root its mode and owner.
    fs::create_dir_all(&overlay.upper)?;
    fs::set_permissions(&overlay.upper, real_metadata.permissions())?;
    let _ = std::os::unix::fs::chown(&overlay.upper, Some(real_metadata.uid()), None);
    Ok(Layer {
        real: overlay.real.clone(),
        upper: overlay.upper.clone(),
        shown: vec![PathBuf::new()],
        ..Layer::default()
    })
}

pub(super) fn git_stand_ins(root: &Path, visible: &VisiblePaths) -> Vec<StandIn> {
    let mut stand_ins: Vec<StandIn> = cleaned_git_configs(root).collect();
    if let Some(git) = GitDirs::of(root)
        && let Some(lock) = worktrees::main_index_lock(&git, visible)
    {
        stand_ins.push(StandIn {
            path: lock,
            content: String::new(),
            is_redacted: true,
        });
    }
    stand_ins
}

/// The real files that no rehearsed command sees, and that lasting changes must therefore never replace.
pub fn always_hidden(index: &WorkspaceIndex) -> Vec<PathBuf> {
    let mut hidden: Vec<PathBuf> = index.untracked_secrets().cloned().collect();
    hidden.extend(cleaned_git_configs(&index.root).map(|config| config.path));
    hidden
}

/// A stand-in for each of the repository's git configs that holds a credential, such as a token in a remote's URL.
pub(super) fn cleaned_git_configs(root: &Path) -> impl Iterator<Item = StandIn> + use<> {
    let configs = GitDirs::of(root).map(|git| git.configs()).unwrap_or_default();
    configs
        .into_iter()
        .filter_map(|config| StandIn::without_credentials(&config, config.clone()))
        .filter(|config| config.is_redacted)
}

fn namespaced_spec(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    mut visible: VisiblePaths,
    stage: &Path,
    layers: Vec<Layer>,
) -> SandboxSpec {
    let nested = inputs.index.nested_repositories.iter();
    let nested_with_worktrees = nested.filter(|dir| dir.join(".git/worktrees").is_dir());
    for repository in nested_with_worktrees.chain([&inputs.index.root]) {
        if let Some(git) = GitDirs::of(repository) {
            let links = worktrees::link_stand_ins(&git, &mut visible);
            visible.stand_ins.extend(links);
        }
    }
    if let Some(home) = &visible.home {
        for (name, path) in &visible.home_variables {
            run_dir.env.insert(name.to_string(), home.join(path).into());
        }
    }

    if let Some(temp) = &run_dir.shared_temp {
        let layer_roots = layers.iter().map(|layer| &layer.real);
        shared_temp::clear_way(temp, visible.denied.iter().chain(&visible.readable).chain(layer_roots));
    }

    let stand_ins = visible.stand_ins.into_iter();
    let namespaces = Namespaces {
        stage: stage.to_owned(),
        work: run_dir.dir.clone(),
        layers,
        stand_ins: stand_ins.map(|stand_in| (stand_in.path, stand_in.content)).collect(),
        links: visible.links,
        shared_temp: run_dir.shared_temp.clone(),
        shares_network: false,
    };
    SandboxSpec {
        denied: visible.denied,
        readable: visible.readable,
        hidden: visible.hidden,
        namespaces: Some(namespaces),
        ..SandboxSpec::default()
    }
}
