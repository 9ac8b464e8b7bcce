//! Answers a question from the repository's tasks, docs and code. Nothing runs, unless the user then picks a task.

pub(super) mod credentials;
mod documented;
mod facts;
mod history;
mod meaning;
mod newcomer;
mod page;
mod passages;
pub(super) mod pattern;
mod place;
mod question;
pub(super) mod repository;
mod settings;
mod status;
mod tasks;
pub(super) mod term;
mod usual;
mod ways;

use anyhow::Result;
use devhelp_workspace::tasks::Ranked;
use question::Question;
use repository::{Quote, Repository};
use tokio::task::block_in_place;

use super::request::{audit_unmatched, nearest_tasks};
use super::{Action, wording};
use crate::context::AgentContext;

/// From this similarity on, a task is given as the likely answer.
const MIN_LIKELY_SIMILARITY: f32 = 0.35;
/// An answer gives at most this many ways or passages.
const MAX_PARTS: usize = 3;
/// A longer text is a pasted page, which takes seconds to look up and matches anything.
const MAX_QUESTION_BYTES: usize = 2000;
const NO_ANSWER: &str = "Nothing here clearly answers that.\n";

/// `text` is a question, or an order to show or find something.
pub(super) async fn answer(ctx: &AgentContext, text: &str) -> Result<Action> {
    if text.len() > MAX_QUESTION_BYTES {
        return Ok(Action::GiveUp(format!(
            "That question is too long: it has {} bytes, and the limit is {MAX_QUESTION_BYTES}. Ask it in a sentence. \
            To have a log explained, pipe it in, as in `make 2>&1 | devhelp`.\n",
            text.len()
        )));
    }
    let repository = Repository::new(&ctx.turn.env);
    let question = Question::new(text);

    if history::is_asked(&question) {
        return block_in_place(|| history::answer(&ctx.services.audit, &repository, &question));
    }
    if history::asks_what_changed(&question) {
        return Ok(Action::Answer(block_in_place(|| {
            history::where_changes_show(&repository)
        })));
    }
    if let Some(action) = status::answer(&repository, &question, ctx.turn.can_ask()) {
        return Ok(action);
    }
    if let Some(answer) = block_in_place(|| look_up(&repository, &question)) {
        return Ok(Action::Answer(answer));
    }
    if question.wants_command() {
        return likeliest_task(ctx, &repository, &question).await;
    }
    Ok(Action::GiveUp(NO_ANSWER.to_owned()))
}

/// Tries the kinds of question that have one place to look first.
fn look_up(repository: &Repository, question: &Question) -> Option<String> {
    if let Some(answer) = tasks::answer(repository, question) {
        return Some(answer);
    }
    let quotes = newcomer::answer(repository, question);
    if !quotes.is_empty() {
        return Some(repository.show(&quotes));
    }
    let mut parts = Vec::new();
    parts.extend(tasks::with_variable(repository, question));
    parts.extend(facts::answer(repository, question));
    // Prose that has the words of these questions would only look like an answer.
    let is_beyond_prose = facts::only_settings_can_answer(question) || question.opens_with("who whos");
    if parts.is_empty() && !is_beyond_prose {
        parts.extend(settings::answer(repository, question));
        parts.extend(search(repository, question));
        parts.truncate(MAX_PARTS);
    }
    (!parts.is_empty()).then(|| parts.join("\n"))
}

fn search(repository: &Repository, question: &Question) -> Vec<String> {
    if place::is_asked(question) {
        places(repository, question)
    } else if question.is_order_to_show() {
        quoted(repository, place::files(repository, question))
    } else if question.asks_for_setup() {
        setup(repository, question)
    } else if question.wants_command() {
        instructions(repository, question)
    } else {
        explanation(repository, question)
    }
}

/// Code and files, and then what the docs say of them.
fn places(repository: &Repository, question: &Question) -> Vec<String> {
    let mut quotes = place::find(repository, question);
    if question.identifier().is_none() && quotes.len() < MAX_PARTS {
        let is_alone = quotes.is_empty();
        let mut passages = passages::find(repository, question);
        passages.retain(|passage| passage.has_all_terms && (is_alone || passage.is_prose));
        passages.retain(|passage| !quotes.iter().any(|shown| shown.file == passage.quote.file));
        passages.truncate(if is_alone { MAX_PARTS } else { 1 });
        quotes.extend(passages.into_iter().map(|passage| passage.quote));
    }
    quoted(repository, quotes)
}

/// devhelp's own way, and then the project's.
fn setup(repository: &Repository, question: &Question) -> Vec<String> {
    let mut parts = vec!["`devhelp setup` works out the steps, and asks before it runs them.\n".to_owned()];
    parts.extend(ways::setup_task(repository));
    match newcomer::getting_started(repository) {
        Some(section) => parts.push(repository.show(&[section])),
        None if parts.len() == 1 => parts.extend(instructions(repository, question)),
        None => {}
    }
    parts
}

/// Commands, and then the prose that says how.
fn instructions(repository: &Repository, question: &Question) -> Vec<String> {
    let ways = ways::find(repository, question);
    let mut parts: Vec<String> = ways.iter().take(MAX_PARTS).map(|way| way.text.clone()).collect();
    if ways.iter().any(|way| way.is_certain) {
        return parts;
    }

    let mut passages = passages::find(repository, question);
    passages.retain(|passage| !passage.is_in_passing && (passage.is_prose || passage.has_all_terms));
    if !ways.is_empty() {
        passages.retain(|passage| passage.is_prose && passage.has_all_terms);
        passages.truncate(1);
    }
    passages.retain(|passage| passage.is_section || !ways.iter().any(|way| way.overlaps(&passage.quote)));
    for passage in passages.into_iter().take(MAX_PARTS - 1) {
        parts.push(repository.show(&[passage.quote]));
    }
    if parts.is_empty()
        && let Some(code) = place::code_that_does(repository, question)
    {
        parts.push(format!(
            "No doc or task says how. This code may do it:\n\n{}",
            repository.show(&[code])
        ));
    }
    parts.truncate(MAX_PARTS);
    parts
}

/// Prose, with the commands and the code that go with it.
fn explanation(repository: &Repository, question: &Question) -> Vec<String> {
    let mut passages = passages::find(repository, question);
    let mut ways = ways::find(repository, question);
    ways.retain(|way| passages.first().is_none_or(|best| !way.overlaps(&best.quote)));

    if question.has_phrase(&["this use", "we use", "it use"]) {
        ways.clear();
    }
    // Only a statement answers "which compilers are supported?". A command or a function that compiles does not.
    if question.asks_what_is_supported() {
        passages.retain(|passage| passages::states_support(passage, question));
        if passages.is_empty() {
            let mut code = place::code_about(repository, question);
            code.retain(|quote| quote.text.to_lowercase().contains("support"));
            return quoted(repository, code);
        }
        let stated = passages.into_iter().take(MAX_PARTS);
        return stated.map(|passage| repository.show(&[passage.quote])).collect();
    }

    let code = if question.asks_whether_there_is() || question.has_phrase(&["what are the"]) && passages.is_empty() {
        place::files(repository, question)
    } else if question.identifier().is_some() || question.has("how explain") || passages.is_empty() {
        place::code_about(repository, question)
    } else {
        Vec::new()
    };
    passages.retain(|passage| !code.iter().any(|quote| quote.file == passage.quote.file));
    let code = quoted(repository, code.into_iter().take(MAX_PARTS).collect());

    let asks_for_prose =
        question.opens_with("how what why when") && passages.iter().all(|passage| passage.has_all_terms);
    let (certain, others): (Vec<_>, Vec<_>) = ways.into_iter().partition(|way| way.is_certain);
    let mut prose = passages.into_iter().map(|passage| repository.show(&[passage.quote]));
    let mut parts: Vec<String> = certain.into_iter().map(|way| way.text).collect();
    if question.identifier().is_none() && !question.asks_whether_there_is() {
        // "What do the tests need?" names a task, but asks what the docs say of it.
        let position = if asks_for_prose { 0 } else { parts.len() };
        parts.splice(position..position, prose.next());
    }
    parts.extend(code);
    parts.extend(others.into_iter().take(1).map(|way| way.text));
    parts.extend(prose);
    parts.truncate(MAX_PARTS);
    parts
}

/// The quotes as one part of an answer, or as none if there are none.
fn quoted(repository: &Repository, quotes: Vec<Quote>) -> Vec<String> {
    if quotes.is_empty() {
        return Vec::new();
    }
    vec![repository.show(&quotes)]
}

/// The last resort: a task that is near in meaning, or else no answer.
async fn likeliest_task(ctx: &AgentContext, repository: &Repository<'_>, question: &Question<'_>) -> Result<Action> {
    let env = &ctx.turn.env;
    let ranked = ctx.rank_tasks(&env.index, question.for_ranking()).await?;
    let nearest = nearest_tasks(&ranked, question.for_ranking());
    if ranked.first().is_some_and(is_likely_answer)
        && let [best, others @ ..] = &nearest[..]
    {
        let mut text = format!("The likeliest task:\n\n{}", wording::explain(best, env.catalog()));
        if !others.is_empty() {
            text += &format!("\nOthers that may fit:\n\n{}", wording::task_list(others));
        }
        return Ok(Action::Answer(text));
    }

    audit_unmatched(&ctx.turn, question.text)?;
    let mut text = NO_ANSWER.to_owned();
    let mut mentions = block_in_place(|| passages::find(repository, question)).into_iter();
    if let Some(mention) = mentions.find(|passage| passage.is_prose) {
        text += &format!("\nThe nearest passage:\n\n{}", repository.show(&[mention.quote]));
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
