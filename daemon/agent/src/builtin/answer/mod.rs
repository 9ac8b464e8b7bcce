//! Answers a question from the repository's tasks, docs and code. Nothing runs, unless the user then picks a task.

mod documented;
mod facts;
mod history;
mod passages;
mod pattern;
mod place;
mod question;
mod repository;
mod tasks;
mod usual;

use anyhow::Result;
use devhelp_workspace::tasks::Ranked;
use question::Question;
use repository::{Quote, Repository};
use tokio::task::block_in_place;

use super::invocation::Invocation;
use super::matching::clear_match;
use super::{Action, ask, audit_unmatched, nearest_tasks, wording};
use crate::context::AgentContext;

/// From this similarity on, a task is given as the likely answer.
const MIN_LIKELY_SIMILARITY: f32 = 0.35;
/// An answer gives at most this many ways or passages.
const MAX_PARTS: usize = 3;
const NO_ANSWER: &str = "Nothing here clearly answers that.\n";

pub(super) async fn answer(ctx: &AgentContext, text: &str) -> Result<Action> {
    let repository = Repository::new(&ctx.turn.env);
    let question = Question::new(text);

    if history::is_asked(&question) {
        return block_in_place(|| history::answer(&ctx.services.audit, &repository, &question));
    }
    if let Some(status) = tasks::status_task(&repository, &question) {
        return Ok(offer(ctx, &repository, status));
    }
    if let Some(answer) = block_in_place(|| direct_answer(&repository, &question)) {
        return Ok(Action::Answer(answer));
    }
    if place::is_asked(&question) {
        return Ok(block_in_place(|| answer_where(&repository, &question)));
    }
    answer_openly(ctx, &repository, &question).await
}

fn offer(ctx: &AgentContext, repository: &Repository, status: Invocation) -> Action {
    if ctx.turn.can_ask() {
        return ask("This task shows that. Run it?", &[status]);
    }
    Action::Answer(wording::explain(&status, repository.catalog()))
}

/// Answers the kinds of question that have one place to look.
fn direct_answer(repository: &Repository, question: &Question) -> Option<String> {
    if let Some(answer) = tasks::overview(repository, question).or_else(|| tasks::describe(repository, question)) {
        return Some(answer);
    }
    let setting = tasks::with_variable(repository, question);
    match (setting, facts::answer(repository, question)) {
        (Some(setting), Some(fact)) => Some(format!("{setting}\n{fact}")),
        (setting, fact) => setting.or(fact),
    }
}

fn answer_where(repository: &Repository, question: &Question) -> Action {
    let mut quotes = place::find(repository, question);
    if question.identifier().is_none() && quotes.len() < MAX_PARTS {
        let passages = passages::find(repository, question).into_iter();
        let is_new = |quote: &Quote| !quotes.iter().any(|shown| shown.file == quote.file);
        let complete = passages.filter(|passage| passage.has_all_terms && is_new(&passage.quote));
        let complete: Vec<Quote> = complete.map(|passage| passage.quote).collect();
        let count = if quotes.is_empty() { MAX_PARTS } else { 1 };
        quotes.extend(complete.into_iter().take(count));
    }
    if quotes.is_empty() {
        return Action::GiveUp(NO_ANSWER.to_owned());
    }
    Action::Answer(repository.show(&quotes))
}

/// Answers any other question with commands, passages or code, the likeliest kind first.
async fn answer_openly(ctx: &AgentContext, repository: &Repository<'_>, question: &Question<'_>) -> Result<Action> {
    let catalog = repository.catalog();
    let wants_command = question.wants_command();
    let task = clear_match(catalog, question.text, &repository.here);
    let blocks = documented::find(repository, question, task.as_ref());
    let mut parts = block_in_place(|| ways(repository, question, task.as_ref(), &blocks));
    if wants_command && task.is_some() {
        return Ok(join(parts));
    }

    let mut passages = block_in_place(|| passages::find(repository, question));
    passages.retain(|passage| !blocks.iter().any(|block| overlap(&block.quote, &passage.quote)));
    if wants_command && !parts.is_empty() {
        passages.retain(|passage| passage.has_all_terms);
    } else {
        passages::order_by_meaning(ctx, question, &mut passages).await?;
    }
    let count = if parts.is_empty() { MAX_PARTS } else { MAX_PARTS - 1 };
    let quotes = passages
        .into_iter()
        .take(count)
        .map(|passage| repository.show(&[passage.quote]));
    let position = if wants_command {
        parts.len().min(MAX_PARTS - 1)
    } else {
        0
    };
    parts.splice(position..position, quotes);

    let asks_about_code = !wants_command && (parts.is_empty() || question.identifier().is_some());
    if asks_about_code && question.has("how what whats which explain") {
        let code = block_in_place(|| place::find(repository, question));
        if !code.is_empty() {
            parts.insert(0, repository.show(&code[..code.len().min(MAX_PARTS)]));
        }
    }
    if !parts.is_empty() {
        return Ok(join(parts));
    }
    likeliest_task(ctx, question).await
}

/// The commands that do what the question asks, the likeliest first.
fn ways(
    repository: &Repository,
    question: &Question,
    task: Option<&Invocation>,
    blocks: &[documented::Block],
) -> Vec<String> {
    let mut ways = Vec::new();
    let usual = usual::command(repository, question);
    let shown_task = task.map(|task| wording::explain(task, repository.catalog()));

    // The tool's own command for a need as exact as "add a dependency" beats a task or a block that is only near it.
    let is_documented = |usual: &usual::Usual| blocks.iter().any(|block| block.quote.text.contains(&usual.start));
    let (usual_first, usual_last) = match usual {
        Some(usual) if is_documented(&usual) => (None, None),
        Some(usual) if task.is_none_or(|task| task.task.is_standard) => (Some(usual.text), None),
        other => (None, other.map(|usual| usual.text)),
    };
    ways.extend(usual_first);
    ways.extend(shown_task);
    ways.extend(usual_last);
    ways.extend(blocks.iter().map(|block| block.show(repository)));
    ways
}

fn overlap(a: &Quote, b: &Quote) -> bool {
    let end = |quote: &Quote| quote.line + quote.text.lines().count();
    a.file == b.file && a.line < end(b) && b.line < end(a)
}

fn join(mut parts: Vec<String>) -> Action {
    parts.truncate(MAX_PARTS);
    Action::Answer(parts.join("\n"))
}

/// The last resort: a task that is near in meaning, or else no answer.
async fn likeliest_task(ctx: &AgentContext, question: &Question<'_>) -> Result<Action> {
    let env = &ctx.turn.env;
    let ranked = ctx.rank_tasks(&env.index, question.text).await?;
    let nearest = nearest_tasks(&ranked, question.text);
    if ranked.first().is_some_and(is_likely_answer)
        && let [best, others @ ..] = &nearest[..]
    {
        let mut text = format!("The likeliest task:\n\n{}", wording::explain(best, env.catalog()));
        if !others.is_empty() {
            text += &format!("\nOthers that may fit:\n\n{}", wording::task_list(others));
        }
        return Ok(Action::Answer(text));
    }

    let mut text = NO_ANSWER.to_owned();
    if question.wants_command() {
        audit_unmatched(&ctx.turn, question.text)?;
    }
    if !nearest.is_empty() {
        text += &format!("\nThe nearest tasks:\n\n{}", wording::task_list(&nearest));
    }
    Ok(Action::GiveUp(text))
}

fn is_likely_answer(ranked: &Ranked) -> bool {
    ranked.explains_request
        || ranked
            .similarity
            .is_some_and(|similarity| similarity >= MIN_LIKELY_SIMILARITY)
}
