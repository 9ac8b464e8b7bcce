//! The calls about a repository's own set-up: its `devhelp.toml`, its prompts, and whether all of it works.

use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::prompts;
use devhelp_base::config::ReviewMode;
use devhelp_gate::PROMPTS_FOLDER;
use devhelp_proto::v1::{
    DiagnoseReply, DiagnoseRequest, ExportPromptsReply, ExportPromptsRequest, InitReply, InitRequest, ListGapsReply,
    ListGapsRequest, ListPromptsReply, ListPromptsRequest, Prompt, TrustReply, TrustRequest,
};
use devhelp_workspace::tasks::TASK_FILE;

use super::convert;
use super::reply::blocking;
use crate::state::Daemon;
use crate::{doctor, gaps, init};

pub async fn init(daemon: &Arc<Daemon>, request: InitRequest) -> Result<InitReply> {
    let (.., index) = daemon.index(&convert::caller(request.caller)?).await?;
    let file = index.root.join(TASK_FILE).display().to_string();
    let task_count = blocking(daemon, move |daemon| init::init(daemon, &index)).await?;
    Ok(InitReply {
        file,
        tasks: task_count as u32,
    })
}

pub async fn list_gaps(daemon: &Arc<Daemon>, request: ListGapsRequest) -> Result<ListGapsReply> {
    let (.., index) = daemon.index(&convert::caller(request.caller)?).await?;
    let found = blocking(daemon, move |daemon| gaps::gaps(&daemon.audit, &index)).await?;
    let gaps = (1..).zip(found).map(|(number, gap)| convert::gap(number, gap));
    Ok(ListGapsReply { gaps: gaps.collect() })
}

pub async fn trust(daemon: &Arc<Daemon>, request: TrustRequest) -> Result<TrustReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let root = env.index.root.clone();
    let trusted = blocking(daemon, move |daemon| {
        let prompts_fingerprint = prompts::project_fingerprint(&env.view)?;
        devhelp_gate::trust(&daemon.gate, &env, prompts_fingerprint)
    })
    .await?;

    let mut reply = TrustReply {
        allows: trusted.tasks,
        ..Default::default()
    };
    if trusted.task_file {
        reply.file = root.join(TASK_FILE).display().to_string();
    }
    if let Some(devcontainer) = &trusted.devcontainer {
        reply.devcontainer = Some(root.join(&devcontainer.file).display().to_string());
        reply.devcontainer_allows = devcontainer.describe();
    }
    if trusted.prompts {
        reply.prompts = Some(root.join(PROMPTS_FOLDER).display().to_string());
    }
    Ok(reply)
}

pub async fn list_prompts(daemon: &Arc<Daemon>, request: ListPromptsRequest) -> Result<ListPromptsReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let mut sandbox = daemon.sandboxes.choose(&env.sandbox_inputs()).await?;
    if env.config.review == ReviewMode::Turn {
        // No session has this id, and nothing is run.
        sandbox = sandbox.in_draft(daemon.sandboxes.drafts().of(""), &env.workspace().root);
    }
    let (parts, notices) = blocking(daemon, move |daemon| {
        prompts::parts(
            &daemon.gate,
            &env,
            &sandbox.describe_for_model(),
            sandbox.draft().is_some(),
            &request.prompt,
        )
    })
    .await?;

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

pub async fn export_prompts(daemon: &Arc<Daemon>, request: ExportPromptsRequest) -> Result<ExportPromptsReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let files = blocking(daemon, move |daemon| {
        prompts::export(&daemon.audit, &env, request.project)
    })
    .await?;

    let mut reply = ExportPromptsReply::default();
    for (path, is_new) in files {
        let list = if is_new { &mut reply.written } else { &mut reply.kept };
        list.push(path.display().to_string());
    }
    Ok(reply)
}

pub async fn diagnose(daemon: &Daemon, request: DiagnoseRequest) -> Result<DiagnoseReply> {
    let caller = convert::caller(request.caller)?;
    let checks = doctor::diagnose(daemon, caller, request.model.as_deref(), request.engine.as_deref()).await?;
    Ok(DiagnoseReply {
        checks: checks.into_iter().map(convert::check).collect(),
    })
}
