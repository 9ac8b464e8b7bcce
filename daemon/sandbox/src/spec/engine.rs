//! The sandboxes of a command on an engine: what the daemon withholds from it, and the walls on the other machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_workspace::changes::transfer::RemotePaths;
use devhelp_workspace::changes::twin::Mask;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::layer::workspace_roots;

use super::rehearsal::cleaned_git_configs;
use super::visible::VisiblePaths;
use super::withheld::put_stand_ins;
use super::{CommandProfile, RunDir, SandboxInputs, read_only};
use crate::process::{CopySpec, SandboxSpec};

/// The daemon's side. No process gets this spec: it only says which files stay here, and which get a stand-in.
pub fn withheld(inputs: &SandboxInputs, profile: &CommandProfile) -> SandboxSpec {
    let root = &inputs.index.root;
    let granted = granted_files(inputs, profile.secrets);
    let is_granted = |path: &Path| {
        granted
            .iter()
            .any(|given| path.starts_with(given) || given.starts_with(path))
    };
    let hidden = inputs.index.untracked_secrets().filter(|path| !is_granted(path));
    let repositories = [root].into_iter().chain(&inputs.index.nested_repositories);
    let configs = repositories.flat_map(|repository| cleaned_git_configs(repository));
    let stand_ins = configs.map(|config| (config.path, config.content));
    let mut spec = SandboxSpec {
        hidden: hidden.cloned().collect(),
        writable: workspace_roots(root),
        network: profile.permissions.network,
        copy: Some(CopySpec {
            stand_ins: stand_ins.collect(),
            ..CopySpec::default()
        }),
        ..SandboxSpec::default()
    };
    put_stand_ins(inputs, &mut spec);
    spec
}

/// Those of a task's `secrets` that are files or folders in the workspace.
pub fn granted_files(inputs: &SandboxInputs, secrets: &[String]) -> Vec<PathBuf> {
    let root = &inputs.index.root;
    let paths = secrets
        .iter()
        .filter_map(|secret| inputs.expand(secret).canonicalize().ok());
    paths.filter(|path| path.starts_with(root) && path != root).collect()
}

/// What the other machine gets in the place of real files.
pub fn masks(spec: &SandboxSpec, committed_secrets: &[(PathBuf, String)], paths: &RemotePaths) -> Vec<(PathBuf, Mask)> {
    let mut masks = Vec::from_iter(spec.hidden.iter().map(|path| (path.clone(), Mask::Absent)));
    let stand_ins = spec.stand_ins().iter().chain(committed_secrets);
    masks.extend(stand_ins.map(|(path, content)| (path.clone(), Mask::StandIn(content.clone()))));

    // A linked worktree and its git directory name each other.
    if let [root, _] = &paths.relocation.roots[..]
        && let Some(git) = GitDirs::of(root)
    {
        let link = format!("gitdir: {}\n", paths.path(&git.own).display());
        masks.push((root.join(".git"), Mask::StandIn(link)));
        if git.own != git.common {
            let back_link = format!("{}\n", paths.path(&root.join(".git")).display());
            masks.push((git.own.join("gitdir"), Mask::StandIn(back_link)));
        }
    }
    masks
}

/// In a container or a pod of devhelp's own, a command may write wherever its user may, but for what is `closed` to it.
pub fn in_own_place(inputs: &SandboxInputs, profile: &CommandProfile, closed: &[PathBuf]) -> SandboxSpec {
    let everything = PathBuf::from("/");
    let mut writable = Vec::new();
    // Landlock can only allow, so the way to leave a folder out is to allow what lies beside it.
    let mut pending = vec![everything.clone()];
    while let Some(path) = pending.pop() {
        if !closed.iter().any(|dir| dir.starts_with(&path)) {
            writable.push(path);
        } else if !closed.contains(&path) {
            let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        }
    }
    SandboxSpec {
        writable,
        listable: vec![everything.clone()],
        own_sockets: vec![everything],
        network: profile.permissions.network,
        has_open_files: true,
        landlock_abi: inputs.landlock_abi(),
        ..SandboxSpec::default()
    }
}

/// On a host or in someone's pod, a command has the copy tier's walls around the copy's `roots`.
pub(super) fn on_host(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    (roots, caches_dir): (&[PathBuf], &Path),
) -> Result<SandboxSpec> {
    let visible = VisiblePaths::new(inputs, profile);
    let mut spec = read_only::walls(run_dir, inputs, profile, visible, caches_dir)?;
    spec.writable.extend_from_slice(roots);
    spec.own_sockets.extend_from_slice(roots);
    spec.network = profile.permissions.network;
    spec.landlock_abi = inputs.landlock_abi();
    Ok(spec)
}
