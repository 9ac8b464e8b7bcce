//! The calls that list, copy and remove stored sessions.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::v1::{
    ForkReply, ForkRequest, ListSessionsReply, ListSessionsRequest, RemoveReply, RemoveRequest, Session,
};

use super::convert;
use super::reply::blocking;
use crate::session;
use crate::state::Daemon;

pub async fn list(daemon: &Arc<Daemon>, request: ListSessionsRequest) -> Result<ListSessionsReply> {
    let limit = convert::row_limit(request.limit);
    let sessions = blocking(daemon, move |daemon| {
        let mut sessions = match request.query.trim() {
            "" => newest(daemon, limit)?,
            query => search(daemon, query, limit)?,
        };
        for session in &mut sessions {
            session.has_draft = daemon.sandboxes.drafts().of(&session.id).has_waiting();
        }
        Ok(sessions)
    })
    .await?;
    Ok(ListSessionsReply { sessions })
}

fn newest(daemon: &Daemon, limit: u32) -> Result<Vec<Session>> {
    let rows = daemon.store.sessions(limit)?;
    Ok(rows.into_iter().map(convert::session).collect())
}

fn search(daemon: &Daemon, query: &str, limit: u32) -> Result<Vec<Session>> {
    let matches = daemon.store.search(query, limit)?;
    let sessions = matches.into_iter().map(|(row, excerpt)| Session {
        excerpt: Some(excerpt),
        ..convert::session(row)
    });
    Ok(sessions.collect())
}

pub async fn fork(daemon: &Arc<Daemon>, request: ForkRequest) -> Result<ForkReply> {
    blocking(daemon, move |daemon| {
        let original = session::find(&daemon.store, request.session.as_deref(), Path::new(&request.dir))?;
        let id = session::fork(daemon, &original.id, request.id)?;
        Ok(ForkReply { id })
    })
    .await
}

pub async fn remove(daemon: &Arc<Daemon>, request: RemoveRequest) -> Result<RemoveReply> {
    blocking(daemon, move |daemon| {
        // Every session is checked first, so that a mistyped or busy one removes nothing.
        for id in &request.sessions {
            session::find(&daemon.store, Some(id), Path::new(""))?;
            daemon.turns.while_idle(id, || Ok(()))?;
        }
        for id in &request.sessions {
            session::remove(daemon, id)?;
        }
        daemon.store.wipe_deleted()?;
        Ok(RemoveReply {})
    })
    .await
}
