//! The reply to `ListTasks`, which streams because a first query may download the embedding model.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_proto::v1::{self, Downloading, ListTasksReply, ListTasksRequest};
use devhelp_rank::Progress;
use devhelp_workspace::secrets::{self, Masker};
use devhelp_workspace::tasks::Task;
use futures_util::StreamExt;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use super::convert;
use super::reply::{ReplyStream, blocking, failure};
use crate::state::Daemon;

const MAX_TASKS_PER_REPLY: usize = 250;

struct Listing {
    daemon: Arc<Daemon>,
    caller: Caller,
    query: String,
    masks_secrets: bool,
    replies: UnboundedSender<Result<ListTasksReply, Status>>,
}

pub fn stream(daemon: Arc<Daemon>, request: ListTasksRequest) -> Result<ReplyStream<ListTasksReply>> {
    let (replies, receiver) = unbounded_channel();
    let listing = Listing {
        daemon,
        caller: convert::caller(request.caller)?,
        query: request.query.trim().to_owned(),
        masks_secrets: request.masked,
        replies,
    };
    tokio::spawn(async move {
        tokio::select! {
            last_reply = listing.list() => listing.send(last_reply),
            () = listing.replies.closed() => {}
        }
    });
    Ok(UnboundedReceiverStream::new(receiver).boxed())
}

impl Listing {
    /// Sends any earlier replies, and returns the last one.
    async fn list(&self) -> Result<ListTasksReply> {
        let (config, workspace, index) = self.daemon.index(&self.caller).await?;
        let mut masker = None;
        if self.masks_secrets {
            let caller = self.caller.clone();
            let index = index.clone();
            masker = Some(blocking(&self.daemon, move |_| secrets::build_masker(&caller, &config, &index)).await?);
        }
        let masker = masker.as_ref();

        let mut reply = ListTasksReply {
            problems: index.catalog.problems.clone(),
            ..Default::default()
        };
        mask_all(&mut reply.problems, masker);

        if self.query.is_empty() || index.catalog.tasks.is_empty() {
            // The tasks go in batches, so that the client reads one while the next is made.
            for task in index.catalog.listed() {
                reply.tasks.push(masked_task(task, masker));
                if reply.tasks.len() == MAX_TASKS_PER_REPLY {
                    self.send(Ok(ListTasksReply {
                        tasks: std::mem::take(&mut reply.tasks),
                        ..Default::default()
                    }));
                    tokio::task::yield_now().await;
                }
            }
            return Ok(reply);
        }

        let agents = &*self.daemon.agents;
        let loaded = agents
            .embedder_loader
            .get(agents, &self.caller, &mut DownloadProgress(self))
            .await;
        let ranked = devhelp_rank::rank(&index, loaded.as_ref().ok(), &self.query, &workspace.relative_dir()).await?;
        reply.notice = loaded.err();
        reply.tasks = devhelp_rank::worth_listing(&ranked)
            .map(|task| masked_task(task, masker))
            .collect();
        Ok(reply)
    }

    fn send(&self, reply: Result<ListTasksReply>) {
        // Sending fails only if the client has left.
        let _ = self.replies.send(reply.map_err(|error| failure("ListTasks", &error)));
    }
}

pub fn masked_task(task: &Task, masker: Option<&Masker>) -> v1::Task {
    let mut masked = convert::task(task);
    mask_all(&mut masked.argv, masker);
    mask_all(masked.description.as_mut_slice(), masker);
    mask_all(masked.first_command.as_mut_slice(), masker);
    mask_all(&mut masked.params, masker);
    masked
}

pub fn mask_all(texts: &mut [String], masker: Option<&Masker>) {
    let Some(masker) = masker else { return };
    for text in texts {
        *text = masker.mask(text);
    }
}

struct DownloadProgress<'a>(&'a Listing);

impl Progress for DownloadProgress<'_> {
    async fn report(&mut self, done: u64, total: u64) {
        self.0.send(Ok(ListTasksReply {
            downloading: Some(Downloading { done, total }),
            ..Default::default()
        }));
    }
}
