//! The sandbox of the read-only tier: the real tree, with a few places to write.

mod build_dirs;
#[cfg(target_os = "macos")]
mod macos_temp;
mod private_home;

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_workspace::changes::side_files_of;
use devhelp_workspace::layer::workspace_roots;

use self::build_dirs::{is_real_dir, prepare_build_dirs};
use super::visible::VisiblePaths;
use super::visible::toolchains::{PACKAGE_STORES, ToolKind};
use super::{CommandProfile, RunDir, SandboxInputs};
use crate::process::SandboxSpec;

pub fn spec(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    visible: VisiblePaths,
    caches_dir: &Path,
) -> Result<SandboxSpec> {
    let mut spec = walls(run_dir, inputs, profile, visible, caches_dir)?;
    let workspace = workspace_roots(&inputs.index.root);
    if profile.permissions.write {
        spec.writable.extend(workspace.iter().cloned());
    } else if profile.task.is_some() || profile.builds_in_place || profile.permissions.installs {
        spec.writable.extend(prepare_build_dirs(run_dir, inputs.index, profile));
    }
    for file in profile.writes.iter().filter(|path| !path.is_dir()) {
        spec.creatable.extend(side_files_of(file));
        spec.creatable.extend((!file.exists()).then(|| file.clone()));
    }
    spec.writable
        .extend(profile.writes.iter().chain(&spec.creatable).cloned());
    spec.readable.extend(workspace);
    Ok(spec)
}

/// What a command may read and write outside the workspace, where there are no namespaces.
pub fn walls(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    mut visible: VisiblePaths,
    caches_dir: &Path,
) -> Result<SandboxSpec> {
    let own_temp = create_temp_dir(run_dir)?;
    let home_name = if profile.is_vetted { "home" } else { "unvetted-home" };
    let home = private_home::prepare(&caches_dir.join(home_name), &own_temp, &mut visible)?;
    let temp = run_dir.shared_temp.clone().unwrap_or(own_temp);
    run_dir.env.insert("TMPDIR".into(), temp.clone().into());
    set_home_variables(run_dir, &home, &visible);

    let mut writable = vec![temp, home.clone()];
    #[cfg(target_os = "macos")]
    writable.extend(macos_temp::prepare(run_dir, &home)?);
    // Without this variable, tools put their locks in /tmp.
    run_dir.env.insert("XDG_RUNTIME_DIR".into(), run_dir.temp_dir().into());
    let own_sockets = writable.clone();
    let shared_memory = run_dir.dir.join("shm");
    fs::create_dir(&shared_memory)?;

    let mut caches = vec![home];
    if profile.permissions.installs {
        let stores = prepare_package_stores(&visible);
        writable.extend(stores.iter().cloned());
        caches.extend(stores);
    }

    let listable = listable_dirs(&workspace_roots(&inputs.index.root), &visible);
    let mut readable: Vec<PathBuf> = visible.program_dirs().cloned().collect();
    readable.extend(visible.readable);
    Ok(SandboxSpec {
        denied: visible.denied,
        readable,
        listable,
        hidden: visible.hidden,
        writable,
        caches,
        own_sockets,
        shared_memory: Some(shared_memory),
        ..SandboxSpec::default()
    })
}

fn create_temp_dir(run_dir: &RunDir) -> Result<PathBuf> {
    let temp = run_dir.dir.join("tmp");
    fs::DirBuilder::new().mode(0o700).create(&temp)?;
    Ok(temp.canonicalize()?)
}

/// Points the command and its tools at the private `home`.
fn set_home_variables(run_dir: &mut RunDir, home: &Path, visible: &VisiblePaths) {
    run_dir.env.insert("HOME".into(), home.into());
    for (name, path) in &visible.home_variables {
        run_dir.env.insert(name.to_string(), home.join(path).into());
    }
    for tool in &visible.tools {
        let Some(variable) = tool.variable else { continue };
        let location = match tool.kind {
            ToolKind::Cache => home.join(tool.default_path.unwrap_or(variable)),
            // Cargo records these paths, and would build everything again if they moved.
            ToolKind::Programs if ["CARGO_HOME", "RUSTUP_HOME"].contains(&variable) && tool.real.exists() => {
                tool.real.clone()
            }
            ToolKind::Programs => continue,
        };
        run_dir.env.insert(variable.into(), location.into());
    }
}

/// The real directories that installing dependencies writes to. Cargo's registry is created if it is missing.
fn prepare_package_stores(visible: &VisiblePaths) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for tool_dir in visible.program_dirs() {
        for name in PACKAGE_STORES {
            let store = tool_dir.join(name);
            if is_real_dir(&store) || (store.ends_with(".cargo/registry") && fs::create_dir(&store).is_ok()) {
                stores.push(store);
            }
        }
    }
    stores.extend(visible.package_stores.iter().cloned());
    stores
}

/// Builds search `/usr`. The names in its denied folders reveal nothing, unless the user's own files are there.
fn listable_dirs(workspace: &[PathBuf], visible: &VisiblePaths) -> Vec<PathBuf> {
    let usr = PathBuf::from("/usr");
    let holds_user_files = workspace.iter().chain(&visible.home).any(|dir| dir.starts_with(&usr));
    if holds_user_files { Vec::new() } else { vec![usr] }
}
