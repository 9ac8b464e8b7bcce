//! Events as JSON, for programs.

use std::collections::BTreeMap;

use anyhow::Result;
use devhelp_proto::text::unfinished_character;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Output, OutputStream};

use super::{QuestionDisplay, Renderer};
use crate::screen;

/// Prints one event a line.
#[derive(Default)]
pub struct JsonLines {
    /// For each output stream, the first bytes of a UTF-8 character whose rest has not arrived yet.
    partial_characters: BTreeMap<OutputStream, Vec<u8>>,
}

impl Renderer for JsonLines {
    fn show(&mut self, event: &Event, _: QuestionDisplay) -> Result<()> {
        match &event.kind {
            // A kind of event that only a newer daemon knows has no `type` to print.
            None => Ok(()),
            Some(Kind::Output(output)) => {
                let partial = self.partial_characters.entry(output.typed_stream()).or_default();
                let mut data = [&partial[..], &output.data].concat();
                *partial = data.split_off(data.len() - unfinished_character(&data));
                print_output(event, output.typed_stream(), data)
            }
            Some(Kind::Exited(_)) => {
                for (stream, data) in std::mem::take(&mut self.partial_characters) {
                    if !data.is_empty() {
                        print_output(event, stream, data)?;
                    }
                }
                screen::json_line(event)
            }
            Some(_) => screen::json_line(event),
        }
    }

    fn wants_relayed_output(&self) -> bool {
        true
    }
}

/// Prints an output event that has the same metadata as `event`.
fn print_output(event: &Event, stream: OutputStream, data: Vec<u8>) -> Result<()> {
    screen::json_line(&Event {
        kind: Some(Kind::Output(Output::new(stream, data))),
        ..*event
    })
}

/// Prints all events as one array, each as soon as it arrives.
#[derive(Default)]
pub struct JsonArray {
    is_open: bool,
}

impl Renderer for JsonArray {
    fn show(&mut self, event: &Event, _: QuestionDisplay) -> Result<()> {
        let separator = if self.is_open { "," } else { "[" };
        self.is_open = true;
        screen::out(separator)?;
        screen::json_line(event)
    }
}

impl JsonArray {
    pub fn close(self) -> Result<()> {
        Ok(screen::out(if self.is_open { "]\n" } else { "[]\n" })?)
    }
}
