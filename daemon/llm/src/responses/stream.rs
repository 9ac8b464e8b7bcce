//! Assembles the events of a Responses stream into a reply. It shows the deltas, and keeps the finished items.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Kind, ModelError};
use crate::reading::{Assembler, Flow, Reading, Unshown, cost_of, finished, text_of, usage_of};
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Stream {
    /// In the order in which they began.
    items: Vec<Item>,
    by_index: BTreeMap<u64, usize>,
    /// The terminal event's type, and its response.
    end: Option<(String, Value)>,
}

#[derive(Default)]
struct Item {
    fields: Value,
    is_done: bool,
    /// The deltas of its text or its arguments.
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

impl Assembler for Stream {
    fn feed(&mut self, data: &str, unshown: &mut Unshown) -> Result<Flow, ModelError> {
        if data.trim() == "[DONE]" {
            return Ok(Flow::End);
        }
        let event: WireEvent = serde_json::from_str(data).map_err(|error| ModelError::unreadable(&error))?;
        let delta = event.delta.as_ref().map_or("", text_of);
        match event.kind.strip_prefix("response.").unwrap_or(event.kind) {
            "output_text.delta" => {
                self.item(event.output_index, event.item_id, false).streamed += delta;
                unshown.text += delta;
            }
            "function_call_arguments.delta" => self.item(event.output_index, event.item_id, false).streamed += delta,
            "reasoning_summary_text.delta" | "reasoning_text.delta" => unshown.reasoning += delta,
            stage @ ("output_item.added" | "output_item.done") => {
                let (fields, is_done) = (event.item.unwrap_or_default(), stage.ends_with("done"));
                let item = self.item(event.output_index, id_of(&fields), !is_done);
                (item.fields, item.is_done) = (fields, is_done);
                if is_done && item.streamed.is_empty() {
                    unshown.text += &item.parts("text");
                }
            }
            end @ ("completed" | "incomplete" | "failed") => {
                self.end = Some((end.to_owned(), event.response.unwrap_or_default()));
                return Ok(Flow::End);
            }
            // Its fields stand at the top level, or under `error`.
            kind if kind == "error" || event.error.is_some() => {
                let error = event
                    .error
                    .unwrap_or_else(|| serde_json::from_str(data).unwrap_or_default());
                return Err(ModelError::from_stream(&error));
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>) -> Reading {
        let refusal: String = self.items.iter().map(|item| item.parts("refusal")).collect();
        let has_cut_call = self.items.iter().any(|item| {
            item.fields["type"] == "function_call" && (!item.is_done || item.fields["status"] == "incomplete")
        });
        let blocks: Vec<Block> = self.items.into_iter().flat_map(Item::blocks).collect();
        let (end, response) = self.end.unwrap_or_default();
        let stop = match (end.as_str(), text_of(&response["incomplete_details"]["reason"])) {
            ("failed", _) => Err(ModelError::from_stream(&response["error"])),
            ("", _) => Err(ModelError::ended_early()),
            (_, "max_output_tokens") => Ok(Stop::CutOff),
            (_, "content_filter") => Ok(Stop::Refused(refusal)),
            ("incomplete", reason) => Err(ModelError::new(
                Kind::Other,
                format!("the reply is incomplete: {reason}"),
            )),
            _ if !refusal.is_empty() => Ok(Stop::Refused(refusal)),
            _ if has_cut_call || response["status"] == "incomplete" => Ok(Stop::CutOff),
            _ => Ok(finished(&blocks)),
        };
        let usage = Some(&response["usage"]).filter(|usage| usage.is_object());
        let cost = cost_of(&response["usage"]);
        Reading {
            blocks,
            usage: usage.map(|usage| usage_of(usage, "input", "output")),
            cost,
            stop,
        }
    }
}

impl Stream {
    /// Some servers send no `output_index`. Then an item is known by its id, or else is the latest.
    fn item(&mut self, index: Option<u64>, id: Option<&str>, is_new: bool) -> &mut Item {
        let known = match index {
            Some(index) => self.by_index.get(&index).copied(),
            None if is_new => None,
            None => {
                let is_it = |item: &Item| {
                    [&item.fields["id"], &item.fields["call_id"]]
                        .iter()
                        .any(|own| own.as_str() == id)
                };
                self.items
                    .iter()
                    .rposition(is_it)
                    .or(self.items.iter().rposition(|item| !item.is_done))
            }
        };
        let position = known.unwrap_or(self.items.len());
        self.by_index.extend(index.map(|index| (index, position)));
        self.items
            .resize_with(self.items.len().max(position + 1), Item::default);
        &mut self.items[position]
    }
}

fn id_of(item: &Value) -> Option<&str> {
    item["call_id"].as_str().or(item["id"].as_str())
}

impl Item {
    /// One field of each of a message's parts, joined.
    fn parts(&self, field: &str) -> String {
        let parts = self.fields["content"]
            .as_array()
            .filter(|_| self.fields["type"] == "message");
        parts.into_iter().flatten().map(|part| text_of(&part[field])).collect()
    }

    fn blocks(self) -> Vec<Block> {
        let fields = &self.fields;
        let or_streamed = |whole: String| if whole.is_empty() { self.streamed.clone() } else { whole };
        match text_of(&fields["type"]) {
            "function_call" => vec![Block::Call(Call {
                id: text_of(&fields["call_id"]).to_owned(),
                name: text_of(&fields["name"]).to_owned(),
                arguments: or_streamed(text_of(&fields["arguments"]).to_owned()),
                opaque: fields.get("id").map(|id| json!({"id": id})),
            })],
            "message" | "" => vec![
                Block::Opaque(json!({"type": "message", "id": fields["id"], "phase": fields["phase"]})),
                Block::Text(or_streamed(self.parts("text"))),
            ],
            // What came with its start may be only a part.
            _ => Vec::from_iter(self.is_done.then_some(Block::Opaque(self.fields))),
        }
    }
}
