//! What only the copy tier needs around a run: which builds stay in place, the wait for the copy, and what stays in it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use devhelp_sandbox::process::Launch;
use devhelp_sandbox::working_copy::{Invocation, Lifetime, WorkingCopy};
use devhelp_sandbox::{Permissions, Tier};
use devhelp_workspace::changes::listed;
use devhelp_workspace::changes::twin::Progress;
use devhelp_workspace::folders::Folder;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::build_tools;
use super::terminal::has_any_word;
use crate::context::TurnContext;
use crate::draft;
use crate::plan::Plan;

/// A copy that is quicker than this is not mentioned.
const FIRST_NOTICE_AFTER: Duration = Duration::from_secs(1);
const NOTICE_INTERVAL: Duration = Duration::from_secs(5);
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Why a workspace's CMake or Meson build is the copy's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MoveReason {
    /// A task had to write beside the build folder.
    Configured,
    /// The user has set options that their own folder lacks.
    NewOptions,
}

/// Whether a task is to run on the real files, where it can write only its build folders. That is the stricter sandbox,
/// so a wrong guess costs a second run on the copy, and never a file.
pub fn builds_in_place(ctx: &TurnContext, plan: &Plan, permissions: Permissions) -> bool {
    // A setup's steps get the network whether or not they need it.
    let may_install = permissions.network && ctx.setup_step.is_none();
    is_users_build(ctx, plan)
        && !may_install
        && build_tools::mentions_build_tool(plan)
        && !has_moved_to_copy(ctx, plan)
        && !would_test_old_programs(ctx, plan)
}

/// Of these tools, only CTest runs programs without building them.
fn would_test_old_programs(ctx: &TurnContext, plan: &Plan) -> bool {
    build_tools::mentions(plan, &["ctest"])
        && build_tools::folders_built(plan).is_empty()
        && !block_in_place(|| ctx.gate.sandboxes.outdated_programs(&plan.index.root).list()).is_empty()
}

/// Whether what the command builds is meant for the user's own folders.
fn is_users_build(ctx: &TurnContext, plan: &Plan) -> bool {
    if ctx.sandbox.tier != Tier::Copy {
        return false;
    }
    let sees_only_real_files = ctx.sandbox.lifetime() == Lifetime::Command && !draft::is_open(ctx);
    let may_leave_output = ctx.replay.is_none() && !ctx.is_planning() && !plan.is_model_authored(&ctx.actor);
    (plan.task.is_some() || ctx.setup_step.is_some() || is_plain_build(plan))
        && sees_only_real_files
        && may_leave_output
        && !build_tools::may_change_sources(plan)
}

/// Whether the command is a build tool by itself, in a folder that it shares with the tasks.
fn is_plain_build(plan: &Plan) -> bool {
    let is_in_build_dir = |folder: &Path| plan.index.build_dirs.iter().any(|dir| folder.starts_with(dir));
    build_tools::direct_call(plan).is_some_and(|call| is_in_build_dir(&call.folder))
}

/// Whether the workspace's CMake or Meson build is the copy's, and no longer the user's.
pub fn has_moved_to_copy(ctx: &TurnContext, plan: &Plan) -> bool {
    let Some(&reason) = ctx.gate.built_on_copy.lock().get(&plan.index.root) else {
        return false;
    };
    reason == MoveReason::NewOptions || !builds_configured_folder(plan)
}

/// Whether the command is a build by itself in a folder of the user's that needs nothing from the copy's.
fn builds_configured_folder(plan: &Plan) -> bool {
    let is_configured = |folder: &Path| {
        ["Makefile", "build.ninja"]
            .iter()
            .any(|name| folder.join(name).exists())
    };
    plan.task.is_none()
        && build_tools::direct_call(plan).is_some_and(|call| call.builds_all && is_configured(&call.folder))
}

/// CMake configures, builds and tests in separate tasks. Once one of them has had to use the copy, the next must too, or
/// it would test the old build. Cargo builds whatever it is to run.
pub fn note_build(ctx: &TurnContext, plan: &Plan, copy: &dyn WorkingCopy) {
    let Some(exported) = copy.left_behind() else { return };
    let has_users_options = exported.has_new_options && !ctx.actor.is_llm() && ctx.replay.is_none();
    let root = plan.index.root.clone();
    if has_users_options {
        ctx.gate.built_on_copy.lock().insert(root, MoveReason::NewOptions);
    } else if exported.has_configured_build && is_users_build(ctx, plan) && !only_tests(plan) {
        ctx.gate
            .built_on_copy
            .lock()
            .entry(root)
            .or_insert(MoveReason::Configured);
    }
}

/// CTest writes its logs in the build folder, and builds nothing.
fn only_tests(plan: &Plan) -> bool {
    build_tools::mentions(plan, &["ctest"]) && !build_tools::mentions(plan, &["cmake", "ninja"])
}

/// Call this once a command has passed on the real files.
pub fn note_pass_in_place(ctx: &TurnContext, plan: &Plan) {
    if ctx.sandbox.tier != Tier::Copy || !build_tools::mentions_build_tool(plan) {
        return;
    }
    block_in_place(|| {
        let outdated = ctx.gate.sandboxes.outdated_programs(&plan.index.root);
        build_tools::folders_built(plan)
            .iter()
            .for_each(|folder| outdated.clear(folder));
    });
}

/// `uv run` takes a copied project for a changed one, and would build it again for each command.
pub fn spare_uv_a_rebuild(command: &mut Invocation, plan: &Plan, ctx: &TurnContext, permissions: Permissions) {
    let script = command.script.as_ref().map_or("", |script| &script.content);
    let code = plan.task.as_ref().map_or("", |task| task.code());
    let words = format!("{} {script} {code}", command.argv.join(" "));
    let may_install = permissions.installs || has_any_word(&words, &["add", "remove", "extra", "extras", "group"]);
    let mut dirs = command
        .dir
        .ancestors()
        .take_while(|dir| dir.starts_with(&plan.index.root));
    if !may_install && dirs.any(|dir| ctx.env.view.tree.is_file(&dir.join(".venv/pyvenv.cfg"))) {
        command.env.insert("UV_NO_SYNC".to_owned(), Some("1".to_owned()));
    }
}

/// Brings the copy up to date. If that takes a while, the user is told how far it is, and can cancel it.
pub fn fill(ctx: &TurnContext, plan: &Plan, copy: &mut dyn WorkingCopy, launch: &mut Launch) -> Result<()> {
    let progress = &Progress::default();
    let (done, is_done) = mpsc::channel::<()>();
    block_in_place(|| {
        std::thread::scope(|scope| {
            scope.spawn(move || {
                copy.fill(&plan.index, launch, progress);
                drop(done);
            });
            let told = follow(ctx, progress, &is_done);
            progress.should_stop.fetch_or(told.is_err(), Ordering::Relaxed);
            told
        })
    })
}

fn follow(ctx: &TurnContext, progress: &Progress, is_done: &mpsc::Receiver<()>) -> Result<()> {
    let mut until_notice = FIRST_NOTICE_AFTER;
    while is_done.recv_timeout(CANCEL_CHECK_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        progress.should_stop.store(ctx.cancel.is_cancelled(), Ordering::Relaxed);
        until_notice = until_notice.saturating_sub(CANCEL_CHECK_INTERVAL);
        if until_notice.is_zero() {
            until_notice = NOTICE_INTERVAL;
            let files = progress.files.load(Ordering::Relaxed);
            let mib = progress.bytes.load(Ordering::Relaxed) >> 20;
            let notice = match (files, ctx.sandbox.engine()) {
                (0, _) if mib == 0 => "Comparing the workspace with devhelp's copy of it.".to_owned(),
                (_, Some(engine)) => format!("Sending the workspace to {engine}: {files} files and {mib} MiB so far."),
                (_, None) => format!("Copying the workspace: {files} files and {mib} MiB so far."),
            };
            Handle::current().block_on(ctx.notice(notice))?;
        }
    }
    Ok(())
}

/// What the user and the model must know about what is built in the copy. `failure` is the output of a command that failed.
pub fn notes(ctx: &TurnContext, plan: &Plan, copy: &dyn WorkingCopy, failure: Option<&str>) -> Vec<String> {
    let Some(exported) = copy.left_behind() else {
        return Vec::new();
    };
    let mut notes = Vec::new();
    if !exported.kept_back.is_empty() && !only_tests(plan) && ctx.progress.is_first_build_on_copy() {
        let advice = if ctx.actor.is_llm() {
            ""
        } else {
            " To have it in your own folder, add `--escalate unconfined`."
        };
        notes.push(format!(
            "What it did in {} stays in devhelp's copy, since a build is tied to its path.{advice}",
            listed(&ctx.relative_paths(&exported.kept_back))
        ));
    }
    if exported.has_new_options && plan.task.is_none() {
        let limit = if ctx.actor.is_llm() {
            "A task does not see options that you set there, so build and test with exec too."
        } else {
            "Options that it set there last until the copy's build starts again from yours, as after a no or a restart."
        };
        notes.push(limit.to_owned());
    }
    let is_named = |program: &&PathBuf| {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        failure.is_some_and(|output| output.contains(&*name) || plan.command.argv[0].ends_with(&*name))
    };
    let missed: Vec<PathBuf> = exported.missing_programs.iter().filter(is_named).cloned().collect();
    if !missed.is_empty() {
        notes.push(format!(
            "Build first. devhelp's copy no longer has its build of {}, and yours may be older.",
            listed(&ctx.relative_paths(&missed))
        ));
    }
    let is_in_tool_folder = |file: &Path| {
        let mut dirs = file
            .strip_prefix(&ctx.workspace().root)
            .ok()
            .and_then(Path::parent)
            .into_iter()
            .flatten();
        dirs.any(|name| name.as_encoded_bytes().starts_with(b".") || Folder::named(name) == Some(Folder::Dependencies))
    };
    let naming_twin = exported.naming_twin.iter().filter(|file| !is_in_tool_folder(file));
    let files: Vec<PathBuf> = naming_twin.cloned().collect();
    if !files.is_empty() {
        notes.push(format!(
            "With the path of devhelp's copy inside, and so dated for your next build to make again: {}.",
            listed(&ctx.relative_paths(&files))
        ));
    }
    notes
}
