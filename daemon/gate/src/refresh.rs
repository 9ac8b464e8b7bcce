//! Keeps the masker up to date with the workspace while a turn or a job goes on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use devhelp_sandbox::working_copy::LiveCopy;
use devhelp_workspace::git::IgnoreRules;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::secrets::{learn_overlay, learn_workspace, learn_written};
use tokio::task::block_in_place;

use crate::context::TurnContext;
use crate::env::RequestEnv;

/// A walk of the workspace that takes longer than this is not repeated for every piece of output.
const QUICK_WALK: Duration = Duration::from_millis(50);

pub struct MaskRefresher {
    env: RequestEnv,
    index: Arc<WorkspaceIndex>,
    /// The overlay that a command writes to, where new secrets can appear too.
    layers: Vec<OverlayLayer>,
    /// The same for a twin.
    live_copy: Option<LiveCopy>,
    next_walk_of_copy: Instant,
    ignore_rules: Option<IgnoreRules>,
    next_walk: Instant,
}

impl MaskRefresher {
    pub fn new(env: &RequestEnv, layers: Vec<OverlayLayer>) -> Self {
        Self {
            env: env.clone(),
            index: env.index.clone(),
            layers,
            live_copy: None,
            next_walk_of_copy: Instant::now(),
            ignore_rules: None,
            next_walk: Instant::now(),
        }
    }

    pub fn following(self, live_copy: Option<LiveCopy>) -> Self {
        Self { live_copy, ..self }
    }

    /// Call this after text has been read and before it is masked. A secret in it has reached its file by then.
    pub async fn refresh(&mut self) -> Result<()> {
        let started = Instant::now();
        if started >= self.next_walk {
            self.index = self.env.fresh_index().await?;
            let walk_time = started.elapsed();
            if walk_time > QUICK_WALK {
                self.next_walk = Instant::now() + walk_time * 10;
            }
        }
        block_in_place(|| {
            learn_workspace(self.env.masker(), &self.env.caller, &self.index);
            learn_overlay(self.env.masker(), &self.index, &self.layers, &mut self.ignore_rules);
            self.learn_live_copy();
        });
        Ok(())
    }

    fn learn_live_copy(&mut self) {
        let started = Instant::now();
        let Some(copy) = self.live_copy.as_ref().filter(|_| started >= self.next_walk_of_copy) else {
            return;
        };
        let root = &self.index.root;
        let written = copy.files_being_written();
        let files = written
            .iter()
            .filter_map(|file| Some(file.strip_prefix(root).ok()?.to_owned()))
            .collect();
        learn_written(
            self.env.masker(),
            &self.index,
            &copy.path_of(root),
            files,
            &mut self.ignore_rules,
        );
        if started.elapsed() > QUICK_WALK {
            self.next_walk_of_copy = Instant::now() + started.elapsed() * 10;
        }
    }

    /// Like `refresh`, however slow the walk is. For the end of a command.
    pub async fn refresh_fully(&mut self) -> Result<()> {
        self.next_walk = Instant::now();
        // What the command wrote is in its layers by now, and the twin may be another's.
        self.live_copy = None;
        self.refresh().await
    }
}

/// Learns the secrets that are in the workspace now, and in the session's working copy.
pub async fn refresh_masker(ctx: &TurnContext) -> Result<()> {
    let layers = ctx.sandbox.session_layers(&ctx.workspace().root);
    MaskRefresher::new(&ctx.env, layers).refresh().await
}
