//! The variables of commands on the other machine: that place's own, and the few that the daemon has sent.

use std::collections::BTreeSet;
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use devhelp_base::caller::Environment as Variables;
use rustix::fs::Access;

use super::folders::Folders;
use super::protocol::Setup;
use crate::process::{Launch, capture_unconfined};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const REFERENCE_START: &str = "${containerEnv:";

pub struct Environment {
    pub variables: Variables,
    /// Those of `variables` that the daemon has sent. None is taken for a secret of the place's.
    pub sent: Variables,
    /// Each is a key of git's and its value.
    pub git_settings: Vec<(String, OsString)>,
}

impl Environment {
    pub async fn new(mut variables: Variables, setup: &Setup, folders: &Folders) -> Result<Self> {
        variables.entry("PATH".to_owned()).or_insert(DEFAULT_PATH.into());
        if setup.wants_login_path
            && let Some(path) = login_path(&variables).await
        {
            variables.insert("PATH".to_owned(), path);
        }
        // A pod's user is often one that its image does not know.
        let has_home = |home: &OsString| home != "/" && rustix::fs::access(home, Access::WRITE_OK).is_ok();
        if !variables.get("HOME").is_some_and(has_home) {
            let home = folders.own.join("home");
            fs::create_dir_all(&home)?;
            variables.insert("HOME".to_owned(), home.into());
        }
        let mut sent = Variables::new();
        for (name, template) in &setup.env {
            let value = OsString::from(expand(template, &variables));
            variables.insert(name.clone(), value.clone());
            sent.insert(name.clone(), value);
        }

        let settings = setup.git_settings.iter();
        let mut git_settings = Vec::from_iter(settings.map(|(key, value)| (key.clone(), value.into())));
        // A repack would have to travel back, and the user's other worktrees would look deleted.
        git_settings.push(("gc.auto".to_owned(), "0".into()));
        git_settings.push(("maintenance.auto".to_owned(), "false".into()));
        if !setup.git_excludes.is_empty() {
            let file = Self::git_excludes(folders);
            fs::write(&file, &setup.git_excludes)?;
            git_settings.push(("core.excludesFile".to_owned(), file.into()));
        }
        Ok(Self {
            variables,
            sent,
            git_settings,
        })
    }

    pub fn git_excludes(folders: &Folders) -> PathBuf {
        folders.own.join("git-excludes")
    }

    pub fn programs(&self) -> BTreeSet<String> {
        let dirs = split_paths(&self.variables["PATH"]);
        let entries = dirs.flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }
}

/// ssh starts a command with no profile, and so without the toolchains that the user has there.
async fn login_path(variables: &Variables) -> Option<OsString> {
    let shell = variables.get("SHELL")?.to_str()?;
    let launch = Launch {
        argv: [shell, "-l", "-c", "echo; printenv PATH"].map(str::to_owned).to_vec(),
        dir: "/".into(),
        env: variables.clone().into_iter().collect(),
        umask: 0o022,
        ..Launch::default()
    };
    let printed = String::from_utf8(capture_unconfined(&launch, LOGIN_TIMEOUT).await.ok()?).ok()?;
    // A profile may print a greeting, and may drop what sshd has put on the PATH.
    let mut dirs = Vec::new();
    for dir in split_paths(printed.lines().next_back()?).chain(split_paths(&variables["PATH"])) {
        if dir.is_absolute() && !dirs.contains(&dir) && Path::is_dir(&dir) {
            dirs.push(dir);
        }
    }
    join_paths(dirs).ok()
}

/// Replaces each `${containerEnv:NAME}` and `${containerEnv:NAME:DEFAULT}`.
fn expand(template: &str, variables: &Variables) -> String {
    let mut expanded = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once(REFERENCE_START)
        && let Some((reference, after)) = after.split_once('}')
    {
        let (name, default) = reference.split_once(':').unwrap_or((reference, ""));
        expanded += before;
        expanded += &variables
            .get(name)
            .map_or(default.into(), |value| value.to_string_lossy());
        rest = after;
    }
    expanded + rest
}
