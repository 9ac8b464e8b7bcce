//! The walls of the read-only tier: the real tree, with a few places to write.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::build_dirs::{is_real_dir, places_to_build};
use super::sight::Sight;
use super::toolchains::{Kind, PACKAGE_STORES};
use super::{CommandProfile, RunDir, SandboxInputs, private_home, workspace_layers};
use crate::process::SandboxSpec;

pub fn walls(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    mut sight: Sight,
    caches: &Path,
) -> Result<SandboxSpec> {
    let temp = run_dir.dir.join("tmp");
    fs::DirBuilder::new().mode(0o700).create(&temp)?;
    let temp = temp.canonicalize()?;
    let home = private_home::prepare(
        &caches.join(if profile.is_vetted { "home" } else { "unvetted-home" }),
        &temp,
        &mut sight,
    )?;
    run_dir.env.extend([
        ("TMPDIR".into(), temp.clone().into()),
        ("HOME".into(), home.clone().into()),
    ]);
    run_dir.env.extend(
        sight
            .home_variables
            .iter()
            .map(|(name, path)| (name.to_string(), home.join(path).into())),
    );
    for (tool, variable) in sight.tools.iter().filter_map(|tool| Some((tool, tool.variable?))) {
        match tool.kind {
            // Cargo records these paths, and would build everything again if they moved.
            Kind::Tool if ["CARGO_HOME", "RUSTUP_HOME"].contains(&variable) && tool.real.exists() => {
                run_dir.env.insert(variable.into(), tool.real.clone().into())
            }
            Kind::Cache => run_dir
                .env
                .insert(variable.into(), home.join(tool.usual.unwrap_or(variable)).into()),
            Kind::Tool => None,
        };
    }

    let workspace: Vec<PathBuf> = workspace_layers(&inputs.index.root, &run_dir.dir)
        .into_iter()
        .map(|layer| layer.real)
        .collect();
    let tools = || {
        sight
            .tools
            .iter()
            .filter(|tool| tool.kind == Kind::Tool)
            .map(|tool| &tool.real)
    };
    let mut caches = vec![home.clone()];
    let mut writable = vec![temp, home];
    #[cfg(target_os = "macos")]
    writable.extend(super::apple_temp::prepare(run_dir, &caches[0])?);
    // Without it, tools put their locks in /tmp.
    run_dir.env.insert("XDG_RUNTIME_DIR".into(), run_dir.temp_dir().into());
    let own_sockets = writable.clone();
    if profile.permissions.write {
        writable.extend(workspace.iter().cloned());
    } else if profile.task.is_some() || profile.permissions.installs {
        writable.extend(places_to_build(run_dir, inputs.index, profile));
    }
    if profile.permissions.installs {
        let stores = tools().flat_map(|tool| PACKAGE_STORES.iter().map(|store| tool.join(store)));
        caches.extend(stores.filter(|store| {
            is_real_dir(store) || (store.ends_with(".cargo/registry") && fs::create_dir(store).is_ok())
        }));
        caches.extend(sight.package_stores.iter().cloned());
        writable.extend(caches[1..].iter().cloned());
    }
    // Builds search it, and the names in its covered folders tell nothing unless the user's own files are there.
    let mut listable = vec![PathBuf::from("/usr")];
    listable.retain(|dir| !workspace.iter().chain(&sight.home).any(|own| own.starts_with(dir)));
    let readable = tools()
        .cloned()
        .chain(sight.readable.iter().cloned())
        .chain(workspace)
        .collect();
    let Sight { covered, hidden, .. } = sight;
    Ok(SandboxSpec {
        covered,
        readable,
        listable,
        hidden,
        writable,
        caches,
        own_sockets,
        ..SandboxSpec::default()
    })
}
