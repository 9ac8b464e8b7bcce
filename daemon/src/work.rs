//! One turn or direct run: who asked, in which workspace, and where its events go.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::event::Event;
use devhelp_proto::RELAY_PREFIX;
use devhelp_rank::{Embedder, Progress};
use devhelp_sandbox::process::{Isolation, Supervisor};
use devhelp_sandbox::spec::{Sandbox, SandboxInputs, Tier};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::root::Workspace;
use devhelp_workspace::secrets;
use devhelp_workspace::secrets::Masker;
use devhelp_workspace::tasks::{Catalog, Ranked};
use devhelp_workspace::view::View;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::agent::Role;
use crate::direct::RunChannel;
use crate::gate::{Resumed, TurnTerms};
use crate::session::Turn;
use crate::state::Daemon;
use crate::tally::Tally;

/// What is read from disk before a request starts, so that bad input is refused before anything is stored.
#[derive(Clone)]
pub struct Setting {
    pub caller: Caller,
    pub config: Config,
    pub view: View,
    pub index: Arc<WorkspaceIndex>,
}

impl Setting {
    pub async fn load(daemon: &Daemon, caller: Caller) -> Result<Self> {
        let (config, workspace, index) = daemon.index(&caller).await?;
        let secret_files = index.secret_files.clone()?;
        let masker = secrets::gather(&caller, &config, &index)?;
        Ok(Self {
            caller,
            config,
            view: View {
                workspace,
                secret_files,
                masker,
            },
            index,
        })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.view.workspace
    }

    pub fn masker(&self) -> &Masker {
        &self.view.masker
    }

    pub fn catalog(&self) -> &Catalog {
        &self.index.catalog
    }

    pub fn inputs<'a>(&'a self, daemon: &'a Daemon) -> SandboxInputs<'a> {
        SandboxInputs {
            home: &daemon.home,
            caller: &self.caller,
            config: &self.config,
            index: &self.index,
            masker: self.masker(),
        }
    }
}

#[derive(Clone)]
pub enum Sink {
    Session(Arc<Turn>),
    Direct(Arc<RunChannel>),
}

impl Sink {
    /// Resolves once nobody can ever see these events again. A session can always be attached to.
    pub async fn abandoned(&self) {
        match self {
            Self::Session(_) => std::future::pending().await,
            Self::Direct(channel) => channel.closed().await,
        }
    }
}

/// Who chose a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    User,
    /// It only picks tasks, and takes their arguments from the user's words.
    Builtin,
    Model(String),
}

impl Actor {
    /// Whether it can write commands and files of its own.
    pub fn composes(&self) -> bool {
        matches!(self, Self::Model(_))
    }

    /// The name of the other agent whose one call this is.
    pub fn relayed(&self) -> Option<&str> {
        if let Self::Model(name) = self {
            name.strip_prefix(RELAY_PREFIX)
        } else {
            None
        }
    }
}

/// A subagent's part of a turn.
pub struct Delegation {
    pub role: Role,
    /// The call that started it.
    pub call: String,
}

pub struct Work {
    pub daemon: Arc<Daemon>,
    pub setting: Setting,
    pub sandbox: Sandbox,
    pub actor: Actor,
    pub delegation: Option<Delegation>,
    pub terms: TurnTerms,
    pub sink: Sink,
    pub cancel: CancellationToken,
    /// Made ahead of time for the next command, and gone with the turn.
    spare: Mutex<Option<(Supervisor, SemaphorePermit<'static>)>>,
    /// The answer that started this turn, until the gate meets its question again.
    pub resumed: Mutex<Option<Resumed>>,
    /// What the user has said at questions since the last result, to a subagent too.
    pub heard: Arc<Mutex<Vec<String>>>,
    pub tally: Arc<Tally>,
    embedder: tokio::sync::OnceCell<Option<Arc<Embedder>>>,
}

impl Work {
    pub fn new(
        daemon: &Arc<Daemon>,
        setting: Setting,
        sandbox: Sandbox,
        actor: Actor,
        terms: TurnTerms,
        sink: Sink,
        cancel: CancellationToken,
    ) -> Self {
        let (delegation, spare, resumed, heard, embedder) = Default::default();
        Self {
            daemon: daemon.clone(),
            setting,
            sandbox,
            actor,
            delegation,
            terms,
            sink,
            cancel,
            spare,
            resumed,
            heard,
            tally: Arc::default(),
            embedder,
        }
    }

    /// With the same sandbox and the same yeses, and so with no more rights.
    pub fn for_subagent(&self, delegation: Delegation, model: &str) -> Self {
        let (setting, sandbox, actor) = (
            self.setting.clone(),
            self.sandbox.clone(),
            Actor::Model(model.to_owned()),
        );
        let work = Self::new(
            &self.daemon,
            setting,
            sandbox,
            actor,
            self.terms.clone(),
            self.sink.clone(),
            self.cancel.clone(),
        );
        Self {
            delegation: Some(delegation),
            heard: self.heard.clone(),
            tally: self.tally.clone(),
            ..work
        }
    }

    pub fn role(&self) -> Option<Role> {
        self.delegation.as_ref().map(|delegation| delegation.role)
    }

    /// The sequence number that a session's next event gets.
    pub fn next_seq(&self) -> Option<u64> {
        if let Sink::Session(turn) = &self.sink {
            Some(turn.next_seq())
        } else {
            None
        }
    }

    pub fn workspace(&self) -> &Workspace {
        self.setting.workspace()
    }

    pub fn inputs(&self) -> SandboxInputs<'_> {
        self.setting.inputs(&self.daemon)
    }

    pub async fn fresh_index(&self) -> Result<Arc<WorkspaceIndex>> {
        self.daemon
            .indexes
            .of(self.workspace(), &self.daemon.home, &self.setting.config.hidden)
            .await
    }

    /// By meaning too, where the embedding model can be had.
    pub async fn rank<'a>(&self, index: &'a Arc<WorkspaceIndex>, query: &str) -> Result<Vec<Ranked<'a>>> {
        let embedder = if index.catalog.tasks.is_empty() {
            None
        } else {
            self.embedder().await?
        };
        devhelp_rank::rank(index, embedder.as_ref(), query, &self.workspace().here()).await
    }

    /// Says once when there is none.
    pub async fn embedder(&self) -> Result<Option<Arc<Embedder>>> {
        let getting = self.embedder.get_or_try_init(async || {
            match self
                .daemon
                .embedders
                .get(&*self.daemon, &self.setting.caller, &mut &*self)
                .await
            {
                Ok(embedder) => anyhow::Ok(Some(embedder)),
                Err(notice) => self.notice(notice).await.map(|()| None),
            }
        });
        Ok(getting.await?.clone())
    }

    pub fn session(&self) -> Option<&str> {
        match &self.sink {
            Sink::Session(turn) => Some(&turn.session),
            Sink::Direct(_) => None,
        }
    }

    /// A model's own commands and edits must be allowed both when the turn began and `now`.
    pub fn may_compose(&self, now: &WorkspaceIndex) -> bool {
        [self.setting.catalog(), &now.catalog]
            .iter()
            .all(|catalog| catalog.rules().is_ok_and(|rules| rules.commands))
    }

    pub fn can_ask(&self) -> bool {
        self.setting.caller.interactive
    }

    pub fn mask(&self, text: &str) -> String {
        self.setting.masker().mask(text)
    }

    pub fn supervisor(&self, isolation: Isolation) -> Result<Supervisor> {
        let spare = self.spare.lock().take_if(|_| isolation == self.usual_isolation());
        spare.map_or_else(|| Supervisor::start(isolation), |(spare, _)| Ok(spare))
    }

    /// A model that runs one command will likely run another, whose namespaces can be made meanwhile.
    pub fn prepare_spare(&self) {
        /// Each holds 1.5 MB to save 2 ms, which nobody notices among many sessions.
        static SPARES: Semaphore = Semaphore::const_new(2);
        let mut spare = self.spare.lock();
        if self.actor.composes() && self.actor.relayed().is_none() && spare.is_none() {
            *spare = SPARES
                .try_acquire()
                .ok()
                .and_then(|room| Some((Supervisor::start(self.usual_isolation()).ok()?, room)));
        }
    }

    pub fn has_spare(&self) -> bool {
        self.spare.lock().is_some()
    }

    fn usual_isolation(&self) -> Isolation {
        if self.sandbox.tier == Tier::Rehearsal {
            Isolation::ProcessesAndNetwork
        } else {
            Isolation::None
        }
    }

    pub async fn emit(&self, event: Event) -> Result<()> {
        match &self.sink {
            Sink::Session(turn) => turn.append(&self.daemon.store, &event),
            Sink::Direct(channel) => {
                channel.send(event).await;
                Ok(())
            }
        }
    }

    pub async fn notice(&self, text: impl AsRef<str>) -> Result<()> {
        self.emit(Event::Notice(self.mask(text.as_ref()))).await
    }

    pub fn audit(&self, event: &str, parts: impl IntoIterator<Item = Value>) -> Result<()> {
        let masked = parts.into_iter().map(|part| self.setting.masker().mask_json(part));
        self.daemon.audit.record(event, masked.chain([self.origin()]))
    }

    /// The fields that each of its audit entries has.
    pub fn origin(&self) -> Value {
        let actor = match &self.actor {
            Actor::User => "user",
            Actor::Builtin => "builtin",
            Actor::Model(name) => name,
        };
        json!({"session": self.session(), "workspace": self.workspace().key(), "actor": actor, "subagent": self.role().map(Role::name)})
    }
}

impl Progress for &Work {
    async fn report(&mut self, done: u64, total: u64) {
        let _ = self.emit(Event::Downloading { done, total }).await;
    }
}

impl Work {
    pub fn model_call(&self) -> devhelp_llm::ModelCall<'_, Self> {
        devhelp_llm::ModelCall {
            connections: &self.daemon.connections,
            caller: &self.setting.caller,
            session: self.session().unwrap_or_default(),
            listener: self,
        }
    }
}

impl devhelp_llm::Listener for Work {
    async fn emit(&self, event: Event) -> Result<()> {
        self.emit(event).await
    }

    fn mask(&self, text: &str) -> String {
        self.mask(text)
    }
}
