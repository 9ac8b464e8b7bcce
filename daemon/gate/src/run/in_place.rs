//! Runs that write to the real machine, with no copy between: what undo can keep of them, and what it must know.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use devhelp_proto::text::command_line;
use devhelp_sandbox::working_copy::PreparedCommand;
use devhelp_workspace::changes::{Change, Guard, Obstacle};
use devhelp_workspace::folders::Folder;
use tokio::task::block_in_place;

use crate::applying;
use crate::approval::Approval;
use crate::context::TurnContext;
use crate::plan::Plan;
use crate::review::tell_of_deleted;

/// Call just before the run. Takes from `launch` each build folder in which a hand-made file could be lost.
pub async fn before_run(
    ctx: &TurnContext,
    plan: &Plan,
    approval: &Approval,
    prepared: &mut PreparedCommand,
) -> Result<Option<Guard>> {
    let undo = &ctx.gate.undo;
    let index = &plan.index;
    if approval.permissions.writes_in_place() {
        if approval.allows_lasting_changes() {
            block_in_place(|| undo.note_lasting_run(&index.root, &title(ctx, plan)))?;
            applying::prune_in_background(ctx);
        }
        return Ok(None);
    }
    let (Some(spec), Some(started)) = (prepared.launch.spec.as_mut(), prepared.confined_since) else {
        return Ok(None);
    };
    // Installed dependencies are writable only after a yes, whose question says that it cannot be undone.
    let is_build_dir = |dir: &&PathBuf| {
        dir.starts_with(&index.root)
            && !dir.starts_with(&ctx.env.home.state_dir)
            && !index.dependency_dirs.contains(dir)
            && dir.file_name().and_then(Folder::named) != Some(Folder::Dependencies)
    };
    let mut dirs: Vec<PathBuf> = spec.writable.iter().filter(is_build_dir).cloned().collect();
    dirs.sort();
    dirs.dedup_by(|inner, outer| inner.starts_with(outer));
    if dirs.is_empty() {
        return Ok(None);
    }
    let max_bytes = ctx.env.config.limits.undo_bytes();
    let (guard, refused) = block_in_place(|| undo.guard(index, &dirs, &title(ctx, plan), started, max_bytes))?;
    for (dir, obstacle) in refused {
        spec.writable.retain(|writable| !writable.starts_with(&dir));
        let workspace = ctx.workspace();
        let why = match obstacle {
            Obstacle::HardLink(file) => format!("{} is a hard link to a file elsewhere", workspace.relative(&file)),
            Obstacle::LiveDatabase(file) => format!("another program has {} open", workspace.relative(&file)),
            Obstacle::Unreadable(file) => format!("{} cannot be read, and so not saved", workspace.relative(&file)),
            Obstacle::TooLarge => "it holds more than `undo_mib` lets devhelp save".to_owned(),
        };
        ctx.notice(format!("{}/ stays read-only, since {why}.", workspace.relative(&dir)))
            .await?;
    }
    Ok(Some(guard))
}

/// Returns the deletions that need a yes. Their files are back in place.
pub async fn after_run(ctx: &TurnContext, guard: Option<Guard>, outcome: &Outcome) -> Result<Vec<Change>> {
    let Some(guard) = guard else { return Ok(Vec::new()) };
    let guarded = block_in_place(|| guard.finish(outcome.exited_by_itself()))?;
    if let Some(id) = &guarded.id {
        applying::prune_in_background(ctx);
        tell_of_deleted(ctx, &guarded.deleted, id).await?;
    }
    Ok(guarded.held_back)
}

/// A task is better known by its name than by its command.
fn title(ctx: &TurnContext, plan: &Plan) -> String {
    let words = match plan.task_id() {
        Some(id) => [&[id.to_owned()][..], &plan.args].concat(),
        None => plan.command.argv.clone(),
    };
    ctx.mask(&command_line(&words))
}
