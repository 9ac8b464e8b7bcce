//! One turn's sandbox: its tier, and the working copies that its commands and edits get.
//!
//! This is the one place that picks an implementation of [`WorkingCopy`].

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use devhelp_base::config::engines::{Engine, LOCAL};
use devhelp_workspace::changes::SessionDrafts;
use devhelp_workspace::layer::OverlayLayer;
use parking_lot::Mutex;

use crate::engine::Link;
use crate::process::Isolation;
use crate::spares::Supervisors;
use crate::spec::{CommandProfile, SandboxInputs, SpecBuilder};
use crate::tier::{Tier, WhyLowered};
use crate::twins::Twins;
use crate::working_copy::{
    Copied, FileOp, Lifetime, OnEngine, Overlay, RealTree, Runner, SessionCopy, TurnDraft, WorkingCopy,
};

#[derive(Clone)]
pub struct Sandbox {
    pub tier: Tier,
    pub why_lowered: Option<WhyLowered>,
    /// This machine's tier. Files are read and edited here, even if commands run on an engine.
    local_tier: Tier,
    engine: Option<Arc<ChosenEngine>>,
    /// The request has said where commands run, so no task's own engine counts.
    is_pinned: bool,
    specs: Arc<SpecBuilder>,
    twins: Arc<Twins>,
    supervisors: Arc<Supervisors>,
    session_copy: Option<SessionCopy>,
    draft: Option<TurnDraft>,
}

struct ChosenEngine {
    engine: Engine,
    /// The link that this request has last reached.
    link: Mutex<Option<Arc<Link>>>,
}

impl Sandbox {
    pub(crate) fn new(specs: Arc<SpecBuilder>, twins: Arc<Twins>, tier: Tier, why_lowered: Option<WhyLowered>) -> Self {
        Self {
            tier,
            why_lowered,
            local_tier: tier,
            engine: None,
            is_pinned: false,
            specs,
            twins,
            supervisors: Arc::default(),
            session_copy: None,
            draft: None,
        }
    }

    /// Makes every command run on `engine`, or with `None` on this machine, whatever its task says.
    pub fn pinned_to(self, engine: Option<Engine>) -> Self {
        Self {
            is_pinned: true,
            ..self.on_engine(engine)
        }
    }

    /// Makes commands run on `engine`, or with `None` on this machine.
    pub fn on_engine(&self, engine: Option<Engine>) -> Self {
        let link = Mutex::default();
        Self {
            tier: if engine.is_some() {
                Tier::Engine
            } else {
                self.local_tier
            },
            engine: engine.map(|engine| Arc::new(ChosenEngine { engine, link })),
            ..self.clone()
        }
    }

    pub fn engine(&self) -> Option<&Engine> {
        self.engine.as_ref().map(|chosen| &chosen.engine)
    }

    /// Whether the request has said where commands run. A scratch session keeps them on this machine.
    pub fn is_pinned(&self) -> bool {
        self.is_pinned || self.session_copy.is_some()
    }

    /// Where the request has said that commands run, as `--sandbox` takes it.
    pub fn chosen_place(&self) -> Option<&str> {
        let name = self.engine().map_or(LOCAL, |engine| &engine.name);
        self.is_pinned.then_some(name)
    }

    pub fn local_tier(&self) -> Tier {
        self.local_tier
    }

    /// The link on which commands run, once [`Self::use_link`] has been called.
    pub fn link(&self) -> Option<Arc<Link>> {
        self.engine.as_ref()?.link.lock().clone()
    }

    pub fn use_link(&self, link: Arc<Link>) {
        if let Some(chosen) = &self.engine {
            *chosen.link.lock() = Some(link);
        }
    }

    /// Makes every command and edit work in `copy`, whose changes last for the session.
    pub fn in_session_copy(self, copy: SessionCopy) -> Self {
        Self {
            session_copy: Some(copy),
            ..self
        }
    }

    /// Makes every command and edit work on top of the session's open draft, if this sandbox can have one.
    pub fn in_draft(self, store: SessionDrafts, root: &Path) -> Self {
        if !self.local_tier.rehearses() || self.session_copy.is_some() {
            return self;
        }
        self.over(TurnDraft::new(store.open(root), store))
    }

    /// Like [`Self::in_draft`], for any draft and on any tier. Only a tier that rehearses shows it to commands.
    pub fn over(self, draft: TurnDraft) -> Self {
        Self {
            draft: Some(draft),
            ..self
        }
    }

    /// The same sandbox on a lower tier, which the caller knows to work here. Only one that rehearses keeps the draft.
    pub fn lowered_to(&self, tier: Tier) -> Self {
        Self {
            tier: self.local_tier.min(tier),
            local_tier: self.local_tier.min(tier),
            engine: None,
            draft: self.draft.clone().filter(|_| tier.rehearses()),
            ..self.clone()
        }
    }

    /// The same sandbox on the real files.
    pub fn without_draft(&self) -> Self {
        Self {
            draft: None,
            ..self.clone()
        }
    }

    pub fn draft(&self) -> Option<&TurnDraft> {
        self.draft.as_ref()
    }

    /// Keeps a supervisor ready after each command, for a model that will likely run another.
    pub fn with_spare_supervisor(self) -> Self {
        let isolation = match self.tier {
            Tier::Rehearsal => Isolation::ProcessesAndNetwork,
            Tier::Engine | Tier::Copy | Tier::ReadOnly | Tier::Ask => Isolation::None,
        };
        Self {
            supervisors: Arc::new(Supervisors::with_spare(isolation)),
            ..self
        }
    }

    pub fn lifetime(&self) -> Lifetime {
        match self.session_copy {
            Some(_) => Lifetime::Session,
            None => Lifetime::Command,
        }
    }

    /// Where the session's copy or the draft keeps its changes. Empty if there is neither.
    pub fn session_layers(&self, root: &Path) -> Vec<OverlayLayer> {
        match (&self.session_copy, &self.draft) {
            (Some(copy), _) => copy.layers(root),
            (None, Some(draft)) => draft.files.layers().to_vec(),
            (None, None) => Vec::new(),
        }
    }

    /// The working copy for a command. Waits while anything else uses the session's copy.
    pub async fn copy_for_command(&self, profile: &CommandProfile<'_>) -> Result<Box<dyn WorkingCopy>> {
        let runner = Runner::new(self.specs.clone(), self.supervisors.clone());
        if let Some(engine) = self.engine() {
            let link = self.link().context("the engine has not been reached")?;
            let runner = runner.over_draft(self.draft.clone());
            return Ok(Box::new(OnEngine::new(runner, link, engine.settings.pass_env.clone())));
        }
        if profile.permissions.unconfined || !self.tier.rehearses() || (self.tier == Tier::Copy && profile.is_read_only)
        {
            return Ok(Box::new(RealTree::new(
                runner,
                self.tier.min(Tier::ReadOnly),
                self.lifetime(),
            )));
        }
        Ok(self.rehearsing_copy(runner).await)
    }

    /// The working copy for a read, a search or an edit.
    ///
    /// A read or an edit reaches a draft through its view. Only a search, or a session's copy, is worth a mount.
    pub async fn copy_for_files(&self, op: &FileOp) -> Box<dyn WorkingCopy> {
        let runner = self.runner_without_spare();
        let is_search_in_draft = self.draft.is_some() && op.is_search();
        if self.local_tier.rehearses() && (is_search_in_draft || self.session_copy.is_some()) {
            return self.rehearsing_copy(runner).await;
        }
        Box::new(RealTree::new(runner, self.local_tier, self.lifetime()))
    }

    async fn rehearsing_copy(&self, runner: Runner) -> Box<dyn WorkingCopy> {
        let (runner, session) = match &self.session_copy {
            Some(copy) => (runner, Some(copy.lock().await)),
            None => (runner.over_draft(self.draft.clone()), None),
        };
        match session {
            _ if self.local_tier == Tier::Copy => Box::new(Copied::new(runner, session, self.twins.clone())),
            Some(session) => Box::new(Overlay::for_session(runner, session)),
            None => Box::new(Overlay::for_one_command(runner)),
        }
    }

    /// Runs a command of devhelp's own choosing, confined, and returns what it printed.
    ///
    /// It runs in the workspace's root and sees the real files, even in a scratch session. Its changes are discarded.
    pub async fn capture(
        &self,
        inputs: &SandboxInputs<'_>,
        argv: Vec<String>,
        stdin: Option<String>,
    ) -> Result<Vec<u8>> {
        let tier = if self.local_tier == Tier::Copy {
            Tier::ReadOnly
        } else {
            self.local_tier
        };
        self.runner_without_spare()
            .capture(tier, None, inputs, argv, stdin)
            .await
    }

    /// Like [`Self::capture`], with the draft's changes in sight.
    pub async fn capture_in_draft(
        &self,
        inputs: &SandboxInputs<'_>,
        argv: Vec<String>,
        stdin: Option<String>,
    ) -> Result<Vec<u8>> {
        if !self.draft.as_ref().is_some_and(|draft| draft.files.exists()) {
            return self.capture(inputs, argv, stdin).await;
        }
        let runner = self.runner_without_spare().over_draft(self.draft.clone());
        if self.local_tier == Tier::Copy {
            return Copied::new(runner, None, self.twins.clone())
                .capture(inputs, argv, stdin)
                .await;
        }
        runner.capture(self.local_tier, None, inputs, argv, stdin).await
    }

    fn runner_without_spare(&self) -> Runner {
        Runner::new(self.specs.clone(), Arc::default())
    }
}

impl Sandbox {
    /// The tier, and only what it offers.
    pub fn describe_for_model(&self) -> String {
        let offer = match (self.tier, self.lifetime()) {
            (_, Lifetime::Session) => "There is no network, no `escalate` and no job.",
            (Tier::Engine, _) => {
                "That machine has its own tools, node_modules, .venv and build folders: read, grep and edit do not see \
                 them, so use exec for those. Use $TMPDIR. For the network, set `escalate` to \"network\". Commands \
                 reach your jobs on localhost."
            }
            (Tier::Rehearsal | Tier::Copy, _) => {
                "Just connect to a host or a local port: that waits for the user's yes. Your own jobs need none. Use \
                 $TMPDIR and not /tmp. `escalate` is only for when a result advises it."
            }
            (Tier::ReadOnly, _) => {
                "A command can write only build folders and $TMPDIR, and has no network. For more, set `escalate` to \
                 \"write\" or \"network\". edit and write work as they are."
            }
            (Tier::Ask, _) => "Every command asks, so use read, grep and glob to look, and never `escalate`.",
        };
        format!("{self}. {offer}")
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match (self.tier, self.lifetime()) {
            (Tier::Engine, _) => {
                let place = self.engine().map(Engine::to_string).unwrap_or_default();
                let changes = if self.draft.is_some() {
                    "stay in a draft"
                } else {
                    "wait for your yes"
                };
                return write!(
                    f,
                    "{place} (commands run there, with no network until a yes; changes {changes})"
                );
            }
            (Tier::Rehearsal | Tier::Copy, Lifetime::Session) => {
                return f.write_str("scratch (changes stay in a copy until `devhelp apply`)");
            }
            (Tier::Rehearsal | Tier::Copy, Lifetime::Command) if self.draft.is_some() => {
                "changes stay in a draft, which you review once"
            }
            (Tier::Rehearsal | Tier::Copy, Lifetime::Command) => {
                "commands run on a copy, and changes wait for your yes"
            }
            (Tier::ReadOnly, Lifetime::Session) => "scratch has no copy here, so nothing can be changed",
            (Tier::ReadOnly, Lifetime::Command) => "commands cannot change your files without a yes",
            (Tier::Ask, Lifetime::Session) => "scratch has no sandbox here, so it is read-only and no command runs",
            (Tier::Ask, Lifetime::Command) => "commands run unconfined, after a yes",
        };
        match &self.why_lowered {
            Some(reason) => write!(f, "{} ({meaning}; {reason})", self.tier),
            None => write!(f, "{} ({meaning})", self.tier),
        }
    }
}
