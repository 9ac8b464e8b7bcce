//! One turn or direct run: who asks, in which workspace, and where its events go.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::config::Notify;
use devhelp_base::config::engines::Engine;
use devhelp_base::event::{Answer, Event};
use devhelp_base::masked::Masked;
use devhelp_proto::RELAY_PREFIX;
use devhelp_proto::decision::Approver;
use devhelp_proto::text::visible;
use devhelp_sandbox::Sandbox;
use devhelp_workspace::changes::DraftState;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::install_hint::is_installed;
use devhelp_workspace::root::Workspace;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::grants::{Grant, Grants};
use crate::ledger::UNSEEN_BUILD_OUTPUT;
use crate::pending::{AnsweredApproval, TurnOptions};
use crate::plan::Plan;
use crate::progress::TurnProgress;
use crate::setup::ApprovedStep;

/// Where a turn's events go: to a stored session, or straight to the client of a direct run.
#[async_trait]
pub trait EventSink: Send + Sync {
    async fn emit(&self, event: Masked<Event>) -> Result<()>;

    /// The session's id. A direct run has none.
    fn session(&self) -> Option<&str>;

    /// The sequence number that a session's next event will get.
    fn next_seq(&self) -> Option<u64>;

    /// Resolves once nobody can ever see these events again. A session never is abandoned.
    async fn abandoned(&self);
}

/// Who chooses the commands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    User,
    /// The builtin model, which only picks tasks and takes their arguments from the user's words.
    Builtin,
    /// A language model, or another agent that calls through MCP, by its name.
    Model(String),
}

impl Actor {
    /// Whether the actor can write commands and files of its own.
    pub fn is_llm(&self) -> bool {
        matches!(self, Self::Model(_))
    }

    /// The name of the other agent, if it calls through MCP.
    pub fn mcp_client(&self) -> Option<&str> {
        match self {
            Self::Model(name) => name.strip_prefix(RELAY_PREFIX),
            Self::User | Self::Builtin => None,
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::User => "user",
            Self::Builtin => "builtin",
            Self::Model(name) => name,
        }
    }
}

/// Marks the part of a turn that a subagent does.
#[derive(Clone)]
pub struct Subagent {
    pub role: &'static str,
    /// The id of the call that started the subagent.
    pub call: String,
}

/// Marks the part of a turn that runs a failed command again, to see why it failed.
#[derive(Clone, Default)]
pub(crate) struct Replaying {
    /// Set if the command was stopped because it seemed to be a server at this address.
    pub idle_address: Arc<OnceLock<String>>,
}

pub struct TurnContext {
    pub env: RequestEnv,
    pub cancel: CancellationToken,
    pub progress: Arc<TurnProgress>,
    // The policy rests on these, so nothing outside the gate can change them.
    pub(crate) gate: Arc<Gate>,
    pub(crate) sandbox: Sandbox,
    pub(crate) actor: Actor,
    pub(crate) options: TurnOptions,
    pub(crate) subagent: Option<Subagent>,
    /// The step of a setup that this part of the turn runs, with its yes.
    pub(crate) setup_step: Option<Arc<ApprovedStep>>,
    pub(crate) replay: Option<Replaying>,
    pub(crate) events: Arc<dyn EventSink>,
    /// The answer that started this turn, until the gate asks its question again.
    pub(crate) answered: Arc<Mutex<Option<AnsweredApproval>>>,
    /// What the user has written at questions since the last tool result, also to a subagent.
    pub(crate) user_replies: Arc<Mutex<Vec<String>>>,
}

impl TurnContext {
    pub fn new(
        gate: Arc<Gate>,
        mut env: RequestEnv,
        mut sandbox: Sandbox,
        actor: Actor,
        options: TurnOptions,
        events: Arc<dyn EventSink>,
        cancel: CancellationToken,
    ) -> Self {
        // An MCP client's turn is a single call, so no second command follows.
        if actor.is_llm() && actor.mcp_client().is_none() {
            sandbox = sandbox.with_spare_supervisor();
        }
        if let Some(draft) = sandbox.draft() {
            env.view.tree = draft.files.tree();
        }
        env.runs_elsewhere = sandbox.engine().is_some();
        Self {
            env,
            cancel,
            progress: Arc::default(),
            gate,
            sandbox,
            actor,
            options,
            subagent: None,
            setup_step: None,
            replay: None,
            events,
            answered: Arc::default(),
            user_replies: Arc::default(),
        }
    }

    /// For a turn that goes on after a restart, from the answer to a question that waited.
    pub fn resuming(self, answered: AnsweredApproval) -> Self {
        Self {
            answered: Arc::new(Mutex::new(Some(answered))),
            ..self
        }
    }

    /// A subagent has the same sandbox, yeses and budget as its parent, and so no more rights.
    pub fn for_subagent(&self, subagent: Subagent, model: &str) -> Self {
        Self {
            actor: Actor::Model(model.to_owned()),
            subagent: Some(subagent),
            ..self.part()
        }
    }

    /// The yes lasts only as long as the returned context, which serves that one step.
    pub(crate) fn for_setup_step(&self, env: RequestEnv, step: ApprovedStep) -> Self {
        Self {
            env,
            setup_step: Some(Arc::new(step)),
            ..self.part()
        }
    }

    /// The same part of the turn, with its commands on `engine`, or with `None` on this machine.
    pub(crate) fn on_engine(&self, engine: Option<Engine>) -> Self {
        let mut part = Self {
            sandbox: self.sandbox.on_engine(engine),
            subagent: self.subagent.clone(),
            setup_step: self.setup_step.clone(),
            replay: self.replay.clone(),
            answered: self.answered.clone(),
            ..self.part()
        };
        part.env.runs_elsewhere = part.sandbox.engine().is_some();
        part
    }

    /// Like [`Self::on_engine`], whatever any task says.
    pub(crate) fn pinned_to(&self, engine: Option<Engine>) -> Self {
        let mut part = self.on_engine(engine.clone());
        part.sandbox = part.sandbox.pinned_to(engine);
        part
    }

    /// A context for a part of the turn, which has the turn's progress and none of this part's own state.
    fn part(&self) -> Self {
        Self {
            env: self.env.clone(),
            cancel: self.cancel.clone(),
            progress: self.progress.clone(),
            gate: self.gate.clone(),
            sandbox: self.sandbox.clone(),
            actor: self.actor.clone(),
            options: self.options.clone(),
            subagent: None,
            setup_step: None,
            replay: None,
            events: self.events.clone(),
            answered: Arc::default(),
            user_replies: self.user_replies.clone(),
        }
    }

    /// A replay has a progress of its own, so that its failure does not fail the turn.
    pub(crate) fn for_replay(&self) -> Self {
        let mut replaying = Self::new(
            self.gate.clone(),
            self.env.clone(),
            self.sandbox.clone(),
            self.actor.clone(),
            self.options.clone(),
            self.events.clone(),
            self.cancel.clone(),
        );
        replaying.replay = Some(Replaying::default());
        replaying
    }

    /// The approved step of a setup that `plan` is, if it is one.
    pub(crate) fn setup_step_for(&self, plan: &Plan) -> Option<&ApprovedStep> {
        self.setup_step.as_deref().filter(|step| step.covers(plan))
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn options(&self) -> &TurnOptions {
        &self.options
    }

    pub fn workspace(&self) -> &Workspace {
        self.env.workspace()
    }

    pub fn session(&self) -> Option<&str> {
        self.events.session()
    }

    /// The workspace as it is now, with the tasks as the turn's draft defines them.
    pub async fn fresh_index(&self) -> Result<Arc<WorkspaceIndex>> {
        let real = self.env.fresh_index().await?;
        Ok(match self.sandbox.draft() {
            Some(draft) => block_in_place(|| draft.index.get(real, &draft.files, self.workspace(), &self.env.home)),
            None => real,
        })
    }

    pub fn works_in_draft(&self) -> bool {
        self.sandbox.draft().is_some()
    }

    /// Whether the model is still to give a plan, or the user to accept it.
    pub fn is_planning(&self) -> bool {
        self.options.plan && !self.progress.is_plan_accepted()
    }

    /// The tier and what it means, in a few words.
    pub fn describe_sandbox(&self) -> String {
        self.sandbox.to_string()
    }

    /// Where the turn's commands run, unless that is this machine.
    pub fn engine(&self) -> Option<&Engine> {
        self.sandbox.engine()
    }

    /// Whether `program` is on the `PATH` where commands run. An engine that has not been reached may have any.
    pub fn is_installed(&self, program: &str) -> bool {
        match (self.sandbox.engine(), self.sandbox.link()) {
            (None, _) => is_installed(program, &self.env.caller),
            (Some(_), link) => link.is_none_or(|link| link.programs.contains(program)),
        }
    }

    pub fn describe_sandbox_for_model(&self) -> String {
        self.sandbox.describe_for_model()
    }

    /// Runs the user's `notify` command, if they have one. `news` completes "devhelp …".
    pub fn notify_user(&self, news: &str) {
        if let Notify::Command(argv) = &self.env.config.notify
            && !argv.is_empty()
        {
            let root = &self.workspace().root;
            let name = root.file_name().unwrap_or_default().to_string_lossy();
            let message = format!("devhelp {news} in {}", visible(&name));
            devhelp_sandbox::notify([&argv[..], &[message]].concat(), &self.env.caller, root);
        }
    }

    /// For text that is about to be cut or compared. Whatever is emitted, logged or stored is masked anyway.
    pub fn mask(&self, text: &str) -> String {
        self.env.masker().mask(text)
    }

    pub async fn emit(&self, event: Event) -> Result<()> {
        self.emit_masked(self.env.masked(event)).await
    }

    pub async fn emit_masked(&self, event: Masked<Event>) -> Result<()> {
        self.events.emit(event).await
    }

    pub async fn notice(&self, text: impl Into<String>) -> Result<()> {
        self.emit(Event::Notice(text.into())).await
    }

    pub fn audit(&self, event: AuditEvent, details: Value) -> Result<()> {
        self.gate.audit.record(event, &self.origin(), self.env.masked(details))
    }

    /// Restores what a resumed turn had spent and achieved. Returns false if that was not stored, or cannot be read.
    pub fn restore_progress(&self) -> bool {
        let saved = self
            .answered
            .lock()
            .as_mut()
            .and_then(|answered| answered.pending.progress.take());
        saved.is_some_and(|saved| self.progress.restore(&saved))
    }

    /// Call this once a tool call has its result. An answer is for the call that asked, and for no later one.
    pub fn forget_resumed_answer(&self) {
        self.answered.lock().take();
    }

    pub fn take_user_replies(&self) -> Vec<String> {
        std::mem::take(&mut self.user_replies.lock())
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin {
            session: self.session().map(str::to_owned),
            workspace: Some(self.workspace().key()),
            actor: Some(self.actor.name().to_owned()),
            subagent: self.subagent.as_ref().map(|subagent| subagent.role.to_owned()),
        }
    }

    pub fn can_ask(&self) -> bool {
        self.env.caller.interactive
    }

    /// Whether `devhelp.toml` lets a model run its own commands and edit, both when the turn began and `now`.
    pub(crate) fn allows_own_commands(&self, now: &WorkspaceIndex) -> bool {
        let catalogs = [self.env.catalog(), &now.catalog];
        catalogs
            .iter()
            .all(|catalog| catalog.rules().is_ok_and(|rules| rules.commands))
    }

    pub(crate) fn grants(&self) -> Result<Grants> {
        let mut grants = self.options.grants.clone();
        grants.extend(self.gate.stored_grants(self.workspace())?);
        Ok(Grants::new(grants, self.session()))
    }

    /// Stores a grant that the user gave by answering "always".
    pub(crate) fn remember(&self, grant: Grant) -> Result<()> {
        self.audit(
            AuditEvent::Granted,
            json!({"grant": grant.describe(), "by": Approver::User}),
        )?;
        self.gate
            .ledger
            .save_grant(&self.workspace().key(), &self.env.masked(grant))
    }

    /// Lets a yes hold for the rest of the turn, and "always" for good.
    pub(crate) fn keep_yes(&self, grant: Grant, answer: Answer) -> Result<()> {
        if answer == Answer::Always {
            self.remember(grant.clone())?;
        }
        self.progress.turn_grants.lock().push(grant);
        Ok(())
    }

    /// Whether a command would run on something of a model's that no question has shown, real or in the draft.
    pub(crate) fn has_unseen_changes(&self) -> Result<bool> {
        Ok(self.has_unseen_draft()? || self.gate.ledger.has_unseen_changes(&self.workspace().key())?)
    }

    pub(crate) fn has_unseen_draft(&self) -> Result<bool> {
        Ok(self.draft_state()?.has_unseen_content())
    }

    /// The state of the turn's draft, which is empty if there is none.
    pub(crate) fn draft_state(&self) -> Result<DraftState> {
        match self.sandbox.draft() {
            Some(draft) => Ok(draft.files.state()?),
            None => Ok(DraftState::default()),
        }
    }

    pub(crate) fn unseen_changes(&self) -> Result<Vec<String>> {
        let draft = self.draft_state()?;
        let mut paths = Vec::from_iter(draft.unseen.iter().cloned());
        if draft.has_unseen_output {
            paths.push(UNSEEN_BUILD_OUTPUT.to_owned());
        }
        let mut real = self.gate.ledger.unseen_changes(&self.workspace().key())?;
        real.retain(|path| !draft.unseen.contains(path));
        paths.extend(real);
        Ok(paths)
    }

    /// Call this after a yes to a question that named all of [`Self::unseen_changes`], which were `paths`.
    pub(crate) fn mark_seen(&self, paths: &[String]) -> Result<()> {
        if let Some(draft) = self.sandbox.draft() {
            draft.files.update(DraftState::mark_seen)?;
        }
        self.gate.ledger.mark_seen(&self.workspace().key(), paths)
    }

    pub(crate) fn relative_paths(&self, paths: &[PathBuf]) -> Vec<String> {
        paths.iter().map(|path| self.workspace().relative(path)).collect()
    }
}
