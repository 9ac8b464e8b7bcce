//! The tools that a model can call. A failure is a result with a hint, and the loop goes on.

mod ask_user;
mod commands;
mod find_tasks;
mod grep;
mod job;
mod look;
mod read;

use std::sync::LazyLock;

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use serde::Deserialize;
use serde_json::json;

pub use ask_user::chosen_option;
pub use look::{LOOK, serve_errand};

use crate::gate::Verdict;
use crate::model::{Call, ToolDefinition};
use crate::work::Work;
use crate::workspace::View;

pub const RUN_TASK: &str = "run_task";
pub const ASK_USER: &str = "ask_user";
pub const EXEC: &str = "exec";

pub static DEFINITIONS: LazyLock<Vec<ToolDefinition>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        tools: Vec<ToolDefinition>,
    }
    toml::from_str::<File>(include_str!("../../prompts/tools.toml")).expect("tools.toml is valid").tools
});

pub struct ToolResult {
    pub content: String,
    pub is_error: bool,
    /// How it came out, if it was to run or change something.
    pub verdict: Option<Verdict>,
}

impl ToolResult {
    fn text(content: String) -> Self {
        Self { content, is_error: false, verdict: None }
    }
}

/// An error here ends the turn. Whatever the model got wrong is in the result.
pub async fn call(work: &Work, call: &Call) -> Result<ToolResult> {
    let attempt = async {
        let arguments = call.parsed_arguments().map_err(BadInput)?;
        match call.name.as_str() {
            RUN_TASK => commands::run_task(work, call, arguments).await,
            EXEC => commands::exec(work, call, arguments).await,
            "find_tasks" => find_tasks::call(work, arguments).await,
            "job" => job::call(work, arguments).await,
            ASK_USER => ask_user::call(work, call, arguments).await,
            "read" | "grep" => look::call(work, &call.name, arguments).await,
            other => {
                let names: Vec<&str> = DEFINITIONS.iter().map(|tool| tool.name.as_str()).collect();
                Err(BadInput(format!("there is no tool `{other}`. Use one of {}", names.join(", "))).into())
            }
        }
    };
    let result = match attempt.await.map_err(anyhow::Error::downcast::<BadInput>) {
        Ok(result) => result,
        Err(Ok(BadInput(reason))) => {
            let arguments = call.parsed_arguments().unwrap_or_else(|_| call.arguments.as_str().into());
            work.audit(
                "refused",
                [json!({"tool": call.name, "arguments": arguments, "by": "gate", "reason": reason})],
            )?;
            work.notice(format!("Refused {}: {reason}.", call.name)).await?;
            let content = format!("Refused: {reason}.");
            ToolResult { content, is_error: true, verdict: (call.name == RUN_TASK).then_some(Verdict::Refused(reason)) }
        }
        Err(Err(fault)) => return Err(fault),
    };
    Ok(ToolResult { content: work.mask(&result.content), ..result })
}

/// A line cut to a length that a model can use. It is masked first, so that a cut never leaves half a secret.
fn shortened(view: &View, line: &[u8], longest: usize) -> String {
    let line = view.masker.mask(String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']));
    if line.len() <= longest { line } else { format!("{} [… line cut]", &line[..line.floor_char_boundary(longest)]) }
}
