//! Sends an HTTP request and receives its response, on a thread that does nothing else.
//!
//! hyper delivers a body one chunk at a time, and passing a chunk between threads costs more than parsing it. So the
//! connection and its reader share one thread, and the rest of the daemon gets the chunks in batches.

use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

const MAX_BATCH_BYTES: usize = 32 << 10;
const MAX_QUEUED_BATCHES: usize = 4;

static NETWORK_RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("the system has room for a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: ReceiverStream<reqwest::Result<Bytes>>,
}

pub enum SendError {
    /// The server could not be reached, or sent no response.
    Network(reqwest::Error),
    /// The task on the network thread panicked.
    Task(JoinError),
}

/// Sends `request`. Dropping the future, or later the response's body, cancels the request.
pub async fn send(request: RequestBuilder) -> Result<Response, SendError> {
    let task = AbortOnDropHandle::new(NETWORK_RUNTIME.spawn(send_on_network_thread(request)));
    task.await.map_err(SendError::Task)?.map_err(SendError::Network)
}

async fn send_on_network_thread(request: RequestBuilder) -> reqwest::Result<Response> {
    let mut response = request.send().await?;
    let status = response.status();
    let headers = std::mem::take(response.headers_mut());

    let (sender, receiver) = mpsc::channel(MAX_QUEUED_BATCHES);
    tokio::spawn(forward_body(response, sender));
    Ok(Response {
        status,
        headers,
        body: ReceiverStream::new(receiver),
    })
}

/// Forwards the chunks that have already arrived as one batch, and never holds a batch back to wait for more.
async fn forward_body(mut response: reqwest::Response, batches: mpsc::Sender<reqwest::Result<Bytes>>) {
    let mut batch = BytesMut::new();
    // This is set when the body has ended, cleanly or with an error.
    let mut end: Option<reqwest::Result<()>> = None;
    while end.is_none() {
        let should_send = tokio::select! {
            biased;
            next_chunk = response.chunk() => {
                match next_chunk {
                    Ok(Some(chunk)) => batch.extend_from_slice(&chunk),
                    Ok(None) => end = Some(Ok(())),
                    Err(error) => end = Some(Err(error)),
                }
                end.is_some() || batch.len() >= MAX_BATCH_BYTES
            }
            // The yield returns once the connection's own task has nothing more to deliver.
            () = tokio::task::yield_now(), if !batch.is_empty() => true,
            () = batches.closed(), if batch.is_empty() => return,
        };
        if should_send && batches.send(Ok(batch.split().freeze())).await.is_err() {
            return;
        }
    }
    if let Some(Err(error)) = end {
        let _ = batches.send(Err(error)).await;
    }
}
