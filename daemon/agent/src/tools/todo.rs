//! `todo`: shows the model's plan to the user. Each call replaces the whole list.

use anyhow::Result;
use devhelp_base::event::{self, Event};
use devhelp_proto::bad_input;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{Properties, Tool, ToolContext, ToolResult};

const MAX_ITEMS: usize = 50;

pub struct Todo;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    items: Vec<TodoItem>,
}

// The aliases here and below are what models write out of habit.
#[derive(Deserialize, JsonSchema)]
struct TodoItem {
    #[serde(alias = "content", alias = "title", alias = "description")]
    text: String,
    status: TodoStatus,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TodoStatus {
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
}

impl Tool for Todo {
    const NAME: &str = "todo";
    const DESCRIPTION: &str = "Show your plan for work of three steps or more. Send the whole list each time, with \
        one item in progress. Not for a single task or a question.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { items }: Arguments) -> Result<ToolResult> {
        let count = |status| items.iter().filter(|item| item.status == status).count();
        if count(TodoStatus::InProgress) > 1 {
            bad_input!("only one item can be in progress. Mark the others pending or done");
        }
        if items.len() > MAX_ITEMS {
            bad_input!("a list has up to {MAX_ITEMS} items. Use larger steps");
        }
        let content = format!(
            "The list is shown: {} of {} done.",
            count(TodoStatus::Done),
            items.len()
        );

        ctx.audit_request()?;
        let shown = items.iter().map(|item| event::TodoItem {
            text: ctx.turn.mask(&item.text),
            status: item.status.into(),
        });
        ctx.turn.emit(Event::Todo(shown.collect())).await?;
        Ok(ToolResult::text(content))
    }
}

impl From<TodoStatus> for event::TodoStatus {
    fn from(status: TodoStatus) -> Self {
        match status {
            TodoStatus::Pending => Self::Pending,
            TodoStatus::InProgress => Self::InProgress,
            TodoStatus::Done => Self::Done,
        }
    }
}
