//! The listing of a workspace's undo steps.

use std::path::Path;

use anyhow::Result;
use devhelp_proto::v1::{ListStepsReply, ListStepsRequest, UndoStep};
use devhelp_workspace::changes::Entry;
use devhelp_workspace::root::Workspace;

use super::convert::spelling;
use crate::state::Daemon;

pub fn list(daemon: &Daemon, request: ListStepsRequest) -> Result<ListStepsReply> {
    let root = Workspace::at(Path::new(&request.dir))?.root;
    daemon.undo.gather_moved(&root)?;
    let (history, unreadable) = daemon.undo.history(&root);
    Ok(ListStepsReply {
        steps: history.iter().map(step).collect::<Result<_>>()?,
        problems: unreadable.iter().map(|error| format!("{error:#}")).collect(),
    })
}

fn step(entry: &Entry) -> Result<UndoStep> {
    Ok(UndoStep {
        id: entry.id().to_owned(),
        time: devhelp_base::time::format_time(entry.time().try_into()?),
        state: spelling(entry.state()),
        title: entry.title().to_owned(),
        summary: entry.summary().to_owned(),
    })
}
