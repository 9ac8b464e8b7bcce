//! The model that needs no key. It matches a request to tasks or passages, and writes only fixed sentences.
//!
//! `order` reads the English, `matching` compares one order with the tasks, and `decide` puts the steps together.
//! `answer` takes the questions.

mod answer;
mod arguments;
mod decide;
mod dependencies;
mod ellipsis;
pub(crate) mod failure;
mod fit;
mod follow_up;
mod invocation;
mod jobs;
mod literal;
mod matching;
mod menu;
mod order;
mod prohibitions;
mod projects;
pub mod report;
mod request;
mod selection;
mod sequence;
mod services;
pub(crate) mod setup;
mod step;
mod tool_flags;
mod variables;
mod wording;

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_gate::{DispatchResult, TurnContext};
use devhelp_llm::{Block, Call, Message, Reply, Stop, Transcript};
use devhelp_proto::SETUP_PROMPT;
use order::Order;
use serde_json::Value;

use crate::context::AgentContext;
use crate::tool::Tool;
use crate::tools::ask_user::AskUser;
use crate::tools::job::Job;
use crate::tools::undo::Undo;

/// What the builtin model does in one step.
enum Action {
    /// Ends the turn with this text.
    Answer(String),
    /// Ends the turn as failed, with this text.
    GiveUp(String),
    Calls(Vec<Call>),
}

impl Action {
    fn call(tool: &str, arguments: Value) -> Self {
        Self::Calls(vec![new_call(tool, arguments)])
    }
}

fn new_call(tool: &str, arguments: Value) -> Call {
    Call {
        name: tool.to_owned(),
        arguments: arguments.to_string(),
        ..Call::default()
    }
}

/// `last_outcome` is the typed form of the transcript's last tool result.
pub async fn reply(
    ctx: &AgentContext,
    transcript: &Transcript,
    last_outcome: Option<&DispatchResult>,
) -> Result<Reply> {
    let turn = &ctx.turn;
    let last_tool = transcript.calls().last().map_or("", |call| call.name.as_str());
    let action = match transcript.messages().last() {
        Some(Message::User { prompt, context, .. }) if failure::is_asked(prompt) => {
            failure::explain(ctx, prompt, context).await?
        }
        Some(Message::User { prompt, .. }) => handle_prompt(ctx, transcript, prompt).await?,
        Some(Message::Result { content, is_error, .. }) if last_tool == setup::Setup::NAME => {
            setup::finish(content, *is_error, last_outcome)
        }
        Some(Message::Result { content, is_error, .. }) if last_tool == failure::ReplayTool::NAME => {
            failure::finish(content, *is_error)
        }
        Some(Message::Result {
            content,
            is_error: false,
            ..
        }) if last_tool == Job::NAME => Action::Answer(format!("{}\n", content.trim_end())),
        // The undo has said what it did.
        Some(Message::Result { is_error: false, .. }) if last_tool == Undo::NAME => Action::Answer(String::new()),
        Some(Message::Result { .. }) if last_tool == AskUser::NAME => {
            request::run_choice(turn, latest_prompt(transcript), last_outcome)
        }
        Some(Message::Result { .. }) => report_steps(turn, transcript, last_outcome),
        _ => Action::Answer(String::new()),
    };

    let (blocks, stop) = match action {
        Action::Answer(text) => (vec![emit_text(turn, &text).await?], Stop::Done),
        Action::GiveUp(text) => (vec![emit_text(turn, &text).await?], Stop::NoMatch),
        Action::Calls(calls) => (calls.into_iter().map(Block::Call).collect(), Stop::Calls),
    };
    Ok(Reply {
        blocks,
        stop,
        usage: None,
        cost: None,
    })
}

async fn handle_prompt(ctx: &AgentContext, transcript: &Transcript, prompt: &str) -> Result<Action> {
    let turn = &ctx.turn;
    if prompt == SETUP_PROMPT {
        return setup::start(ctx);
    }
    if let Some(action) = follow_up::handle(turn, transcript, prompt).or_else(|| jobs::handle(turn, prompt)) {
        return Ok(action);
    }
    if let Some(steps) = literal::steps(&turn.env, &turn.workspace().relative_dir(), prompt) {
        return Ok(request::run_steps(turn, &steps));
    }
    match Order::read(prompt) {
        Some(order) => request::carry_out(ctx, prompt, &order).await,
        None => answer::answer(ctx, prompt).await,
    }
}

/// Says how the last reply's calls ended. Those after the first failure did not run.
fn report_steps(turn: &TurnContext, transcript: &Transcript, last_outcome: Option<&DispatchResult>) -> Action {
    let mut results = Vec::new();
    for message in transcript.messages().iter().rev() {
        let Message::Result { content, is_error, .. } = message else {
            break;
        };
        results.insert(0, (content.as_str(), *is_error));
    }
    let last = results
        .iter()
        .position(|(_, is_error)| *is_error)
        .unwrap_or(results.len() - 1);

    let mut text = String::new();
    if !turn.env.caller.is_watching() || turn.options().dry_run {
        for (content, _) in &results[..last] {
            text += &format!("{}\n", content.lines().next().unwrap_or_default());
        }
    }
    if let Action::Answer(ending) = report::report_result(turn, results[last].0, last_outcome) {
        text += &ending;
    }
    if last + 1 < results.len() {
        text += "The steps after it did not run.\n";
    }
    Action::Answer(text)
}

async fn emit_text(turn: &TurnContext, text: &str) -> Result<Block> {
    let masked = turn.mask(text);
    turn.emit(Event::Text(masked.clone())).await?;
    Ok(Block::Text(masked))
}

fn latest_prompt(transcript: &Transcript) -> &str {
    let latest = transcript.messages().iter().rev().find_map(|message| match message {
        Message::User { prompt, .. } => Some(prompt.as_str()),
        _ => None,
    });
    latest.unwrap_or_default()
}
