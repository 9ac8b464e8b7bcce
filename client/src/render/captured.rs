//! `argv run --json`: one object with the whole result.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use devhelp_proto::limits::MIB;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Exited, Finished};
use serde_json::json;

use super::{Human, Layout, Renderer};
use crate::screen;

const LARGEST_STREAM: usize = 64 * MIB;

pub struct Captured {
    streams: [Vec<u8>; 2],
    truncated: bool,
    exited: Exited,
    /// Shows questions and notices.
    human: Human,
}

impl Default for Captured {
    fn default() -> Self {
        Self {
            streams: Default::default(),
            truncated: false,
            exited: Exited::default(),
            human: Human::new(Layout::Run),
        }
    }
}

impl Renderer for Captured {
    fn show(&mut self, event: &Event, asks_on_terminal: bool) -> Result<()> {
        match &event.kind {
            Some(Kind::Output(output)) => {
                let stream = &mut self.streams[usize::from(output.stream == "stderr")];
                let kept = output.data.len().min(LARGEST_STREAM - stream.len());
                stream.extend_from_slice(&output.data[..kept]);
                self.truncated |= kept < output.data.len();
            }
            Some(Kind::Exited(exited)) => self.exited = exited.clone(),
            Some(Kind::Finished(finished)) => self.print(finished)?,
            _ => self.human.show(event, asks_on_terminal)?,
        }
        Ok(())
    }
}

impl Captured {
    fn print(&self, finished: &Finished) -> Result<()> {
        let mut result = json!({
            "exitCode": self.exited.exit_code,
            "signal": self.exited.signal,
            "stdout": String::from_utf8_lossy(&self.streams[0]),
            "stderr": String::from_utf8_lossy(&self.streams[1]),
            "timedOut": self.exited.timed_out,
            "durationMs": self.exited.duration_ms,
        });
        for (field, bytes) in ["stdoutBase64", "stderrBase64"].into_iter().zip(&self.streams) {
            if std::str::from_utf8(bytes).is_err() {
                result[field] = BASE64_STANDARD.encode(bytes).into();
            }
        }
        if self.truncated {
            result["truncated"] = true.into();
        }
        if !finished.message.is_empty() {
            result["error"] = finished.message.as_str().into();
        }
        screen::json_line(&result)
    }
}
