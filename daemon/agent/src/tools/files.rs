//! `read`, `grep`, `edit` and `write`: each takes its arguments, and hands the work on.

use anyhow::Result;
use devhelp_llm::Message;
use devhelp_proto::command::from_json;
use devhelp_workspace::files::FileOpOutput;
use devhelp_workspace::files::edit::Edit;
use devhelp_workspace::secrets::{MASK, count_masks};
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use, grep, read, recall};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replace {
    path: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    path: String,
    content: String,
}

pub async fn read(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let arguments: read::Arguments = from_json("", arguments)?;
    using.announce(&arguments.to_string()).await?;
    match recall::text(using, &arguments.path, arguments.last_line()).await? {
        Some(text) => Ok(ToolResult::text(read::page_of(
            &using.ctx.turn.env.view,
            &text,
            &arguments,
        )?)),
        None => look(using, devhelp_gate::read_file(&using.ctx.turn, arguments)).await,
    }
}

pub async fn grep(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let arguments: grep::Arguments = from_json("", arguments)?;
    using.announce(&arguments.to_string()).await?;
    match recall::text(using, arguments.path.as_deref().unwrap_or_default(), usize::MAX).await? {
        Some(text) => Ok(ToolResult::text(grep::grep_text(
            &using.ctx.turn.env.view,
            &text,
            arguments,
        )?)),
        None => look(using, devhelp_gate::grep_files(&using.ctx.turn, arguments)).await,
    }
}

async fn look(Use { ctx, .. }: &Use<'_>, looking: impl Future<Output = Result<FileOpOutput>>) -> Result<ToolResult> {
    let done = ctx.turn.cancel.run_until_cancelled(looking).await.transpose()?;
    let FileOpOutput { text, file } = done.unwrap_or(FileOpOutput {
        text: "Interrupted.".to_owned(),
        file: None,
    });
    Ok(ToolResult {
        file,
        ..ToolResult::text(text)
    })
}

pub async fn edit(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let Replace { path, old, new } = from_json("", arguments)?;
    change(using, path, Some(old), new).await
}

pub async fn write(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let Write { path, content } = from_json("", arguments)?;
    change(using, path, None, content).await
}

async fn change(using: &Use<'_>, path: String, old: Option<String>, new: String) -> Result<ToolResult> {
    let known = using.transcript.messages.iter().filter_map(|message| match message {
        Message::Result { file: Some(file), .. } => Some((file.path.clone(), file.digest.clone())),
        _ => None,
    });
    let has_mask = |text: &str| count_masks(text, false) > 0;
    let has_seen_mask = new.contains(MASK)
        && using.transcript.messages.iter().any(|message| match message {
            Message::User { prompt, context, .. } => has_mask(prompt) || has_mask(context),
            Message::Result { content, .. } => has_mask(content),
            _ => false,
        });
    using.show(&path).await?;
    let edit = Edit {
        path,
        old,
        new,
        known: known.collect(),
        has_seen_mask,
    };
    let (result, file) = devhelp_gate::edit_file(&using.ctx.turn, &using.call.id, edit).await?;
    Ok(ToolResult {
        file,
        ..ToolResult::of(using.ctx, result).await?
    })
}
