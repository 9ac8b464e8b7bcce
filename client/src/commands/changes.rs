//! `undo`, `diff` and `apply`.

use std::io::IsTerminal;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{Apply, DiffRequest, Undo};

use super::{Invocation, run};
use crate::cli::Consent;
use crate::render::{self, Layout};
use crate::screen;

pub async fn undo(invocation: &Invocation) -> Result<u8> {
    change(invocation, Subject::Undo(Undo {})).await
}

pub async fn apply(invocation: &Invocation, session: Option<String>) -> Result<u8> {
    change(invocation, Subject::Apply(Apply { session })).await
}

async fn change(invocation: &Invocation, subject: Subject) -> Result<u8> {
    let mut renderer = render::choose(invocation.global.json, Layout::Change);
    Ok(run::run(invocation, subject, Consent::default(), &mut *renderer).await?.0)
}

pub async fn diff(invocation: &Invocation, session: Option<String>) -> Result<u8> {
    let request = DiffRequest { caller: invocation.caller(None)?, session };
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
