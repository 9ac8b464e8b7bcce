//! `undo`, `redo`, `diff` and `apply`.

use std::io::IsTerminal;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::visible;
use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{Apply, DiffRequest, ListStepsRequest, Redo, Undo, UndoStep};

use super::{Invocation, run};
use crate::cli::Consent;
use crate::render::{self, Layout};
use crate::{screen, table};

/// A title can be a whole script.
const MAX_TITLE_LEN: usize = 100;

pub async fn undo(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    change(invocation, Subject::Undo(Undo { id })).await
}

pub async fn redo(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    change(invocation, Subject::Redo(Redo { id })).await
}

pub async fn list(invocation: &Invocation) -> Result<u8> {
    let request = ListStepsRequest {
        dir: invocation.dir_text()?,
    };
    let reply = invocation.client().await?.list_steps(request).await?.into_inner();
    for problem in &reply.problems {
        screen::note(&format!("Skipped: {}.", visible(problem)));
    }
    if invocation.global.json {
        screen::json_line(&reply.steps)?;
    } else if reply.steps.is_empty() {
        screen::note("There is nothing to undo.");
    } else {
        let heading = ["ID", "WHEN", "STATE", "WHAT"].map(str::to_owned);
        screen::out(table::format(
            [heading].into_iter().chain(reply.steps.into_iter().map(row)),
        ))?;
    }
    Ok(exit::DONE)
}

fn row(step: UndoStep) -> [String; 4] {
    let mut what = step.title;
    if what.len() > MAX_TITLE_LEN {
        what = format!("{}…", &what[..what.floor_char_boundary(MAX_TITLE_LEN)]);
    }
    if step.state == "lasting" {
        what += " (cannot be undone)";
    } else if !step.summary.is_empty() {
        what += &format!(" ({})", step.summary);
    }
    [
        step.id,
        table::local_time(&step.time),
        step.state.replace('_', " "),
        what,
    ]
}

pub async fn apply(invocation: &Invocation, session: Option<String>) -> Result<u8> {
    change(invocation, Subject::Apply(Apply { session })).await
}

async fn change(invocation: &Invocation, subject: Subject) -> Result<u8> {
    let mut renderer = render::choose(invocation.global.json, Layout::Change);
    Ok(run::run(invocation, subject, Consent::default(), &mut *renderer)
        .await?
        .0)
}

pub async fn diff(invocation: &Invocation, session: Option<String>) -> Result<u8> {
    let request = DiffRequest {
        caller: invocation.caller(None)?,
        session,
    };
    let reply = invocation.client().await?.diff(request).await?.into_inner();
    let stdout = std::io::stdout();
    if invocation.global.json {
        screen::json_line(&reply)?;
    } else if reply.diff.is_empty() {
        screen::note("The session has changed nothing.");
    } else if stdout.is_terminal() {
        screen::out(render::diff(&reply.diff, screen::Look::of(&stdout)))?;
    } else {
        // Exact, so that it applies as a patch.
        screen::out(reply.diff)?;
    }
    Ok(exit::DONE)
}
