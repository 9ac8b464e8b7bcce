//! Parses the chunks of a Chat Completions stream into a reply, allowing for the ways in which servers deviate.

use devhelp_base::usage::Usage;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::THINKING_PART_KEY;
use crate::adapters::openai_usage::{parse_cost, parse_usage};
use crate::adapters::{Flow, ParsedReply, PendingText, StreamParser};
use crate::error::{FailureKind, ModelError};
use crate::json::{array_or_empty, str_or_empty};
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Parser {
    text: String,
    refusal: String,
    reasoning: Reasoning,
    calls: Vec<IndexedCall>,
    usage: Option<Usage>,
    cost: Option<f64>,
    finish_reason: Option<String>,
    saw_done_marker: bool,
}

/// A reply's reasoning. The protocol has no field for it, so each server has its own, and wants that one sent back.
#[derive(Default)]
struct Reasoning {
    /// The `reasoning` field.
    text: String,
    /// The `reasoning_content` field.
    content: String,
    /// The `reasoning_details` field.
    details: Vec<Value>,
    /// Mistral's `thinking` parts, which come inside the content.
    thinking: String,
    thinking_signature: Option<Value>,
}

struct IndexedCall {
    /// The `index` that the server gave the call, if any.
    index: Option<u64>,
    call: Call,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
    x_groq: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

impl StreamParser for Parser {
    fn feed(&mut self, data: &str, pending: &mut PendingText) -> Result<Flow, ModelError> {
        if data.trim() == "[DONE]" {
            self.saw_done_marker = true;
            return Ok(Flow::End);
        }

        let chunk: Chunk = serde_json::from_str(data).map_err(ModelError::unreadable_event)?;
        if let Some(usage) = &chunk.usage {
            self.usage = Some(parse_usage(usage, "prompt", "completion"));
            self.cost = parse_cost(usage);
        }
        if let Some(choice) = chunk.choices.unwrap_or_default().into_iter().next() {
            if let Some(reason) = choice.finish_reason
                && !reason.is_empty()
            {
                self.finish_reason = Some(reason);
            }
            if let Some(delta) = choice.delta {
                self.apply_delta(delta, pending);
            }
        }

        if let Some(reason) = chunk.x_groq.as_ref().and_then(|groq| groq["error"].as_str()) {
            return Err(aborted_by_server(reason));
        }
        if let Some(error) = chunk.error {
            return Err(ModelError::from_stream(&error));
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>) -> ParsedReply {
        let abnormal_stop = self.abnormal_stop();

        let mut blocks = Vec::new();
        let reasoning_fields = self.reasoning.into_fields();
        if !reasoning_fields.is_empty() {
            blocks.push(Block::Opaque(reasoning_fields.into()));
        }
        if !self.text.is_empty() {
            blocks.push(Block::Text(self.text));
        }
        blocks.extend(self.calls.into_iter().map(|indexed| Block::Call(indexed.call)));

        ParsedReply {
            stop: abnormal_stop.unwrap_or_else(|| Ok(Stop::of_complete_reply(&blocks))),
            blocks,
            usage: self.usage,
            cost: self.cost,
        }
    }
}

impl Parser {
    fn apply_delta(&mut self, delta: Delta, pending: &mut PendingText) {
        match delta.content {
            Some(Value::String(fragment)) => self.append_text(&fragment, pending),
            // Mistral sends an array of typed parts.
            Some(Value::Array(parts)) => {
                for part in &parts {
                    self.append_text(str_or_empty(&part["text"]), pending);
                    self.reasoning.append_thinking(part, pending);
                }
            }
            _ => {}
        }
        self.refusal += &delta.refusal.unwrap_or_default();

        let reasoning_text = delta.reasoning.unwrap_or_default();
        let reasoning_content = delta.reasoning_content.unwrap_or_default();
        self.reasoning.text += &reasoning_text;
        self.reasoning.content += &reasoning_content;
        // Some servers send the same reasoning in both fields, so only one is shown.
        if reasoning_content.is_empty() {
            pending.reasoning += &reasoning_text;
        } else {
            pending.reasoning += &reasoning_content;
        }

        for fragment in delta.reasoning_details.unwrap_or_default() {
            self.reasoning.append_detail(fragment);
        }
        for fragment in delta.tool_calls.unwrap_or_default() {
            self.append_call_fragment(&fragment);
        }
    }

    fn append_text(&mut self, fragment: &str, pending: &mut PendingText) {
        self.text += fragment;
        pending.text += fragment;
    }

    fn append_call_fragment(&mut self, fragment: &Value) {
        let id = str_or_empty(&fragment["id"]);
        let function = &fragment["function"];
        let call = self.find_or_start_call(fragment["index"].as_u64(), id);

        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        if call.name.is_empty() {
            call.name = str_or_empty(&function["name"]).to_owned();
        }
        // Some servers send the arguments whole, as an object, in place of fragments of JSON text.
        let arguments = &function["arguments"];
        if arguments.is_object() {
            call.arguments = arguments.to_string();
        } else {
            call.arguments += str_or_empty(arguments);
        }
        if !fragment["extra_content"].is_null() {
            call.opaque = Some(fragment["extra_content"].clone());
        }
    }

    /// Some servers leave out the index or give every call the same one, so a new id also starts a new call.
    fn find_or_start_call(&mut self, index: Option<u64>, id: &str) -> &mut Call {
        let latest_with_index = self
            .calls
            .iter()
            .rposition(|known| index.is_none() || known.index == index);
        if let Some(position) = latest_with_index {
            let known_id = &self.calls[position].call.id;
            if id.is_empty() || known_id.is_empty() || known_id == id {
                return &mut self.calls[position].call;
            }
        }

        let position = self.calls.len();
        self.calls.push(IndexedCall {
            index,
            call: Call::default(),
        });
        &mut self.calls[position].call
    }

    /// Returns `None` if the reply is complete, and was neither cut off nor refused.
    fn abnormal_stop(&self) -> Option<Result<Stop, ModelError>> {
        if self.finish_reason.is_none() && !self.saw_done_marker {
            return Some(Err(ModelError::ended_early()));
        }
        let reason = self.finish_reason.as_deref().unwrap_or_default();
        let was_aborted = matches!(reason, "error" | "insufficient_system_resource" | "aborted");
        if was_aborted || reason.contains("MALFORMED_FUNCTION_CALL") {
            return Some(Err(aborted_by_server(reason)));
        }
        if matches!(reason, "length" | "model_length") {
            return Some(Ok(Stop::CutOff));
        }
        if reason.starts_with("content_filter") || !self.refusal.is_empty() {
            return Some(Ok(Stop::Refused(self.refusal.clone())));
        }
        None
    }
}

fn aborted_by_server(reason: &str) -> ModelError {
    let message = format!("the reply ended before it was complete ({reason})");
    ModelError::new(FailureKind::Transient, message)
}

impl Reasoning {
    fn append_thinking(&mut self, content_part: &Value, pending: &mut PendingText) {
        for thought in array_or_empty(&content_part["thinking"]) {
            let fragment = str_or_empty(&thought["text"]);
            self.thinking += fragment;
            pending.reasoning += fragment;
        }
        if content_part["signature"].is_string() {
            self.thinking_signature = Some(content_part["signature"].clone());
        }
    }

    /// Merges a fragment into the last detail if it continues that detail, and otherwise starts a new one.
    fn append_detail(&mut self, fragment: Value) {
        if let Some(last) = self.details.last_mut()
            && continues_detail(last, &fragment)
            && let (Value::Object(detail), Value::Object(new_fields)) = (last, &fragment)
        {
            merge_detail(detail, new_fields);
        } else {
            self.details.push(fragment);
        }
    }

    /// Returns the fields to store with the reply and to send back with it.
    fn into_fields(self) -> Map<String, Value> {
        let mut fields = Map::new();
        if !self.content.is_empty() {
            fields.insert("reasoning_content".into(), self.content.into());
        }
        if !self.details.is_empty() {
            fields.insert("reasoning_details".into(), self.details.into());
        }
        // Gateways repeat the two fuller forms in `reasoning`, so that field is kept only when it comes alone.
        if fields.is_empty() && !self.text.is_empty() {
            fields.insert("reasoning".into(), self.text.into());
        }
        if !self.thinking.is_empty() {
            let mut part = json!({"type": "thinking", "thinking": [{"type": "text", "text": self.thinking}]});
            if let Some(signature) = self.thinking_signature {
                part["signature"] = signature;
            }
            fields.insert(THINKING_PART_KEY.into(), part);
        }
        fields
    }
}

/// A detail with encrypted `data` arrives whole, so nothing continues it.
fn continues_detail(detail: &Value, fragment: &Value) -> bool {
    detail["index"] == fragment["index"] && detail["type"] == fragment["type"] && detail.get("data").is_none()
}

/// Appends to the detail's `text` and `summary`. Any other field is replaced, unless its new value is empty.
fn merge_detail(detail: &mut Map<String, Value>, new_fields: &Map<String, Value>) {
    for (name, value) in new_fields {
        if (name == "text" || name == "summary")
            && let (Some(Value::String(text)), Value::String(fragment)) = (detail.get_mut(name), value)
        {
            *text += fragment;
        } else if !value.is_null() && value != "" {
            detail.insert(name.clone(), value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(chunks: &[Value]) -> ParsedReply {
        let mut parser = Box::new(Parser {
            saw_done_marker: true,
            ..Parser::default()
        });
        for chunk in chunks {
            if let Err(error) = parser.feed(&chunk.to_string(), &mut PendingText::default()) {
                return ParsedReply {
                    stop: Err(error),
                    ..parser.finish()
                };
            }
        }
        parser.finish()
    }

    #[test]
    fn a_reply_that_the_server_gave_up_on_is_never_whole() {
        let call = json!({"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "exec"}}]}}]});
        let ending = |reason: &str| json!({"choices": [{"finish_reason": reason}]});
        let early_endings = [
            ending("aborted"),
            ending("insufficient_system_resource"),
            ending("function_call_filter: MALFORMED_FUNCTION_CALL"),
            json!({"x_groq": {"error": "over_capacity"}}),
        ];
        for last_chunk in early_endings {
            let error = parse(&[call.clone(), last_chunk]).stop.unwrap_err();
            assert_eq!(error.kind, FailureKind::Transient);
        }
        assert_eq!(parse(&[call, ending("stop")]).stop, Ok(Stop::Calls));
    }

    #[test]
    fn usage_counts_unlisted_reasoning_and_what_the_users_own_key_paid() {
        let usage = |is_byok: bool| {
            json!({"usage": {
                "prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 32,
                "cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 2.0},
            }})
        };
        assert_eq!(
            [true, false].map(|is_byok| parse(&[usage(is_byok)]).cost),
            [Some(2.25), Some(0.25)]
        );
        assert_eq!(parse(&[usage(true)]).usage.unwrap().output, 27);
    }
}
