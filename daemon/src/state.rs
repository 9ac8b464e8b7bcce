//! The parts of the daemon, and how they are wired together. Only this crate sees all of them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::AgentServices;
use devhelp_base::audit::AuditLog;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::config::engines::Engine;
use devhelp_gate::{Gate, GateParts, RequestEnv};
use devhelp_llm::Connections;
use devhelp_proto::home::{Home, executable_time};
use devhelp_rank::EmbedderLoader;
use devhelp_sandbox::terminals::Terminals;
use devhelp_sandbox::working_copy::SavedCopy;
use devhelp_sandbox::{Sandbox, Sandboxes};
use devhelp_workspace::changes::UndoStore;
use devhelp_workspace::index::{IndexCache, WorkspaceIndex};
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::active::{Runs, Turns};
use crate::store::Store;

pub struct Daemon {
    pub home: Home,
    /// The time at which this daemon started.
    pub started: String,
    pub executable: PathBuf,
    /// A client compares this with the file's present time, to notice an upgrade.
    pub executable_time: i64,
    pub store: Arc<Store>,
    pub audit: Arc<AuditLog>,
    pub undo: Arc<UndoStore>,
    pub indexes: Arc<IndexCache>,
    pub sandboxes: Arc<Sandboxes>,
    pub terminals: Arc<Terminals>,
    pub gate: Arc<Gate>,
    pub agents: Arc<AgentServices>,
    pub turns: Turns,
    pub runs: Runs,
    /// The turns, runs and jobs in progress.
    pub tasks: TaskTracker,
    /// Cancelling this stops the daemon. The token of every turn and run is a child of it.
    pub shutdown: CancellationToken,
}

impl Daemon {
    pub fn open(home: Home) -> Result<Self> {
        let executable = std::env::current_exe()?;
        let shutdown = CancellationToken::new();
        let tasks = TaskTracker::new();
        let store = Arc::new(Store::open(&home.state_dir.join("sessions.db"), shutdown.clone())?);
        let audit = Arc::new(AuditLog::new(home.state_dir.clone()));
        let undo = Arc::new(UndoStore::new(&home.state_dir));
        let terminals = Arc::<Terminals>::default();
        let sandbox_dir = home.state_dir.canonicalize()?.join("sandbox");
        let sandboxes = Arc::new(Sandboxes::new(
            sandbox_dir,
            home.copies_dir()?,
            &copies_awaiting_review(&store),
        ));

        let gate = Gate::new(GateParts {
            audit: audit.clone(),
            ledger: store.clone(),
            undo: undo.clone(),
            sandboxes: sandboxes.clone(),
            terminals: terminals.clone(),
            tasks: tasks.clone(),
            shutdown: shutdown.clone(),
        });
        let agents = AgentServices {
            audit: audit.clone(),
            history: store.clone(),
            connections: Connections::default(),
            embedder_loader: EmbedderLoader::default(),
        };
        Ok(Self {
            home,
            started: devhelp_base::time::now(),
            executable_time: executable_time(&executable).unwrap_or_default(),
            executable,
            turns: Turns::new(store.clone()),
            store,
            audit,
            undo,
            indexes: Arc::default(),
            sandboxes,
            terminals,
            gate: Arc::new(gate),
            agents: Arc::new(agents),
            runs: Runs::default(),
            tasks,
            shutdown,
        })
    }

    pub async fn request_env(&self, caller: Caller) -> Result<RequestEnv> {
        RequestEnv::load(&self.home, &self.indexes, caller).await
    }

    /// The cheap part of [`Daemon::request_env`], for a request that needs no masker.
    pub async fn index(&self, caller: &Caller) -> Result<(Config, Workspace, Arc<WorkspaceIndex>)> {
        let config = block_in_place(|| Config::load(&self.home))?;
        let workspace = block_in_place(|| Workspace::of(caller))?;
        let index = self
            .indexes
            .get_or_build(&workspace, &self.home, &config.hidden)
            .await?;
        Ok((config, workspace, index))
    }

    /// With an `engine`, named as `--sandbox` takes it, all commands run there.
    pub async fn sandbox(&self, env: &RequestEnv, engine: Option<&str>) -> Result<Sandbox> {
        let engine = engine.map(|name| Engine::named(name, &env.config)).transpose()?;
        let sandbox = self.sandboxes.choose(&env.sandbox_inputs()).await?;
        Ok(match engine {
            Some(engine) => sandbox.pinned_to(engine),
            None => sandbox,
        })
    }
}

/// The working copies whose changes still wait for an answer, and so must survive the clean-up at start.
fn copies_awaiting_review(store: &Store) -> Vec<SavedCopy> {
    let questions = store.all_pending().unwrap_or_default();
    questions
        .into_iter()
        .filter_map(|question| question.captured_run)
        .map(|run| run.copy)
        .collect()
}
