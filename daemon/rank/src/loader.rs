//! Loads the embedding model when a request first needs it, and downloads it beforehand if necessary.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use devhelp_base::caller::Caller;
use tokio::task::spawn_blocking;

use crate::download::download_model;
use crate::{Downloads, Embedder, Hub, Progress};

/// A failed download is not tried again for this long, so that a user who is offline waits only once.
const RETRY_DELAY: Duration = Duration::from_secs(600);

/// Holds the daemon's one embedder once it is loaded.
#[derive(Default)]
pub struct EmbedderLoader {
    /// The lock is held during a download, so that concurrent requests share it.
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    loaded: Option<Arc<Embedder>>,
    last_failure: Option<LoadFailure>,
}

struct LoadFailure {
    hub: Hub,
    time: Instant,
    reason: String,
}

impl EmbedderLoader {
    /// Returns the embedder. The error is a complete notice for the user.
    pub async fn get(
        &self,
        downloads: &impl Downloads,
        caller: &Caller,
        progress: &mut impl Progress,
    ) -> Result<Arc<Embedder>, String> {
        self.get_or_load(downloads, caller, progress)
            .await
            .map_err(|reason| format!("Ranking by keywords only, without the embedding model: {reason}."))
    }

    async fn get_or_load(
        &self,
        downloads: &impl Downloads,
        caller: &Caller,
        progress: &mut impl Progress,
    ) -> Result<Arc<Embedder>, String> {
        let mut state = self.state.lock().await;
        if let Some(embedder) = &state.loaded {
            return Ok(embedder.clone());
        }

        let hub = Hub::of(caller).ok_or("there is no home directory to keep it in")?;
        let cached_snapshot = find_cached_snapshot(hub.clone()).await;
        tracing::debug!(
            is_cached = cached_snapshot.is_some(),
            hub.is_offline,
            "the embedding model is needed"
        );
        let result = match cached_snapshot {
            Some(snapshot) => load(snapshot).await,
            None => {
                state.check_download_is_allowed(&hub)?;
                download_and_load(&hub, downloads, caller, progress).await
            }
        };

        match result {
            Ok(embedder) => {
                state.loaded = Some(embedder.clone());
                Ok(embedder)
            }
            Err(error) => {
                let reason = format!("{error}: {}", error.root_cause());
                state.last_failure = Some(LoadFailure {
                    hub,
                    time: Instant::now(),
                    reason: reason.clone(),
                });
                Err(reason)
            }
        }
    }
}

impl State {
    fn check_download_is_allowed(&self, hub: &Hub) -> Result<(), String> {
        if hub.is_offline {
            return Err("it is not downloaded, and HF_HUB_OFFLINE is set".to_owned());
        }
        if let Some(failure) = &self.last_failure
            && failure.hub == *hub
            && failure.time.elapsed() < RETRY_DELAY
        {
            tracing::debug!("not downloading the embedding model, because a recent attempt failed");
            return Err(failure.reason.clone());
        }
        Ok(())
    }
}

async fn find_cached_snapshot(hub: Hub) -> Option<PathBuf> {
    spawn_blocking(move || hub.cached()).await.ok()?
}

async fn download_and_load(
    hub: &Hub,
    downloads: &impl Downloads,
    caller: &Caller,
    progress: &mut impl Progress,
) -> Result<Arc<Embedder>> {
    let snapshot = download_model(hub, downloads, caller, progress).await?;
    load(snapshot).await
}

async fn load(snapshot: PathBuf) -> Result<Arc<Embedder>> {
    let embedder = spawn_blocking(move || Embedder::load(&snapshot)).await??;
    Ok(Arc::new(embedder))
}
