//! Keeps a job's copy of the workspace up to date, with the user's edits and a draft's.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use devhelp_sandbox::engine::JobCopy;
use devhelp_sandbox::spec::{SandboxInputs, always_hidden, show_mirror};
use devhelp_workspace::changes::{Draft, Mirror};
use devhelp_workspace::index::WorkspaceIndex;
use tokio::task::block_in_place;
use tracing::debug;

use super::start::Ready;
use crate::env::RequestEnv;

const MIN_PAUSE: Duration = Duration::from_millis(200);
/// Looking for changes takes at most this share of a core.
const PAUSE_PER_UPDATE: u32 = 10;

pub struct JobMirror {
    copy: Copy,
    env: RequestEnv,
}

enum Copy {
    Local(Box<LocalCopy>),
    OnEngine(Arc<JobCopy>),
}

struct LocalCopy {
    mirror: tokio::sync::Mutex<Mirror>,
    draft: Option<Draft>,
    /// What the sandbox hides from this job, or has a stand-in for.
    withheld: Vec<PathBuf>,
    /// The secret files that this job was given.
    granted: Vec<PathBuf>,
}

impl JobMirror {
    /// Makes the copy, and has the command that is `ready` see it in the workspace's place.
    pub(super) async fn attach(
        ready: &mut Ready,
        env: &RequestEnv,
        index: &WorkspaceIndex,
        draft: Option<&Draft>,
    ) -> Result<Self> {
        if let Some(copy) = ready.copy.job_copy() {
            return Ok(Self {
                copy: Copy::OnEngine(copy),
                env: env.clone(),
            });
        }
        let spec = ready.launch.spec.as_mut().context("the job has no sandbox")?;
        // The workspace's upper layer is unused otherwise, and goes when the job ends.
        let dir = ready.layers.first().context("the job has no overlay")?.upper.clone();
        let root = &env.workspace().root;
        let mut mirror = block_in_place(|| Mirror::create(dir, root, draft))?;
        match &ready.live_copy {
            Some(twin) => mirror = block_in_place(|| mirror.into_twin(twin.path_of(root), ready.since))?,
            None => show_mirror(spec, &mirror),
        }

        let stand_ins = spec.stand_ins().iter().map(|(path, _)| path);
        let withheld: Vec<PathBuf> = spec.hidden.iter().chain(stand_ins).cloned().collect();
        let mut granted = always_hidden(index);
        granted.retain(|path| !withheld.contains(path));
        let local = LocalCopy {
            mirror: mirror.into(),
            draft: draft.cloned(),
            withheld,
            granted,
        };
        let attached = Self {
            copy: Copy::Local(Box::new(local)),
            env: env.clone(),
        };
        attached.update().await?;
        Ok(attached)
    }

    pub async fn update(&self) -> Result<()> {
        match &self.copy {
            Copy::Local(local) => local.update(&self.env).await,
            Copy::OnEngine(copy) => {
                let index = index_with_secrets(&self.env).await?;
                let inputs = SandboxInputs {
                    index: &index,
                    ..self.env.sandbox_inputs()
                };
                Ok(block_in_place(|| copy.update(&inputs))?)
            }
        }
    }

    /// This never returns.
    pub(super) async fn keep_up_to_date(&self) {
        let mut pause = MIN_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            if let Err(error) = self.update().await {
                debug!("cannot update a job's copy: {error:#}");
            }
            pause = MIN_PAUSE.max(started.elapsed() * PAUSE_PER_UPDATE);
        }
    }
}

impl LocalCopy {
    async fn update(&self, env: &RequestEnv) -> Result<()> {
        let mut mirror = self.mirror.lock().await;
        let listing = block_in_place(|| mirror.list())?;
        let index = index_with_secrets(env).await?;

        let mut hidden: HashSet<PathBuf> = self.withheld.iter().cloned().collect();
        hidden.extend(
            always_hidden(&index)
                .into_iter()
                .filter(|path| !self.granted.contains(path)),
        );
        hidden.extend(self.draft.iter().flat_map(Draft::secret_paths));
        block_in_place(|| mirror.update(listing, &hidden, &self.withheld));
        Ok(())
    }
}

async fn index_with_secrets(env: &RequestEnv) -> Result<Arc<WorkspaceIndex>> {
    let index = env.fresh_index().await?;
    // With a broken list of hidden files, nobody knows which of the new files are secret.
    index.secret_files.as_ref().map_err(Clone::clone)?;
    Ok(index)
}
