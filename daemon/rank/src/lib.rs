//! Ranks tasks by how close they are in meaning to a request.
//!
//! Meaning is compared with a small embedding model, which is downloaded on first use. Without the model, tasks are
//! ranked by keywords alone, which `devhelp_workspace` does.

#![deny(unsafe_code)]

mod download;
mod embedder;
mod hub;
mod loader;
mod task_ranking;
mod task_texts;

use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Ranked, Task};
pub use download::{Downloads, Progress};
pub use embedder::Embedder;
pub use hub::Hub;
pub use loader::EmbedderLoader;

/// This many of the best tasks are listed however weakly they match.
const MIN_LISTED_TASKS: usize = 5;

/// Ranks the workspace's tasks against `query`, best first. `current_dir` is relative to the workspace root.
pub async fn rank<'a>(
    index: &'a Arc<WorkspaceIndex>,
    embedder: Option<&Arc<Embedder>>,
    query: &str,
    current_dir: &str,
) -> Result<Vec<Ranked<'a>>> {
    match embedder {
        Some(embedder) => task_ranking::rank_by_meaning(index, embedder, query, current_dir).await,
        None => Ok(index.catalog.rank(query, current_dir)),
    }
}

/// Returns the tasks to show in a listing: the best few, and after those only the ones related to the query.
pub fn worth_listing<'a>(ranked: &[Ranked<'a>]) -> impl Iterator<Item = &'a Task> {
    ranked
        .iter()
        .enumerate()
        .filter(|(position, candidate)| *position < MIN_LISTED_TASKS || candidate.is_related())
        .map(|(_, candidate)| candidate.task)
}
