//! `todo`: the model's plan, which the user sees. Each call replaces the whole list.

use anyhow::Result;
use devhelp_base::event::{Event, TodoItem, TodoStatus};
use devhelp_proto::bad_input;
use devhelp_proto::command::from_json;
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};

const MOST_ITEMS: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    items: Vec<TodoItem>,
}

pub async fn call(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let Arguments { mut items } = from_json("", arguments)?;
    let with = |status| items.iter().filter(|item| item.status == status).count();
    if with(TodoStatus::InProgress) > 1 {
        bad_input!("only one item can be in progress. Mark the others pending or done");
    }
    if items.len() > MOST_ITEMS {
        bad_input!("a list has up to {MOST_ITEMS} items. Use larger steps");
    }
    let said = format!("The list is shown: {} of {} done.", with(TodoStatus::Done), items.len());
    using.log()?;
    items
        .iter_mut()
        .for_each(|item| item.text = using.ctx.turn.mask(&item.text));
    using.ctx.turn.emit(Event::Todo(items)).await?;
    Ok(ToolResult::text(said))
}
