//! Keeps the indexes of the most recently used workspaces.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::home::Home;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::WorkspaceIndex;
use crate::root::Workspace;

const MAX_CACHED_WORKSPACES: usize = 16;

/// A slot stays locked while its workspace is walked, so that requests that arrive together share one walk.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<WorkspaceIndex>>>>;

#[derive(Default)]
pub struct IndexCache {
    /// The slots by workspace root, with the least recently used first.
    slots: Mutex<IndexMap<PathBuf, Slot>>,
}

impl IndexCache {
    /// The index of `workspace`, rebuilt if need be. The result is never stale: an edit shows in the very next call.
    pub async fn get_or_build(
        &self,
        workspace: &Workspace,
        home: &Home,
        user_hidden: &[String],
    ) -> Result<Arc<WorkspaceIndex>> {
        let slot = self.slot_for(&workspace.root);
        let mut cached = slot.lock().await;
        if let Some(index) = &*cached
            && index.user_hidden == user_hidden
            && tokio::task::block_in_place(|| index.is_fresh())
        {
            return Ok(index.clone());
        }
        // The freshness check consumes the watch's events, so a stale index must go even if the rebuild is cancelled.
        *cached = None;

        tracing::debug!(root = %workspace.root.display(), "indexing the workspace");
        let workspace = workspace.clone();
        let home = home.clone();
        let user_hidden = user_hidden.to_vec();
        let build = move || {
            Arc::new(WorkspaceIndex::build(
                &workspace,
                &home,
                user_hidden,
                Default::default(),
            ))
        };
        let index = tokio::task::spawn_blocking(build).await?;
        *cached = Some(index.clone());
        Ok(index)
    }

    /// Finds or creates the slot for `root`, and marks it as the most recently used.
    fn slot_for(&self, root: &Path) -> Slot {
        let mut slots = self.slots.lock();
        let slot = slots.shift_remove(root).unwrap_or_default();
        if slots.len() == MAX_CACHED_WORKSPACES {
            slots.shift_remove_index(0);
        }
        slots.insert(root.to_owned(), slot.clone());
        slot
    }
}
