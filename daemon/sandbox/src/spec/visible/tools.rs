//! Shows the user's toolchains, and the software that `PATH` and other variables name.

use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;

use super::VisiblePaths;
use super::software::{self, Listing};
use super::toolchains::{CACHE_VARIABLES, SEARCH_PATH_VARIABLES, TOOL_VARIABLES, TOOLCHAINS, ToolKind, Toolchain};

/// Directories below the home directory, each with the variable that moves it.
const XDG_HOMES: [(&str, &str); 3] = [
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".cache", "XDG_CACHE_HOME"),
];

/// A variable whose name ends like this may name the directory that some software is installed in.
const PREFIX_VARIABLE_SUFFIXES: [&str; 4] = ["_HOME", "_ROOT", "_PREFIX", "_DIR"];

/// A toolchain's directory, as found on this machine.
pub struct Tool {
    pub kind: ToolKind,
    /// Its location, with symbolic links resolved.
    pub real: PathBuf,
    /// Its default location, relative to a home directory.
    pub default_path: Option<&'static str>,
    /// The variable that can name its location.
    pub variable: Option<&'static str>,
}

impl VisiblePaths {
    /// The directories of the toolchains that hold programs, and not only a cache.
    pub fn program_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.tools
            .iter()
            .filter(|tool| tool.kind == ToolKind::Programs)
            .map(|tool| &tool.real)
    }

    pub(super) fn add_toolchains(&mut self, caller: &Caller) {
        for toolchain in TOOLCHAINS {
            self.add_toolchain(toolchain, caller);
        }
        for variable in TOOL_VARIABLES {
            self.add_tool_from_variable(ToolKind::Programs, variable, caller);
        }
        for variable in CACHE_VARIABLES {
            self.add_tool_from_variable(ToolKind::Cache, variable, caller);
        }
    }

    fn add_toolchain(&mut self, toolchain: &Toolchain, caller: &Caller) {
        let default = self.home.as_ref().map(|home| home.join(toolchain.path));
        let in_xdg_home = location_in_xdg_home(toolchain, caller);
        let location = toolchain
            .variable
            .and_then(|variable| absolute_path_in(variable, caller))
            .or_else(|| location_in_gopath(toolchain, caller))
            .or_else(|| in_xdg_home.clone())
            .or_else(|| default.clone());
        let Some(location) = location else { return };

        // The command does not get the XDG variables, so it looks in the default location.
        if let (Some(default), Some(moved)) = (&default, in_xdg_home)
            && moved != *default
        {
            self.links.push((default.clone(), moved));
        }

        let may_be_missing =
            toolchain.added_if_missing && default.as_ref() == Some(&location) && !location.is_symlink();
        let real = match self.resolve(&location) {
            Some(real) => real,
            None if may_be_missing => location,
            None => return,
        };
        self.add_tool(Tool {
            kind: toolchain.kind,
            real,
            default_path: Some(toolchain.path),
            variable: toolchain.variable,
        });
    }

    fn add_tool_from_variable(&mut self, kind: ToolKind, variable: &'static str, caller: &Caller) {
        let Some(location) = absolute_path_in(variable, caller) else {
            return;
        };
        let Some(real) = self.resolve(&location) else { return };
        if kind == ToolKind::Programs && software::product_folder(&real) == Some(&real) {
            self.show_product(&real);
        }
        self.add_tool(Tool {
            kind,
            real,
            default_path: None,
            variable: Some(variable),
        });
    }

    pub(super) fn add_tool_at(&mut self, kind: ToolKind, real: PathBuf) {
        self.add_tool(Tool {
            kind,
            real,
            default_path: None,
            variable: None,
        });
    }

    fn add_tool(&mut self, tool: Tool) {
        // A variable that names the home directory, or one above it, must not make it visible.
        let contains_denied = self.denied.iter().any(|dir| dir.starts_with(&tool.real));
        let is_duplicate = self.tools.iter().any(|added| added.real == tool.real);
        if contains_denied || is_duplicate || self.is_in_workspace(&tool.real) {
            return;
        }
        match tool.kind {
            ToolKind::Programs => self.hide_credentials(&tool.real),
            ToolKind::Cache => {
                // A cache may be replaced by an empty one, which still needs all the settings of the real one.
                let settings = self.hide_credential_files(&tool.real);
                self.stand_ins.extend(settings);
            }
        }
        self.tools.push(tool);
    }

    /// Every program on `PATH` must run, so it needs the libraries beside it too.
    pub(super) fn add_path_dirs(&mut self, caller: &Caller) {
        let mut seen = Vec::new();
        for dir in absolute_paths_listed_in("PATH", caller) {
            let Some(real) = self.resolve(&dir) else { continue };
            if seen.contains(&real) || self.is_in_workspace(&real) {
                continue;
            }
            self.show_product(&real);
            self.add_programs(&real, &real);
            self.add_linked_programs(&real);
            seen.push(real);
        }
    }

    /// Shows the programs that the symbolic links in `path_dir` lead to. In the home directory, only Node's count.
    fn add_linked_programs(&mut self, path_dir: &Path) {
        for target in software::link_targets(path_dir).iter() {
            if self.is_visible(target) {
                continue;
            }
            if self.is_in_home(target) && software::node_modules_around(target).is_none() {
                continue;
            }
            if let Some(program) = self.resolve(target)
                && program.is_file()
            {
                self.add_programs(program.parent().unwrap_or(&program), &program);
            }
        }
    }

    /// Shows the whole `/opt/X` or `/usr/local/X` around `dir`, since programs keep their data anywhere in it.
    fn show_product(&mut self, dir: &Path) {
        let Some(product) = software::product_folder(dir) else {
            return;
        };
        if self.is_visible(product) || self.is_in_home(product) {
            return;
        }
        // Unknown folders in `/usr/local` are denied by default, which is no reason to keep this one denied.
        let is_denied_by_default = |denied: &Path| denied == product && product.starts_with("/usr/local");
        let private_dirs = self.denied.iter().filter(|denied| !is_denied_by_default(denied));
        if private_dirs
            .chain(&self.workspace)
            .any(|inner| inner.starts_with(product))
        {
            return;
        }

        self.denied.retain(|denied| denied != product);
        for folder in dir.ancestors().take_while(|folder| folder.starts_with(product)) {
            self.hide_credentials(folder);
        }
        self.hidden.extend(software::dotenvs_below(product).iter().cloned());
        self.readable.push(product.to_owned());
    }

    /// Shows `wanted` and what it needs to run. `wanted` is `bin_dir` itself, or one program in it.
    fn add_programs(&mut self, bin_dir: &Path, wanted: &Path) {
        if self.is_visible(wanted) {
            return;
        }
        for ancestor in bin_dir.ancestors().skip(1) {
            if let Some(toolchain) = TOOLCHAINS.iter().find(|toolchain| ancestor.ends_with(toolchain.path)) {
                self.add_tool_at(toolchain.kind, ancestor.to_owned());
                return;
            }
        }

        if let Some(packages) = software::node_modules_around(wanted) {
            self.show_folder(packages);
        }

        let is_personal = |dir: &Path| self.denied.iter().any(|denied| denied == dir) || dir.ends_with(".local");
        if !bin_dir.parent().is_some_and(is_personal) {
            for folder in software::support_dirs(bin_dir, |prefix| self.contains_workspace_or_denied(prefix)) {
                self.show_folder(&folder);
            }
        }

        // A program that is linked from `PATH` often loads the files that it was unpacked with.
        let is_unpacked = bin_dir != wanted && bin_dir.starts_with("/opt") && !Listing::of(bin_dir).is_checkout();
        if is_unpacked && bin_dir != "/opt" {
            self.show_folder(bin_dir);
        } else {
            self.show_folder(wanted);
        }
        if wanted.is_file() {
            self.show(wanted);
        }
    }

    /// Shows library search paths, and the software that a variable such as `CUDA_HOME` or `BOOST_ROOT` names.
    pub(super) fn add_dirs_named_by_variables(&mut self, caller: &Caller) {
        for variable in SEARCH_PATH_VARIABLES.split_whitespace() {
            for path in absolute_paths_listed_in(variable, caller) {
                // In a Java class path, `dir/*` stands for every archive in `dir`.
                if path.ends_with("*") {
                    self.show_folder(path.parent().unwrap_or(&path));
                } else {
                    self.show_folder(&path);
                }
            }
        }

        for (name, value) in &caller.env {
            let path = Path::new(value);
            let may_name_prefix = PREFIX_VARIABLE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
            if !may_name_prefix || name.starts_with("XDG_") || !path.is_absolute() || path.ends_with(".local") {
                continue;
            }
            if !self.is_visible(path) && Listing::of(path).is_software() {
                self.show_folder(path);
            }
        }
    }
}

fn absolute_path_in(variable: &str, caller: &Caller) -> Option<PathBuf> {
    let path = PathBuf::from(caller.var(variable)?);
    path.is_absolute().then_some(path)
}

fn absolute_paths_listed_in<'a>(variable: &'a str, caller: &'a Caller) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(caller.var(variable).unwrap_or_default()).filter(|path| path.is_absolute())
}

fn location_in_gopath(toolchain: &Toolchain, caller: &Caller) -> Option<PathBuf> {
    let relative = toolchain.path.strip_prefix("go/")?;
    let gopath = absolute_path_in("GOPATH", caller)?;
    let first_entry = std::env::split_paths(&gopath).next()?;
    Some(first_entry.join(relative))
}

/// Where an XDG variable has moved the toolchain to, if it exists there.
fn location_in_xdg_home(toolchain: &Toolchain, caller: &Caller) -> Option<PathBuf> {
    XDG_HOMES.iter().find_map(|(default_dir, variable)| {
        let relative = Path::new(toolchain.path).strip_prefix(default_dir).ok()?;
        let moved = absolute_path_in(variable, caller)?.join(relative);
        moved.exists().then_some(moved)
    })
}
