//! Ranks tasks by meaning. A task's score is the mean similarity of its closest few texts to the query, plus a share of
//! its keyword score.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::Ranked;
use devhelp_workspace::tasks::keywords::{preference_factor, sort_with_variety};
use devhelp_workspace::words::terms;
use tokio::time::Instant;

use crate::Embedder;

/// The first request waits this long for the tasks' embeddings. The rest are made in the background.
const EMBEDDING_TIMEOUT: Duration = Duration::from_millis(1500);
/// Only a task's closest few texts count: a single close text can be chance, and distant ones say nothing against it.
const MAX_COUNTED_TEXTS: usize = 3;
/// How much the best keyword match adds to a task's score.
const KEYWORD_WEIGHT: f32 = 0.3;
/// Roughly the keyword score for one word of the query that is among a task's own words.
const KEYWORD_SCORE_PER_TERM: f32 = 2.0;

/// Returns the tasks that are not private and that match at all, best first.
pub async fn rank_by_meaning<'a>(
    index: &'a Arc<WorkspaceIndex>,
    embedder: &Arc<Embedder>,
    query: &str,
    current_dir: &str,
) -> Result<Vec<Ranked<'a>>> {
    let deadline = Instant::now() + EMBEDDING_TIMEOUT;
    let keywords = index.catalog.keywords();
    let query_vector = embedder.embed_in_foreground(vec![query.to_owned()]).await?.remove(0);
    let task_texts = tokio::task::block_in_place(|| embedder.task_texts.get_or_build(index));
    task_texts.start_embedding(index, embedder, deadline).await;

    let similarities_by_task = task_texts.similarities_by_task(&query_vector);
    let mut ranked: Vec<Ranked> = keywords.score_all(&index.catalog.tasks, query, current_dir).collect();
    let full_keyword_score = full_keyword_score(&ranked, query);
    for (candidate, mut similarities) in ranked.iter_mut().zip(similarities_by_task) {
        similarities.sort_by(|a, b| b.total_cmp(a));
        similarities.truncate(MAX_COUNTED_TEXTS);
        candidate.similarity = similarities.first().map(|closest| closest.max(0.0));

        let mean_similarity = similarities.iter().sum::<f32>() / similarities.len().max(1) as f32;
        let keyword_bonus = KEYWORD_WEIGHT * candidate.score / full_keyword_score;
        candidate.score = (mean_similarity + keyword_bonus) * preference_factor(candidate, current_dir);
    }

    ranked.retain(|candidate| !candidate.task.private && candidate.score > 0.0);
    sort_with_variety(&mut ranked);
    Ok(ranked)
}

/// Returns the keyword score that earns the whole bonus: the best task's, but at least that of matching every term.
///
/// One shared word in a long query is often chance, and must not count as much as a full match.
fn full_keyword_score(ranked: &[Ranked], query: &str) -> f32 {
    let score_for_all_terms = KEYWORD_SCORE_PER_TERM * terms(query).len().max(2) as f32;
    ranked
        .iter()
        .map(|candidate| candidate.score)
        .fold(score_for_all_terms, f32::max)
}
