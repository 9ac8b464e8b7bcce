//! Reads a streamed reply, whichever protocol it is in.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::event::Event;
use devhelp_proto::limits::MIB;
use futures_util::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, sleep};

use super::error::ModelError;
use super::{Block, Stop, Usage};

/// Far above the longest output that any model can write, with the framing around each piece.
const LARGEST_STREAM: usize = 256 * MIB;
/// Pieces that follow each other faster than this are shown together. It is half a frame.
const BATCH_TIME: Duration = Duration::from_millis(8);

/// What has arrived and is not shown yet.
#[derive(Default)]
pub struct Unshown {
    pub text: String,
    pub reasoning: String,
}

pub struct Reading {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// What a gateway says that it charged, in US dollars.
    pub cost: Option<f64>,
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
            return Err(std::io::Error::other(format!(
                "it is over the limit of {} MiB",
                LARGEST_STREAM / MIB
            )));
        }
        Ok(chunk)
    }));
    let mut unshown = Unshown::default();
    let mut next_showing = pin!(sleep(Duration::ZERO));
    let fault = loop {
        let event = tokio::select! {
            biased;
            () = &mut next_showing, if !unshown.text.is_empty() || !unshown.reasoning.is_empty() => {
                show(&mut unshown, viewer).await?;
                next_showing.as_mut().reset(Instant::now() + BATCH_TIME);
                continue;
            }
            event = events.next() => event,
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
    tokio::spawn(tokio::time::timeout(Duration::from_secs(2), events.count()));
    let mut reading = assembler.finish();
    if let Some(fault) = fault {
        reading.stop = Err(fault);
    }
    Ok(reading)
}

async fn show(unshown: &mut Unshown, viewer: &mut impl Viewer) -> Result<()> {
    if !unshown.reasoning.is_empty() {
        viewer
            .show(Event::Reasoning(std::mem::take(&mut unshown.reasoning)))
            .await?;
    }
    if !unshown.text.is_empty() {
        viewer.show(Event::Text(std::mem::take(&mut unshown.text))).await?;
    }
    Ok(())
}

/// How a reply that was neither cut off nor refused ended: servers often say `stop` with calls present.
pub fn finished(blocks: &[Block]) -> Stop {
    if blocks.iter().any(|block| block.call().is_some()) {
        Stop::Calls
    } else {
        Stop::Done
    }
}

pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// OpenAI's two protocols differ only in their words for `input` and `output`.
pub fn usage_of(usage: &Value, input: &str, output: &str) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let details = &usage[format!("{input}_tokens_details")];
    let input = count(&usage[format!("{input}_tokens")]);
    Usage {
        input,
        cache_read: count(&details["cached_tokens"]),
        cache_write: count(&details["cache_write_tokens"]).max(count(&usage["cache_creation_input_tokens"])),
        // Gemini counts its reasoning in the total alone.
        output: count(&usage[format!("{output}_tokens")]).max(count(&usage["total_tokens"]).saturating_sub(input)),
    }
}

/// What a gateway charged, and what its upstream did where the user brought that key.
pub fn cost_of(usage: &Value) -> Option<f64> {
    let upstream = usage["cost_details"]["upstream_inference_cost"]
        .as_f64()
        .filter(|_| usage["is_byok"] == true);
    Some(usage["cost"].as_f64()? + upstream.unwrap_or(0.0))
}
