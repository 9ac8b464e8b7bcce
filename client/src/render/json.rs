//! Events as JSON, for programs.

use std::collections::BTreeMap;

use anyhow::Result;
use devhelp_proto::text::unfinished_character;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Output};

use super::Renderer;
use crate::screen;

/// One event a line.
#[derive(Default)]
pub struct JsonLines {
    /// For each stream, the start of a character that a piece of raw output ended in.
    unfinished: BTreeMap<String, Vec<u8>>,
}

impl Renderer for JsonLines {
    fn show(&mut self, event: &Event, _: bool) -> Result<()> {
        let output = |stream, data| Event {
            kind: Some(Kind::Output(Output { stream, data })),
            ..*event
        };
        match &event.kind {
            // A kind that only a newer daemon knows has no `type` to print.
            None => Ok(()),
            Some(Kind::Output(Output { stream, data })) => {
                let held = self.unfinished.entry(stream.clone()).or_default();
                let mut data = [&held[..], data].concat();
                *held = data.split_off(data.len() - unfinished_character(&data));
                screen::json_line(&output(stream.clone(), data))
            }
            Some(Kind::Exited(_)) => {
                let mut left = std::mem::take(&mut self.unfinished)
                    .into_iter()
                    .filter(|(_, data)| !data.is_empty());
                left.try_for_each(|(stream, data)| screen::json_line(&output(stream, data)))?;
                screen::json_line(event)
            }
            Some(_) => screen::json_line(event),
        }
    }

    fn is_for_programs(&self) -> bool {
        true
    }
}

/// All events as one document, written as they come.
#[derive(Default)]
pub struct JsonArray {
    is_open: bool,
}

impl Renderer for JsonArray {
    fn show(&mut self, event: &Event, _: bool) -> Result<()> {
        screen::out(if std::mem::replace(&mut self.is_open, true) {
            ","
        } else {
            "["
        })?;
        screen::json_line(event)
    }
}

impl JsonArray {
    pub fn close(self) -> Result<()> {
        Ok(screen::out(if self.is_open { "]\n" } else { "[]\n" })?)
    }
}
