//! Keeps a masker up to date with the workspace while a turn or a job goes on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use devhelp_base::event::Stream;
use devhelp_sandbox::process::OutputSink;
use devhelp_workspace::git::IgnoreRules;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::secrets::{learn_view, learn_workspace};

use crate::state::Daemon;
use crate::work::{Setting, Work};

/// A walk that takes longer is not repeated for every piece of output.
const QUICK_WALK: Duration = Duration::from_millis(50);

pub struct Refresher {
    daemon: Arc<Daemon>,
    setting: Setting,
    index: Arc<WorkspaceIndex>,
    /// The view that a command writes to, if it has one.
    layers: Vec<OverlayLayer>,
    ignore_rules: Option<IgnoreRules>,
    next_walk: Instant,
}

impl Refresher {
    pub fn new(work: &Work, layers: Vec<OverlayLayer>) -> Self {
        Self {
            daemon: work.daemon.clone(),
            setting: work.setting.clone(),
            index: work.setting.index.clone(),
            layers,
            ignore_rules: None,
            next_walk: Instant::now(),
        }
    }

    /// Call after text has been read and before it is masked: a secret in it has been written to its file by then.
    pub async fn refresh(&mut self) -> Result<()> {
        let Setting {
            caller, config, view, ..
        } = &self.setting;
        let started = Instant::now();
        if started >= self.next_walk {
            self.index = self
                .daemon
                .indexes
                .of(&view.workspace, &self.daemon.home, &config.hidden)
                .await?;
            if started.elapsed() > QUICK_WALK {
                self.next_walk = Instant::now() + started.elapsed() * 10;
            }
        }
        learn_workspace(&view.masker, caller, &self.index);
        learn_view(&view.masker, &self.index, &self.layers, &mut self.ignore_rules);
        Ok(())
    }

    /// Once the command has ended.
    pub async fn refresh_fully(&mut self) -> Result<()> {
        self.next_walk = Instant::now();
        self.refresh().await
    }
}

/// For text that no command's output brought: it goes by the workspace, and by a scratch session's view.
pub async fn refresh(work: &Work) -> Result<()> {
    let layers = work
        .sandbox
        .scratch
        .as_ref()
        .map(|scratch| scratch.layers(&work.workspace().root));
    Refresher::new(work, layers.unwrap_or_default()).refresh().await
}

/// Refreshes the masker before each write to a sink that masks.
pub struct Refreshing<'a, S>(pub &'a mut Refresher, pub &'a mut S);

impl<S: OutputSink + Send> OutputSink for Refreshing<'_, S> {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.0.refresh().await?;
        self.1.write(stream, bytes).await
    }
}
