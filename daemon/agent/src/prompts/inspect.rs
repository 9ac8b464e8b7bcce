//! `devhelp prompts`: shows what a new session here would be sent, and exports copies to tune.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_gate::{Gate, PROMPTS_FOLDER, RequestEnv};
use serde_json::json;
use tokio::task::block_in_place;

use super::files::{self, PromptFile};
use super::{MessageContext, Prompts};
use crate::role::Role;

/// One piece of what a model is sent.
pub struct Part {
    pub id: String,
    /// Where the text comes from.
    pub source: String,
    pub text: String,
}

/// Returns the parts, and notices about what was left out. `prompt` decides which tasks come with the message.
pub fn parts(
    gate: &Gate,
    env: &RequestEnv,
    sandbox: &str,
    in_draft: bool,
    prompt: &str,
) -> Result<(Vec<Part>, Vec<String>)> {
    let prompts = Prompts::load(gate, env)?;
    let part_from = |file, id: &str, text| Part {
        id: id.to_owned(),
        source: prompts.files.source(file),
        text,
    };

    let preamble = prompts.preamble(None)?.into_inner();
    let mut parts = vec![part_from(PromptFile::System, "system", preamble.system)];
    for tool in &preamble.tools {
        let id = format!("tool:{}", tool.name);
        parts.push(part_from(PromptFile::Tools, &id, serde_json::to_string(tool)?));
    }

    let context = MessageContext {
        prompt,
        piped: "",
        describes_machine: true,
        sandbox,
        dry_run: false,
        in_draft,
        is_planning: false,
    };
    let message = format!("{}\n\n{prompt}", context.render(env));
    parts.push(Part {
        id: "message".to_owned(),
        source: "this repository".to_owned(),
        text: env.masker().mask(&message),
    });

    for &role in Role::ALL {
        let system = prompts.preamble(Some(role))?.into_inner().system;
        parts.push(part_from(PromptFile::for_role(Some(role)), role.name(), system));
    }
    parts.push(part_from(
        PromptFile::Summary,
        "summary",
        prompts.for_summary().into_inner().system,
    ));
    Ok((parts, prompts.notices()))
}

/// Returns each file's path, and whether it was written. A file that exists is never overwritten.
pub fn export(audit: &AuditLog, env: &RequestEnv, to_project: bool) -> Result<Vec<(PathBuf, bool)>> {
    block_in_place(|| {
        if to_project {
            export_to_project(audit, env)
        } else {
            files::write_copies(&files::user_folder(env))
        }
    })
}

fn export_to_project(audit: &AuditLog, env: &RequestEnv) -> Result<Vec<(PathBuf, bool)>> {
    let folder = env.view.resolve_new(PROMPTS_FOLDER)?;
    let origin = Origin::user(Some(env.workspace().key()));
    let changes = format!("creates files in {PROMPTS_FOLDER}/");
    let details = json!({"tool": "prompts export", "changes": changes, "by": "user"});
    audit.record(AuditEvent::Applied, &origin, env.masked(details))?;
    files::write_copies(&folder)
}
