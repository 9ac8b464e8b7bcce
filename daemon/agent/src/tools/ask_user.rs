//! `ask_user`: has the user choose among options, and waits for the answer.

use anyhow::Result;
use devhelp_gate::DispatchResult;
use devhelp_proto::bad_input;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub const MAX_OPTIONS: usize = 4;

pub struct AskUser;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    question: String,
    #[schemars(description = "Two to four")]
    options: Vec<String>,
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";
    const DESCRIPTION: &str = "Have the user choose when a request could mean several things. Not for permission: \
        devhelp asks for that itself.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { question, options }: Arguments) -> Result<ToolResult> {
        // The builtin model may offer a single near miss. From a language model, that is a y/N question in disguise.
        let min_options = if ctx.turn.actor().is_llm() { 2 } else { 1 };
        if !(min_options..=MAX_OPTIONS).contains(&options.len()) {
            bad_input!("`options` needs two to four entries");
        }

        let outcome = devhelp_gate::choose(ctx.turn, &ctx.call.id, &question, &options).await?;
        let result = match &outcome {
            DispatchResult::Chosen {
                option: Some(option), ..
            } => ToolResult::text(format!("The user chose: {option}")),
            DispatchResult::Chosen {
                instead: Some(words), ..
            } => ToolResult::text(format!("The user wrote instead: {words}")),
            DispatchResult::Chosen { .. } => ToolResult::text("The user chose none of these.".to_owned()),
            unanswered => {
                let mut score = ctx.turn.progress.score.lock();
                score.count_call(unanswered);
                score.record_choice(unanswered);
                ToolResult::error(format!("{unanswered} Do not guess: say what you need to know."))
            }
        };
        Ok(ToolResult {
            outcome: Some(outcome),
            ..result
        })
    }
}
