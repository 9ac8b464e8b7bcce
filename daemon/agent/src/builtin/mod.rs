//! The model that needs no key. It matches a request to a task or a passage, and writes only fixed sentences.

mod answer;
mod arguments;
mod dependencies;
pub(crate) mod failure;
mod intent;
mod invocation;
mod matching;
mod menu;
pub mod report;
mod selection;
pub(crate) mod setup;
mod step;
mod wording;

use std::collections::HashSet;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_gate::{DispatchResult, TurnContext};
use devhelp_llm::{Block, Call, Message, Reply, Stop, Transcript};
use devhelp_proto::SETUP_PROMPT;
use devhelp_workspace::tasks::Ranked;
use intent::Intent;
use invocation::Invocation;
use selection::Selected;
use serde_json::{Value, json};

use crate::context::AgentContext;
use crate::tool::Tool;
use crate::tools::ask_user::{AskUser, MAX_OPTIONS};
use crate::tools::run_task::RunTask;

const MAX_AUDITED_REQUEST_BYTES: usize = 300;

/// What the builtin model does in one step.
enum Action {
    /// Ends the turn with this text.
    Answer(String),
    /// Ends the turn as failed, with this text.
    GiveUp(String),
    Call {
        tool: &'static str,
        arguments: Value,
    },
}

/// `last_outcome` is the typed form of the transcript's last tool result.
pub async fn reply(
    ctx: &AgentContext,
    transcript: &Transcript,
    last_outcome: Option<&DispatchResult>,
) -> Result<Reply> {
    let turn = &ctx.turn;
    let has_asked_user = transcript.calls().last().is_some_and(|call| call.name == AskUser::NAME);
    let has_set_up = transcript
        .calls()
        .last()
        .is_some_and(|call| call.name == setup::Setup::NAME);
    let has_replayed = transcript
        .calls()
        .last()
        .is_some_and(|call| call.name == failure::ReplayTool::NAME);
    let action = match transcript.messages().last() {
        Some(Message::User { prompt, .. }) if prompt == SETUP_PROMPT => setup::start(ctx)?,
        Some(Message::Result { content, is_error, .. }) if has_set_up => {
            setup::finish(content, *is_error, last_outcome)
        }
        Some(Message::User { prompt, context, .. }) if failure::is_asked(prompt) => {
            failure::explain(ctx, prompt, context).await?
        }
        Some(Message::Result { content, is_error, .. }) if has_replayed => failure::finish(content, *is_error),
        Some(Message::User { prompt, .. }) => match intent::classify(prompt) {
            Intent::Run => handle_request(ctx, prompt).await?,
            Intent::Explain => answer::answer(ctx, prompt).await?,
        },
        Some(Message::Result { .. }) if has_asked_user => handle_choice(turn, transcript, last_outcome),
        Some(Message::Result { content, .. }) => report::report_result(turn, content, last_outcome),
        _ => Action::Answer(String::new()),
    };

    let (block, stop) = match action {
        Action::Answer(text) => (emit_text(turn, &text).await?, Stop::Done),
        Action::GiveUp(text) => (emit_text(turn, &text).await?, Stop::NoMatch),
        Action::Call { tool, arguments } => {
            let call = Call {
                name: tool.to_owned(),
                arguments: arguments.to_string(),
                ..Call::default()
            };
            (Block::Call(call), Stop::Calls)
        }
    };
    Ok(Reply {
        blocks: vec![block],
        stop,
        usage: None,
        cost: None,
    })
}

async fn emit_text(turn: &TurnContext, text: &str) -> Result<Block> {
    let masked = turn.mask(text);
    turn.emit(Event::Text(masked.clone())).await?;
    Ok(Block::Text(masked))
}

/// Runs the task that the request clearly means, or else offers the nearest ones.
async fn handle_request(ctx: &AgentContext, request: &str) -> Result<Action> {
    let turn = &ctx.turn;
    let catalog = turn.env.catalog();
    let here = turn.workspace().relative_dir();
    if let Some(invocation) = matching::clear_match(catalog, request, &here) {
        return Ok(run_or_ask_for_argument(turn, &invocation));
    }
    let selected = selection::select(&turn.env, &here, request);
    match selected.or_else(|| dependencies::change(&turn.env, &here, request)) {
        Some(Selected::Steps(steps)) if steps.len() == 1 => {
            let (tool, arguments) = steps[0].call(&turn.workspace().root);
            return Ok(Action::Call { tool, arguments });
        }
        Some(Selected::Steps(steps) | Selected::Tie(steps)) => {
            let count = steps.len();
            return Ok(Action::GiveUp(format!(
                "That fits {count} commands, so nothing ran. Name a path.\n"
            )));
        }
        Some(Selected::NotFound(sentence)) => return Ok(Action::GiveUp(sentence)),
        None => {}
    }

    audit_unmatched(turn, request)?;
    let ranked = ctx.rank_tasks(&turn.env.index, request).await?;
    let nearest = nearest_tasks(&ranked, request);
    tracing::debug!(offered = nearest.len(), "no task is a clear match");
    if nearest.is_empty() {
        return Ok(Action::GiveUp(wording::nothing_fits(catalog)));
    }
    if turn.can_ask() {
        return Ok(ask("No task is a clear match. Run one of these?", &nearest));
    }
    let list = wording::task_list(&nearest);
    Ok(Action::GiveUp(format!(
        "No task is a clear match, so nothing ran. The nearest:\n\n{list}"
    )))
}

fn run_or_ask_for_argument(turn: &TurnContext, invocation: &Invocation) -> Action {
    let Some(missing) = invocation.missing_parameter() else {
        return Action::Call {
            tool: RunTask::NAME,
            arguments: json!({"task": invocation.task.id, "args": invocation.args}),
        };
    };

    let options = menu::options_for_next_argument(invocation);
    if turn.can_ask() && !options.is_empty() {
        return ask(&format!("Which {}?", missing.name), &options);
    }
    let explanation = wording::explain(invocation, turn.env.catalog());
    Action::GiveUp(format!(
        "Nothing ran: the request gives no {}.\n\n{explanation}",
        missing.name
    ))
}

fn ask(question: &str, options: &[Invocation]) -> Action {
    let labels: Vec<String> = options.iter().map(menu::label).collect();
    Action::Call {
        tool: AskUser::NAME,
        arguments: json!({"question": question, "options": labels}),
    }
}

fn handle_choice(turn: &TurnContext, transcript: &Transcript, outcome: Option<&DispatchResult>) -> Action {
    if let Some(DispatchResult::Chosen {
        option: Some(label), ..
    }) = outcome
        && let Some(request) = latest_prompt(transcript)
        && let Some(invocation) =
            menu::find_option(turn.env.catalog(), request, &turn.workspace().relative_dir(), label)
    {
        return run_or_ask_for_argument(turn, &invocation);
    }
    Action::GiveUp("Nothing ran.\n".to_owned())
}

fn latest_prompt(transcript: &Transcript) -> Option<&str> {
    transcript.messages().iter().rev().find_map(|message| match message {
        Message::User { prompt, .. } => Some(prompt.as_str()),
        _ => None,
    })
}

fn nearest_tasks<'a>(ranked: &[Ranked<'a>], request: &str) -> Vec<Invocation<'a>> {
    // A declared task often runs the same command as a discovered one.
    let mut seen_commands = HashSet::new();
    let mut nearest = Vec::new();
    for candidate in ranked {
        let task = candidate.task;
        let is_new = seen_commands.insert((&task.dir, &task.argv));
        if is_new && candidate.is_related() {
            nearest.push(Invocation::suggested(task, request));
        }
        if seen_commands.len() == MAX_OPTIONS {
            break;
        }
    }
    nearest
}

/// Records a request that no task matched, for `devhelp audit gaps`.
fn audit_unmatched(turn: &TurnContext, request: &str) -> Result<()> {
    if turn.options().dry_run {
        return Ok(());
    }
    let start = &request[..request.floor_char_boundary(MAX_AUDITED_REQUEST_BYTES)];
    turn.audit(AuditEvent::Unmatched, json!({"request": start}))
}
