//! `ask_user`: puts a choice to the user, and waits.

use anyhow::Result;
use devhelp_gate::DispatchResult;
use devhelp_proto::bad_input;
use devhelp_proto::command::from_json;
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};

const CHOSE: &str = "The user chose: ";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    question: String,
    options: Vec<String>,
}

pub async fn call(Use { ctx, call, .. }: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let Arguments { question, options } = from_json("", arguments)?;
    // A lone option is a fair offer of a near miss, but from a model it is a y/N question in disguise.
    if options.len() > 4 || options.len() < if ctx.turn.actor().is_llm() { 2 } else { 1 } {
        bad_input!("`options` needs two to four entries");
    }
    Ok(
        match devhelp_gate::choose(&ctx.turn, &call.id, &question, &options).await? {
            DispatchResult::Chosen {
                option: Some(option), ..
            } => ToolResult::text(format!("{CHOSE}{option}")),
            DispatchResult::Chosen {
                instead: Some(words), ..
            } => ToolResult::text(format!("The user wrote instead: {words}")),
            DispatchResult::Chosen { .. } => ToolResult::text("The user chose none of these.".to_owned()),
            result => ToolResult {
                content: format!("{result} Do not guess: say what you need to know."),
                is_error: true,
                result: Some(result),
                file: None,
            },
        },
    )
}

pub fn chosen_option(result: &str) -> Option<&str> {
    result.strip_prefix(CHOSE)
}
