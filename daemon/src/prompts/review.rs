//! `devhelp prompts`: what a new session here would be sent, and copies to tune.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::texts::{self, PROJECT_FOLDER, SUMMARY, SYSTEM};
use super::{Prompts, context};
use crate::agent::Role;
use crate::state::Daemon;
use crate::work::Setting;

pub struct Part {
    pub id: String,
    pub source: String,
    pub text: String,
}

/// Also returns notices. `prompt` decides which tasks come with the message.
pub async fn parts(daemon: &Daemon, setting: &Setting, prompt: &str) -> Result<(Vec<Part>, Vec<String>)> {
    let prompts = Prompts::load(daemon, setting)?;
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
    let sandbox = daemon.sandboxes.choose(&setting.inputs(daemon)).await?;
    let message = format!("{}\n\n{prompt}", context(setting, &sandbox, false, prompt, ""));
    parts.push(part(
        "message",
        "this repository".to_owned(),
        setting.masker().mask(&message),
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
pub fn export(daemon: &Daemon, setting: &Setting, to_project: bool) -> Result<Vec<(PathBuf, bool)>> {
    if !to_project {
        return texts::export(&daemon.home.config_dir.join("prompts"));
    }
    let folder = setting.view.resolve_new(PROJECT_FOLDER)?;
    let entry =
        json!({"tool": "prompts export", "changes": format!("creates files in {PROJECT_FOLDER}/"), "by": "user"});
    daemon.audit.record(
        "applied",
        [entry, json!({"workspace": setting.workspace().key(), "actor": "user"})],
    )?;
    texts::export(&folder)
}
