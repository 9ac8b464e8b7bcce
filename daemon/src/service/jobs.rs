//! The calls about background jobs.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_gate::Job;
use devhelp_proto::error::RequestError;
use devhelp_proto::exit::BadInput;
use devhelp_proto::v1::{self, JobRequest, ListJobsReply, Output, OutputStream};
use devhelp_workspace::root::Workspace;
use futures_util::StreamExt;

use super::convert;
use super::reply::{ReplyStream, blocking};
use crate::state::Daemon;

pub fn list(daemon: &Daemon) -> ListJobsReply {
    let jobs = daemon.gate.jobs().all();
    ListJobsReply {
        jobs: jobs.iter().map(|job| convert::job(job)).collect(),
    }
}

pub async fn read(daemon: &Arc<Daemon>, request: JobRequest) -> Result<ReplyStream<Output>> {
    let job = find(daemon, request.id, request.dir).await?;
    let log = job.read(request.follow);
    Ok(log.map(|data| Ok(Output::new(OutputStream::Stdout, data))).boxed())
}

pub async fn stop(daemon: &Arc<Daemon>, request: JobRequest) -> Result<v1::Job> {
    let job = find(daemon, request.id, request.dir).await?;
    job.stop().await;
    Ok(convert::job(&job))
}

/// Returns the job with this id, or else the latest one of the workspace at `dir`.
async fn find(daemon: &Arc<Daemon>, id: Option<String>, dir: String) -> Result<Arc<Job>> {
    blocking(daemon, move |daemon| {
        let workspace_key = match id {
            Some(_) => None,
            None => Some(Workspace::at(Path::new(&dir))?.key()),
        };
        let found = daemon.gate.jobs().find(id.as_deref(), workspace_key.as_deref());
        found.map_err(|BadInput(message)| RequestError::NotFound(message).into())
    })
    .await
}
