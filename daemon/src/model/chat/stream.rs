//! Assembles the chunks of a Chat Completions stream into a reply, allowing for the ways that servers deviate.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::error::ModelError;
use crate::model::reading::{Assembler, Flow, Reading, Unshown, finished, text_of, usage_of};
use crate::model::{Block, Call, Stop, Usage};

#[derive(Default)]
pub struct Stream {
    text: String,
    refusal: String,
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    /// With the `index` that the server gave each, if any.
    calls: Vec<(Option<u64>, Call)>,
    usage: Option<Usage>,
    cost: Option<f64>,
    finish_reason: Option<String>,
    done: bool,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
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

impl Assembler for Stream {
    fn feed(&mut self, data: &str, unshown: &mut Unshown) -> Result<Flow, ModelError> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(Flow::End);
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(|error| ModelError::unreadable(&error))?;
        if let Some(usage) = &chunk.usage {
            (self.usage, self.cost) = (Some(usage_of(usage, "prompt", "completion")), usage["cost"].as_f64());
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            self.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
            if let Some(delta) = choice.delta {
                self.extend(delta, unshown);
            }
        }
        chunk.error.map_or(Ok(Flow::More), |error| Err(ModelError::from_stream(&error)))
    }

    fn finish(self: Box<Self>) -> Reading {
        let mut reasoning = Map::new();
        if !self.reasoning_content.is_empty() {
            reasoning.insert("reasoning_content".into(), self.reasoning_content.into());
        }
        if !self.reasoning_details.is_empty() {
            reasoning.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        let mut blocks = Vec::new();
        blocks.extend((!reasoning.is_empty()).then(|| Block::Opaque(reasoning.into())));
        blocks.extend((!self.text.is_empty()).then_some(Block::Text(self.text)));
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::Call(call)));
        let stop = match self.finish_reason.as_deref() {
            None if !self.done => Err(ModelError::ended_early()),
            Some("error") => Err(ModelError::ended_early()),
            Some("length" | "model_length") => Ok(Stop::CutOff),
            reason if reason == Some("content_filter") || !self.refusal.is_empty() => Ok(Stop::Refused(self.refusal)),
            _ => Ok(finished(&blocks)),
        };
        Reading { blocks, usage: self.usage, cost: self.cost, stop }
    }
}

impl Stream {
    fn extend(&mut self, delta: Delta, unshown: &mut Unshown) {
        let shown = unshown.text.len();
        match delta.content {
            Some(Value::String(piece)) => unshown.text += &piece,
            // Mistral sends typed parts.
            Some(Value::Array(parts)) => {
                for part in &parts {
                    unshown.text += text_of(&part["text"]);
                    let thoughts = part["thinking"].as_array().into_iter().flatten();
                    unshown.reasoning.extend(thoughts.map(|thought| text_of(&thought["text"])));
                }
            }
            _ => {}
        }
        self.text += &unshown.text[shown..];
        self.refusal.extend(delta.refusal);
        self.reasoning_content.extend(delta.reasoning_content.as_deref());
        unshown.reasoning.extend(delta.reasoning_content.filter(|piece| !piece.is_empty()).or(delta.reasoning));
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.extend_detail(detail));
        delta.tool_calls.into_iter().flatten().for_each(|fragment| self.extend_call(&fragment));
    }

    fn extend_detail(&mut self, fragment: Value) {
        let continues = |last: &&mut Value| {
            last["index"] == fragment["index"] && last["type"] == fragment["type"] && last.get("data").is_none()
        };
        let (Some(Value::Object(last)), Value::Object(fields)) =
            (self.reasoning_details.last_mut().filter(continues), &fragment)
        else {
            return self.reasoning_details.push(fragment);
        };
        for (name, value) in fields {
            match (last.get_mut(name), value) {
                (Some(Value::String(text)), Value::String(piece)) if name == "text" || name == "summary" => {
                    *text += piece
                }
                _ if value.is_null() || value == "" => {}
                _ => drop(last.insert(name.clone(), value.clone())),
            }
        }
    }

    fn extend_call(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), text_of(&fragment["id"]));
        let open = self.calls.iter().rposition(|(known, _)| index.is_none() || *known == index);
        // Some servers leave out the index or give every call the same one; then a new id opens a call.
        let open = open.filter(|open| id.is_empty() || [id, ""].contains(&self.calls[*open].1.id.as_str()));
        let position = open.unwrap_or_else(|| {
            self.calls.push((index, Call::default()));
            self.calls.len() - 1
        });
        let call = &mut self.calls[position].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, text_of(&fragment["function"]["name"]))] {
            if field.is_empty() {
                value.clone_into(field);
            }
        }
        match &fragment["function"]["arguments"] {
            object @ Value::Object(_) => call.arguments = object.to_string(),
            piece => call.arguments += text_of(piece),
        }
        call.opaque = fragment.get("extra_content").filter(|extra| !extra.is_null()).cloned().or(call.opaque.take());
    }
}
