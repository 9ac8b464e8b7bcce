//! Requests that refer to what came before: "again", "do it", "undo that" and "stop the server".

use devhelp_gate::TurnContext;
use devhelp_llm::{Block, Call, Message, Transcript};
use devhelp_workspace::tasks::vocabulary;
use serde_json::json;

use super::matching::clear_match;
use super::order::{self, Order, Token, is_listed, tokenize};
use super::request::run_steps;
use super::step::Step;
use super::{Action, new_call};
use crate::tool::Tool;
use crate::tools::exec::Exec;
use crate::tools::job::Job;
use crate::tools::run_task::RunTask;
use crate::tools::undo::Undo;

const POLITE_WORDS: &str =
    "ok okay please pls thanks now just then can could you lets cool great actually oops oh wait for me";
const PRONOUNS: &str = "it that this them those the same thing one";
const AGAIN_WORDS: &str = "again rerun re-run retry repeat more";
const CONSENT_WORDS: &str = "do run yes yep yeah sure go ahead on execute";

/// Returns `None` if the request stands by itself.
pub fn handle(turn: &TurnContext, transcript: &Transcript, request: &str) -> Option<Action> {
    let mut tokens = tokenize(request);
    tokens.retain(|token| !token.is(POLITE_WORDS));
    let has = |list: &str| tokens.iter().any(|token| token.is(list));
    let has_only = |lists: &[&str]| {
        let is_allowed = |token: &Token| token.is(PRONOUNS) || lists.iter().any(|list| token.is(list));
        !tokens.is_empty() && tokens.iter().all(is_allowed)
    };

    let has_undo_task = || turn.env.catalog().tasks.iter().any(|task| task.name == request.trim());
    if has("undo revert") && has_only(&["undo revert last change changes step what did"]) && !has_undo_task() {
        return Some(Action::call(Undo::NAME, json!({})));
    }
    if has(AGAIN_WORDS) && has_only(&[AGAIN_WORDS, "do run try once time last command"]) {
        let calls = earlier_turns(transcript).find_map(commands_of);
        let nothing =
            || Action::GiveUp("Nothing has run in this session yet. `devhelp -c` continues the last one.\n".to_owned());
        return Some(calls.map_or_else(nothing, Action::Calls));
    }
    if has_only(&[CONSENT_WORDS]) && (has(PRONOUNS) || !has("run")) {
        return carry_out_previous(turn, transcript);
    }
    stop_job(turn, request)
}

/// The messages of each turn before this one, the latest first. A turn starts with its prompt.
fn earlier_turns(transcript: &Transcript) -> impl Iterator<Item = &[Message]> {
    let turns = transcript
        .messages()
        .chunk_by(|_, next| !matches!(next, Message::User { .. }));
    turns.rev().skip(1)
}

fn commands_of(turn: &[Message]) -> Option<Vec<Call>> {
    let mut calls = Vec::new();
    for message in turn {
        // What a language model ran must not run again as if the user had typed it.
        let Message::Assistant(reply) = message else { continue };
        if reply.model != crate::model::BUILTIN {
            return None;
        }
        for block in &reply.blocks {
            if let Block::Call(call) = block
                && [RunTask::NAME, Exec::NAME].contains(&call.name.as_str())
            {
                calls.push(call.clone());
            }
        }
    }
    (!calls.is_empty()).then_some(calls)
}

/// Runs the task that the previous answer gave, or what the previous turn ran or previewed.
fn carry_out_previous(turn: &TurnContext, transcript: &Transcript) -> Option<Action> {
    let previous = earlier_turns(transcript).next()?;
    if let Some(calls) = commands_of(previous) {
        return Some(Action::Calls(calls));
    }
    let Some(Message::User { prompt, .. }) = previous.first() else {
        return None;
    };
    let is_question = Order::read(prompt).is_none();
    let here = turn.workspace().relative_dir();
    Some(
        match clear_match(turn.env.catalog(), prompt, &here).filter(|_| is_question) {
            Some(invocation) => run_steps(turn, &[Step::Task(invocation)]),
            None => Action::GiveUp(
                "The last answer was not one task, so nothing ran. Type the command that you want.\n".to_owned(),
            ),
        },
    )
}

/// Whether the order is to stop "it" or "the server", rather than something that it names.
pub fn is_plain_stop(clause: &order::Clause) -> bool {
    clause.has("stop") && named_in_stop(clause).is_empty()
}

fn named_in_stop(clause: &order::Clause) -> Vec<&String> {
    let words = clause.actions().chain(clause.things()).map(|word| &word.concept);
    words
        .filter(|concept| !is_listed(concept, "stop serve server"))
        .collect()
}

/// Stops the running job that the order means. Without one, a task such as `make stop` may be meant.
fn stop_job(turn: &TurnContext, request: &str) -> Option<Action> {
    let order = Order::read(request)?;
    let ([clause], []) = (&order.clauses[..], &order.prohibitions[..]) else {
        return None;
    };
    if !clause.has("stop") {
        return None;
    }
    let named = named_in_stop(clause);
    let mut jobs = turn.gate().jobs().all();
    jobs.retain(|job| {
        let concepts = vocabulary::concepts(&format!("{} {}", job.command, job.id));
        let is_named = named.iter().all(|concept| concepts.contains(concept));
        job.workspace == turn.workspace().key() && job.outcome().is_none() && is_named
    });
    if jobs.is_empty() {
        return None;
    }
    if jobs.len() > 1 && !clause.has("all") {
        let mut text = "Several jobs are running, so none was stopped:\n\n".to_owned();
        for job in &jobs {
            text += &format!(
                "    devhelp jobs stop {}  ({})\n",
                job.id,
                devhelp_proto::text::visible(&job.command)
            );
        }
        return Some(Action::GiveUp(text));
    }
    let stop = |job: &std::sync::Arc<devhelp_gate::Job>| new_call(Job::NAME, json!({"id": job.id, "action": "stop"}));
    Some(Action::Calls(jobs.iter().map(stop).collect()))
}
