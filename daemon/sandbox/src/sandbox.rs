//! One turn's sandbox: its tier, and the working copies that its commands and edits get.
//!
//! This is the one place that picks an implementation of [`WorkingCopy`].

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::changes::SessionDrafts;
use devhelp_workspace::layer::OverlayLayer;

use crate::process::Isolation;
use crate::spares::Supervisors;
use crate::spec::{CommandProfile, SandboxInputs, SpecBuilder};
use crate::tier::{Tier, WhyLowered};
use crate::twins::Twins;
use crate::working_copy::{Copied, FileOp, Lifetime, Overlay, RealTree, Runner, SessionCopy, TurnDraft, WorkingCopy};

#[derive(Clone)]
pub struct Sandbox {
    pub tier: Tier,
    pub why_lowered: Option<WhyLowered>,
    specs: Arc<SpecBuilder>,
    twins: Arc<Twins>,
    supervisors: Arc<Supervisors>,
    session_copy: Option<SessionCopy>,
    draft: Option<TurnDraft>,
}

impl Sandbox {
    pub(crate) fn new(specs: Arc<SpecBuilder>, twins: Arc<Twins>, tier: Tier, why_lowered: Option<WhyLowered>) -> Self {
        Self {
            tier,
            why_lowered,
            specs,
            twins,
            supervisors: Arc::default(),
            session_copy: None,
            draft: None,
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
        if !self.tier.rehearses() || self.session_copy.is_some() {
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
            tier: self.tier.min(tier),
            draft: self.draft.clone().filter(|_| tier.rehearses()),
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
            Tier::Copy | Tier::ReadOnly | Tier::Ask => Isolation::None,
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
    pub async fn copy_for_command(&self, profile: &CommandProfile<'_>) -> Box<dyn WorkingCopy> {
        let runner = Runner::new(self.specs.clone(), self.supervisors.clone());
        if profile.permissions.unconfined || !self.tier.rehearses() || (self.tier == Tier::Copy && profile.is_read_only)
        {
            return Box::new(RealTree::new(runner, self.tier.min(Tier::ReadOnly), self.lifetime()));
        }
        self.rehearsing_copy(runner).await
    }

    /// The working copy for a read, a search or an edit.
    ///
    /// A read or an edit reaches a draft through its view. Only a search, or a session's copy, is worth a mount.
    pub async fn copy_for_files(&self, op: &FileOp) -> Box<dyn WorkingCopy> {
        let runner = self.runner_without_spare();
        let is_search_in_draft = self.draft.is_some() && op.is_search();
        if self.tier.rehearses() && (is_search_in_draft || self.session_copy.is_some()) {
            return self.rehearsing_copy(runner).await;
        }
        Box::new(RealTree::new(runner, self.tier, self.lifetime()))
    }

    async fn rehearsing_copy(&self, runner: Runner) -> Box<dyn WorkingCopy> {
        let (runner, session) = match &self.session_copy {
            Some(copy) => (runner, Some(copy.lock().await)),
            None => (runner.over_draft(self.draft.clone()), None),
        };
        match session {
            _ if self.tier == Tier::Copy => Box::new(Copied::new(runner, session, self.twins.clone())),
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
        let tier = if self.tier == Tier::Copy {
            Tier::ReadOnly
        } else {
            self.tier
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
        if self.tier == Tier::Copy {
            return Copied::new(runner, None, self.twins.clone())
                .capture(inputs, argv, stdin)
                .await;
        }
        runner.capture(self.tier, None, inputs, argv, stdin).await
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
