//! `devhelp prompts`: what a new session here would be sent, and copies to tune.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_gate::{Gate, PROMPTS_FOLDER, RequestEnv};
use serde_json::json;

use super::texts::{self, SUMMARY, SYSTEM};
use super::{Prompts, context};
use crate::role::Role;

pub struct Part {
    pub id: String,
    pub source: String,
    pub text: String,
}

/// Also returns notices. `prompt` decides which tasks come with the message.
pub fn parts(gate: &Gate, env: &RequestEnv, sandbox: &str, prompt: &str) -> Result<(Vec<Part>, Vec<String>)> {
    let prompts = Prompts::load(gate, env)?;
    let (texts, preamble) = (&prompts.texts, prompts.preamble(None)?);
    let part = |id: &str, source, text| Part {
        id: id.to_owned(),
        source,
        text,
    };
    let mut parts = vec![part("system", texts.source(SYSTEM), preamble.system)];
    for tool in &preamble.tools {
        parts.push(part(
            &format!("tool:{}", tool.name),
            texts.tools_source(),
            serde_json::to_string(tool)?,
        ));
    }

    let message = format!("{}\n\n{prompt}", context(env, sandbox, false, prompt, ""));
    parts.push(part(
        "message",
        "this repository".to_owned(),
        env.masker().mask(&message),
    ));
    for role in [Role::Explorer, Role::Executor] {
        parts.push(part(
            role.name(),
            texts.source(&role.prompt_file()),
            prompts.preamble(Some(role))?.system,
        ));
    }
    parts.push(part("summary", texts.source(SUMMARY), prompts.for_summary()));
    Ok((parts, prompts.notices()))
}

/// Returns each path, and whether it was written. It never overwrites a file.
pub fn export(audit: &AuditLog, env: &RequestEnv, to_project: bool) -> Result<Vec<(PathBuf, bool)>> {
    if !to_project {
        return texts::export(&env.home.config_dir.join("prompts"));
    }
    let folder = env.view.resolve_new(PROMPTS_FOLDER)?;
    let entry =
        json!({"tool": "prompts export", "changes": format!("creates files in {PROMPTS_FOLDER}/"), "by": "user"});
    audit.record(
        AuditEvent::Applied,
        &Origin::user(Some(env.workspace().key())),
        env.masked(entry),
    )?;
    texts::export(&folder)
}
