//! Explains the shell's last failed command, whose output devhelp never saw, by running it again in the sandbox.

use anyhow::Result;
use devhelp_base::caller::ShellFailure;
use devhelp_gate::failure::{self, Failure, Replay};
use devhelp_gate::{Actor, DispatchResult, TurnContext};
use devhelp_proto::text::{quote, visible};
use devhelp_proto::{bad_input, exit};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::explanation::{Explanation, describe};
use super::{ago, causes};
use crate::builtin::Action;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

/// With one of these, in lower case, a line names the address of the command's own server.
const SERVING_WORDS: [&str; 6] = ["listening", "serving", "running", "server at", "started", "local:"];

pub struct ReplayTool;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {}

impl Tool for ReplayTool {
    const NAME: &str = "replay";
    const DESCRIPTION: &str = "Run the shell's last failed command again, and keep none of its changes.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, _: Arguments) -> Result<ToolResult> {
        let turn = ctx.turn;
        let (Actor::Builtin, Some(original)) = (turn.actor(), &turn.env.caller.shell_failure) else {
            bad_input!("you have no tool `replay`. Use exec");
        };
        let notice = format!("{} It runs again, and no change is kept.", heading(original));
        turn.notice(notice).await?;
        Ok(match failure::replay(turn, &ctx.call.id, original).await? {
            Replay::Failed(failure) => explain_failure(turn, original, &failure),
            Replay::Idled { address, output } => explain_server(turn, original, &address, &output),
            Replay::Other(DispatchResult::Ran(report)) if report.outcome.passed() => {
                ToolResult::error(format!("It passed this time. {}", how_to_pipe(original)))
            }
            Replay::Other(result @ DispatchResult::Previewed(_)) => ToolResult::text(result.to_string()),
            Replay::Other(result) => ToolResult::error(result.to_string()),
        })
    }
}

pub fn start(turn: &TurnContext, original: &ShellFailure) -> Action {
    let obstacle = if !is_in_workspace(turn, original) {
        let dir = original.dir.to_string_lossy();
        format!(
            "That was outside this workspace. Ask there: `devhelp -C {} why`",
            quote(&dir)
        )
    } else if !failure::can_replay(turn) {
        format!(
            "It is not run again, since its changes could not be dropped here. {}",
            how_to_pipe(original)
        )
    } else {
        return Action::call(ReplayTool::NAME, json!({}));
    };
    Action::GiveUp(format!("{} {obstacle}\n", heading(original)))
}

pub fn is_in_workspace(turn: &TurnContext, original: &ShellFailure) -> bool {
    let dir = original.dir.canonicalize();
    dir.is_ok_and(|dir| dir.starts_with(&turn.workspace().root))
}

pub fn heading(original: &ShellFailure) -> String {
    let (when, command, code) = (ago(original.age), visible(&original.command), original.exit_code);
    format!("{when}, `{command}` failed in your shell with exit code {code}.")
}

fn how_to_pipe(original: &ShellFailure) -> String {
    let command = visible(&original.command);
    let whole = match original.shell.as_str() {
        _ if !command.contains([';', '&', '|']) => command.into_owned(),
        "fish" => format!("begin; {command}; end"),
        _ => format!("({command})"),
    };
    format!("To have its real output explained, run `{whole} 2>&1 | devhelp`.")
}

/// Only a replay that fails as the original did can say why that failed.
fn explain_failure(turn: &TurnContext, original: &ShellFailure, failure: &Failure) -> ToolResult {
    let outcome = &failure.outcome;
    let difference = if let Some(offer) = &failure.offer {
        format!("In the sandbox {}, so this run does not show why.", offer.evidence)
    } else if outcome.exit_code == Some(original.exit_code) && outcome.exited_by_itself() {
        let explanation = Explanation::of(turn, failure).or_last_lines();
        let text = explanation.without_lines_on_screen(turn).text(turn);
        return ToolResult::text(match text.as_str() {
            "" if failure.output.trim().is_empty() => "It failed again, and printed nothing.".to_owned(),
            "" => "It failed again, as shown above.".to_owned(),
            _ => text,
        });
    } else if outcome.exit_code == Some(exit::NOT_FOUND.into()) {
        "Your shell's aliases and functions do not exist in the sandbox, so this run does not show why.".to_owned()
    } else {
        format!("This time it {outcome}, so this run may not show why.")
    };
    ToolResult::error(format!("{difference} {}", how_to_pipe(original)))
}

fn explain_server(turn: &TurnContext, original: &ShellFailure, address: &str, output: &str) -> ToolResult {
    let mut naming_lines = output
        .lines()
        .filter(|line| line.contains(address))
        .map(str::to_lowercase);
    let is_own_address = naming_lines.any(|line| SERVING_WORDS.iter().any(|word| line.contains(word)));
    let port = address.rsplit([':', ' ']).next().and_then(|port| port.parse().ok());
    if is_own_address && let Some(cause) = port.and_then(|port| causes::taken_port(turn, port)) {
        return ToolResult::text(format!(
            "It starts in the sandbox, where every port is free.\n{}",
            describe(&cause)
        ));
    }
    ToolResult::error(format!(
        "It named {address} and went quiet, as a server does, so it was stopped. {}",
        how_to_pipe(original)
    ))
}
