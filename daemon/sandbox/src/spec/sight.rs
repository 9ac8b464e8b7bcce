//! Works out what one command may see outside the workspace, for either tier to enforce.

use std::path::{Path, PathBuf};

use devhelp_workspace::git::GitDirs;
use devhelp_workspace::secrets::is_dotenv;

use super::settings::{self, StandIn, stand_in};
use super::software::{self, Listing};
use super::system::System;
use super::tool_files::{self, ToolFiles};
use super::toolchains::*;
use super::{CommandProfile, SandboxInputs, git_setup, pnpm};
use crate::process::SandboxSpec;

/// Where other programs keep sockets and temporary files. In a rehearsal a command has its own.
const PRIVATE: [&str; 4] = ["/run", "/var/run", "/tmp", "/var/tmp"];
/// The system's own, which are or lead into those, and change while it runs.
const SYSTEM: [&str; 4] = [
    "/run/current-system",
    "/run/opengl-driver",
    "/etc/resolv.conf",
    "/etc/hosts",
];
/// The places below the home directory that a variable moves.
const XDG_HOMES: [(&str, &str); 3] = [
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".cache", "XDG_CACHE_HOME"),
];
/// Readable by root alone, who is confined like anyone else.
const ROOTS_SECRETS: [&str; 6] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

pub struct Tool {
    pub kind: Kind,
    /// With no link in it.
    pub real: PathBuf,
    /// Its usual place, relative to a home directory.
    pub usual: Option<&'static str>,
    pub variable: Option<&'static str>,
}

#[derive(Default)]
pub struct Sight {
    pub home: Option<PathBuf>,
    pub covered: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub tools: Vec<Tool>,
    pub stand_ins: Vec<StandIn>,
    /// Links that lead to something shown, and would be covered themselves.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Variables to set to a path inside the command's home.
    pub home_variables: Vec<(&'static str, PathBuf)>,
    /// Where installing dependencies puts packages, beyond the toolchains' usual places.
    pub package_stores: Vec<PathBuf>,
    /// Its root, and its git directory if that lies elsewhere.
    workspace: Vec<PathBuf>,
    searched_for_logins: Vec<PathBuf>,
}

impl Sight {
    pub fn new(inputs: &SandboxInputs, profile: &CommandProfile) -> Self {
        let mut sight = Self::default();
        sight.home = inputs.caller.home().and_then(|home| sight.follow(home));
        let git = GitDirs::of(&inputs.index.root);
        sight.workspace.push(inputs.index.root.clone());
        sight.workspace.extend(git.as_ref().map(|git| git.common.clone()));
        sight.add_system(inputs);
        sight.add_toolchains(inputs);
        sight.add_path_dirs(inputs);
        sight.add_named_by_variables(inputs);
        sight.stand_ins.extend(
            sight
                .home
                .iter()
                .flat_map(|home| settings::in_home(home, inputs.caller)),
        );
        let certificates = CERTIFICATES
            .iter()
            .filter_map(|name| inputs.caller.var(name))
            .filter(|_| profile.permissions.network);
        for path in SYSTEM.into_iter().chain(certificates) {
            sight.show(Path::new(path));
        }
        for path in &inputs.config.readable {
            let path = expand(path, inputs);
            // Another checkout is wanted for its code, and not for its secrets.
            if path.join(".git").exists() {
                sight.show_folder(&path)
            } else {
                sight.show(&path)
            }
        }
        git.iter()
            .flat_map(GitDirs::alternates)
            .for_each(|objects| sight.show(&objects));
        for path in settings::above(&inputs.index.root) {
            sight.show_settings(&path);
        }
        git_setup::show(&mut sight, inputs);
        pnpm::show(&mut sight, inputs, profile);
        let is_root = rustix::process::geteuid().is_root();
        sight.hidden.extend(
            ROOTS_SECRETS
                .iter()
                .filter(|_| is_root)
                .filter_map(|path| Path::new(path).canonicalize().ok()),
        );
        let may_read = |path: &PathBuf| profile.dotenv && is_dotenv(path);
        sight
            .hidden
            .extend(inputs.index.untracked_secrets().filter(|path| !may_read(path)).cloned());
        let outside = inputs.config.hidden.iter().filter(|path| path.starts_with(['~', '/']));
        sight
            .hidden
            .extend(outside.filter_map(|path| expand(path, inputs).canonicalize().ok()));
        for secret in profile.secrets {
            sight.hand_over(secret, inputs);
        }
        sight
    }

    fn add_system(&mut self, inputs: &SandboxInputs) {
        let root = &inputs.index.root;
        let system = System::current();
        self.readable.clone_from(&system.readable);
        self.links.splice(..0, system.links.iter().cloned());

        let temp = inputs.caller.var("TMPDIR").map(Path::new);
        let private = PRIVATE
            .iter()
            .map(Path::new)
            .chain(temp)
            .chain([&*inputs.home.state_dir, &inputs.home.config_dir]);
        self.covered = private.filter_map(|dir| self.follow(dir)).collect();
        self.covered.extend(self.home.clone());
        self.covered
            .extend(system.covered.iter().cloned().chain(system.neighbours(root)));
        // Covering the workspace, or a part of it, would pass for an empty directory. Its secrets are hidden instead.
        self.covered
            .retain(|dir| dir.parent().is_some() && !dir.starts_with(root));
        self.covered.push("/dev".into());
        self.covered.sort();
        self.covered.dedup();

        // In a folder of projects, such as `/opt/src`, a `bin` is no sign of installed software.
        let projects = root.parent().filter(|parent| parent.components().count() > 2);
        for dir in &system.software {
            let is_beside = projects.is_some_and(|projects| dir.starts_with(projects));
            if !is_beside && !self.is_in_home(dir) {
                self.show_folder(dir);
            }
        }
    }

    fn add_toolchains(&mut self, inputs: &SandboxInputs) {
        let named = |variable: &str| {
            inputs
                .caller
                .var(variable)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        for toolchain in TOOLCHAINS {
            let usual = self.home.as_ref().map(|home| home.join(toolchain.path));
            let in_gopath = || {
                Some(
                    std::env::split_paths(&named("GOPATH")?)
                        .next()?
                        .join(toolchain.path.strip_prefix("go/")?),
                )
            };
            let in_xdg_home = XDG_HOMES.iter().find_map(|(usual, variable)| {
                let inside = Path::new(toolchain.path).strip_prefix(usual).ok()?;
                Some(named(variable)?.join(inside)).filter(|moved| moved.exists())
            });
            let chosen = toolchain.variable.and_then(named).or_else(in_gopath);
            let Some(place) = chosen.or(in_xdg_home.clone()).or(usual.clone()) else {
                continue;
            };
            // The command does not get the variable, so it looks in the usual place.
            if let (Some(usual), Some(moved)) = (&usual, in_xdg_home)
                && moved != *usual
            {
                self.links.push((usual.clone(), moved));
            }
            let to_create = usual.filter(|usual| toolchain.always && *usual == place && !usual.is_symlink());
            if let Some(real) = self.follow(&place).or(to_create) {
                self.add_tool(Tool {
                    kind: toolchain.kind,
                    real,
                    usual: Some(toolchain.path),
                    variable: toolchain.variable,
                });
            }
        }
        for (kind, variables) in [(Kind::Tool, &OTHER_TOOLS[..]), (Kind::Cache, &OTHER_CACHES)] {
            for variable in variables {
                if let Some(real) = named(variable).and_then(|place| self.follow(&place)) {
                    if kind == Kind::Tool && software::product_folder(&real) == Some(&real) {
                        self.show_product(&real);
                    }
                    self.add_tool(Tool {
                        kind,
                        real,
                        usual: None,
                        variable: Some(variable),
                    });
                }
            }
        }
    }

    pub(super) fn add_unnamed_tool(&mut self, kind: Kind, real: PathBuf) {
        self.add_tool(Tool {
            kind,
            real,
            usual: None,
            variable: None,
        });
    }

    fn add_tool(&mut self, tool: Tool) {
        // A variable that names the home directory, or one above it, must not uncover it.
        let is_too_wide = self.covered.iter().any(|dir| dir.starts_with(&tool.real));
        if is_too_wide || self.is_in_workspace(&tool.real) || self.tools.iter().any(|known| known.real == tool.real) {
            return;
        }
        self.hide_logins(&tool.real, tool.kind == Kind::Cache);
        self.tools.push(tool);
    }

    /// A cache may be replaced by an empty one, which `is_cache` gives the settings of the real one.
    fn hide_logins(&mut self, dir: &Path, is_cache: bool) {
        // A folder can be shown for several reasons, and a file cannot be covered twice.
        if self.searched_for_logins.iter().any(|searched| searched == dir) && !is_cache {
            return;
        }
        self.searched_for_logins.push(dir.to_owned());
        let files = ToolFiles::of(dir);
        self.hidden.extend(files.logins.iter().cloned());
        for file in files.settings.iter().filter_map(|path| tool_files::cleaned(path)) {
            if file.differs || is_cache || file.path.is_symlink() {
                self.stand_ins.push(file);
            }
        }
    }

    /// Whatever is on `PATH` must run, with the libraries beside it.
    fn add_path_dirs(&mut self, inputs: &SandboxInputs) {
        let mut seen = Vec::new();
        for dir in std::env::split_paths(inputs.caller.var("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
        {
            let Some(real) = self.follow(&dir) else { continue };
            if seen.contains(&real) || self.is_in_workspace(&real) {
                continue;
            }
            self.show_product(&real);
            self.add_programs(&real, &real);
            for target in software::linked_from(&real).iter() {
                if !self.is_out_of_sight(target) || self.is_in_home(target) {
                    continue;
                }
                if let Some(program) = self.follow(target).filter(|program| program.is_file()) {
                    self.add_programs(program.parent().unwrap_or(&program), &program);
                }
            }
            seen.push(real);
        }
    }

    /// Shows the whole `/opt/X` or `/usr/local/X` around `dir`, since programs keep their data anywhere in it.
    fn show_product(&mut self, dir: &Path) {
        let Some(product) = software::product_folder(dir) else {
            return;
        };
        if !self.is_out_of_sight(product) || self.is_in_home(product) {
            return;
        }
        let is_unpackaged = |covered: &Path| covered == product && product.starts_with("/usr/local");
        let private = self.covered.iter().filter(|covered| !is_unpackaged(covered));
        if private.chain(&self.workspace).any(|inner| inner.starts_with(product)) {
            return;
        }
        self.covered.retain(|covered| covered != product);
        for folder in dir.ancestors().take_while(|folder| folder.starts_with(product)) {
            self.hide_logins(folder, false);
        }
        self.hidden.extend(software::dotenvs_below(product).iter().cloned());
        self.readable.push(product.to_owned());
    }

    /// `wanted` is the directory of programs, or one program in it.
    fn add_programs(&mut self, dir: &Path, wanted: &Path) {
        if !self.is_out_of_sight(wanted) {
            return;
        }
        for above in dir.ancestors().skip(1) {
            if let Some(known) = TOOLCHAINS.iter().find(|known| above.ends_with(known.path)) {
                return self.add_unnamed_tool(known.kind, above.to_owned());
            }
        }
        let is_personal = |dir: &Path| self.covered.iter().any(|own| own == dir) || dir.ends_with(".local");
        if !dir.parent().is_some_and(is_personal) {
            for folder in software::needed_by(dir, |prefix| self.is_shared(prefix)) {
                self.show_folder(&folder);
            }
        }
        // A program that is linked from `PATH` often loads the files that it was unpacked with.
        let is_unpacked = dir != wanted && dir.starts_with("/opt") && !Listing::of(dir).is_checkout();
        self.show_folder(if is_unpacked && dir != "/opt" { dir } else { wanted });
        if wanted.is_file() {
            self.show(wanted);
        }
    }

    /// Search paths, and the software that a variable such as `CUDA_HOME` or `BOOST_ROOT` names.
    fn add_named_by_variables(&mut self, inputs: &SandboxInputs) {
        for listed in SEARCH_PATHS
            .split_whitespace()
            .filter_map(|name| inputs.caller.var(name))
        {
            for path in std::env::split_paths(listed).filter(|path| path.is_absolute()) {
                self.show_folder(if path.ends_with("*") {
                    path.parent().unwrap_or(&path)
                } else {
                    &path
                });
            }
        }
        for (name, value) in &inputs.caller.env {
            let path = Path::new(value);
            let names_prefix = ["_HOME", "_ROOT", "_PREFIX", "_DIR"]
                .iter()
                .any(|end| name.ends_with(end));
            if !names_prefix || name.starts_with("XDG_") || !path.is_absolute() || path.ends_with(".local") {
                continue;
            }
            if self.is_out_of_sight(path) && Listing::of(path).is_software() {
                self.show_folder(path);
            }
        }
    }

    /// A declared secret is a path, or a variable whose value may list paths.
    fn hand_over(&mut self, secret: &str, inputs: &SandboxInputs) {
        let listed = inputs
            .caller
            .var(secret)
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(|path| path.is_absolute());
        for path in listed.chain([expand(secret, inputs)]) {
            let Some(real) = self
                .follow(&path)
                .filter(|real| !inputs.home.state_dir.starts_with(real) && !real.starts_with(&inputs.home.state_dir))
            else {
                continue;
            };
            self.hidden
                .retain(|hidden| !hidden.starts_with(&real) && !real.starts_with(hidden));
            self.stand_ins
                .retain(|stand_in| stand_in.path != path && stand_in.path != real);
            self.readable
                .extend((!real.starts_with(&inputs.index.root)).then_some(real));
        }
    }

    pub(super) fn show(&mut self, path: &Path) {
        let real = self.follow(path).filter(|real| self.is_out_of_sight(real));
        self.readable.extend(real);
    }

    /// Without the logins in it, and not if it is more than one tool's folder.
    pub(super) fn show_folder(&mut self, path: &Path) {
        let Some(real) = self.follow(path) else { return };
        if self.is_out_of_sight(&real) && !self.is_shared(&real) {
            self.hide_logins(&real, false);
            self.readable.push(real);
        }
    }

    /// Under its own name, and without its credentials.
    pub(super) fn show_settings(&mut self, path: &Path) {
        let is_given = self.stand_ins.iter().any(|known| known.path == path && known.differs);
        if is_given || !path.canonicalize().is_ok_and(|real| self.is_out_of_sight(&real)) {
            return;
        }
        match stand_in(path, path.to_owned()) {
            Some(file) if file.differs => self.stand_ins.push(file),
            Some(_) => self.show(path),
            None => {}
        }
    }

    /// `path` has no links in it.
    pub(super) fn is_out_of_sight(&self, path: &Path) -> bool {
        let tools = self.tools.iter().map(|tool| &tool.real);
        !SandboxSpec::is_shown(path, tools.chain(&self.readable).chain(&self.workspace), &self.covered)
    }

    /// Whether showing it would show what lies beside the workspace, or a private folder.
    fn is_shared(&self, dir: &Path) -> bool {
        self.covered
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

    /// Where a path really is, noting how to get there from its name.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        // Most of these do not exist, which one call finds out.
        let real = path.exists().then(|| path.canonicalize().ok()).flatten()?;
        if real != path {
            self.links.push((path.components().collect(), real.clone()));
        }
        Some(real)
    }
}

/// `~/` is the home directory, and a relative path starts at the workspace.
pub fn expand(path: &str, inputs: &SandboxInputs) -> PathBuf {
    inputs.caller.expand(path, &inputs.index.root)
}
