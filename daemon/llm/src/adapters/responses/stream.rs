//! Parses the events of a Responses stream into a reply. The user sees the deltas, but the finished items are stored.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::openai_usage::{parse_cost, parse_usage};
use crate::adapters::{Flow, ParsedReply, PendingText, StreamParser};
use crate::error::{FailureKind, ModelError};
use crate::json::{array_or_empty, str_or_empty};
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Parser {
    /// The output items, in the order in which they began.
    items: Vec<Item>,
    /// Maps an `output_index` of the server to a position in `items`.
    positions: BTreeMap<u64, usize>,
    /// The type of the event that ended the stream, once that event has arrived.
    ending: Option<Ending>,
    /// The `response` object of that event.
    response: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Completed,
    Incomplete,
    Failed,
}

#[derive(Default)]
struct Item {
    fields: Value,
    is_done: bool,
    /// The deltas of the item's text or arguments, joined.
    streamed: String,
}

#[derive(Deserialize)]
struct WireEvent<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    output_index: Option<u64>,
    item_id: Option<&'a str>,
    delta: Option<Value>,
    item: Option<Value>,
    response: Option<Value>,
    error: Option<Value>,
}

impl StreamParser for Parser {
    fn feed(&mut self, data: &str, pending: &mut PendingText) -> Result<Flow, ModelError> {
        if data.trim() == "[DONE]" {
            return Ok(Flow::End);
        }

        let event: WireEvent = serde_json::from_str(data).map_err(ModelError::unreadable_event)?;
        let index = event.output_index;
        let delta = event.delta.as_ref().map_or("", str_or_empty);
        match event.kind.strip_prefix("response.").unwrap_or(event.kind) {
            "output_text.delta" => {
                self.find_or_start_item(index, event.item_id).streamed += delta;
                pending.text += delta;
            }
            "function_call_arguments.delta" => self.find_or_start_item(index, event.item_id).streamed += delta,
            "reasoning_summary_text.delta" | "reasoning_text.delta" => pending.reasoning += delta,
            "output_item.added" => self.add_item(index, event.item.unwrap_or_default()),
            "output_item.done" => self.complete_item(index, event.item.unwrap_or_default(), pending),
            "completed" => return Ok(self.end(Ending::Completed, event.response)),
            "incomplete" => return Ok(self.end(Ending::Incomplete, event.response)),
            "failed" => return Ok(self.end(Ending::Failed, event.response)),
            kind if kind == "error" || event.error.is_some() => {
                // The error's fields are either under `error` or at the top level of the event.
                let error = event
                    .error
                    .unwrap_or_else(|| serde_json::from_str(data).unwrap_or_default());
                return Err(ModelError::from_stream(&error));
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>) -> ParsedReply {
        let abnormal_stop = self.abnormal_stop();
        let blocks: Vec<Block> = self.items.into_iter().flat_map(Item::into_blocks).collect();
        let usage = &self.response["usage"];
        ParsedReply {
            stop: abnormal_stop.unwrap_or_else(|| Ok(Stop::of_complete_reply(&blocks))),
            blocks,
            usage: usage.is_object().then(|| parse_usage(usage, "input", "output")),
            cost: parse_cost(usage),
        }
    }
}

impl Parser {
    fn add_item(&mut self, index: Option<u64>, fields: Value) {
        let item = match index {
            Some(_) => self.find_or_start_item(index, None),
            None => self.start_item(None),
        };
        item.fields = fields;
        item.is_done = false;
    }

    fn complete_item(&mut self, index: Option<u64>, fields: Value, pending: &mut PendingText) {
        let id = fields["call_id"].as_str().or(fields["id"].as_str());
        let item = self.find_or_start_item(index, id);
        item.fields = fields;
        item.is_done = true;
        // If the server sent no deltas, the user has not seen the text yet.
        if item.streamed.is_empty() {
            pending.text += &item.join_message_parts("text");
        }
    }

    fn end(&mut self, ending: Ending, response: Option<Value>) -> Flow {
        self.ending = Some(ending);
        self.response = response.unwrap_or_default();
        Flow::End
    }

    /// Some servers send no `output_index`. Then an event belongs to the item with its id, or else to the latest
    /// unfinished item.
    fn find_or_start_item(&mut self, index: Option<u64>, id: Option<&str>) -> &mut Item {
        let known_position = match index {
            Some(index) => self.positions.get(&index).copied(),
            None => {
                let with_id = self.items.iter().rposition(|item| item.has_id(id));
                with_id.or_else(|| self.items.iter().rposition(|item| !item.is_done))
            }
        };
        match known_position {
            Some(position) => &mut self.items[position],
            None => self.start_item(index),
        }
    }

    fn start_item(&mut self, index: Option<u64>) -> &mut Item {
        let position = self.items.len();
        self.items.push(Item::default());
        if let Some(index) = index {
            self.positions.insert(index, position);
        }
        &mut self.items[position]
    }

    /// Returns `None` if the reply is complete, and was neither cut off nor refused.
    fn abnormal_stop(&self) -> Option<Result<Stop, ModelError>> {
        let Some(ending) = self.ending else {
            return Some(Err(ModelError::ended_early()));
        };
        if ending == Ending::Failed {
            return Some(Err(ModelError::from_stream(&self.response["error"])));
        }

        let refusal: String = self
            .items
            .iter()
            .map(|item| item.join_message_parts("refusal"))
            .collect();
        let reason = str_or_empty(&self.response["incomplete_details"]["reason"]);
        if reason == "max_output_tokens" {
            return Some(Ok(Stop::CutOff));
        }
        if reason == "content_filter" {
            return Some(Ok(Stop::Refused(refusal)));
        }
        if ending == Ending::Incomplete {
            let message = format!("the reply is incomplete: {reason}");
            return Some(Err(ModelError::new(FailureKind::Other, message)));
        }

        if !refusal.is_empty() {
            return Some(Ok(Stop::Refused(refusal)));
        }
        if self.items.iter().any(Item::is_truncated_call) || self.response["status"] == "incomplete" {
            return Some(Ok(Stop::CutOff));
        }
        None
    }
}

impl Item {
    fn has_id(&self, id: Option<&str>) -> bool {
        self.fields["id"].as_str() == id || self.fields["call_id"].as_str() == id
    }

    fn is_truncated_call(&self) -> bool {
        self.fields["type"] == "function_call" && (!self.is_done || self.fields["status"] == "incomplete")
    }

    /// Joins the named field of all the content parts. The result is empty if the item is not a message.
    fn join_message_parts(&self, field: &str) -> String {
        if self.fields["type"] != "message" {
            return String::new();
        }
        let parts = array_or_empty(&self.fields["content"]);
        parts.iter().map(|part| str_or_empty(&part[field])).collect()
    }

    fn into_blocks(self) -> Vec<Block> {
        let fields = &self.fields;
        match str_or_empty(&fields["type"]) {
            "function_call" => vec![Block::Call(Call {
                id: str_or_empty(&fields["call_id"]).to_owned(),
                name: str_or_empty(&fields["name"]).to_owned(),
                arguments: self.final_or_streamed(str_or_empty(&fields["arguments"])),
                opaque: fields.get("id").map(|id| json!({"id": id})),
            })],
            "message" | "" => {
                let header = json!({"type": "message", "id": fields["id"], "phase": fields["phase"]});
                let text = self.final_or_streamed(&self.join_message_parts("text"));
                vec![Block::Opaque(header), Block::Text(text)]
            }
            _ if self.is_done => vec![Block::Opaque(self.fields)],
            // An unfinished item is dropped, because the event that started it may hold only a part of it.
            _ => Vec::new(),
        }
    }

    fn final_or_streamed(&self, final_text: &str) -> String {
        if final_text.is_empty() {
            self.streamed.clone()
        } else {
            final_text.to_owned()
        }
    }
}
