//! What every request shares.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::home::{Home, executable_time};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audit::AuditLog;
use crate::caller::Caller;
use crate::changes::UndoStore;
use crate::config::Config;
use crate::direct::Runs;
use crate::jobs::Jobs;
use crate::model::Connections;
use crate::questions::Questions;
use crate::ranking::Embedders;
use crate::sandbox::Sandboxes;
use crate::session::Turns;
use crate::store::Store;
use crate::survey::{Survey, Surveys};
use crate::terminals::Terminals;
use crate::workspace::Workspace;

pub struct Daemon {
    pub home: Home,
    pub started: String,
    pub executable: PathBuf,
    pub executable_time: i64,
    pub store: Store,
    pub audit: AuditLog,
    pub undo: Arc<UndoStore>,
    pub surveys: Surveys,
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
            started: crate::now(),
            executable_time: executable_time(&executable).unwrap_or_default(),
            executable,
            store,
            audit: AuditLog::new(home.state_dir.clone()),
            undo: Arc::new(UndoStore::new(&home.state_dir)),
            surveys: Surveys::default(),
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

    pub async fn survey(&self, caller: &Caller) -> Result<(Config, Workspace, Arc<Survey>)> {
        let (config, workspace) = (Config::load(&self.home)?, Workspace::of(caller)?);
        let survey = self.surveys.of(&workspace, &self.home, &config.hidden).await?;
        Ok((config, workspace, survey))
    }
}
