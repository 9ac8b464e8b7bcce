//! Receives a command's output. A direct run gets it raw. A session gets it masked and rate-limited, and its model
//! gets the head and the tail.

mod rate_limit;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use devhelp_base::event::{Event, Stream};
use devhelp_base::excerpt::StreamExcerpt;
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::text::grouped;
use devhelp_sandbox::process::{OutputSink, ProcessTree};
use devhelp_sandbox::terminals::Terminal;
use devhelp_sandbox::working_copy::LiveCopy;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::secrets::StreamMask;
use tokio_util::sync::CancellationToken;

use self::rate_limit::RateLimit;
use super::address::PortWatcher;
use super::server::{AddressDetector, AddressReceiver};
use crate::context::TurnContext;
use crate::refresh::MaskRefresher;

/// In place of a path, this prefix and the sequence number of its first event name a command's stored output.
pub const OUTPUT_PREFIX: &str = "output:";
const CUT_MARKER_START: &str = "[… ";
const HEAD_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 12 << 10;
/// How much of the end of a flood a mask holds on to, so that the tail can still be masked and shown.
const FLOOD_END_BYTES: usize = 2 * TAIL_BYTES;

pub struct Output<'a> {
    ctx: &'a TurnContext,
    terminal: Option<Arc<Terminal>>,
    address_detector: AddressDetector,
    pub ports: PortWatcher,
    /// Once this is cancelled, further output is dropped.
    pub mute: CancellationToken,
    /// One mask for each [`Stream`].
    masks: [StreamMask; 3],
    refresher: MaskRefresher,
    /// The stream whose mask holds the end of a flood.
    flooding_stream: Option<Stream>,
    /// The sequence number of the output's first event in the session.
    first_seq: Option<u64>,
    excerpt: StreamExcerpt,
    rate_limit: RateLimit,
    /// How many bytes have been left out of the session since the last stored ones.
    gap_bytes: u64,
    /// The stream of the last masked bytes that were left out.
    gap_stream: Stream,
}

#[async_trait::async_trait]
impl OutputSink for Output<'_> {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        if self.mute.is_cancelled() {
            return Ok(());
        }
        self.address_detector.observe(bytes, self.excerpt.total_bytes());
        if self.ctx.session().is_some() {
            return self.write_to_session(stream, bytes).await;
        }

        self.excerpt.push(bytes);
        let event = Masked::exempt(Event::RawOutput(stream, bytes.to_vec()), Exemption::OnlyForTerminal);
        self.ctx.emit_masked(event).await
    }

    fn started(&mut self, processes: ProcessTree) {
        self.ports.watch(processes);
    }

    fn terminal(&self) -> Option<Arc<Terminal>> {
        self.terminal.clone()
    }
}

impl<'a> Output<'a> {
    /// Also returns a receiver for the address of a server, should the output name one.
    pub fn new(
        ctx: &'a TurnContext,
        terminal: Option<Arc<Terminal>>,
        layers: Vec<OverlayLayer>,
        live_copy: Option<LiveCopy>,
    ) -> (Self, AddressReceiver) {
        let (address_detector, address_receiver) = AddressDetector::new();
        let output = Self {
            ctx,
            terminal,
            address_detector,
            ports: PortWatcher::default(),
            mute: CancellationToken::new(),
            masks: std::array::from_fn(|_| StreamMask::new(ctx.env.masker())),
            refresher: MaskRefresher::new(&ctx.env, layers).following(live_copy),
            flooding_stream: None,
            first_seq: ctx.events.next_seq(),
            excerpt: StreamExcerpt::new(HEAD_BYTES, TAIL_BYTES),
            rate_limit: RateLimit::new(Instant::now()),
            gap_bytes: 0,
            gap_stream: Stream::Stdout,
        };
        (output, address_receiver)
    }

    /// Emits the output that is still held back, and returns the head and the tail for the model.
    pub async fn finish(mut self) -> Result<String> {
        if let Some(terminal) = &self.terminal {
            terminal.close_screen();
        }
        if self.ctx.session().is_some() {
            self.refresher.refresh_fully().await?;
        }
        for stream in [Stream::Stdout, Stream::Stderr, Stream::Terminal] {
            let held_back = self.masks[stream as usize].finish();
            self.store(stream, &held_back).await?;
        }
        if self.gap_bytes > 0 {
            self.emit_end_of_gap().await?;
        }
        Ok(self.excerpt.join(&self.cut_marker()))
    }

    async fn write_to_session(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.rate_limit.refill(Instant::now());
        let is_flood = self.gap_bytes > 0 && !self.rate_limit.allows_resuming();

        // The end of another stream's flood is released first, to keep the output in order.
        if let Some(previous_stream) = self.flooding_stream.take()
            && previous_stream != stream
        {
            self.mask_and_store(previous_stream, &[]).await?;
        }
        if !is_flood {
            return self.mask_and_store(stream, bytes).await;
        }

        // Nobody will see the middle of a flood, so it is dropped without the cost of masking it.
        self.flooding_stream = Some(stream);
        let dropped_bytes = self.masks[stream as usize].skip(bytes, FLOOD_END_BYTES) as u64;
        self.excerpt.skip(dropped_bytes);
        self.gap_bytes += dropped_bytes;
        Ok(())
    }

    async fn mask_and_store(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.refresher.refresh().await?;
        let masked = self.masks[stream as usize].push(bytes);
        self.store(stream, &masked).await
    }

    /// Adds `masked` to the excerpt, and emits it if the rate limit allows.
    async fn store(&mut self, stream: Stream, masked: &[u8]) -> Result<()> {
        if masked.is_empty() {
            return Ok(());
        }
        self.excerpt.push(masked);

        let is_allowed = if self.gap_bytes > 0 {
            self.rate_limit.allows_resuming()
        } else {
            self.rate_limit.allows(masked.len())
        };
        if !is_allowed {
            self.gap_bytes += masked.len() as u64;
            self.gap_stream = stream;
            return Ok(());
        }

        self.rate_limit.spend(masked.len());
        let gap_bytes = std::mem::take(&mut self.gap_bytes);
        if gap_bytes > 0 {
            self.ctx.emit(Event::Gap(gap_bytes)).await?;
        }
        self.ctx.emit_masked(output_event(stream, masked)).await
    }

    /// Emits the last bytes of output that ended in a gap, since they often say why the command failed.
    async fn emit_end_of_gap(&mut self) -> Result<()> {
        let last_bytes = self.excerpt.end_of_tail(self.gap_bytes);
        let omitted_bytes = self.gap_bytes - last_bytes.len() as u64;
        if omitted_bytes > 0 {
            self.ctx.emit(Event::Gap(omitted_bytes)).await?;
        }
        self.ctx.emit_masked(output_event(self.gap_stream, last_bytes)).await
    }

    /// The text between the head and the tail, which tells a model where to find the rest.
    fn cut_marker(&self) -> String {
        let omitted_bytes = grouped(self.excerpt.omitted_bytes());
        let hint = match self.first_seq {
            Some(seq) => format!(": read or grep the path {OUTPUT_PREFIX}{seq}"),
            None => String::new(),
        };
        format!("\n{CUT_MARKER_START}{omitted_bytes} bytes of output cut here{hint} …]\n")
    }
}

/// The whole lines of a head and tail. The two that were cut are left out, since half a secret cannot be masked.
pub fn printed_lines(output: &str) -> String {
    let Some((head, rest)) = output.split_once(&format!("\n{CUT_MARKER_START}")) else {
        return output.to_owned();
    };
    let head = head.rsplit_once('\n').map_or("", |(lines, _)| lines);
    let tail = rest.splitn(3, '\n').nth(2).unwrap_or_default();
    format!("{head}\n{tail}")
}

/// The bytes must have passed through a [`StreamMask`].
fn output_event(stream: Stream, masked: &[u8]) -> Masked<Event> {
    let text = String::from_utf8_lossy(masked).into_owned();
    Masked::exempt(Event::Output(stream, text), Exemption::MaskedAsStream)
}
