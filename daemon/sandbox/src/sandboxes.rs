//! What all of the daemon's sandboxes share, and the choice of a tier for a request.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_workspace::changes::twin::OutdatedPrograms;
use devhelp_workspace::changes::{Drafts, remove_tree};
use tokio::task::block_in_place;
use tracing::debug;

use crate::engine::Links;
use crate::probes::Probes;
use crate::sandbox::Sandbox;
use crate::spec::{RunDir, SandboxInputs, SpecBuilder};
use crate::tier::{OverlayFailed, TIER_VARIABLE, Tier, WhyLowered};
use crate::twins::Twins;
use crate::working_copy::{SavedCopy, SessionCopies, SessionCopy, WorkingCopy};

const WALLS_PROBE: &str = r#"if [ -e .git ] && command -v git >/dev/null; then git --version >/dev/null || exit; fi
if (: >>"$0") 2>/dev/null; then echo "the sandbox let a write through" >&2; exit 1; fi
"#;
const LINK_PROBE: &str = r#"if ln "$0" "$TMPDIR/link" 2>/dev/null; then echo "the sandbox let a hard link through" >&2; exit 1; fi
"#;

pub struct Sandboxes {
    specs: Arc<SpecBuilder>,
    probes: Probes,
    twins: Arc<Twins>,
    session_copies: SessionCopies,
    drafts: Drafts,
    links: Links,
}

impl Sandboxes {
    /// Removes the runs that a killed daemon left in `dir`, except those whose changes are still `waiting` for an answer.
    pub fn new(dir: PathBuf, twins_dir: PathBuf, waiting: &[SavedCopy]) -> Self {
        let specs = Arc::new(SpecBuilder::new(dir.clone()));
        let leftovers: Vec<PathBuf> = fs::read_dir(specs.runs_dir())
            .into_iter()
            .flatten()
            .flatten()
            .map(|run| run.path())
            .filter(|run| !waiting.iter().any(|saved| saved.dir() == run))
            .collect();
        if !leftovers.is_empty() {
            // Leftovers can be large, and start-up must not wait for them.
            std::thread::spawn(move || {
                for run in leftovers {
                    let _ = remove_tree(&run);
                }
            });
        }
        Self {
            session_copies: SessionCopies::new(dir.join("scratch"), specs.clone()),
            drafts: Drafts::new(dir.join("drafts")),
            probes: Probes::default(),
            links: Links::default(),
            twins: Arc::new(Twins::new(twins_dir)),
            specs,
        }
    }

    /// The highest tier that works in this workspace. A variable can lower it, and nothing can raise it.
    pub async fn choose(&self, inputs: &SandboxInputs<'_>) -> Result<Sandbox> {
        self.choose_up_to(inputs, Tier::Rehearsal).await
    }

    pub async fn choose_up_to(&self, inputs: &SandboxInputs<'_>, highest: Tier) -> Result<Sandbox> {
        let highest = highest.min(highest_allowed(inputs)?);
        let mut why_lowered = None;
        if highest < Tier::Rehearsal {
            why_lowered = Some(WhyLowered::Variable);
        }
        for tier in [Tier::Rehearsal, Tier::Copy, Tier::ReadOnly] {
            if tier > highest || (tier == Tier::Rehearsal && !cfg!(target_os = "linux")) {
                continue;
            }
            match self.check(inputs, tier).await {
                Ok(()) => return Ok(Sandbox::new(self.specs.clone(), self.twins.clone(), tier, why_lowered)),
                Err(reason) => {
                    debug!(%tier, %reason, "the tier does not work here");
                    why_lowered = Some(reason);
                }
            }
        }
        Ok(Sandbox::new(
            self.specs.clone(),
            self.twins.clone(),
            Tier::Ask,
            why_lowered,
        ))
    }

    /// Makes the next request probe again. Call it after a sandbox has failed.
    pub fn forget_probes(&self) {
        self.probes.clear();
    }

    /// A private folder on the file system of the daemon's state, which is removed when the value is dropped.
    pub fn temp_dir(&self) -> Result<RunDir> {
        self.specs.new_run_dir()
    }

    /// The working copy that lasts for a scratch session. It takes no room until something runs in it.
    pub fn session_copy(&self, session: &str) -> SessionCopy {
        self.session_copies.get(session)
    }

    pub fn outdated_programs(&self, root: &Path) -> OutdatedPrograms {
        self.twins.outdated_programs(root)
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    pub fn drafts(&self) -> &Drafts {
        &self.drafts
    }

    /// Takes charge again of a copy that waited through a restart. `None` if its changes are gone.
    pub fn reopen(&self, saved: SavedCopy) -> Option<Box<dyn WorkingCopy>> {
        saved.reopen(self.specs.clone())
    }

    async fn check(&self, inputs: &SandboxInputs<'_>, tier: Tier) -> Result<(), WhyLowered> {
        let root = &inputs.index.root;
        // No probe would tell: for root the overlay works, and shows the mount as an empty directory.
        if tier == Tier::Rehearsal
            && let Some(mount) = crate::spec::mount_points::inside(root).first()
        {
            return Err(WhyLowered::NoOverlay(format!(
                "an overlay cannot show the mount point {}",
                mount.display()
            )));
        }
        if let Some(known) = self.probes.cached_result(root, tier) {
            return known;
        }
        let mut result = self.probe(inputs, tier).await.map_err(|error| {
            let reason = format!("{error:#}");
            if error.is::<OverlayFailed>() {
                WhyLowered::NoOverlay(reason)
            } else {
                WhyLowered::ProbeFailed(reason)
            }
        });
        if tier == Tier::Copy && result.is_ok() {
            let fit = block_in_place(|| self.twins.check_fit(inputs));
            result = fit.map_err(|error| WhyLowered::NoCopy(format!("{error:#}")));
        }
        self.probes.record(root, tier, result.clone());
        result
    }

    /// Tries the whole set-up, since on Ubuntu a user namespace can be created and then not be used.
    async fn probe(&self, inputs: &SandboxInputs<'_>, tier: Tier) -> Result<()> {
        // A sandbox that keeps a command from /dev/null or from its workspace is of no use.
        let mut script = ": <>/dev/null && : <. || exit\n".to_owned();
        // Where a profile and no mount makes the walls, they are tried too. `$0` is a file that no command may change.
        if tier != Tier::Rehearsal {
            script += WALLS_PROBE;
        }
        if tier == Tier::Copy {
            script += LINK_PROBE;
        }
        let outside = inputs.home.daemon_lock().to_string_lossy().into_owned();
        let argv = vec!["/bin/sh".to_owned(), "-c".to_owned(), script, outside];
        Sandbox::new(self.specs.clone(), self.twins.clone(), tier, None)
            .capture(inputs, argv, None)
            .await?;
        Ok(())
    }
}

/// The caller's variable and the daemon's own both count, and the lower one wins.
fn highest_allowed(inputs: &SandboxInputs) -> Result<Tier> {
    let of_daemon = std::env::var(TIER_VARIABLE).ok();
    let mut highest = Tier::Rehearsal;
    for name in [inputs.caller.var(TIER_VARIABLE), of_daemon.as_deref()]
        .into_iter()
        .flatten()
    {
        let named = match name {
            "rehearsal" => Tier::Rehearsal,
            "copy" => Tier::Copy,
            "read-only" => Tier::ReadOnly,
            "ask" => Tier::Ask,
            other => bad_input!("{TIER_VARIABLE} is `{other}`. Set it to `copy`, `read-only` or `ask`, or unset it"),
        };
        highest = highest.min(named);
    }
    Ok(highest)
}
