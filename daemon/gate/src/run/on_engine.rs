//! What only an engine needs around a run: what stands in for tracked secrets, and what the user is told.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_base::config::engines::Target;
use devhelp_sandbox::engine::Link;
use devhelp_sandbox::spec::{CommandProfile, granted_files};
use devhelp_sandbox::working_copy::{Invocation, WorkingCopy};
use devhelp_workspace::changes::listed;
use tokio::task::block_in_place;

use crate::context::TurnContext;
use crate::engine::{exact_place, setup_command};
use crate::plan::Plan;

/// Call this just before a command takes the engine's copy.
pub async fn before_run(
    ctx: &TurnContext,
    link: &Link,
    profile: &CommandProfile<'_>,
    command: &mut Invocation,
) -> Result<()> {
    // On this machine a step's variables come with the caller's, which do not travel.
    for (name, value) in ctx.setup_step.iter().flat_map(|approved| &approved.step.env) {
        command.env.insert(name.clone(), Some(value.clone()));
    }
    if !ctx.sandbox.is_pinned() && ctx.setup_step.is_none() {
        ctx.notice(format!("It runs on {}.", link.place)).await?;
    }
    if !profile.secrets.is_empty() {
        ctx.notice(describe_secrets(ctx, profile.secrets)).await?;
    }
    command.committed_secrets = committed_secrets(ctx, profile).await?;
    if link.is_busy() {
        ctx.notice(format!("Waiting for another command on {} to end.", link.place))
            .await?;
    }
    Ok(())
}

/// A secret file that git tracks stays here once the user has changed it. Git there would take it for deleted, and commit
/// that. So the engine gets the version that the history has anyway.
async fn committed_secrets(ctx: &TurnContext, profile: &CommandProfile<'_>) -> Result<Vec<(PathBuf, String)>> {
    let index = ctx.env.fresh_index().await?;
    let inputs = ctx.env.sandbox_inputs();
    let granted = granted_files(&inputs, profile.secrets);
    let mut files = block_in_place(|| index.changed_tracked_secrets());
    files.retain(|file| !granted.iter().any(|given| file.starts_with(given)));
    if files.is_empty() {
        return Ok(Vec::new());
    }

    let names = ctx.relative_paths(&files);
    let request = names.iter().map(|name| format!(":{name}\0")).collect();
    let argv = ["git", "cat-file", "--batch=%(objectsize)", "-z"]
        .map(str::to_owned)
        .to_vec();
    let reply = ctx
        .sandbox
        .capture(&inputs, argv, Some(request))
        .await
        .unwrap_or_default();
    let mut rest = &reply[..];
    let (mut versions, mut older, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    for (file, name) in files.into_iter().zip(names) {
        match next_blob(&mut rest).and_then(|blob| str::from_utf8(blob).ok()) {
            Some(text) => {
                if std::fs::read(&file).is_ok_and(|real| real != text.as_bytes()) {
                    older.push(name);
                }
                versions.push((file, text.to_owned()));
            }
            None => missing.push(name),
        }
    }
    if !older.is_empty() {
        ctx.notice(format!(
            "It gets git's version of {}, since your edits may be secret.",
            listed(&older)
        ))
        .await?;
    }
    if !missing.is_empty() {
        let names = listed(&missing);
        ctx.notice(format!(
            "It does not get {names}, since your edits may be secret. Git there sees a deletion."
        ))
        .await?;
    }
    Ok(versions)
}

/// Takes one answer of `git cat-file --batch`: a line with a size, the content, and a newline. `None` for a missing one.
fn next_blob<'a>(reply: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line_end = reply.iter().position(|byte| *byte == b'\n')?;
    let line = reply.split_off(..=line_end)?;
    let size: usize = str::from_utf8(line).ok()?.trim_end().parse().ok()?;
    Some(&reply.split_off(..=size)?[..size])
}

/// A sentence on what becomes of a task's `secrets` on the turn's engine.
pub fn describe_secrets(ctx: &TurnContext, secrets: &[String]) -> String {
    let place = exact_place(ctx).unwrap_or_default();
    let inputs = ctx.env.sandbox_inputs();
    let is_outside = |secret: &String| {
        let is_file = ctx.env.caller.expand(secret, &inputs.index.root).exists();
        is_file && granted_files(&inputs, std::slice::from_ref(secret)).is_empty()
    };
    let (outside, sent): (Vec<String>, Vec<String>) = secrets.iter().cloned().partition(is_outside);
    let mut sentences = Vec::new();
    if !sent.is_empty() {
        sentences.push(format!("It takes {} to {place}.", sent.join(", ")));
    }
    if !outside.is_empty() {
        sentences.push(format!(
            "It does not get {}, from outside the workspace.",
            outside.join(", ")
        ));
    }
    sentences.join(" ")
}

/// What the user and the model must know of the files that did not travel.
pub fn notes(ctx: &TurnContext, plan: &Plan, copy: &dyn WorkingCopy) -> Vec<String> {
    let (Some(left_out), Some(engine)) = (copy.left_out(), ctx.sandbox.engine()) else {
        return Vec::new();
    };
    let names = |paths| listed(&ctx.relative_paths(paths));
    let mut notes = Vec::new();
    let received = &left_out.received;
    if !received.kept_there.is_empty() {
        let folders = names(&received.kept_there);
        notes.push(format!(
            "Kept on {engine}, since packages and builds are tied to their machine: {folders}."
        ));
    }
    if !received.outside_links.is_empty() {
        let links = names(&received.outside_links);
        notes.push(format!(
            "Not kept, since a link from an engine may not lead out of the workspace: {links}."
        ));
    }
    if !left_out.kept_here.is_empty() && !plan.is_install_task() && ctx.setup_step.is_none() {
        let how = match engine.target {
            _ if ctx.actor.is_llm() => "If it needs that, install or build there".to_owned(),
            Target::NewPod { .. } => "If it needs that, install or build in this pod first".to_owned(),
            _ => format!("If it needs that, run `{}`", setup_command(engine)),
        };
        notes.push(format!(
            "Your {} stayed on this machine. {how}.",
            names(&left_out.kept_here)
        ));
    }
    notes
}
