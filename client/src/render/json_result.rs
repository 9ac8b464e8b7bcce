//! `argv run --json`: one object with the whole result.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use devhelp_proto::limits::MIB;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Exited, Finished, OutputStream};
use serde_json::json;

use super::{Human, Layout, QuestionDisplay, Renderer};
use crate::screen;

const MAX_STREAM_BYTES: usize = 64 * MIB;

pub struct JsonResult {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    truncated: bool,
    exited: Exited,
    /// Shows questions and notices.
    human: Human,
}

impl Default for JsonResult {
    fn default() -> Self {
        Self {
            stdout: Vec::new(),
            stderr: Vec::new(),
            truncated: false,
            exited: Exited::default(),
            human: Human::new(Layout::Run),
        }
    }
}

impl Renderer for JsonResult {
    fn show(&mut self, event: &Event, questions: QuestionDisplay) -> Result<()> {
        match &event.kind {
            Some(Kind::Output(output)) => {
                let stream = if output.typed_stream() == OutputStream::Stderr {
                    &mut self.stderr
                } else {
                    &mut self.stdout
                };
                let kept = output.data.len().min(MAX_STREAM_BYTES - stream.len());
                stream.extend_from_slice(&output.data[..kept]);
                self.truncated |= kept < output.data.len();
            }
            Some(Kind::Exited(exited)) => self.exited = exited.clone(),
            Some(Kind::Finished(finished)) => self.print(finished)?,
            _ => self.human.show(event, questions)?,
        }
        Ok(())
    }
}

impl JsonResult {
    fn print(&self, finished: &Finished) -> Result<()> {
        let mut result = json!({
            "exitCode": self.exited.exit_code,
            "signal": self.exited.signal,
            "stdout": String::from_utf8_lossy(&self.stdout),
            "stderr": String::from_utf8_lossy(&self.stderr),
            "timedOut": self.exited.timed_out,
            "durationMs": self.exited.duration_ms,
        });
        for (field, bytes) in [("stdoutBase64", &self.stdout), ("stderrBase64", &self.stderr)] {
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
