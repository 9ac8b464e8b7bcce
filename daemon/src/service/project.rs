//! The calls about a repository's own set-up: its `devhelp.toml`, its prompts, and whether all of it works.

use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::prompts;
use devhelp_gate::PROMPTS_FOLDER;
use devhelp_proto::v1::*;
use devhelp_workspace::tasks::FILE;

use super::convert;
use crate::state::Daemon;
use crate::{doctor, gaps, init};

pub async fn init(daemon: &Daemon, request: InitRequest) -> Result<InitReply> {
    let (.., index) = daemon.index(&convert::caller(request.caller)?).await?;
    Ok(InitReply {
        tasks: init::init(daemon, &index)? as u32,
        file: index.root.join(FILE).display().to_string(),
    })
}

pub async fn gaps(daemon: Arc<Daemon>, request: ListGapsRequest) -> Result<ListGapsReply> {
    let (.., index) = daemon.index(&convert::caller(request.caller)?).await?;
    let gaps = tokio::task::spawn_blocking(move || gaps::gaps(&daemon.audit, &index))
        .await??
        .into_iter()
        .zip(1..);
    let gaps = gaps.map(|(gap, id)| TaskGap {
        id: format!("{id}"),
        kind: gap.kind.to_owned(),
        request: gap.request,
        count: gap.count,
        entry: gap.entry,
    });
    Ok(ListGapsReply { gaps: gaps.collect() })
}

pub async fn trust(daemon: &Daemon, request: TrustRequest) -> Result<TrustReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let trusted = devhelp_gate::trust(&daemon.gate, &env, prompts::project_fingerprint(&env.view)?)?;
    let path = |name| env.index.root.join(name).display().to_string();
    Ok(TrustReply {
        file: if trusted.task_file { path(FILE) } else { String::new() },
        allows: trusted.tasks,
        prompts: trusted.prompts.then(|| path(PROMPTS_FOLDER)),
    })
}

pub async fn list_prompts(daemon: &Daemon, request: ListPromptsRequest) -> Result<ListPromptsReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let sandbox = daemon.sandboxes.choose(&env.sandbox_inputs()).await?;
    let (parts, notices) = prompts::parts(&daemon.gate, &env, &sandbox.to_string(), &request.prompt)?;
    let prompts = parts.into_iter().map(|part| Prompt {
        id: part.id,
        source: part.source,
        text: part.text,
    });
    Ok(ListPromptsReply {
        prompts: prompts.collect(),
        notices,
    })
}

pub async fn export_prompts(daemon: &Daemon, request: ExportPromptsRequest) -> Result<ExportPromptsReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let mut reply = ExportPromptsReply::default();
    for (path, is_new) in prompts::export(&daemon.audit, &env, request.project)? {
        if is_new { &mut reply.written } else { &mut reply.kept }.push(path.display().to_string());
    }
    Ok(reply)
}

pub async fn diagnose(daemon: &Daemon, request: DiagnoseRequest) -> Result<DiagnoseReply> {
    let checks = doctor::diagnose(daemon, convert::caller(request.caller)?, request.model.as_deref()).await?;
    let checks = checks.into_iter().map(|doctor::Check { id, state, found, fix }| Check {
        id: id.to_owned(),
        state: convert::spelling(state),
        found,
        fix,
    });
    Ok(DiagnoseReply {
        checks: checks.collect(),
    })
}
