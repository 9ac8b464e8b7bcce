//! What every request shares.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditLog;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_llm::Connections;
use devhelp_proto::home::{Home, executable_time};
use devhelp_rank::Embedders;
use devhelp_sandbox::spec::Sandboxes;
use devhelp_sandbox::terminals::Terminals;
use devhelp_workspace::changes::UndoStore;
use devhelp_workspace::index::{IndexCache, WorkspaceIndex};
use devhelp_workspace::root::Workspace;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::direct::Runs;
use crate::jobs::Jobs;
use crate::questions::Questions;
use crate::session::Turns;
use crate::store::Store;

pub struct Daemon {
    pub home: Home,
    pub started: String,
    pub executable: PathBuf,
    pub executable_time: i64,
    pub store: Store,
    pub audit: AuditLog,
    pub undo: Arc<UndoStore>,
    pub indexes: IndexCache,
    pub sandboxes: Sandboxes,
    pub embedders: Embedders,
    pub jobs: Jobs,
    pub terminals: Arc<Terminals>,
    pub turns: Turns,
    pub runs: Runs,
    pub questions: Questions,
    pub connections: Connections,
    /// The turns, runs and jobs in progress.
    pub tasks: TaskTracker,
    /// The parent of every turn's and run's own token.
    pub shutdown: CancellationToken,
}

impl Daemon {
    pub fn open(home: Home) -> Result<Self> {
        let executable = std::env::current_exe()?;
        let shutdown = CancellationToken::new();
        let store = Store::open(&home.state_dir.join("sessions.db"), shutdown.clone())?;
        let held: Vec<PathBuf> = store
            .all_parked()
            .unwrap_or_default()
            .into_iter()
            .filter_map(|parked| Some(parked.held?.cell))
            .collect();
        Ok(Self {
            started: devhelp_base::time::now(),
            executable_time: executable_time(&executable).unwrap_or_default(),
            executable,
            store,
            audit: AuditLog::new(home.state_dir.clone()),
            undo: Arc::new(UndoStore::new(&home.state_dir)),
            indexes: IndexCache::default(),
            sandboxes: Sandboxes::new(home.state_dir.canonicalize()?.join("sandbox"), &held),
            embedders: Embedders::default(),
            jobs: Jobs::default(),
            terminals: Arc::default(),
            turns: Turns::default(),
            runs: Runs::default(),
            questions: Questions::default(),
            connections: Connections::default(),
            tasks: TaskTracker::new(),
            shutdown,
            home,
        })
    }

    pub async fn index(&self, caller: &Caller) -> Result<(Config, Workspace, Arc<WorkspaceIndex>)> {
        let (config, workspace) = (Config::load(&self.home)?, Workspace::of(caller)?);
        let index = self.indexes.of(&workspace, &self.home, &config.hidden).await?;
        Ok((config, workspace, index))
    }
}

impl devhelp_rank::Downloads for Daemon {
    fn audit(&self) -> &AuditLog {
        &self.audit
    }

    fn http_client(&self, caller: &Caller, url: &reqwest::Url, idle: std::time::Duration) -> Result<reqwest::Client> {
        self.connections.client(caller, url, idle)
    }
}
