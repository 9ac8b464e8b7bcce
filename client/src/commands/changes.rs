//! `undo`, `redo`, `diff` and `apply`.

use std::io::IsTerminal;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::visible;
use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{Apply, DiffRequest, ListStepsRequest, Redo, Undo, UndoState, UndoStep};

use super::{Invocation, run};
use crate::cli::RunOptions;
use crate::render::{self, Layout, words};
use crate::{screen, table};

/// A step's title is truncated because it can be a whole script.
const MAX_TITLE_BYTES: usize = 100;

pub async fn undo(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    run_change(invocation, Subject::Undo(Undo { id })).await
}

pub async fn redo(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    run_change(invocation, Subject::Redo(Redo { id })).await
}

pub async fn list(invocation: &Invocation) -> Result<u8> {
    let request = ListStepsRequest {
        dir: invocation.dir_string()?,
    };
    let mut client = invocation.connect().await?;
    let reply = client.list_steps(request).await?.into_inner();
    for problem in &reply.problems {
        screen::note(&format!("Skipped: {}.", visible(problem)));
    }
    if invocation.global.json {
        screen::json_line(&reply.steps)?;
    } else if reply.steps.is_empty() {
        screen::note("There is nothing to undo.");
    } else {
        let rows = reply.steps.into_iter().map(row);
        screen::out(table::format_with_heading(["ID", "WHEN", "STATE", "WHAT"], rows))?;
    }
    Ok(exit::DONE)
}

fn row(step: UndoStep) -> [String; 4] {
    let state = step.typed_state();
    let mut title = step.title;
    if title.len() > MAX_TITLE_BYTES {
        title = format!("{}…", &title[..title.floor_char_boundary(MAX_TITLE_BYTES)]);
    }
    if state == UndoState::Lasting {
        title += " (cannot be undone)";
    } else if !step.summary.is_empty() {
        title += &format!(" ({})", step.summary);
    }
    [
        step.id,
        table::local_time(&step.time),
        words::undo_state(state).to_owned(),
        title,
    ]
}

pub async fn apply(invocation: &Invocation, session: Option<String>, only: Vec<String>) -> Result<u8> {
    run_change(invocation, Subject::Apply(Apply { session, only })).await
}

async fn run_change(invocation: &Invocation, subject: Subject) -> Result<u8> {
    let mut renderer = invocation.renderer(Layout::Change);
    let outcome = run::execute(invocation, subject, RunOptions::default(), &mut *renderer).await?;
    Ok(outcome.exit_code)
}

pub async fn diff(invocation: &Invocation, session: Option<String>) -> Result<u8> {
    let request = DiffRequest {
        caller: Some(invocation.caller()?),
        session,
    };
    let mut client = invocation.connect().await?;
    let reply = client.diff(request).await?.into_inner();
    let stdout = std::io::stdout();
    if invocation.global.json {
        screen::json_line(&reply)?;
    } else if reply.diff.is_empty() {
        screen::note("The session has changed nothing.");
    } else if stdout.is_terminal() {
        screen::out(render::diff(&reply.diff, screen::Capabilities::of(&stdout)))?;
    } else {
        // The diff is written unchanged, so that it applies as a patch.
        screen::out(reply.diff)?;
    }
    Ok(exit::DONE)
}
