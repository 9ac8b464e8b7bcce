//! Answers a question with a task's command or with passages from the repository. Nothing runs.

use anyhow::Result;
use devhelp_rank::best_passages;
use devhelp_workspace::tasks::Ranked;
use devhelp_workspace::words::words;

use super::matching::clear_match;
use super::{Action, audit_unmatched, nearest_tasks, wording};
use crate::context::AgentContext;

/// From this similarity on, a task is given as the likely answer.
const MIN_LIKELY_SIMILARITY: f32 = 0.35;
/// "Is payments deployed?" holds a task's name too, but without one of these words it does not ask how to run it.
const HOW_WORDS: [&str; 4] = ["how", "command", "should", "can"];

pub(super) async fn answer(ctx: &AgentContext, question: &str) -> Result<Action> {
    let env = &ctx.turn.env;
    let catalog = env.catalog();
    let words = words(question);
    let asks_where = words.iter().any(|word| word == "where");
    let asks_how = !asks_where && words.iter().any(|word| HOW_WORDS.contains(&word.as_str()));

    if asks_how && let Some(invocation) = clear_match(catalog, question, &ctx.turn.workspace().relative_dir()) {
        return Ok(Action::Answer(wording::explain(&invocation, catalog)));
    }

    let ranked = ctx.rank_tasks(&env.index, question).await?;
    let nearest = nearest_tasks(&ranked, question);
    if !asks_where
        && ranked.first().is_some_and(is_likely_answer)
        && let [best, others @ ..] = &nearest[..]
    {
        let mut text = format!("The likeliest task:\n\n{}", wording::explain(best, catalog));
        if !others.is_empty() {
            text += &format!("\nOthers that may fit:\n\n{}", wording::task_list(others));
        }
        return Ok(Action::Answer(text));
    }

    let embedder = ctx.embedder().await?;
    let passages = best_passages(&env.index, &env.view, embedder.as_ref(), question, asks_where).await?;
    let mut task_section = String::new();
    if !nearest.is_empty() {
        task_section = format!("\nThe nearest tasks:\n\n{}", wording::task_list(&nearest));
    }

    if passages.is_empty() {
        if asks_how {
            audit_unmatched(&ctx.turn, question)?;
        }
        return Ok(Action::GiveUp(format!(
            "Nothing here clearly answers that.\n{task_section}"
        )));
    }
    let mut text = format!("The nearest passages:\n\n{}", wording::passage_list(&passages));
    if !asks_where {
        text += &task_section;
    }
    Ok(Action::Answer(text))
}

fn is_likely_answer(ranked: &Ranked) -> bool {
    ranked.explains_request
        || ranked
            .similarity
            .is_some_and(|similarity| similarity >= MIN_LIKELY_SIMILARITY)
}
