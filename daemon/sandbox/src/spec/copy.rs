//! The sandbox of the copy tier: the read-only tier's walls, around a writable twin of the workspace.
//!
//! The spec and the launch name real paths throughout. Only the supervisor translates them, in `process/relocate.rs`.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::files::read_text;
use devhelp_workspace::changes::change_time;

use super::rehearsal::git_stand_ins;
use super::visible::VisiblePaths;
use super::visible::toolchains::TOOLCHAINS;
use super::{CommandProfile, RunDir, SandboxInputs, read_only};
use crate::process::{CopySpec, Launch, SandboxSpec};

pub fn spec(
    run_dir: &mut RunDir,
    inputs: &SandboxInputs,
    profile: &CommandProfile,
    visible: VisiblePaths,
    caches_dir: &Path,
) -> Result<SandboxSpec> {
    let git_stand_ins = git_stand_ins(&inputs.index.root, &visible);
    let mut spec = read_only::walls(run_dir, inputs, profile, visible, caches_dir)?;
    for layer in &run_dir.layers {
        spec.writable.push(layer.real.clone());
        spec.own_sockets.push(layer.real.clone());
    }

    let mut stand_ins = Vec::new();
    for stand_in in git_stand_ins {
        run_dir.hidden.push(stand_in.path.clone());
        stand_ins.push((stand_in.path, stand_in.content));
    }
    point_python_at_copy(run_dir, inputs);
    spec.copy = Some(CopySpec {
        stand_ins,
        ..CopySpec::default()
    });
    Ok(spec)
}

/// An environment outside the workspace is not copied, so its editable install names the real sources, which are hidden.
fn point_python_at_copy(run_dir: &mut RunDir, inputs: &SandboxInputs) {
    let root = &inputs.index.root;
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|name| inputs.caller.var(name));
    let entries = |dir: PathBuf| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let path_files = environments
        .filter(|environment| !Path::new(environment).starts_with(root))
        .flat_map(|environment| entries(Path::new(environment).join("lib")))
        .flat_map(|python| entries(python.join("site-packages")))
        .filter(|file| file.extension().is_some_and(|extension| extension == "pth"));

    let mut dirs: Vec<String> = inputs.caller.var("PYTHONPATH").map(str::to_owned).into_iter().collect();
    let given = dirs.len();
    for file in path_files {
        let text = read_text(&file).unwrap_or_default();
        dirs.extend(
            text.lines()
                .filter(|line| Path::new(line).starts_with(root))
                .map(str::to_owned),
        );
    }
    if dirs.len() > given {
        run_dir.env.insert("PYTHONPATH".into(), dirs.join(":").into());
    }
}

/// What the command left at the top of its private home, by the paths that its author had in mind. Tools' folders do not count.
pub fn writes_meant_for_home(run_dir: &RunDir, real_home: &Path) -> Vec<String> {
    let entries = run_dir.env.get("HOME").and_then(|home| fs::read_dir(home).ok());
    let mut written = Vec::new();
    for entry in entries.into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_tools = name.as_encoded_bytes().starts_with(b".")
            || TOOLCHAINS.iter().any(|tool| Path::new(tool.path).starts_with(&name));
        let is_new = entry
            .metadata()
            .is_ok_and(|metadata| !metadata.is_symlink() && change_time(&metadata) >= run_dir.started);
        if is_new && !is_tools {
            written.push(real_home.join(name).display().to_string());
        }
    }
    written
}

/// Gives git the settings that it needs in a copy, after those in `settings`.
pub fn tune_git(launch: &mut Launch, root: &Path, mut settings: Vec<(String, OsString)>) {
    // Every file has another inode than git's index says. Git would read them all again, or take them for changed.
    settings.push(("core.checkStat".to_owned(), "minimal".into()));
    settings.push(("core.trustctime".to_owned(), "false".into()));
    // The user's own `safe.directory` names the real path. Whatever the repository makes git run is confined anyway.
    if root
        .metadata()
        .is_ok_and(|metadata| metadata.uid() != rustix::process::geteuid().as_raw())
    {
        settings.push(("safe.directory".to_owned(), root.into()));
    }

    let given = launch.env.extract_if(.., |(name, _)| name == "GIT_CONFIG_COUNT").next();
    let mut count: usize = given.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
    for (key, value) in settings {
        launch.env.push((format!("GIT_CONFIG_KEY_{count}"), key.into()));
        launch.env.push((format!("GIT_CONFIG_VALUE_{count}"), value));
        count += 1;
    }
    launch
        .env
        .push(("GIT_CONFIG_COUNT".to_owned(), count.to_string().into()));
}
