//! `@path` in a prompt sends the start of that file with it, as `read` would show it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_proto::exit::BadInput;
use indexmap::IndexSet;
use serde_json::json;

use super::read;
use crate::context::AgentContext;

const MOST_FILES: usize = 20;

pub async fn attachments(ctx: &AgentContext, prompt: &str) -> Result<String> {
    let (workspace, mut attached) = (ctx.turn.workspace(), String::new());
    let prompt = prompt.replace("\\ ", "\0");
    let names = prompt
        .split_whitespace()
        .filter_map(|word| word.trim_start_matches(['(', '`', '"']).strip_prefix('@'));
    let paths: IndexSet<_> = names
        .filter_map(|name| meant_by(&name.replace('\0', " "), &workspace.dir))
        .collect();
    if paths.len() > MOST_FILES {
        ctx.turn
            .notice(format!(
                "Not sent: all but the first {MOST_FILES} files. The model can read the rest."
            ))
            .await?;
    }
    for path in paths.iter().take(MOST_FILES).map(|path| workspace.relative(path)) {
        ctx.turn.audit(
            AuditEvent::Requested,
            json!({"tool": "read", "arguments": {"path": path}, "by": "user"}),
        )?;
        match devhelp_gate::read_file(&ctx.turn, read::Arguments::first_page(path.clone())).await {
            Ok(done) => {
                ctx.turn
                    .emit(Event::Tool {
                        name: "read".to_owned(),
                        summary: ctx.turn.mask(&path),
                        subagent: None,
                        call: None,
                    })
                    .await?;
                attached += &format!("\n<file path={path:?}>\n{}\n</file>", done.text.trim_end());
            }
            Err(error) => {
                let BadInput(reason) = error.downcast()?;
                ctx.turn
                    .notice(format!("Not sent: {}.", reason.split(". ").next().unwrap_or_default()))
                    .await?;
            }
        }
    }
    Ok(attached)
}

/// `None` for a handle, a decorator or a package. A name in a folder that exists counts, so that a typo is reported.
fn meant_by(name: &str, dir: &Path) -> Option<PathBuf> {
    let bare = name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '"']);
    let without_line = bare.split(':').next().unwrap_or_default();
    let spellings = [bare, name, without_line]
        .into_iter()
        .filter(|name| !name.is_empty())
        .map(|name| dir.join(name));
    let in_folder = without_line
        .rsplit_once('/')
        .filter(|(folder, _)| dir.join(folder).is_dir());
    spellings
        .into_iter()
        .find(|path| path.exists())
        .or(in_folder.map(|_| dir.join(without_line)))
}
