//! The three tiers of confinement, chosen by a probe, and the walls that each confined command gets.

#[cfg(target_os = "macos")]
mod apple_temp;
mod build_dirs;
mod caches;
mod cell;
mod environment;
mod git_config;
mod git_setup;
mod mount_points;
mod out_of_sight;
mod pnpm;
mod private_home;
mod probes;
mod read_only;
mod rehearsal;
mod remembered;
mod scratch;
mod settings;
mod sight;
mod software;
pub mod spread;
mod system;
mod tool_files;
mod toolchains;
pub mod withheld;
mod worktrees;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use caches::Caches;
pub use cell::{Permit, RunDir, SandboxInputs};
use devhelp_proto::bad_input;
use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::layer::OverlayLayer;
pub use environment::{environment, restore_prompts};
pub use git_setup::git_settings;
pub use out_of_sight::out_of_sight;
use probes::Probes;
pub use rehearsal::cleaned_git_configs;
pub use scratch::Scratch;
use tokio_util::sync::CancellationToken;

use crate::process::{Captured, Launch, Supervisor, own_executable};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Ask,
    ReadOnly,
    Rehearsal,
}

/// How one turn's or run's commands are confined.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub tier: Tier,
    /// Why the tier is not the highest.
    pub lowered: Option<String>,
    /// The session's lasting view, if it was started with `--sandbox scratch`.
    pub scratch: Option<Scratch>,
}

pub struct Sandboxes {
    dir: PathBuf,
    caches: Caches,
    probes: Probes,
}

impl Sandboxes {
    /// `held` are the runs whose changes still wait for an answer.
    pub fn new(dir: PathBuf, held: &[PathBuf]) -> Self {
        // What a killed daemon left. It can be large, so it goes in the background.
        let leftovers: Vec<_> = std::fs::read_dir(dir.join("runs"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|run| run.path())
            .filter(|run| !held.contains(run))
            .collect();
        if !leftovers.is_empty() {
            std::thread::spawn(move || leftovers.iter().for_each(|run| drop(remove_tree(run))));
        }
        Self {
            caches: Caches::new(dir.join("caches")),
            probes: Probes::default(),
            dir,
        }
    }

    /// The highest tier that works in this workspace. A variable can lower it, and nothing can raise it.
    pub async fn choose(&self, inputs: &SandboxInputs<'_>) -> Result<Sandbox> {
        self.choose_up_to(inputs, Tier::Rehearsal).await
    }

    pub async fn choose_up_to(&self, inputs: &SandboxInputs<'_>, mut highest: Tier) -> Result<Sandbox> {
        const VARIABLE: &str = "DEVHELP_SANDBOX_TIER";
        let own = std::env::var(VARIABLE).ok();
        for named in inputs.caller.var(VARIABLE).into_iter().chain(own.as_deref()) {
            highest = highest.min(match named {
                "rehearsal" => Tier::Rehearsal,
                "read-only" => Tier::ReadOnly,
                "ask" => Tier::Ask,
                other => bad_input!("{VARIABLE} is `{other}`. Set it to `read-only` or `ask`, or unset it"),
            });
        }
        let mut lowered = (highest < Tier::Rehearsal).then(|| format!("set by {VARIABLE}"));
        for tier in [Tier::Rehearsal, Tier::ReadOnly]
            .into_iter()
            .filter(|tier| *tier <= highest)
        {
            match self.check(inputs, tier).await {
                Ok(()) => {
                    return Ok(Sandbox {
                        tier,
                        lowered,
                        scratch: None,
                    });
                }
                Err(reason) => lowered = Some(reason),
            }
        }
        Ok(Sandbox {
            tier: Tier::Ask,
            lowered,
            scratch: None,
        })
    }

    /// Says why a tier does not work, if it does not.
    async fn check(&self, inputs: &SandboxInputs<'_>, tier: Tier) -> Result<(), String> {
        let root = &inputs.index.root;
        // No probe would tell: for root the overlay works, and shows the mount as an empty directory.
        if tier == Tier::Rehearsal
            && let Some(mount) = mount_points::inside(root).first()
        {
            return Err(format!("an overlay cannot show the mount point {}", mount.display()));
        }
        if let Some(known) = self.probes.known(root, tier) {
            return known;
        }
        let result = self.probe(inputs, tier).await.map_err(|error| format!("{error:#}"));
        self.probes.record(root, tier, result.clone());
        result
    }

    /// After a sandbox has failed, so that the next request probes again.
    pub fn forget_probes(&self) {
        self.probes.clear();
    }

    pub fn scratch(&self, session: &str) -> Scratch {
        Scratch(self.dir.join("scratch").join(tag(session.as_ref())))
    }

    /// Tries the whole set-up: on Ubuntu, a user namespace can be created and then not be used.
    async fn probe(&self, inputs: &SandboxInputs<'_>, tier: Tier) -> Result<()> {
        // Walls that keep a command from /dev/null or from its workspace are of no use.
        const SCRIPT: &str = ": <>/dev/null && : <.";
        let sandbox = Sandbox {
            tier,
            lowered: None,
            scratch: None,
        };
        self.capture(
            inputs,
            &sandbox,
            vec!["/bin/sh".into(), "-c".into(), SCRIPT.into()],
            None,
        )
        .await
        .map(drop)
    }

    /// Runs one of devhelp's own modes, such as a file tool, on the sandbox's view.
    pub async fn call_self(
        &self,
        inputs: &SandboxInputs<'_>,
        sandbox: &Sandbox,
        mode: &str,
        input: String,
    ) -> Result<Vec<u8>> {
        self.capture(
            inputs,
            sandbox,
            vec![own_executable()?.to_string_lossy().into_owned(), mode.into()],
            Some(input),
        )
        .await
    }

    /// Runs a command of devhelp's own choosing, confined, in the workspace's root, and returns what it printed.
    pub async fn capture(
        &self,
        inputs: &SandboxInputs<'_>,
        sandbox: &Sandbox,
        argv: Vec<String>,
        stdin: Option<String>,
    ) -> Result<Vec<u8>> {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
        let permit = Permit::default();
        let (cell, walls) = self.cell(inputs, sandbox, &permit)?;
        let env = environment(inputs, Some(&cell), &permit).into_iter().collect();
        let launch = Launch {
            argv,
            dir: inputs.index.root.clone(),
            env,
            umask: inputs.caller.umask,
            rlimits: Default::default(),
            stdin,
            script: None,
            walls: Some(walls),
            terminal: None,
            watches_input: false,
        };
        let mut output = Captured::default();
        let outcome = Supervisor::start(launch.isolation())?
            .run(&launch, Some(PATIENCE), &CancellationToken::new(), &mut output)
            .await?;
        match &outcome.fault {
            Some(fault) => bail!("{fault}"),
            None if !outcome.passed() => {
                bail!(
                    "{} {outcome}: {}",
                    launch.argv[0],
                    String::from_utf8_lossy(&output.stderr).trim()
                )
            }
            None => Ok(output.stdout),
        }
    }
}

impl Sandbox {
    pub fn without_scratch(&self) -> Self {
        Self {
            scratch: None,
            ..self.clone()
        }
    }
}

/// The workspace, and the git directory of a linked worktree or a submodule, which lies outside it.
fn workspace_layers(root: &Path, dir: &Path) -> Vec<OverlayLayer> {
    let outside_git = GitDirs::of(root)
        .map(|git| git.common)
        .filter(|git| !git.starts_with(root));
    let layers = [(Some(root.to_owned()), "workspace"), (outside_git, "git")];
    layers
        .into_iter()
        .filter_map(|(real, name)| {
            Some(OverlayLayer {
                real: real?,
                upper: dir.join(name),
            })
        })
        .collect()
}

/// A file name that stands for a path.
fn tag(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..12].to_owned()
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rehearsal => "rehearsal",
            Self::ReadOnly => "read-only",
            Self::Ask => "ask first",
        })
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match (self.tier, &self.scratch) {
            (Tier::Rehearsal, Some(_)) => return f.write_str("scratch (changes stay in a copy until `devhelp apply`)"),
            (Tier::Rehearsal, None) => "commands run on a copy, and changes wait for your yes",
            (Tier::ReadOnly, Some(_)) => "scratch has no overlay here, so nothing can be changed",
            (Tier::ReadOnly, None) => "commands cannot change your files without a yes",
            (Tier::Ask, Some(_)) => "scratch has no sandbox here, so it is read-only and no command runs",
            (Tier::Ask, None) => "commands run unconfined, after a yes",
        };
        write!(
            f,
            "{} ({meaning}{})",
            self.tier,
            self.lowered.as_ref().map(|why| format!("; {why}")).unwrap_or_default()
        )
    }
}
