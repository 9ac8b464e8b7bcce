//! Reads a streamed reply in any protocol, and shows its text as it arrives.

use std::io;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::event::Event;
use devhelp_proto::limits::MIB;
use futures_util::{Stream, StreamExt};
use sse_stream::SseByteStream;
use tokio::time::{Instant, sleep};

use crate::adapters::{Flow, ParsedReply, PendingText, StreamParser};
use crate::error::ModelError;

/// This is far above the longest output that any model can write, including the framing of each event.
const MAX_STREAM_BYTES: usize = 256 * MIB;
/// Text that arrives faster than this is shown in batches. The interval is half a frame at 60 Hz.
const FLUSH_INTERVAL: Duration = Duration::from_millis(8);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Receives the text and the reasoning of a reply as they arrive.
pub trait TextSink {
    fn show(&mut self, event: Event) -> impl Future<Output = Result<()>> + Send;
}

/// The sink for a reply that is not shown.
pub struct Discard;

impl TextSink for Discard {
    async fn show(&mut self, _: Event) -> Result<()> {
        Ok(())
    }
}

/// Fails only if `sink` does. An error of the model or of its connection is returned in [`ParsedReply::stop`].
pub async fn read_reply<E: std::error::Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<Bytes, E>> + Send + Unpin + 'static,
    mut parser: Box<dyn StreamParser>,
    sink: &mut impl TextSink,
) -> Result<ParsedReply> {
    let mut events = SseByteStream::new(limit_size(body));
    let mut pending = PendingText::default();
    let mut next_flush = pin!(sleep(Duration::ZERO));
    let stream_error = loop {
        let next_event = tokio::select! {
            biased;
            () = &mut next_flush, if !pending.is_empty() => {
                flush(&mut pending, sink).await?;
                next_flush.as_mut().reset(Instant::now() + FLUSH_INTERVAL);
                continue;
            }
            next_event = events.next() => next_event,
        };
        let data = match next_event {
            Some(Ok(event)) => event.data.unwrap_or_default(),
            Some(Err(error)) => break Some(ModelError::connection("the reply broke off", &error)),
            None => break None,
        };
        if data.is_empty() {
            continue;
        }
        match parser.feed(&data, &mut pending) {
            Ok(Flow::More) => {}
            Ok(Flow::End) => break None,
            Err(error) => break Some(error),
        }
    };
    flush(&mut pending, sink).await?;

    // A connection goes back to the pool only once its body has been read to the end.
    tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, events.count()));

    let mut reply = parser.finish();
    if let Some(error) = stream_error {
        reply.stop = Err(error);
    }
    Ok(reply)
}

/// Makes `body` fail once it has passed [`MAX_STREAM_BYTES`].
fn limit_size<E: std::error::Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<Bytes, E>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    let mut received_bytes = 0;
    body.map(move |result| {
        let chunk = result.map_err(io::Error::other)?;
        received_bytes += chunk.len();
        if received_bytes > MAX_STREAM_BYTES {
            let message = format!("it is over the limit of {} MiB", MAX_STREAM_BYTES / MIB);
            return Err(io::Error::other(message));
        }
        Ok(chunk)
    })
}

async fn flush(pending: &mut PendingText, sink: &mut impl TextSink) -> Result<()> {
    let PendingText { text, reasoning } = std::mem::take(pending);
    if !reasoning.is_empty() {
        sink.show(Event::Reasoning(reasoning)).await?;
    }
    if !text.is_empty() {
        sink.show(Event::Text(text)).await?;
    }
    Ok(())
}
