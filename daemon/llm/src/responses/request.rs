//! Writes a request for the Responses API.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Block;
use crate::hosted::Target;
use crate::presets::Quirk;
use crate::sent::{Request, RequestMessage, SentReply};
use crate::transcript::wire_id;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_output_tokens: u32,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    instructions: &'a str,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
        content: Content<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a str,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Plain(&'a str),
    Parts([OutputText<'a>; 1]),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "output_text")]
struct OutputText<'a> {
    text: &'a str,
    annotations: [(); 0],
}

pub fn request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let (mut input, mut is_own) = (Vec::new(), true);
    for message in &request.messages {
        match message {
            RequestMessage::User(text) => input.push(Item::Message {
                id: None,
                role: "user",
                status: None,
                phase: None,
                content: Content::Plain(text),
            }),
            RequestMessage::Assistant(reply) => {
                is_own = reply.is_from(target.name);
                add_reply(&mut input, *reply, target);
            }
            RequestMessage::Result { call, content, .. } => input.push(Item::FunctionCallOutput {
                call_id: wire_id(call, is_own),
                output: content,
            }),
        }
    }
    let tools = request.preamble.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    serde_json::to_vec(&Body {
        model: target.id,
        max_output_tokens: target.max_output_tokens,
        stream: true,
        store: false,
        include: (!target.has(Quirk::RejectsEncryptedReasoning)).then_some(["reasoning.encrypted_content"]),
        reasoning: target.effort.map(|effort| json!({"effort": effort})),
        prompt_cache_key: target.has(Quirk::TakesCacheKey).then_some(target.cache_key),
        tools: tools.collect(),
        instructions: &request.preamble.system,
        input,
    })
}

fn add_reply<'a>(input: &mut Vec<Item<'a>>, reply: SentReply<'a>, target: &Target) {
    let (is_own, has_reasoning) = (reply.is_from(target.name), reply.has_reasoning_for(target.name));
    // The server pairs reasoning with the id of the item that follows it, so the two are sent or left out together.
    let (mut keeps_ids, mut header) = (false, &Value::Null);
    for block in reply.blocks() {
        match block {
            Block::Opaque(item) if is_own && item["type"] == "message" => header = item,
            Block::Opaque(item) => {
                // With nothing stored, an item that holds only its id cannot be found.
                let is_whole = item["encrypted_content"].is_string() || item["content"].get(0).is_some();
                if has_reasoning && item["type"] == "reasoning" && is_whole {
                    input.push(Item::Reasoning(item));
                    keeps_ids = true;
                }
            }
            Block::Text(text) => {
                let header = std::mem::replace(&mut header, &Value::Null);
                let id = header["id"].as_str().filter(|_| keeps_ids);
                let as_output = id.map(|_| Content::Parts([OutputText { text, annotations: [] }]));
                input.extend((id.is_some() || !text.trim().is_empty()).then(|| Item::Message {
                    id,
                    role: "assistant",
                    status: id.map(|_| "completed"),
                    phase: header["phase"].as_str(),
                    content: as_output.unwrap_or(Content::Plain(text)),
                }));
            }
            Block::Call(call) => input.push(Item::FunctionCall {
                id: call
                    .opaque
                    .as_ref()
                    .and_then(|item| item["id"].as_str())
                    .filter(|_| keeps_ids),
                call_id: wire_id(&call.id, is_own),
                name: call.wire_name(),
                arguments: call.wire_arguments(),
            }),
        }
    }
    while input.pop_if(|last| matches!(last, Item::Reasoning(_))).is_some() {}
}
