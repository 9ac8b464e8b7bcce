//! Works out what one command may see outside the workspace, for either tier to enforce.

use std::path::{Path, PathBuf};

use super::cell::{Permit, Site};
use super::settings::{StandIn, in_home, stand_in};
use super::toolchains::*;
use crate::secrets::is_dotenv;
use crate::survey::GitDirs;

/// Other people's files, other disks, and where other programs keep sockets and temporary files.
const PRIVATE: [&str; 11] = [
    "/home",
    "/root",
    "/Users",
    "/mnt",
    "/media",
    "/Volumes",
    "/run",
    "/var/run",
    "/tmp",
    "/var/tmp",
    "/private/var/folders",
];
/// The system's own, inside those.
const SYSTEM: [&str; 3] = ["/run/current-system", "/run/opengl-driver", "/etc/resolv.conf"];
/// Readable by root alone, who is confined like anyone else.
const ROOTS_SECRETS: [&str; 6] =
    ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"];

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
}

impl Sight {
    pub fn new(site: &Site, permit: &Permit) -> Self {
        let mut sight = Self::default();
        sight.home = site.caller.home().and_then(|home| sight.follow(home));
        let temp = site.caller.var("TMPDIR").map(Path::new);
        let private = PRIVATE.iter().map(Path::new).chain(temp).chain([&*site.home.state_dir, &site.home.config_dir]);
        let private = private.filter_map(|dir| dir.canonicalize().ok()).chain(sight.home.clone());
        // Covering the workspace, or a part of it, would pass for an empty directory. Its secrets are hidden instead.
        sight.covered = private.filter(|dir| dir.parent().is_some() && !dir.starts_with(&site.survey.root)).collect();
        sight.covered.push("/dev".into());
        sight.covered.sort();
        sight.covered.dedup();

        sight.add_toolchains(site);
        sight.add_path_dirs(site);
        sight.stand_ins.extend(sight.home.iter().flat_map(|home| in_home(home, site.caller)));
        let certificates = CERTIFICATES.iter().filter_map(|name| site.caller.var(name)).filter(|_| permit.network);
        for path in SYSTEM.into_iter().chain(certificates) {
            sight.show(Path::new(path));
        }
        for path in &site.config.readable {
            sight.show(&expand(path, site));
        }
        GitDirs::of(&site.survey.root).iter().flat_map(GitDirs::alternates).for_each(|objects| sight.show(&objects));
        let is_root = rustix::process::geteuid().is_root();
        sight
            .hidden
            .extend(ROOTS_SECRETS.iter().filter(|_| is_root).filter_map(|path| Path::new(path).canonicalize().ok()));
        let may_read = |path: &PathBuf| permit.dotenv && is_dotenv(path);
        sight.hidden.extend(site.survey.untracked_secrets().filter(|path| !may_read(path)).cloned());
        let outside = site.config.hidden.iter().filter(|path| path.starts_with(['~', '/']));
        sight.hidden.extend(outside.filter_map(|path| expand(path, site).canonicalize().ok()));
        for secret in permit.secrets {
            sight.hand_over(secret, site);
        }
        sight
    }

    fn add_toolchains(&mut self, site: &Site) {
        let named = |variable: &str| site.caller.var(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        for toolchain in TOOLCHAINS {
            let usual = self.home.as_ref().map(|home| home.join(toolchain.path));
            let in_gopath =
                || Some(std::env::split_paths(&named("GOPATH")?).next()?.join(toolchain.path.strip_prefix("go/")?));
            let Some(place) = toolchain.variable.and_then(named).or_else(in_gopath).or(usual.clone()) else { continue };
            let to_create = usual.filter(|usual| toolchain.always && *usual == place && !usual.is_symlink());
            if let Some(real) = self.follow(&place).or(to_create) {
                self.add_tool(
                    Tool { kind: toolchain.kind, real, usual: Some(toolchain.path), variable: toolchain.variable },
                    site,
                );
            }
        }
        for (kind, variables) in [(Kind::Tool, &OTHER_TOOLS[..]), (Kind::Cache, &OTHER_CACHES)] {
            for variable in variables {
                if let Some(real) = named(variable).and_then(|place| self.follow(&place)) {
                    self.add_tool(Tool { kind, real, usual: None, variable: Some(variable) }, site);
                }
            }
        }
    }

    fn add_tool(&mut self, tool: Tool, site: &Site) {
        // A variable that names the home directory, or one above it, must not uncover it.
        let is_too_wide = self.covered.iter().any(|dir| dir.starts_with(&tool.real));
        if is_too_wide
            || tool.real.starts_with(&site.survey.root)
            || self.tools.iter().any(|known| known.real == tool.real)
        {
            return;
        }
        for entry in std::fs::read_dir(&tool.real).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if CREDENTIALS.iter().any(|known| name == *known) {
                self.hidden.push(entry.path());
            } else if TOOL_SETTINGS.iter().any(|known| name == *known) {
                self.stand_ins.extend(
                    stand_in(&entry.path(), entry.path())
                        .filter(|stand_in| stand_in.differs || entry.path().is_symlink()),
                );
            }
        }
        self.tools.push(tool);
    }

    /// Whatever is on `PATH` must run, with the libraries beside it.
    fn add_path_dirs(&mut self, site: &Site) {
        for dir in std::env::split_paths(site.caller.var("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute()) {
            let Some(real) =
                self.follow(&dir).filter(|real| self.is_out_of_sight(real) && !real.starts_with(&site.survey.root))
            else {
                continue;
            };
            let known = real
                .ancestors()
                .skip(1)
                .find_map(|above| Some((above, TOOLCHAINS.iter().find(|known| above.ends_with(known.path))?)));
            let is_prefix = |above: &&Path| {
                let has = |name| above.join(name).exists();
                (has("lib") || has("libexec"))
                    && !has(".git")
                    && !above.ends_with(".local")
                    && !self.covered.iter().any(|dir| dir.starts_with(above))
            };
            match known {
                Some((above, known)) => {
                    self.add_tool(Tool { kind: known.kind, real: above.to_owned(), usual: None, variable: None }, site)
                }
                None if self.covered.contains(&real) => {}
                None => self.readable.push(real.parent().filter(is_prefix).unwrap_or(&real).to_owned()),
            }
        }
    }

    /// A declared secret is a path, or a variable whose value may list paths.
    fn hand_over(&mut self, secret: &str, site: &Site) {
        let listed =
            site.caller.var(secret).into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute());
        for path in listed.chain([expand(secret, site)]) {
            let Some(real) = self
                .follow(&path)
                .filter(|real| !site.home.state_dir.starts_with(real) && !real.starts_with(&site.home.state_dir))
            else {
                continue;
            };
            self.hidden.retain(|hidden| !hidden.starts_with(&real) && !real.starts_with(hidden));
            self.stand_ins.retain(|stand_in| stand_in.path != path && stand_in.path != real);
            self.readable.extend((!real.starts_with(&site.survey.root)).then_some(real));
        }
    }

    fn show(&mut self, path: &Path) {
        let real = self.follow(path).filter(|real| self.is_out_of_sight(real));
        self.readable.extend(real);
    }

    fn is_out_of_sight(&self, path: &Path) -> bool {
        self.covered.iter().any(|dir| path.starts_with(dir))
            && !self.tools.iter().map(|tool| &tool.real).chain(&self.readable).any(|shown| path.starts_with(shown))
    }

    /// Where a path really is, noting how to get there from its name.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        // Most of these do not exist, which one call finds out.
        let real = path.exists().then(|| path.canonicalize().ok()).flatten()?;
        if real != path {
            self.links.push((path.components().collect(), real.clone()));
        }
        Some(real)
    }
}

/// `~/` is the home directory, and a relative path starts at the workspace.
pub fn expand(path: &str, site: &Site) -> PathBuf {
    site.caller.expand(path, &site.survey.root)
}
