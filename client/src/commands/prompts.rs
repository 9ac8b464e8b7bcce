//! `prompts` and `prompts export`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{count, inert, visible};
use devhelp_proto::v1::{ExportPromptsRequest, ListPromptsRequest, Prompt};

use super::Invocation;
use crate::screen;

pub async fn show(invocation: &Invocation, prompt: String) -> Result<u8> {
    let request = ListPromptsRequest {
        caller: Some(invocation.caller()?),
        prompt,
    };
    let mut client = invocation.connect().await?;
    let reply = client.list_prompts(request).await?.into_inner();
    for notice in &reply.notices {
        screen::note(&visible(notice));
    }
    if invocation.global.json {
        screen::json_line(&reply.prompts)?;
        return Ok(exit::DONE);
    }
    let blocks: Vec<String> = reply.prompts.iter().map(format_prompt).collect();
    screen::out(blocks.join("\n"))?;
    Ok(exit::DONE)
}

fn format_prompt(prompt: &Prompt) -> String {
    let source = visible(&prompt.source);
    let size = count(prompt.text.len() as u64, "byte");
    format!(
        "== {} ({source}, {size})\n{}\n",
        prompt.id,
        inert(prompt.text.trim_end())
    )
}

/// Writes the built-in prompts into the repository if `project` is set, and beside the user's config otherwise.
pub async fn export(invocation: &Invocation, project: bool) -> Result<u8> {
    let request = ExportPromptsRequest {
        caller: Some(invocation.caller()?),
        project,
    };
    let mut client = invocation.connect().await?;
    let reply = client.export_prompts(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
        return Ok(exit::DONE);
    }

    let mut report = String::new();
    for path in &reply.written {
        report += &format!("Wrote {}\n", visible(path));
    }
    for path in &reply.kept {
        report += &format!("Kept {}, which was there already\n", visible(path));
    }
    let when = if project {
        "New sessions use them after `devhelp trust`"
    } else {
        "New sessions use them"
    };
    screen::out(format!(
        "{report}{when}. Remove a file to use the built-in one again.\n"
    ))?;
    Ok(exit::DONE)
}
