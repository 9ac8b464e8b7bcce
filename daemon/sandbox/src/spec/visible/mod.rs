//! Works out what one command may see outside the workspace. Both confined tiers enforce the result.
//!
//! Everything is invisible unless a rule here shows it. The order of the rules matters, because a rule skips what an
//! earlier one has shown.

mod git;
mod path_dependencies;
mod pnpm;
pub mod settings;
mod software;
mod system;
mod tool_files;
pub mod toolchains;
mod tools;

use std::path::{Path, PathBuf};

use devhelp_workspace::git::GitDirs;
use devhelp_workspace::secrets::is_dotenv;

pub use self::git::git_settings;
use self::settings::StandIn;
use self::system::SystemPaths;
use self::tool_files::ToolFiles;
use self::toolchains::CERTIFICATE_VARIABLES;
pub use self::tools::Tool;
use super::{CommandProfile, SandboxInputs};
use crate::process::SandboxSpec;

/// Where other programs keep sockets and temporary files. In a rehearsal a command gets empty ones of its own.
const RUNTIME_DIRS: [&str; 4] = ["/run", "/var/run", "/tmp", "/var/tmp"];

/// System paths that lie in a runtime directory or link into one, and can change while the system runs.
const RUNTIME_SYSTEM_PATHS: [&str; 4] = [
    "/run/current-system",
    "/run/opengl-driver",
    "/etc/resolv.conf",
    "/etc/hosts",
];

/// Only root can read these, and root's commands are confined like anyone else's.
const ROOT_ONLY_SECRETS: [&str; 6] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// `denied`, `readable` and `hidden` mean what they do in [`SandboxSpec`].
#[derive(Default)]
pub struct VisiblePaths {
    /// The user's home directory, with symbolic links resolved.
    pub home: Option<PathBuf>,
    pub denied: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub tools: Vec<Tool>,
    pub stand_ins: Vec<StandIn>,
    /// Symbolic links, each with its target. A link to a visible path may itself lie in a denied directory.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Variables to set, each to a path relative to the command's home.
    pub home_variables: Vec<(&'static str, PathBuf)>,
    /// Where installing dependencies puts packages, besides the toolchains' default directories.
    pub package_stores: Vec<PathBuf>,
    /// The workspace's root, followed by its git directory if it has one.
    workspace: Vec<PathBuf>,
    searched_for_credentials: Vec<PathBuf>,
}

impl VisiblePaths {
    pub fn new(inputs: &SandboxInputs, profile: &CommandProfile) -> Self {
        let root = &inputs.index.root;
        let mut visible = Self::default();
        if let Some(home) = inputs.caller.home() {
            visible.home = visible.resolve(home);
        }
        let git_dirs = GitDirs::of(root);
        visible.workspace.push(root.clone());
        if let Some(git_dirs) = &git_dirs {
            visible.workspace.push(git_dirs.common.clone());
        }

        visible.add_system(inputs);
        visible.add_toolchains(inputs.caller);
        visible.add_path_dirs(inputs.caller);
        visible.add_dirs_named_by_variables(inputs.caller);
        if let Some(home) = &visible.home {
            visible.stand_ins.extend(settings::home_stand_ins(home, inputs.caller));
        }
        for path in RUNTIME_SYSTEM_PATHS {
            visible.show(Path::new(path));
        }
        // Any command may get a yes to a host.
        for path in CERTIFICATE_VARIABLES.iter().filter_map(|name| inputs.caller.var(name)) {
            visible.show(Path::new(path));
        }
        visible.add_configured_readable(inputs);
        for project in path_dependencies::of(root) {
            visible.show_folder(&project);
        }
        for objects in git_dirs.iter().flat_map(GitDirs::alternates) {
            visible.show(&objects);
        }
        for path in settings::inherited_files(root) {
            visible.show_settings_file(&path);
        }
        git::show_user_setup(&mut visible, inputs);
        pnpm::show_store(&mut visible, inputs, profile);

        visible.hide_secrets(inputs, profile);
        for secret in profile.secrets {
            visible.show_granted_secret(secret, inputs);
        }
        visible
    }

    fn add_system(&mut self, inputs: &SandboxInputs) {
        let root = &inputs.index.root;
        let system = SystemPaths::current();
        self.readable.clone_from(&system.readable);
        self.links.splice(..0, system.links.iter().cloned());

        let mut private_dirs = RUNTIME_DIRS.map(Path::new).to_vec();
        private_dirs.extend(inputs.caller.var("TMPDIR").map(Path::new));
        private_dirs.push(&inputs.home.state_dir);
        private_dirs.push(&inputs.home.config_dir);
        for dir in private_dirs {
            if let Some(real) = self.resolve(dir) {
                self.denied.push(real);
            }
        }
        self.denied.extend(self.home.clone());
        self.denied.extend(system.denied.iter().cloned());
        self.denied.extend(system.dirs_to_deny_around(root));
        // A denied part of the workspace would look like an empty directory. Its secrets are hidden instead.
        self.denied
            .retain(|dir| dir.parent().is_some() && !dir.starts_with(root));
        self.denied.push("/dev".into());
        self.denied.sort();
        self.denied.dedup();

        // In a folder of projects, such as `/opt/src`, a `bin` is no sign of installed software.
        let projects_dir = root.parent().filter(|parent| parent.components().count() > 2);
        for dir in &system.software {
            let is_beside_workspace = projects_dir.is_some_and(|projects| dir.starts_with(projects));
            if !is_beside_workspace && !self.is_in_home(dir) {
                self.show_folder(dir);
            }
        }
    }

    fn add_configured_readable(&mut self, inputs: &SandboxInputs) {
        for configured in &inputs.config.readable {
            let path = inputs.expand(configured);
            // Another checkout is wanted for its code, and not for its secrets.
            if path.join(".git").exists() {
                self.show_folder(&path);
            } else {
                self.show(&path);
            }
        }
    }

    fn hide_secrets(&mut self, inputs: &SandboxInputs, profile: &CommandProfile) {
        if rustix::process::geteuid().is_root() {
            for path in ROOT_ONLY_SECRETS {
                self.hidden.extend(Path::new(path).canonicalize().ok());
            }
        }
        for path in inputs.index.untracked_secrets() {
            let is_granted = profile.dotenv && is_dotenv(path);
            if !is_granted {
                self.hidden.push(path.clone());
            }
        }
        // The index has already applied the patterns that are relative to the workspace.
        for configured in &inputs.config.hidden {
            if configured.starts_with(['~', '/']) {
                self.hidden.extend(inputs.expand(configured).canonicalize().ok());
            }
        }
    }

    /// `secret` is from a task's `secrets`: a path, or a variable whose value may list paths.
    fn show_granted_secret(&mut self, secret: &str, inputs: &SandboxInputs) {
        let mut paths = Vec::new();
        if let Some(value) = inputs.caller.var(secret) {
            paths.extend(std::env::split_paths(value).filter(|path| path.is_absolute()));
        }
        paths.push(inputs.expand(secret));

        for path in paths {
            let Some(real) = self.resolve(&path) else { continue };
            if overlaps(&real, &inputs.home.state_dir) {
                continue;
            }
            self.hidden.retain(|hidden| !overlaps(hidden, &real));
            self.stand_ins
                .retain(|stand_in| stand_in.path != path && stand_in.path != real);
            if !real.starts_with(&inputs.index.root) {
                self.readable.push(real);
            }
        }
    }

    /// Shows `path` and everything below it.
    fn show(&mut self, path: &Path) {
        if let Some(real) = self.resolve(path)
            && !self.is_visible(&real)
        {
            self.readable.push(real);
        }
    }

    /// Shows a folder without its credentials, unless it contains the workspace or a denied directory.
    fn show_folder(&mut self, path: &Path) {
        let Some(real) = self.resolve(path) else { return };
        if !self.is_visible(&real) && !self.contains_workspace_or_denied(&real) {
            self.hide_credentials(&real);
            self.readable.push(real);
        }
    }

    /// Shows a settings file under its own name, without its credentials.
    fn show_settings_file(&mut self, path: &Path) {
        let has_stand_in = self
            .stand_ins
            .iter()
            .any(|stand_in| stand_in.path == path && stand_in.is_redacted);
        if has_stand_in {
            return;
        }
        let Ok(real) = path.canonicalize() else { return };
        if self.is_visible(&real) {
            return;
        }
        match StandIn::without_credentials(path, path.to_owned()) {
            Some(stand_in) if stand_in.is_redacted => self.stand_ins.push(stand_in),
            Some(_) => self.show(path),
            None => {}
        }
    }

    /// Hides the credential files in a tool's folder, and redacts the settings files that hold credentials.
    fn hide_credentials(&mut self, dir: &Path) {
        // A folder can be shown for several reasons, and a file cannot be mounted over twice.
        if self.searched_for_credentials.iter().any(|searched| searched == dir) {
            return;
        }
        for stand_in in self.hide_credential_files(dir) {
            if stand_in.is_redacted || stand_in.path.is_symlink() {
                self.stand_ins.push(stand_in);
            }
        }
    }

    /// Hides the credential files in `dir`, and returns a stand-in for each of its settings files.
    fn hide_credential_files(&mut self, dir: &Path) -> Vec<StandIn> {
        self.searched_for_credentials.push(dir.to_owned());
        let files = ToolFiles::of(dir);
        self.hidden.extend(files.credentials.iter().cloned());
        files
            .settings
            .iter()
            .filter_map(|path| tool_files::stand_in_for(path))
            .collect()
    }

    /// `path` must have no symbolic links in it.
    pub(super) fn is_visible(&self, path: &Path) -> bool {
        let tools = self.tools.iter().map(|tool| &tool.real);
        let allowed = tools.chain(&self.readable).chain(&self.workspace);
        SandboxSpec::is_allowed(path, allowed, &self.denied)
    }

    /// Showing such a directory would show what lies beside the workspace, or a private folder.
    fn contains_workspace_or_denied(&self, dir: &Path) -> bool {
        self.denied
            .iter()
            .chain(&self.workspace)
            .any(|inner| inner.starts_with(dir))
    }

    fn is_in_workspace(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace[0])
    }

    fn is_in_home(&self, path: &Path) -> bool {
        self.home.as_ref().is_some_and(|home| path.starts_with(home))
    }

    /// The real location of `path`, if it exists. Records a link, so that the command can also use the original name.
    pub(super) fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        // Most candidates do not exist. This finds out in one system call, where `canonicalize` takes several.
        if !path.exists() {
            return None;
        }
        let real = path.canonicalize().ok()?;
        if real != path {
            self.links.push((path.components().collect(), real.clone()));
        }
        Some(real)
    }
}

/// Whether either path contains the other.
fn overlaps(first: &Path, second: &Path) -> bool {
    first.starts_with(second) || second.starts_with(first)
}
