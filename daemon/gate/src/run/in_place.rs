//! Keeps the undo history right around a command that writes to real files, with no working copy in between.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use devhelp_proto::text::command_line;
use devhelp_sandbox::process::SandboxSpec;
use devhelp_sandbox::working_copy::PreparedCommand;
use devhelp_workspace::changes::{Change, Content, Guard, Obstacle, side_files_of};
use devhelp_workspace::folders::Folder;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;

use crate::applying;
use crate::approval::Approval;
use crate::context::TurnContext;
use crate::plan::Plan;
use crate::review::notify_deleted;

/// Call this just before the run. It saves the hand-made files in the build folders that the command may write, and
/// makes a folder read-only in `prepared` if that is not possible. `data` is left to a [`guard`] of its own.
pub async fn before_run(
    ctx: &TurnContext,
    plan: &Plan,
    approval: &Approval,
    data: &[PathBuf],
    prepared: &mut PreparedCommand,
) -> Result<Option<Guard>> {
    let undo_store = &ctx.gate.undo;
    let index = &plan.index;
    if approval.permissions.writes_in_place() {
        if approval.allows_lasting_changes() {
            block_in_place(|| undo_store.note_lasting_run(&index.root, &undo_title(ctx, plan)))?;
            applying::prune_in_background(ctx);
        }
        return Ok(None);
    }

    let Some(spec) = prepared.launch.spec.as_ref().filter(|spec| spec.is_on_real_files()) else {
        return Ok(None);
    };
    let mut dirs = writable_build_dirs(spec, index, &ctx.env.home.state_dir);
    dirs.retain(|dir| !data.iter().any(|path| dir.starts_with(path)));
    guard(ctx, plan, prepared, &dirs, Content::BuildOutput).await
}

/// The paths that a job's `writes` cover. A database comes with its side files.
pub fn data_paths(writes: &[PathBuf]) -> Vec<PathBuf> {
    let side_files = writes
        .iter()
        .filter(|path| !path.is_dir())
        .flat_map(|file| side_files_of(file));
    writes.iter().cloned().chain(side_files).collect()
}

/// Saves what is in `dirs`, and makes each one read-only in `prepared` for which that is not possible.
pub async fn guard(
    ctx: &TurnContext,
    plan: &Plan,
    prepared: &mut PreparedCommand,
    dirs: &[PathBuf],
    content: Content,
) -> Result<Option<Guard>> {
    let (Some(spec), Some(since), false) = (&mut prepared.launch.spec, prepared.confined_since, dirs.is_empty()) else {
        return Ok(None);
    };
    let title = undo_title(ctx, plan);
    let max_bytes = ctx.env.config.limits.undo_bytes();
    let (guard, unguarded_dirs) = block_in_place(|| {
        ctx.gate
            .undo
            .guard(&plan.index, dirs, content, &title, since, max_bytes)
    })?;
    for (dir, obstacle) in unguarded_dirs {
        // A database and its side files are written together or not at all.
        let refused: Vec<PathBuf> = side_files_of(&dir).chain([dir.clone()]).collect();
        for paths in [&mut spec.writable, &mut spec.creatable] {
            paths.retain(|path| !refused.iter().any(|refused| path.starts_with(refused)));
        }
        let name = ctx.workspace().relative(&dir) + if dir.is_dir() { "/" } else { "" };
        let reason = describe_obstacle(&obstacle, ctx.workspace());
        ctx.notice(format!("{name} stays read-only, since {reason}.")).await?;
    }
    Ok(Some(guard))
}

/// Returns the command's deletions that need a yes. Their files have been put back.
pub async fn after_run(ctx: &TurnContext, guard: Option<Guard>, outcome: &Outcome) -> Result<Vec<Change>> {
    let Some(guard) = guard else {
        return Ok(Vec::new());
    };
    let guarded = block_in_place(|| guard.finish(outcome.exited_by_itself()))?;
    if let Some(step_id) = &guarded.id {
        applying::prune_in_background(ctx);
        notify_deleted(ctx, &guarded.deleted, step_id).await?;
    }
    Ok(guarded.held_back)
}

/// The outermost build folders of the workspace that `spec` lets the command write.
fn writable_build_dirs(spec: &SandboxSpec, index: &WorkspaceIndex, state_dir: &Path) -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for dir in &spec.writable {
        let is_in_workspace = dir.starts_with(&index.root) && !dir.starts_with(state_dir);
        // Installed dependencies are writable only after a yes, whose question says that it cannot be undone.
        let holds_dependencies = index.dependency_dirs.contains(dir)
            || dir.file_name().and_then(Folder::named) == Some(Folder::Dependencies);
        if is_in_workspace && !holds_dependencies {
            dirs.push(dir.clone());
        }
    }
    dirs.sort();
    dirs.dedup_by(|inner, outer| inner.starts_with(outer));
    dirs
}

fn describe_obstacle(obstacle: &Obstacle, workspace: &Workspace) -> String {
    match obstacle {
        Obstacle::HardLink(file) => format!("{} is a hard link to a file elsewhere", workspace.relative(file)),
        Obstacle::LiveDatabase(file) => format!("another program has {} open", workspace.relative(file)),
        Obstacle::Unreadable(file) => format!("{} cannot be read, and so not saved", workspace.relative(file)),
        Obstacle::TooLarge => "it holds more than `undo_mib` lets devhelp save".to_owned(),
    }
}

/// The run's title in the undo history. It is masked here, because the undo store does not mask.
fn undo_title(ctx: &TurnContext, plan: &Plan) -> String {
    // Users know a task by its name rather than by its command.
    let words = match plan.task_id() {
        Some(id) => [vec![id.to_owned()], plan.args.clone()].concat(),
        None => plan.command.argv.clone(),
    };
    ctx.mask(&command_line(&words))
}
