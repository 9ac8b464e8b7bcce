//! Ranks tasks against a request: by keywords, which costs no time, and by meaning where a model is at hand.

mod download;
mod embedder;
mod glossary;
mod keywords;
mod meaning;
mod words;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

pub use download::Hub;
pub use embedder::{Embedder, Embedders, Progress};
pub use keywords::Index;
pub use words::{terms, words};

use crate::survey::Survey;
use crate::tasks::Task;

#[derive(Clone)]
pub struct Ranked<'a> {
    pub task: &'a Task,
    pub score: f32,
    /// How near in meaning the request is, from 0 to 1, if that was measured.
    pub similarity: Option<f32>,
    /// Every word of the request is accounted for by the task.
    pub explains_request: bool,
    /// The share of the task's name that the request holds.
    pub name_share: f32,
    /// It belongs to the user's directory or the root, or the request names its directory.
    pub is_at_hand: bool,
}

impl Ranked<'_> {
    /// Whether the task has enough to do with the request to be worth showing.
    pub fn is_related(&self) -> bool {
        self.name_share > 0.0 || self.explains_request || self.similarity.is_none_or(|similarity| similarity >= 0.25)
    }
}

/// Best first.
pub async fn rank<'a>(
    survey: &'a Arc<Survey>,
    embedder: Option<&Arc<Embedder>>,
    query: &str,
    here: &str,
) -> Result<Vec<Ranked<'a>>> {
    match embedder {
        Some(embedder) => meaning::rank_by_meaning(survey, embedder, query, here).await,
        None => Ok(survey.catalog.rank(query, here)),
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

/// Best first, where each package's copy of one task counts for less, so that they do not crowd out the rest.
fn sort_with_variety(ranked: &mut [Ranked]) {
    const REPEAT: f32 = 0.8;
    let by_score = |a: &Ranked, b: &Ranked| b.score.total_cmp(&a.score);
    ranked.sort_by(by_score);
    let mut seen = HashMap::<&str, i32>::new();
    for ranked in ranked.iter_mut() {
        let earlier = seen.entry(&ranked.task.name).or_default();
        ranked.score *= REPEAT.powi((*earlier).min(8));
        *earlier += 1;
    }
    ranked.sort_by(by_score);
}
