//! Parses the events of a Messages stream into a reply.

use std::collections::BTreeMap;

use devhelp_base::usage::Usage;
use serde::Deserialize;
use serde_json::Value;

use crate::adapters::{Flow, ParsedReply, PendingText, StreamParser};
use crate::error::{FailureKind, ModelError};
use crate::json::str_or_empty;
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Parser {
    /// The content blocks, keyed by the index that the server gave each.
    blocks: BTreeMap<u64, Block>,
    token_counts: Option<TokenCounts>,
    stop_reason: Option<String>,
    refusal: Option<String>,
    is_complete: bool,
}

/// All events share this flat struct, which parses several times faster than a tagged enum.
#[derive(Deserialize)]
struct WireEvent {
    #[serde(rename = "type", default)]
    kind: EventKind,
    #[serde(default)]
    index: u64,
    delta: Option<Delta>,
    content_block: Option<Value>,
    message: Option<Value>,
    usage: Option<TokenCounts>,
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
struct TokenCounts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl StreamParser for Parser {
    fn feed(&mut self, data: &str, pending: &mut PendingText) -> Result<Flow, ModelError> {
        let event: WireEvent = serde_json::from_str(data).map_err(ModelError::unreadable_event)?;
        if let Some(error) = event.error {
            return Err(ModelError::from_stream(&error));
        }

        let delta = event.delta.unwrap_or_default();
        match event.kind {
            EventKind::MessageStart => {
                let message = event.message.unwrap_or_default();
                self.token_counts = TokenCounts::deserialize(&message["usage"]).ok();
            }
            EventKind::ContentBlockStart => {
                if let Some(content_block) = event.content_block {
                    self.blocks.insert(event.index, start_block(content_block, pending));
                }
            }
            EventKind::ContentBlockDelta => {
                let block = self.blocks.entry(event.index).or_insert(Block::Text(String::new()));
                extend_block(block, delta, pending);
            }
            EventKind::MessageDelta => self.apply_message_delta(delta, event.usage),
            EventKind::MessageStop => {
                self.is_complete = true;
                return Ok(Flow::End);
            }
            EventKind::Other => {}
        }
        Ok(Flow::More)
    }

    fn finish(mut self: Box<Self>) -> ParsedReply {
        let blocks: Vec<Block> = std::mem::take(&mut self.blocks).into_values().collect();
        ParsedReply {
            stop: self.stop(&blocks),
            blocks,
            usage: self.token_counts.map(TokenCounts::into_usage),
            cost: None,
        }
    }
}

impl Parser {
    fn apply_message_delta(&mut self, delta: Delta, token_counts: Option<TokenCounts>) {
        if delta.stop_reason.is_some() {
            self.stop_reason = delta.stop_reason;
        }
        let stop_details = delta.stop_details.unwrap_or_default();
        self.refusal = stop_details["explanation"].as_str().map(str::to_owned);
        if let Some(newer) = token_counts {
            let older = self.token_counts.unwrap_or_default();
            self.token_counts = Some(newer.with_fallback(older));
        }
    }

    fn stop(&self, blocks: &[Block]) -> Result<Stop, ModelError> {
        if !self.is_complete {
            return Err(ModelError::ended_early());
        }
        let normal_stop = Stop::of_complete_reply(blocks);
        match self.stop_reason.as_deref() {
            Some("max_tokens" | "model_context_window_exceeded") => Ok(Stop::CutOff),
            Some("refusal") => Ok(Stop::Refused(self.refusal.clone().unwrap_or_default())),
            Some("schema_enforcement_failed") => Err(ModelError::new(
                FailureKind::Transient,
                "the model wrote an invalid call",
            )),
            Some("pause_turn") if normal_stop == Stop::Done => Ok(Stop::Paused),
            _ => Ok(normal_stop),
        }
    }
}

fn start_block(content_block: Value, pending: &mut PendingText) -> Block {
    match str_or_empty(&content_block["type"]) {
        "text" => {
            let text = str_or_empty(&content_block["text"]);
            pending.text += text;
            Block::Text(text.to_owned())
        }
        // The `input` in this event is a placeholder. The real arguments follow in deltas.
        "tool_use" => Block::Call(Call {
            id: str_or_empty(&content_block["id"]).to_owned(),
            name: str_or_empty(&content_block["name"]).to_owned(),
            ..Call::default()
        }),
        _ => Block::Opaque(content_block),
    }
}

fn extend_block(block: &mut Block, delta: Delta, pending: &mut PendingText) {
    match block {
        Block::Text(text) => {
            let fragment = delta.text.unwrap_or_default();
            *text += &fragment;
            pending.text += &fragment;
        }
        Block::Call(call) => call.arguments += &delta.partial_json.unwrap_or_default(),
        Block::Opaque(Value::Object(fields)) => {
            if let Some(fragment) = delta.thinking {
                pending.reasoning += &fragment;
                if let Value::String(thinking) = fields.entry("thinking").or_insert("".into()) {
                    *thinking += &fragment;
                }
            }
            if let Some(signature) = delta.signature {
                fields.insert("signature".to_owned(), signature.into());
            }
        }
        Block::Opaque(_) => {}
    }
}

impl TokenCounts {
    /// Counts are cumulative, so an older count is used only where the newer one is missing.
    fn with_fallback(self, older: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.or(older.input_tokens),
            cache_read_input_tokens: self.cache_read_input_tokens.or(older.cache_read_input_tokens),
            cache_creation_input_tokens: self.cache_creation_input_tokens.or(older.cache_creation_input_tokens),
            output_tokens: self.output_tokens.or(older.output_tokens),
        }
    }

    fn into_usage(self) -> Usage {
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
