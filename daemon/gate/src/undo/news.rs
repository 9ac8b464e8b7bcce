//! Tells a model about the undos and redos between its turns, which it would otherwise never learn of.

use std::time::SystemTime;

use devhelp_workspace::changes::{self, State};
use tokio::task::block_in_place;

use crate::context::TurnContext;

/// Returns a line for each undo and redo after `since`, oldest first. Each line starts with a newline.
pub fn describe_undos_since(ctx: &TurnContext, since: SystemTime) -> String {
    let entries = block_in_place(|| ctx.gate.undo.taken_back_since(&ctx.workspace().root, since));
    let mut news = String::new();
    for entry in entries.iter().rev() {
        let title = entry.title();
        let files = changes::listed_for_model(&ctx.relative_paths(&entry.paths()));
        let action = match entry.state() {
            State::Undone => format!("undid `{title}`. These are as they were before it"),
            _ => format!("redid `{title}`. These are as it left them"),
        };
        news += &format!("\nSince your last turn the user {action}: {files}.");
    }
    news
}
