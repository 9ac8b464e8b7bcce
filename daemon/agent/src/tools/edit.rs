//! `edit`: replaces pieces of a file, through the gate.

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_workspace::files::edit::{Replacement, TextChange};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

const MAX_EDITS: usize = 200;

pub struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string", alias = "oldText")]
    #[schemars(description = "Must occur exactly once, unless `all` is set; without line numbers")]
    old: Option<String>,
    #[serde(alias = "new_string", alias = "newText")]
    new: Option<String>,
    #[serde(alias = "replace_all")]
    all: Option<bool>,
    #[schemars(description = "In place of old and new: several changes, made in order, all or none")]
    edits: Option<Vec<Replacement>>,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str = "Replace exact pieces of a file's text. Not for new files.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        let all = arguments.all.unwrap_or(false);
        let mut pieces = arguments.edits.unwrap_or_default();
        pieces.retain(|piece| !piece.old.is_empty() || !piece.new.is_empty());
        match (arguments.old, arguments.new) {
            (Some(old), Some(new)) => pieces.insert(0, Replacement { old, new, all }),
            (None, new) if !pieces.is_empty() && new.as_deref().is_none_or(str::is_empty) => {
                pieces.iter_mut().for_each(|piece| piece.all |= all);
            }
            (None, _) => bad_input!("`old` is empty. Quote the text to replace, or use write"),
            (Some(_), None) => bad_input!("`new` is missing. To delete the text, give an empty one"),
        }
        if pieces.len() > MAX_EDITS {
            bad_input!("`edits` has over {MAX_EDITS} entries. Use write");
        }
        ctx.change_file(arguments.path, TextChange::Pieces(pieces)).await
    }
}
