//! Assembles the events of a Messages stream into a reply.

use std::collections::BTreeMap;

use devhelp_base::usage::Usage;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Kind, ModelError};
use crate::reading::{Assembler, Flow, Reading, Unshown, finished};
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Stream {
    blocks: BTreeMap<u64, Block>,
    tokens: Option<Tokens>,
    stop_reason: Option<String>,
    refusal: Option<String>,
    complete: bool,
}

/// One flat shape for all events: it parses several times faster than a tagged enum.
#[derive(Deserialize)]
struct WireEvent {
    #[serde(rename = "type", default)]
    kind: EventKind,
    #[serde(default)]
    index: u64,
    delta: Option<Delta>,
    content_block: Option<Value>,
    message: Option<Value>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventKind {
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    MessageDelta,
    MessageStop,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Assembler for Stream {
    fn feed(&mut self, data: &str, unshown: &mut Unshown) -> Result<Flow, ModelError> {
        let event: WireEvent = serde_json::from_str(data).map_err(|error| ModelError::unreadable(&error))?;
        if let Some(error) = event.error {
            return Err(ModelError::from_stream(&error));
        }
        let delta = event.delta.unwrap_or_default();
        match event.kind {
            EventKind::MessageStart => {
                self.tokens = event
                    .message
                    .and_then(|message| Tokens::deserialize(&message["usage"]).ok());
            }
            EventKind::ContentBlockStart => {
                self.blocks
                    .extend(event.content_block.map(|block| (event.index, opened(block, unshown))));
            }
            EventKind::ContentBlockDelta => {
                extend(
                    self.blocks.entry(event.index).or_insert(Block::Text(String::new())),
                    delta,
                    unshown,
                );
            }
            EventKind::MessageDelta => {
                self.stop_reason = delta.stop_reason.or(self.stop_reason.take());
                self.refusal = delta
                    .stop_details
                    .and_then(|details| details["explanation"].as_str().map(str::to_owned));
                self.tokens = event
                    .usage
                    .map(|newer| newer.over(self.tokens.unwrap_or_default()))
                    .or(self.tokens);
            }
            EventKind::MessageStop => {
                self.complete = true;
                return Ok(Flow::End);
            }
            EventKind::Other => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>) -> Reading {
        let blocks: Vec<Block> = self.blocks.into_values().collect();
        let stop = match self.stop_reason.as_deref() {
            _ if !self.complete => Err(ModelError::ended_early()),
            Some("max_tokens" | "model_context_window_exceeded") => Ok(Stop::CutOff),
            Some("refusal") => Ok(Stop::Refused(self.refusal.unwrap_or_default())),
            Some("schema_enforcement_failed") => {
                Err(ModelError::new(Kind::Transient, "the model wrote an invalid call"))
            }
            Some("pause_turn") if finished(&blocks) == Stop::Done => Ok(Stop::Paused),
            _ => Ok(finished(&blocks)),
        };
        Reading {
            blocks,
            usage: self.tokens.map(Tokens::usage),
            cost: None,
            stop,
        }
    }
}

fn opened(block: Value, unshown: &mut Unshown) -> Block {
    let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
    match block["type"].as_str() {
        Some("text") => {
            unshown.text += &field("text");
            Block::Text(field("text"))
        }
        // Its `input` here is a placeholder.
        Some("tool_use") => Block::Call(Call {
            id: field("id"),
            name: field("name"),
            ..Call::default()
        }),
        _ => Block::Opaque(block),
    }
}

fn extend(block: &mut Block, delta: Delta, unshown: &mut Unshown) {
    match block {
        Block::Text(text) => {
            let piece = delta.text.unwrap_or_default();
            *text += &piece;
            unshown.text += &piece;
        }
        Block::Call(call) => call.arguments += &delta.partial_json.unwrap_or_default(),
        Block::Opaque(Value::Object(fields)) => {
            if let Some(piece) = delta.thinking {
                unshown.reasoning += &piece;
                if let Value::String(thinking) = fields.entry("thinking").or_insert("".into()) {
                    *thinking += &piece;
                }
            }
            fields.extend(
                delta
                    .signature
                    .map(|signature| ("signature".to_owned(), signature.into())),
            );
        }
        Block::Opaque(_) => {}
    }
}

impl Tokens {
    /// Counts are cumulative, so a newer one replaces an older.
    fn over(self, older: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.or(older.input_tokens),
            cache_read_input_tokens: self.cache_read_input_tokens.or(older.cache_read_input_tokens),
            cache_creation_input_tokens: self.cache_creation_input_tokens.or(older.cache_creation_input_tokens),
            output_tokens: self.output_tokens.or(older.output_tokens),
        }
    }

    fn usage(self) -> Usage {
        let cache_read = self.cache_read_input_tokens.unwrap_or(0);
        let cache_write = self.cache_creation_input_tokens.unwrap_or(0);
        let input = self
            .input_tokens
            .unwrap_or(0)
            .saturating_add(cache_read)
            .saturating_add(cache_write);
        Usage {
            input,
            cache_read,
            cache_write,
            output: self.output_tokens.unwrap_or(0),
        }
    }
}
