//! Assembles the chunks of a Chat Completions stream into a reply, allowing for the ways that servers deviate.

use devhelp_base::usage::Usage;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::THINKING_PART;
use crate::error::{Kind, ModelError};
use crate::reading::{Assembler, Flow, Reading, Unshown, cost_of, finished, text_of, usage_of};
use crate::{Block, Call, Stop};

#[derive(Default)]
pub struct Stream {
    text: String,
    refusal: String,
    reasoning: String,
    reasoning_content: String,
    /// Mistral's, which come as parts of the content.
    thinking: String,
    thinking_signature: Option<Value>,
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

impl Assembler for Stream {
    fn feed(&mut self, data: &str, unshown: &mut Unshown) -> Result<Flow, ModelError> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(Flow::End);
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(|error| ModelError::unreadable(&error))?;
        if let Some(usage) = &chunk.usage {
            (self.usage, self.cost) = (Some(usage_of(usage, "prompt", "completion")), cost_of(usage));
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            self.finish_reason = choice
                .finish_reason
                .filter(|reason| !reason.is_empty())
                .or(self.finish_reason.take());
            if let Some(delta) = choice.delta {
                self.extend(delta, unshown);
            }
        }
        if let Some(why) = chunk.x_groq.as_ref().and_then(|groq| groq["error"].as_str()) {
            return Err(stopped_early(why));
        }
        chunk
            .error
            .map_or(Ok(Flow::More), |error| Err(ModelError::from_stream(&error)))
    }

    fn finish(self: Box<Self>) -> Reading {
        let mut reasoning = Map::new();
        if !self.reasoning_content.is_empty() {
            reasoning.insert("reasoning_content".into(), self.reasoning_content.into());
        }
        if !self.reasoning_details.is_empty() {
            reasoning.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        // Gateways send it beside the fuller forms.
        if reasoning.is_empty() && !self.reasoning.is_empty() {
            reasoning.insert("reasoning".into(), self.reasoning.into());
        }
        if !self.thinking.is_empty() {
            let mut part = json!({"type": "thinking", "thinking": [{"type": "text", "text": self.thinking}]});
            self.thinking_signature
                .into_iter()
                .for_each(|signature| part["signature"] = signature);
            reasoning.insert(THINKING_PART.into(), part);
        }
        let mut blocks = Vec::new();
        blocks.extend((!reasoning.is_empty()).then(|| Block::Opaque(reasoning.into())));
        blocks.extend((!self.text.is_empty()).then_some(Block::Text(self.text)));
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::Call(call)));
        let stop = match self.finish_reason.as_deref() {
            None if !self.done => Err(ModelError::ended_early()),
            Some(why @ ("error" | "insufficient_system_resource" | "aborted")) => Err(stopped_early(why)),
            Some(why) if why.contains("MALFORMED_FUNCTION_CALL") => Err(stopped_early(why)),
            Some("length" | "model_length") => Ok(Stop::CutOff),
            Some(why) if why.starts_with("content_filter") => Ok(Stop::Refused(self.refusal)),
            _ if !self.refusal.is_empty() => Ok(Stop::Refused(self.refusal)),
            _ => Ok(finished(&blocks)),
        };
        Reading {
            blocks,
            usage: self.usage,
            cost: self.cost,
            stop,
        }
    }
}

fn stopped_early(why: &str) -> ModelError {
    ModelError::new(
        Kind::Transient,
        format!("the reply ended before it was complete ({why})"),
    )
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
                    let thought: String = thoughts.map(|thought| text_of(&thought["text"])).collect();
                    unshown.reasoning += &thought;
                    self.thinking += &thought;
                    let signature = part.get("signature").filter(|signature| signature.is_string());
                    self.thinking_signature = signature.cloned().or(self.thinking_signature.take());
                }
            }
            _ => {}
        }
        self.text += &unshown.text[shown..];
        self.refusal.extend(delta.refusal);
        self.reasoning.extend(delta.reasoning.as_deref());
        self.reasoning_content.extend(delta.reasoning_content.as_deref());
        unshown.reasoning.extend(
            delta
                .reasoning_content
                .filter(|piece| !piece.is_empty())
                .or(delta.reasoning),
        );
        delta
            .reasoning_details
            .into_iter()
            .flatten()
            .for_each(|detail| self.extend_detail(detail));
        delta
            .tool_calls
            .into_iter()
            .flatten()
            .for_each(|fragment| self.extend_call(&fragment));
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
        let open = self
            .calls
            .iter()
            .rposition(|(known, _)| index.is_none() || *known == index);
        // Some servers leave out the index or give every call the same one; then a new id opens a call.
        let open = open.filter(|open| id.is_empty() || [id, ""].contains(&self.calls[*open].1.id.as_str()));
        let position = open.unwrap_or_else(|| {
            self.calls.push((index, Call::default()));
            self.calls.len() - 1
        });
        let call = &mut self.calls[position].1;
        for (field, value) in [
            (&mut call.id, id),
            (&mut call.name, text_of(&fragment["function"]["name"])),
        ] {
            if field.is_empty() {
                value.clone_into(field);
            }
        }
        match &fragment["function"]["arguments"] {
            object @ Value::Object(_) => call.arguments = object.to_string(),
            piece => call.arguments += text_of(piece),
        }
        call.opaque = fragment
            .get("extra_content")
            .filter(|extra| !extra.is_null())
            .cloned()
            .or(call.opaque.take());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(chunks: &[Value]) -> Reading {
        let mut stream = Box::new(Stream {
            done: true,
            ..Stream::default()
        });
        let fault = chunks
            .iter()
            .find_map(|chunk| stream.feed(&chunk.to_string(), &mut Unshown::default()).err());
        let reading = stream.finish();
        Reading {
            stop: fault.map_or(reading.stop, Err),
            ..reading
        }
    }

    #[test]
    fn a_reply_that_the_server_gave_up_on_is_never_whole() {
        let call = json!({"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "exec"}}]}}]});
        let ending = |why: &str| json!({"choices": [{"finish_reason": why}]});
        let early = [
            "aborted",
            "insufficient_system_resource",
            "function_call_filter: MALFORMED_FUNCTION_CALL",
        ];
        for end in early
            .map(ending)
            .into_iter()
            .chain([json!({"x_groq": {"error": "over_capacity"}})])
        {
            assert_eq!(read(&[call.clone(), end]).stop.unwrap_err().kind, Kind::Transient);
        }
        assert_eq!(read(&[call, ending("stop")]).stop, Ok(Stop::Calls));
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
            [true, false].map(|is_byok| read(&[usage(is_byok)]).cost),
            [Some(2.25), Some(0.25)]
        );
        assert_eq!(read(&[usage(true)]).usage.unwrap().output, 27);
    }
}
