//! What the agent loop and its tools work with during one turn.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::audit::AuditLog;
use devhelp_base::caller::Caller;
use devhelp_base::event::Event;
use devhelp_base::masked::{Exemption, Masked};
use devhelp_gate::{Subagent, TurnContext};
use devhelp_llm::{Connections, Listener, ModelCall};
use devhelp_rank::{Downloads, Embedder, EmbedderLoader, Progress};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::Ranked;
use tokio::sync::OnceCell;

use crate::history::SessionHistory;
use crate::role::Role;

/// What all of the daemon's agents share.
pub struct AgentServices {
    pub audit: Arc<AuditLog>,
    pub history: Arc<dyn SessionHistory>,
    pub connections: Connections,
    pub embedder_loader: EmbedderLoader,
}

pub struct AgentContext {
    pub turn: TurnContext,
    pub(crate) services: Arc<AgentServices>,
    /// The role of a subagent, or `None` for the main agent.
    pub(crate) role: Option<Role>,
    embedder: OnceCell<Option<Arc<Embedder>>>,
}

impl AgentContext {
    pub fn new(turn: TurnContext, services: Arc<AgentServices>) -> Self {
        Self {
            turn,
            services,
            role: None,
            embedder: OnceCell::new(),
        }
    }

    /// `call_id` names the call that starts the subagent.
    pub(crate) fn for_subagent(&self, role: Role, call_id: &str, model: &str) -> Self {
        let subagent = Subagent {
            role: role.name(),
            call: call_id.to_owned(),
        };
        Self {
            role: Some(role),
            ..Self::new(self.turn.for_subagent(subagent, model), self.services.clone())
        }
    }

    pub(crate) fn is_subagent(&self) -> bool {
        self.role.is_some()
    }

    pub(crate) fn role_name(&self) -> Option<String> {
        self.role.map(|role| role.name().to_owned())
    }

    pub(crate) fn model_call(&self) -> ModelCall<'_, Self> {
        ModelCall {
            connections: &self.services.connections,
            caller: &self.turn.env.caller,
            session: self.turn.session().unwrap_or_default(),
            listener: self,
        }
    }

    /// Ranks the tasks by keywords, and by meaning too if the embedding model is available.
    pub(crate) async fn rank_tasks<'a>(&self, index: &'a Arc<WorkspaceIndex>, query: &str) -> Result<Vec<Ranked<'a>>> {
        let embedder = if index.catalog.tasks.is_empty() {
            None
        } else {
            self.embedder().await?
        };
        devhelp_rank::rank(index, embedder.as_ref(), query, &self.turn.workspace().relative_dir()).await
    }

    /// Returns `None` if the embedding model is not available. The user is told why, once in a turn.
    pub(crate) async fn embedder(&self) -> Result<Option<Arc<Embedder>>> {
        let embedder = self.embedder.get_or_try_init(|| self.load_embedder()).await?;
        Ok(embedder.clone())
    }

    async fn load_embedder(&self) -> Result<Option<Arc<Embedder>>> {
        let services = &*self.services;
        let mut progress = self;
        match services
            .embedder_loader
            .get(services, &self.turn.env.caller, &mut progress)
            .await
        {
            Ok(embedder) => Ok(Some(embedder)),
            Err(notice) => {
                self.turn.notice(notice).await?;
                Ok(None)
            }
        }
    }
}

impl Listener for AgentContext {
    async fn emit(&self, event: Event) -> Result<()> {
        match event {
            Event::Text(_) | Event::Reasoning(_) => {
                self.turn
                    .emit_masked(Masked::exempt(event, Exemption::ModelsWords))
                    .await
            }
            _ => self.turn.emit(event).await,
        }
    }

    fn mask(&self, text: &str) -> String {
        self.turn.mask(text)
    }
}

impl Progress for &AgentContext {
    async fn report(&mut self, done: u64, total: u64) {
        // A progress report that cannot be delivered must not stop the download.
        let _ = self.turn.emit(Event::Downloading { done, total }).await;
    }
}

impl Downloads for AgentServices {
    fn audit(&self) -> &AuditLog {
        &self.audit
    }

    fn http_client(&self, caller: &Caller, url: &reqwest::Url, idle: Duration) -> Result<reqwest::Client> {
        self.connections.client(caller, url, idle)
    }
}
