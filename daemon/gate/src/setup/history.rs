//! Remembers how each step of a setup last ended, so that a later setup can skip what is done.
//!
//! A step has one small file in the state folder. The file's time is when the step ended.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use devhelp_workspace::root::folder_id;
use serde_json::json;

use super::SetupStep;
use crate::context::TurnContext;
use crate::request::Subject;

const PASSED: &str = "passed\n";
const NOT_PASSED: &str = "not passed\n";

#[derive(Clone, Copy)]
pub enum LastRun {
    Never,
    NotPassed,
    Passed(SystemTime),
}

pub fn last_run(ctx: &TurnContext, step: &SetupStep) -> LastRun {
    let path = path_of(ctx, step);
    let Ok(content) = fs::read_to_string(&path) else {
        return LastRun::Never;
    };
    match path.metadata().and_then(|metadata| metadata.modified()) {
        Ok(time) if content == PASSED => LastRun::Passed(time),
        _ => LastRun::NotPassed,
    }
}

/// An error is only logged, since all it costs is that the step runs again.
pub fn save(ctx: &TurnContext, step: &SetupStep, has_passed: bool) {
    // What an engine has says nothing about this machine.
    if ctx.sandbox.engine().is_some() {
        return;
    }
    let path = path_of(ctx, step);
    let content = if has_passed { PASSED } else { NOT_PASSED };
    if let Err(error) = fs::create_dir_all(folder(ctx)).and_then(|()| fs::write(&path, content)) {
        tracing::debug!(%error, "cannot record a setup step");
    }
}

fn folder(ctx: &TurnContext) -> PathBuf {
    ctx.env.home.state_dir.join("setup")
}

fn path_of(ctx: &TurnContext, step: &SetupStep) -> PathBuf {
    let subject = match &step.subject {
        Subject::Task(call) => json!([call.task, call.args]),
        Subject::Command(command) => json!(command),
    };
    // The folder's id tells a new clone from an earlier one at the same path.
    let key = json!([ctx.workspace().key(), folder_id(&ctx.workspace().root), subject]);
    folder(ctx).join(blake3::hash(key.to_string().as_bytes()).to_string())
}
