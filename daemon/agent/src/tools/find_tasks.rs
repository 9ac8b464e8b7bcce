//! `find_tasks`: searches all tasks, beyond the few that come with a message.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

const MAX_TASKS: usize = 15;

pub struct FindTasks;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    query: String,
}

impl Tool for FindTasks {
    const NAME: &str = "find_tasks";
    const DESCRIPTION: &str = "Search all of the repository's tasks by meaning. Use it when none of those that came \
        with the message fits, before you turn to exec.";
    const PROPERTIES: Properties = Properties {
        read_only: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { query }: Arguments) -> Result<ToolResult> {
        ctx.announce(&query).await?;

        let index = ctx.turn.fresh_index().await?;
        let ranking = ctx.agent.rank_tasks(&index, &query);
        let ranked = match ctx.turn.cancel.run_until_cancelled(ranking).await {
            Some(ranked) => ranked?,
            None => Vec::new(),
        };

        let lines: Vec<String> = ranked
            .iter()
            .filter(|ranked| ranked.is_related())
            .take(MAX_TASKS)
            .map(|ranked| index.catalog.line_for_model(ranked.task))
            .collect();
        if lines.is_empty() {
            return Ok(ToolResult::text(
                "No task matches. Try other words, or grep the docs.".to_owned(),
            ));
        }
        Ok(ToolResult::text(lines.join("\n")))
    }
}
