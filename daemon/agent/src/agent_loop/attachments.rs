//! `@path` in a prompt sends the start of that file with the prompt, as `read` would show it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_base::files::Image;
use devhelp_gate::TurnContext;
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::changes::listed;
use devhelp_workspace::files::{FileOpOutput, outside, read};
use indexmap::IndexSet;
use serde_json::json;
use tokio::task::block_in_place;

use crate::tool::Tool;
use crate::tools::read::Read;

const MAX_FILES: usize = 20;
/// A name with spaces needs no quotes, up to this many words.
const MAX_WORDS_IN_PATH: usize = 8;
const MAX_PATH_BYTES: usize = 1024;
const CLOSING_PUNCTUATION: [char; 9] = ['.', ',', ';', ':', '!', '?', ')', '`', '"'];

#[derive(Default)]
pub struct Attached {
    /// To be added to the message's context.
    pub text: String,
    pub images: Vec<Image>,
}

pub async fn read_mentioned_files(turn: &TurnContext, prompt: &str) -> Result<Attached> {
    let mut attached = Attached::default();
    if !prompt.contains('@') {
        return Ok(attached);
    }
    let (paths, unknown) = block_in_place(|| mentioned_paths(turn, prompt));
    if !unknown.is_empty() {
        let names = listed(&Vec::from_iter(unknown));
        turn.notice(format!("Not sent: {names}. There is no such file."))
            .await?;
    }
    if paths.len() > MAX_FILES {
        let notice = format!("Not sent: all but the first {MAX_FILES} files. The model can read the rest.");
        turn.notice(notice).await?;
    }

    for path in paths.iter().take(MAX_FILES) {
        let name = turn.workspace().relative(path);
        if let Some(output) = read_first_page(turn, path, &name).await? {
            attached.text += &format!("\n<file path={name:?}>\n{}\n</file>", output.text.trim_end());
            attached.images.extend(output.image);
        }
    }
    Ok(attached)
}

/// Returns `None` if the file cannot be sent, and tells the user why.
async fn read_first_page(turn: &TurnContext, path: &Path, name: &str) -> Result<Option<FileOpOutput>> {
    let details = json!({"tool": Read::NAME, "arguments": {"path": name}, "by": Approver::User});
    turn.audit(AuditEvent::Requested, details)?;

    // A link in the repository must not lead outside, since the user cannot see where it leads.
    let is_inside = path.starts_with(&turn.workspace().root);
    let env = &turn.env;
    let result = match is_inside {
        true => devhelp_gate::read_file(turn, read::Arguments::first_page(name.to_owned())).await,
        false => block_in_place(|| Ok(outside::read_first_page(&env.view, &env.home, env.caller.home(), path)?)),
    };
    match result {
        Ok(output) => {
            if !is_inside && output.text.ends_with(']') && output.image.is_none() {
                turn.notice(format!("Only the start of {name} is sent. Pipe it in to send all."))
                    .await?;
            }
            let event = Event::Tool {
                name: Read::NAME.to_owned(),
                summary: name.to_owned(),
                subagent: None,
                call: None,
            };
            turn.emit(event).await?;
            Ok(Some(output))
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

/// Also returns the mentions that name no file.
fn mentioned_paths(turn: &TurnContext, prompt: &str) -> (IndexSet<PathBuf>, IndexSet<String>) {
    let (mut paths, mut unknown) = (IndexSet::new(), IndexSet::new());
    for (at, _) in prompt.match_indices('@') {
        if prompt[..at].ends_with(|before: char| !before.is_whitespace() && !"(`\"".contains(before)) {
            continue;
        }
        let rest = &prompt[at + 1..prompt.floor_char_boundary(at + MAX_PATH_BYTES)];
        let spellings = spellings(rest.lines().next().unwrap_or_default());
        let mut candidates = spellings.iter().rev().map(|spelling| located(turn, spelling));
        match candidates.find(|path| turn.env.view.tree.exists(path) || path.exists()) {
            Some(path) => drop(paths.insert(path)),
            // In pasted code, that is a decorator.
            None if prompt[..at].trim_end_matches([' ', '\t']).ends_with('\n') => {}
            None if spellings.get(1).is_some_and(|name| is_package_name(turn, name)) => {}
            None => unknown.extend(spellings.get(1).or(spellings.first()).map(|name| format!("@{name}"))),
        }
    }
    (paths, unknown)
}

/// Such as `types/node`, after the `@`.
fn is_package_name(turn: &TurnContext, mention: &str) -> bool {
    let parts: Vec<&str> = mention.split('/').collect();
    matches!(parts[..], [scope, name] if !name.contains('.') && !located(turn, scope).exists())
}

/// What the path at the start of `text` could be. A later spelling is preferred.
fn spellings(text: &str) -> Vec<String> {
    if let Some(quote) = text.chars().next().filter(|first| "\"'".contains(*first)) {
        return text[1..]
            .split(quote)
            .take(1)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
    }
    if text.is_empty() || text.starts_with([' ', '\t', '@']) {
        return Vec::new();
    }
    let text = text.replace("\\ ", " ");
    let word_ends = text.match_indices([' ', '\t']).map(|(end, _)| end).chain([text.len()]);
    let mut spellings = Vec::new();
    for words in word_ends.take(MAX_WORDS_IN_PATH).map(|end| &text[..end]) {
        let bare = words.trim_end_matches(CLOSING_PUNCTUATION);
        let without_line_number = bare.split(':').next().unwrap_or_default();
        let named = [without_line_number, bare, words]
            .into_iter()
            .filter(|name| !name.is_empty());
        spellings.extend(named.map(str::to_owned));
    }
    spellings
}

/// The absolute path, with no leading `..`.
fn located(turn: &TurnContext, spelling: &str) -> PathBuf {
    let mut base = turn.workspace().dir.as_path();
    let mut rest = spelling;
    while let Some(below) = rest.strip_prefix("../") {
        (base, rest) = (base.parent().unwrap_or(base), below);
    }
    turn.env.caller.expand(rest, base)
}
