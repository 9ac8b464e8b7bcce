//! `prompts` and `prompts export`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{count, inert, visible};
use devhelp_proto::v1::{ExportPromptsRequest, ListPromptsRequest, Prompt};

use super::Invocation;
use crate::screen;

pub async fn show(invocation: &Invocation, prompt: String) -> Result<u8> {
    let request = ListPromptsRequest {
        caller: invocation.caller(None)?,
        prompt,
    };
    let reply = invocation.client().await?.list_prompts(request).await?.into_inner();
    reply.notices.iter().for_each(|notice| screen::note(&visible(notice)));
    if invocation.global.json {
        screen::json_line(&reply.prompts)?;
        return Ok(exit::DONE);
    }
    let part = |Prompt { id, source, text }: &Prompt| {
        format!(
            "== {id} ({}, {})\n{}\n",
            visible(source),
            count(text.len() as u64, "byte"),
            inert(text.trim_end())
        )
    };
    screen::out(reply.prompts.iter().map(part).collect::<Vec<_>>().join("\n"))?;
    Ok(exit::DONE)
}

pub async fn export(invocation: &Invocation, project: bool) -> Result<u8> {
    let request = ExportPromptsRequest {
        caller: invocation.caller(None)?,
        project,
    };
    let reply = invocation.client().await?.export_prompts(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
        return Ok(exit::DONE);
    }
    let written = reply.written.iter().map(|path| format!("Wrote {}\n", visible(path)));
    let kept = reply
        .kept
        .iter()
        .map(|path| format!("Kept {}, which was there already\n", visible(path)));
    let when = if project {
        "New sessions use them after `devhelp trust`"
    } else {
        "New sessions use them"
    };
    screen::out(written.chain(kept).collect::<String>() + when + ". Remove a file to use the built-in one again.\n")?;
    Ok(exit::DONE)
}
