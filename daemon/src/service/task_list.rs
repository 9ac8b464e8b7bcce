//! The reply to `ListTasks`, which streams because a first query may download the embedding model.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_proto::v1::{Downloading, ListTasksReply};
use devhelp_rank::Progress;
use devhelp_workspace::secrets;
use futures_util::Stream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use super::convert;
use crate::state::Daemon;

const TASKS_IN_A_REPLY: usize = 250;

type Replies = UnboundedSender<Result<ListTasksReply, Status>>;

pub fn stream(
    daemon: Arc<Daemon>,
    caller: Caller,
    query: String,
    is_masked: bool,
) -> impl Stream<Item = Result<ListTasksReply, Status>> {
    let (replies, receiver) = unbounded_channel();
    tokio::spawn(async move {
        let progress = replies.clone();
        tokio::select! {
            listed = list(&daemon, &caller, query.trim(), is_masked, &progress) => drop(replies.send(listed.map_err(convert::status))),
            () = replies.closed() => {}
        }
    });
    UnboundedReceiverStream::new(receiver)
}

async fn list(
    daemon: &Daemon,
    caller: &Caller,
    query: &str,
    is_masked: bool,
    progress: &Replies,
) -> Result<ListTasksReply> {
    let (config, workspace, index) = daemon.index(caller).await?;
    let masker = is_masked
        .then(|| secrets::gather(caller, &config, &index))
        .transpose()?;
    let mask = |text: &mut String| masker.iter().for_each(|masker| *text = masker.mask(text));
    let convert = |task| {
        let mut task = convert::task(task);
        task.argv
            .iter_mut()
            .chain(&mut task.description)
            .chain(&mut task.params)
            .for_each(mask);
        task
    };
    let mut reply = ListTasksReply {
        problems: index.catalog.problems.clone(),
        ..Default::default()
    };
    reply.problems.iter_mut().for_each(mask);
    if query.is_empty() || index.catalog.tasks.is_empty() {
        // In parts, so that the client reads one while the next is made.
        for task in index.catalog.listed() {
            reply.tasks.push(convert(task));
            if reply.tasks.len() == TASKS_IN_A_REPLY {
                let _ = progress.send(Ok(ListTasksReply {
                    tasks: std::mem::take(&mut reply.tasks),
                    ..Default::default()
                }));
                tokio::task::yield_now().await;
            }
        }
        return Ok(reply);
    }
    let embedder = daemon
        .agents
        .embedders
        .get(&*daemon.agents, caller, &mut DownloadProgress(progress))
        .await
        .map_err(|notice| reply.notice = Some(notice))
        .ok();
    let ranked = devhelp_rank::rank(&index, embedder.as_ref(), query, &workspace.here()).await?;
    reply.tasks = devhelp_rank::worth_listing(&ranked).map(convert).collect();
    Ok(reply)
}

struct DownloadProgress<'a>(&'a Replies);

impl Progress for DownloadProgress<'_> {
    async fn report(&mut self, done: u64, total: u64) {
        let _ = self.0.send(Ok(ListTasksReply {
            downloading: Some(Downloading { done, total }),
            ..Default::default()
        }));
    }
}
