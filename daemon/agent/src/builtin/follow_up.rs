//! Requests that refer to what came before: "again", "do it" and "undo that".

use devhelp_gate::TurnContext;
use devhelp_llm::{Assistant, Block, Call, Message, Transcript};
use serde_json::json;

use super::invocation::Invocation;
use super::matching::clear_match;
use super::order::{Order, QUESTION_MARKS, Token, tokenize};
use super::request::run_steps;
use super::step::Step;
use super::{Action, wording};
use crate::tool::Tool;
use crate::tools::exec::Exec;
use crate::tools::run_task::RunTask;
use crate::tools::undo::Undo;

const MAX_WORDS: usize = 12;
const POLITE_WORDS: &str =
    "ok okay please pls thanks now just then can could you lets cool great actually oops oh for me";
const PRONOUNS: &str = "it that this them those the same thing one";
const AGAIN_WORDS: &str = "again rerun re-run retry repeat";
const CONSENT_WORDS: &str = "do run yes yep yeah sure go ahead execute";

/// Returns `None` if the request stands by itself.
pub fn handle(turn: &TurnContext, transcript: &Transcript, request: &str) -> Option<Action> {
    let mut tokens = tokenize(request);
    let is_polite = tokens
        .windows(2)
        .any(|pair| pair[0].is("can could") && pair[1].is("you"));
    if tokens.len() > MAX_WORDS || (request.contains(QUESTION_MARKS) && !is_polite) {
        return None;
    }
    // "Yeah, thanks" only acknowledges an answer.
    let is_acknowledgement = tokens.iter().any(|token| token.is("thanks cool great"))
        && !tokens.iter().any(|token| token.is("do run go execute"));
    tokens.retain(|token| !token.is(POLITE_WORDS));
    let has = |list: &str| tokens.iter().any(|token| token.is(list));
    let has_only = |lists: &[&str]| {
        let is_allowed = |token: &Token| token.is(PRONOUNS) || lists.iter().any(|list| token.is(list));
        !tokens.is_empty() && tokens.iter().all(is_allowed)
    };

    let has_undo_task = || turn.env.catalog().tasks.iter().any(|task| task.name == request.trim());
    if has("undo revert") && has_only(&["undo revert last change changes step"]) && !has_undo_task() {
        return Some(Action::call(Undo::NAME, json!({})));
    }
    let asks_again = has(AGAIN_WORDS) || (has("more") && has("once time"));
    if asks_again && has_only(&[AGAIN_WORDS, "do run try once more time last command"]) {
        // After an answer, "repeat that" is about the answer.
        let reach = if has("repeat") && !has("command") {
            1
        } else {
            usize::MAX
        };
        let calls = earlier_turns(transcript)
            .take(reach)
            .find(|turn| has_commands(turn))
            .and_then(commands_of);
        let nothing = || {
            Action::GiveUp(
                "Nothing has run in this session that can be repeated. `devhelp -c` continues the last one.\n"
                    .to_owned(),
            )
        };
        return Some(calls.map_or_else(nothing, Action::Calls));
    }
    if has(CONSENT_WORDS) && !is_acknowledgement && has_only(&[CONSENT_WORDS, "on"]) && (has(PRONOUNS) || !has("run")) {
        return carry_out_previous(turn, transcript);
    }
    None
}

/// The messages of each turn before this one, the latest first. A turn starts with its prompt.
fn earlier_turns(transcript: &Transcript) -> impl Iterator<Item = &[Message]> {
    let turns = transcript
        .messages()
        .chunk_by(|_, next| !matches!(next, Message::User { .. }));
    turns.rev().skip(1)
}

fn replies(turn: &[Message]) -> impl Iterator<Item = &Assistant> {
    turn.iter().filter_map(|message| match message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    })
}

fn command_calls(turn: &[Message]) -> impl Iterator<Item = &Call> {
    replies(turn)
        .flat_map(|reply| &reply.blocks)
        .filter_map(|block| match block {
            Block::Call(call) if [RunTask::NAME, Exec::NAME].contains(&call.name.as_str()) => Some(call),
            _ => None,
        })
}

fn has_commands(turn: &[Message]) -> bool {
    command_calls(turn).next().is_some()
}

/// What a language model ran must not run again as if the user had typed it.
fn commands_of(turn: &[Message]) -> Option<Vec<Call>> {
    let is_builtin = replies(turn).all(|reply| reply.model == crate::model::BUILTIN);
    (is_builtin && has_commands(turn)).then(|| command_calls(turn).cloned().collect())
}

/// Runs the task that the previous answer gave, or what the previous turn ran or previewed.
fn carry_out_previous(turn: &TurnContext, transcript: &Transcript) -> Option<Action> {
    let previous = earlier_turns(transcript).next()?;
    if let Some(calls) = commands_of(previous) {
        return Some(Action::Calls(calls));
    }
    Some(match answered_task(turn, previous) {
        Some(invocation) => run_steps(turn, &[Step::Task(invocation)]),
        None => Action::GiveUp(
            "The last answer was not one task, so nothing ran. Type the command that you want.\n".to_owned(),
        ),
    })
}

/// The task that an earlier question was about, if the answer showed it.
fn answered_task<'a>(turn: &'a TurnContext, earlier: &[Message]) -> Option<Invocation<'a>> {
    let Some(Message::User { prompt, .. }) = earlier.first() else {
        return None;
    };
    if Order::read(prompt).is_some() {
        return None;
    }
    let catalog = turn.env.catalog();
    let invocation = clear_match(catalog, prompt, &turn.workspace().relative_dir())?;
    let explanation = wording::explain(&invocation, catalog);
    let mut blocks = replies(earlier).flat_map(|reply| &reply.blocks);
    blocks
        .any(|block| matches!(block, Block::Text(text) if text.contains(&explanation)))
        .then_some(invocation)
}
