//! Sends a request and reads its response, on a thread that does nothing else.
//!
//! hyper hands over a body one chunk at a time. Between threads, that costs more than parsing the chunk does.

use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response, StatusCode};
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

const LARGEST_BATCH: usize = 32 << 10;

static NETWORK: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("the system has room for a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: ReceiverStream<reqwest::Result<Bytes>>,
}

/// Dropping the future or the body ends the request.
pub async fn send(request: RequestBuilder) -> anyhow::Result<reqwest::Result<Answer>> {
    let sending = NETWORK.spawn(async move {
        let (mut response, (batches, body)) = (request.send().await?, mpsc::channel(4));
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        tokio::spawn(pass_on(response, batches));
        Ok(Answer {
            status,
            headers,
            body: ReceiverStream::new(body),
        })
    });
    Ok(AbortOnDropHandle::new(sending).await?)
}

/// Whatever has arrived goes at once, in one piece.
async fn pass_on(mut response: Response, batches: mpsc::Sender<reqwest::Result<Bytes>>) {
    let (mut batch, mut end) = (BytesMut::new(), None);
    while end.is_none() {
        let is_due = tokio::select! {
            biased;
            chunk = response.chunk() => {
                match chunk {
                    Ok(Some(chunk)) => batch.extend_from_slice(&chunk),
                    last => end = Some(last),
                }
                end.is_some() || batch.len() >= LARGEST_BATCH
            }
            // This returns once the connection's own task has nothing more to do.
            () = tokio::task::yield_now(), if !batch.is_empty() => true,
            () = batches.closed(), if batch.is_empty() => return,
        };
        if is_due && batches.send(Ok(batch.split().freeze())).await.is_err() {
            return;
        }
    }
    if let Some(Err(fault)) = end {
        let _ = batches.send(Err(fault)).await;
    }
}
