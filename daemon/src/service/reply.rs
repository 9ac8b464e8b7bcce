//! Turns a handler's result into a gRPC reply, and keeps blocking work off the async workers.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_proto::error::RequestError;
use devhelp_proto::{error, v1};
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use tonic::{Response, Status};

use super::convert;
use crate::active::Unavailable;
use crate::state::Daemon;

pub type Reply<T> = Result<Response<T>, Status>;
pub type ReplyStream<T> = BoxStream<'static, Result<T, Status>>;

pub fn reply<T>(rpc: &str, result: Result<T>) -> Reply<T> {
    result.map(Response::new).map_err(|error| failure(rpc, &error))
}

/// Logs a failed call and returns its status. The message is not logged, because it can quote the request.
pub fn failure(rpc: &str, error: &anyhow::Error) -> Status {
    if error.is::<Unavailable>() {
        return failure(rpc, &RequestError::Busy(format!("{error:#}")).into());
    }
    tracing::debug!(rpc, kind = ?error::kind_of(error), "a call failed");
    error::to_status(error)
}

pub fn event_stream(
    rpc: &'static str,
    events: impl Stream<Item = Result<(u64, Event)>> + Send + 'static,
) -> ReplyStream<v1::Event> {
    let replies = events.map(move |item| match item {
        Ok((seq, event)) => Ok(convert::event(seq, event)),
        Err(error) => Err(failure(rpc, &error)),
    });
    replies.boxed()
}

/// Runs work that uses the disk or the store on a thread where it may block.
pub async fn blocking<T: Send + 'static>(
    daemon: &Arc<Daemon>,
    work: impl FnOnce(&Daemon) -> Result<T> + Send + 'static,
) -> Result<T> {
    let daemon = daemon.clone();
    tokio::task::spawn_blocking(move || work(&daemon)).await?
}
