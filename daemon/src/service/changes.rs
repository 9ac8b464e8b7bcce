//! The calls that show changes: a workspace's undo steps, and what a session holds back.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::v1::{DiffReply, DiffRequest, ListStepsReply, ListStepsRequest};
use devhelp_workspace::root::Workspace;

use super::convert;
use super::reply::blocking;
use crate::session::{self, Holder};
use crate::state::Daemon;

pub async fn list_steps(daemon: &Arc<Daemon>, request: ListStepsRequest) -> Result<ListStepsReply> {
    blocking(daemon, move |daemon| {
        let root = Workspace::at(Path::new(&request.dir))?.root;
        daemon.undo.adopt_moved_steps(&root)?;
        let (history, unreadable) = daemon.undo.history(&root);
        Ok(ListStepsReply {
            steps: history.iter().map(convert::undo_step).collect::<Result<_>>()?,
            problems: unreadable.iter().map(|error| format!("{error:#}")).collect(),
        })
    })
    .await
}

pub async fn diff(daemon: &Arc<Daemon>, request: DiffRequest) -> Result<DiffReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let workspace = env.workspace().clone();
    let holder = blocking(daemon, move |daemon| {
        session::idle_holder(daemon, request.session.as_deref(), &workspace)
    })
    .await?;
    let diff = match holder {
        Holder::Scratch(id) => devhelp_gate::diff_scratch(&daemon.gate, &env, &id).await?,
        Holder::Draft(id) => {
            let _reservation = daemon.turns.reserve(&id)?;
            devhelp_gate::diff_draft(&daemon.gate, &env, &id)?
        }
    };
    Ok(DiffReply { diff })
}
