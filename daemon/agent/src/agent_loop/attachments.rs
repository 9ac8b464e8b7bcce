//! `@path` in a prompt sends the start of that file with the prompt, as `read` would show it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_gate::TurnContext;
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::files::read;
use indexmap::IndexSet;
use serde_json::json;
use tokio::task::block_in_place;

use crate::tool::Tool;
use crate::tools::read::Read;

const MAX_FILES: usize = 20;
/// Takes the place of a backslash-escaped space while the prompt is split into words.
const ESCAPED_SPACE: &str = "\0";

/// Returns the text to add to the message's context.
pub async fn read_mentioned_files(turn: &TurnContext, prompt: &str) -> Result<String> {
    if !prompt.contains('@') {
        return Ok(String::new());
    }
    let workspace = turn.workspace();
    let paths = block_in_place(|| mentioned_paths(prompt, &workspace.dir));
    if paths.len() > MAX_FILES {
        let notice = format!("Not sent: all but the first {MAX_FILES} files. The model can read the rest.");
        turn.notice(notice).await?;
    }

    let mut attached = String::new();
    for path in paths.iter().take(MAX_FILES) {
        let path = workspace.relative(path);
        if let Some(text) = read_first_page(turn, &path).await? {
            attached += &format!("\n<file path={path:?}>\n{}\n</file>", text.trim_end());
        }
    }
    Ok(attached)
}

/// Returns `None` if the file cannot be sent, and tells the user why.
async fn read_first_page(turn: &TurnContext, path: &str) -> Result<Option<String>> {
    let details = json!({"tool": Read::NAME, "arguments": {"path": path}, "by": Approver::User});
    turn.audit(AuditEvent::Requested, details)?;

    match devhelp_gate::read_file(turn, read::Arguments::first_page(path.to_owned())).await {
        Ok(output) => {
            let event = Event::Tool {
                name: Read::NAME.to_owned(),
                summary: path.to_owned(),
                subagent: None,
                call: None,
            };
            turn.emit(event).await?;
            Ok(Some(output.text))
        }
        Err(error) => {
            let refusal: BadInput = error.downcast()?;
            turn.notice(format!("Not sent: {}.", without_advice(&refusal))).await?;
            Ok(None)
        }
    }
}

/// A refusal gives its cause and then the next step, which here is written for a model and not for the user.
fn without_advice(BadInput(message): &BadInput) -> &str {
    message.split_once(". ").map_or(message, |(cause, _)| cause)
}

fn mentioned_paths(prompt: &str, dir: &Path) -> IndexSet<PathBuf> {
    prompt
        .replace("\\ ", ESCAPED_SPACE)
        .split_whitespace()
        .filter_map(|word| word.trim_start_matches(['(', '`', '"']).strip_prefix('@'))
        .filter_map(|mention| resolve_mention(&mention.replace(ESCAPED_SPACE, " "), dir))
        .collect()
}

/// Returns `None` for a mention that is no path, such as a user's handle, a decorator or a package.
fn resolve_mention(mention: &str, dir: &Path) -> Option<PathBuf> {
    let without_punctuation = mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '"']);
    let without_line_number = without_punctuation.split(':').next().unwrap_or_default();
    for spelling in [without_punctuation, mention, without_line_number] {
        let path = dir.join(spelling);
        if !spelling.is_empty() && path.exists() {
            return Some(path);
        }
    }

    // A missing file in a folder that exists counts as a path, so that the typo is reported.
    let (folder, _) = without_line_number.rsplit_once('/')?;
    dir.join(folder).is_dir().then(|| dir.join(without_line_number))
}
