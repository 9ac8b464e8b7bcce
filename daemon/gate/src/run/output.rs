//! Where a command's output goes: raw to a direct run, or masked and capped to a session and its model.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use devhelp_base::event::{Event, Stream};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::limits::MIB;
use devhelp_proto::text::grouped;
use devhelp_sandbox::process::OutputSink;
use devhelp_sandbox::terminals::Terminal;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::secrets::StreamMask;
use tokio::sync::watch;

use super::server::{SEARCHED_BYTES, Sighting, address_in};
use crate::context::TurnContext;
use crate::refresh::MaskRefresher;

/// Names a command's stored output by its first event, where a path could stand.
pub const OUTPUT_PREFIX: &str = "output:";
const HEAD_FOR_MODEL: usize = 4 << 10;
const TAIL: usize = 12 << 10;
/// What a session stores of one command: a burst, then a steady rate, up to a total.
const BURST: f64 = 2.0 * MIB as f64;
const BYTES_PER_SECOND: f64 = 0.5 * MIB as f64;
const MOST_STORED: u64 = 32 * MIB as u64;

pub struct Output<'a> {
    ctx: &'a TurnContext,
    terminal: Option<Arc<Terminal>>,
    sighting: watch::Sender<Option<String>>,
    masks: [StreamMask; 3],
    refresher: MaskRefresher,
    /// The stream whose mask holds the end of a flood.
    skipping: Option<Stream>,
    first_seq: Option<u64>,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    stored: u64,
    allowance: f64,
    refilled: Instant,
    /// Bytes left out since the last stored ones, and the stream that they last came from.
    gap: (u64, Stream),
}

#[async_trait::async_trait]
impl OutputSink for Output<'_> {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        if self.total < SEARCHED_BYTES || self.sighting.borrow().is_some() {
            self.sighting
                .send_modify(|address| *address = address.take().or_else(|| address_in(bytes)));
        }
        if self.ctx.session().is_none() {
            self.keep_ends(bytes);
            return self
                .ctx
                .emit_masked(Masked::exempt(
                    Event::RawOutput(stream, bytes.to_vec()),
                    Exemption::OnlyForTerminal,
                ))
                .await;
        }
        self.refill();
        let is_flood = self.gap.0 > 0 && (self.allowance < BYTES_PER_SECOND || self.stored > MOST_STORED);
        if let Some(other) = self.skipping.take_if(|other| *other != stream) {
            self.mask(other, &[]).await?;
        }
        self.skipping = is_flood.then_some(stream);
        if !is_flood {
            return self.mask(stream, bytes).await;
        }
        // What nobody will see needs no masking.
        let dropped = self.masks[stream as usize].skip(bytes, 2 * TAIL) as u64;
        self.total += dropped;
        self.gap.0 += dropped;
        Ok(())
    }

    fn terminal(&self) -> Option<Arc<Terminal>> {
        self.terminal.clone()
    }
}

impl<'a> Output<'a> {
    pub fn new(ctx: &'a TurnContext, terminal: Option<Arc<Terminal>>, layers: Vec<OverlayLayer>) -> (Self, Sighting) {
        let (sighting, seen) = watch::channel(None);
        let output = Self {
            ctx,
            terminal,
            sighting,
            masks: [(); 3].map(|()| StreamMask::new(ctx.env.masker())),
            refresher: MaskRefresher::new(&ctx.env, layers),
            skipping: None,
            first_seq: ctx.events.next_seq(),
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            stored: 0,
            allowance: BURST,
            refilled: Instant::now(),
            gap: (0, Stream::Stdout),
        };
        (output, seen)
    }

    /// Shows the end of a flood, and returns the head and tail for the model.
    pub async fn finish(mut self) -> Result<String> {
        self.terminal.iter().for_each(|terminal| terminal.close_screen());
        if self.ctx.session().is_some() {
            self.refresher.refresh_fully().await?;
        }
        for stream in [Stream::Stdout, Stream::Stderr, Stream::Terminal] {
            let held = self.masks[stream as usize].finish();
            self.take(stream, &held).await?;
        }
        let tail = self.tail.make_contiguous();
        if let (gap @ 1.., stream) = self.gap {
            let unshown = &tail[tail.len().saturating_sub(gap.min(TAIL as u64) as usize)..];
            if gap > unshown.len() as u64 {
                self.ctx.emit(Event::Gap(gap - unshown.len() as u64)).await?;
            }
            self.ctx
                .emit_masked(Masked::exempt(
                    Event::Output(stream, String::from_utf8_lossy(unshown).into_owned()),
                    Exemption::MaskedAsStream,
                ))
                .await?;
        }
        let cut = match self.total - (self.head.len() + tail.len()) as u64 {
            0 => String::new(),
            bytes => {
                let path = self
                    .first_seq
                    .map(|seq| format!(": read or grep the path {OUTPUT_PREFIX}{seq}"));
                format!(
                    "\n[… {} bytes of output cut here{} …]\n",
                    grouped(bytes),
                    path.unwrap_or_default()
                )
            }
        };
        Ok(String::from_utf8_lossy(&[&self.head, cut.as_bytes(), tail].concat()).into_owned())
    }

    async fn mask(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.refresher.refresh().await?;
        let masked = self.masks[stream as usize].push(bytes);
        self.take(stream, &masked).await
    }

    fn refill(&mut self) {
        let since = std::mem::replace(&mut self.refilled, Instant::now()).elapsed();
        self.allowance = (self.allowance + since.as_secs_f64() * BYTES_PER_SECOND).min(BURST);
    }

    async fn take(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.keep_ends(bytes);
        // After a gap, wait for room for a readable stretch.
        let wanted = if self.gap.0 > 0 {
            BYTES_PER_SECOND
        } else {
            bytes.len() as f64
        };
        if self.allowance < wanted || self.stored > MOST_STORED {
            self.gap = (self.gap.0 + bytes.len() as u64, stream);
            return Ok(());
        }
        self.allowance -= bytes.len() as f64;
        self.stored += bytes.len() as u64;
        if let gap @ 1.. = std::mem::take(&mut self.gap.0) {
            self.ctx.emit(Event::Gap(gap)).await?;
        }
        self.ctx
            .emit_masked(Masked::exempt(
                Event::Output(stream, String::from_utf8_lossy(bytes).into_owned()),
                Exemption::MaskedAsStream,
            ))
            .await
    }

    fn keep_ends(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (for_head, rest) = bytes.split_at(bytes.len().min(HEAD_FOR_MODEL - self.head.len()));
        self.head.extend_from_slice(for_head);
        let for_tail = &rest[rest.len().saturating_sub(TAIL)..];
        self.tail
            .drain(..(self.tail.len() + for_tail.len()).saturating_sub(TAIL));
        self.tail.extend(for_tail);
    }
}
