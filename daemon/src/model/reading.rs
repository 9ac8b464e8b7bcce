//! Reads a streamed reply, whichever protocol it is in.

use anyhow::Result;
use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt};
use sse_stream::SseByteStream;

use super::error::ModelError;
use super::{Block, Stop, Usage};
use crate::event::Event;
use devhelp_proto::limits::MIB;

/// Far above the longest output that any model can write, with the framing around each piece.
const LARGEST_STREAM: usize = 256 * MIB;
/// Pieces that arrive together are shown together, up to this size.
const LARGEST_BATCH: usize = 32 << 10;

/// What has arrived and is not shown yet.
#[derive(Default)]
pub struct Unshown {
    pub text: String,
    pub reasoning: String,
}

pub struct Reading {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    pub stop: Result<Stop, ModelError>,
}

#[derive(PartialEq, Eq)]
pub enum Flow {
    More,
    End,
}

pub trait Assembler: Send {
    /// Takes the `data` of one event.
    fn feed(&mut self, data: &str, unshown: &mut Unshown) -> Result<Flow, ModelError>;
    fn finish(self: Box<Self>) -> Reading;
}

pub trait Viewer {
    fn show(&mut self, event: Event) -> impl Future<Output = Result<()>> + Send;
}

/// The outer error is devhelp's own; a fault of the model or its connection is in the reading.
pub async fn read<E: std::error::Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<Bytes, E>> + Send + Unpin + 'static,
    mut assembler: Box<dyn Assembler>,
    viewer: &mut impl Viewer,
) -> Result<Reading> {
    let mut received = 0;
    let mut events = SseByteStream::new(body.map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        received += chunk.len();
        if received > LARGEST_STREAM {
            return Err(std::io::Error::other(format!("it is over the limit of {} MiB", LARGEST_STREAM / MIB)));
        }
        Ok(chunk)
    }));
    let mut unshown = Unshown::default();
    let fault = loop {
        let is_full = unshown.text.len() + unshown.reasoning.len() >= LARGEST_BATCH;
        let event = match (!is_full).then(|| events.next().now_or_never()).flatten() {
            Some(ready) => ready,
            None => {
                show(&mut unshown, viewer).await?;
                events.next().await
            }
        };
        let flow = match event {
            Some(Ok(event)) => match event.data.filter(|data| !data.is_empty()) {
                Some(data) => assembler.feed(&data, &mut unshown),
                None => Ok(Flow::More),
            },
            Some(Err(error)) => Err(ModelError::connection("the reply broke off", &error)),
            None => Ok(Flow::End),
        };
        if flow != Ok(Flow::More) {
            break flow.err();
        }
    };
    show(&mut unshown, viewer).await?;
    // A connection goes back to the pool only once its body has been read to the end.
    tokio::spawn(tokio::time::timeout(std::time::Duration::from_secs(2), events.count()));
    let mut reading = assembler.finish();
    if let Some(fault) = fault {
        reading.stop = Err(fault);
    }
    Ok(reading)
}

async fn show(unshown: &mut Unshown, viewer: &mut impl Viewer) -> Result<()> {
    if !unshown.reasoning.is_empty() {
        viewer.show(Event::Reasoning(std::mem::take(&mut unshown.reasoning))).await?;
    }
    if !unshown.text.is_empty() {
        viewer.show(Event::Text(std::mem::take(&mut unshown.text))).await?;
    }
    Ok(())
}

/// How a reply that was neither cut off nor refused ended: servers often say `stop` with calls present.
pub fn finished(blocks: &[Block]) -> Stop {
    if blocks.iter().any(|block| block.call().is_some()) { Stop::Calls } else { Stop::Done }
}
