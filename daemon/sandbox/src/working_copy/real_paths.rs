//! Shows the user's own paths in the output of a command that runs in a twin.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::event::Stream;
use devhelp_workspace::changes::twin::Relocation;

use crate::process::{OutputSink, ProcessTree};
use crate::terminals::Terminal;

const STREAMS: [Stream; 3] = [Stream::Stdout, Stream::Stderr, Stream::Terminal];

pub struct RealPaths<'a> {
    output: &'a mut dyn OutputSink,
    relocation: Relocation,
    /// For each of [`STREAMS`], the end of its last chunk if the twin's path may begin there.
    held_back: [Vec<u8>; 3],
}

impl<'a> RealPaths<'a> {
    pub fn new(output: &'a mut dyn OutputSink, relocation: Relocation) -> Self {
        Self {
            output,
            relocation,
            held_back: Default::default(),
        }
    }

    pub fn translate(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.relocation.to_real(text.as_bytes())).into_owned()
    }

    pub async fn finish(self) -> Result<()> {
        for (stream, rest) in STREAMS.into_iter().zip(self.held_back) {
            if !rest.is_empty() {
                self.output.write(stream, &self.relocation.to_real(&rest)).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl OutputSink for RealPaths<'_> {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let position = STREAMS.iter().position(|known| *known == stream).unwrap_or_default();
        let held_back = &mut self.held_back[position];
        let mut text = std::mem::take(held_back);
        text.extend_from_slice(bytes);
        *held_back = text.split_off(text.len() - self.relocation.undecided_length(&text));
        if text.is_empty() {
            return Ok(());
        }
        self.output.write(stream, &self.relocation.to_real(&text)).await
    }

    fn started(&mut self, processes: ProcessTree) {
        self.output.started(processes);
    }

    fn terminal(&self) -> Option<Arc<Terminal>> {
        self.output.terminal()
    }
}
