//! Ranks tasks against a request: by keywords, which costs no time, and by meaning where a model is at hand.

mod download;
mod embedder;

mod meaning;
mod passages;

use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Ranked, Task};
pub use download::{Downloads, Hub};
pub use embedder::{Embedder, Embedders, Progress};
pub use passages::{Passage, best_passages};

/// Best first.
pub async fn rank<'a>(
    index: &'a Arc<WorkspaceIndex>,
    embedder: Option<&Arc<Embedder>>,
    query: &str,
    here: &str,
) -> Result<Vec<Ranked<'a>>> {
    match embedder {
        Some(embedder) => meaning::rank_by_meaning(index, embedder, query, here).await,
        None => Ok(index.catalog.rank(query, here)),
    }
}

/// A few are worth a look however faint the likeness; past those, only what is related.
pub fn worth_listing<'a>(ranked: &[Ranked<'a>]) -> impl Iterator<Item = &'a Task> {
    let listed = ranked
        .iter()
        .enumerate()
        .filter(|(position, ranked)| *position < 5 || ranked.is_related());
    listed.map(|(_, ranked)| ranked.task)
}
