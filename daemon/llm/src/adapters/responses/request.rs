//! Serializes a request for the Responses API.

use std::borrow::Cow;

use devhelp_base::config::presets::Quirk;
use devhelp_base::files::Image;
use serde::Serialize;
use serde_json::{Value, json};

use crate::adapters::wire_call::IdForm;
use crate::adapters::{DEFAULT_EFFORT, LEAST_EFFORT, Target, data_url, wire_call};
use crate::capabilities::Thinking;
use crate::request::PastReply;
use crate::{Block, Call, Request, RequestMessage};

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
        output: Content<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Plain(&'a str),
    Parts([OutputText<'a>; 1]),
    WithImages(Vec<Value>),
}

impl<'a> Content<'a> {
    fn input(text: &'a str, images: &[Image]) -> Self {
        if images.is_empty() {
            return Self::Plain(text);
        }
        let mut parts = vec![json!({"type": "input_text", "text": text})];
        for image in images {
            parts.push(json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}));
        }
        Self::WithImages(parts)
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "output_text")]
struct OutputText<'a> {
    text: &'a str,
    annotations: [(); 0],
}

pub fn serialize_request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let tools = request.preamble.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let asks_for_reasoning = !target.has(Quirk::RejectsEncryptedReasoning);
    let default_effort = match target.thinking {
        Thinking::Unknown | Thinking::Off => None,
        Thinking::Least => Some(LEAST_EFFORT),
        _ => Some(DEFAULT_EFFORT),
    };
    serde_json::to_vec(&Body {
        model: target.id,
        max_output_tokens: target.max_output_tokens,
        stream: true,
        store: false,
        include: asks_for_reasoning.then_some(["reasoning.encrypted_content"]),
        reasoning: target.effort.or(default_effort).map(|effort| json!({"effort": effort})),
        prompt_cache_key: target.has(Quirk::TakesCacheKey).then_some(target.cache_key),
        tools: tools.collect(),
        instructions: &request.preamble.system,
        input: input_items(target, request),
    })
}

fn input_items<'a>(target: &Target, request: &'a Request) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    // A result must name its call in the same form as the reply before it did.
    let mut id_form = IdForm::Original;
    for message in &request.messages {
        match message {
            RequestMessage::User(text, images) => items.push(Item::Message {
                id: None,
                role: "user",
                status: None,
                phase: None,
                content: Content::input(text, images),
            }),
            RequestMessage::Assistant(reply) => {
                id_form = IdForm::for_reply(*reply, target);
                append_reply(&mut items, *reply, target, id_form);
            }
            RequestMessage::Result {
                call, content, images, ..
            } => items.push(Item::FunctionCallOutput {
                call_id: wire_call::id(call, id_form),
                output: Content::input(content, images),
            }),
        }
    }
    items
}

/// The server pairs a reasoning item with the id of the item that follows it. So item ids are sent only after a
/// reasoning item, and a reasoning item is sent only if something follows it.
fn append_reply<'a>(items: &mut Vec<Item<'a>>, reply: PastReply<'a>, target: &Target, id_form: IdForm) {
    let is_same_vendor = reply.has_same_vendor_as(target.name);
    let sends_reasoning = reply.can_send_reasoning_to(target.name);
    let mut follows_reasoning = false;
    let mut message_header = &Value::Null;
    for block in reply.blocks() {
        match block {
            Block::Opaque(item) if is_same_vendor && item["type"] == "message" => message_header = item,
            Block::Opaque(item) if sends_reasoning && is_self_contained_reasoning(item) => {
                items.push(Item::Reasoning(item));
                follows_reasoning = true;
            }
            Block::Opaque(_) => {}
            Block::Text(text) => {
                let item_id = if follows_reasoning {
                    message_header["id"].as_str()
                } else {
                    None
                };
                if item_id.is_some() || !text.trim().is_empty() {
                    items.push(assistant_message(text, item_id, message_header["phase"].as_str()));
                }
                message_header = &Value::Null;
            }
            Block::Call(call) => items.push(Item::FunctionCall {
                id: if follows_reasoning { stored_item_id(call) } else { None },
                call_id: wire_call::id(&call.id, id_form),
                name: wire_call::name(call),
                arguments: wire_call::arguments(call),
            }),
        }
    }
    while matches!(items.last(), Some(Item::Reasoning(_))) {
        items.pop();
    }
}

/// The server stores nothing, so it could not look up a reasoning item that holds only an id.
fn is_self_contained_reasoning(item: &Value) -> bool {
    let has_content = item["encrypted_content"].is_string() || item["content"].get(0).is_some();
    item["type"] == "reasoning" && has_content
}

fn stored_item_id(call: &Call) -> Option<&str> {
    call.opaque.as_ref()?["id"].as_str()
}

/// A message with an id takes the full form of an output item. One without an id is plain text.
fn assistant_message<'a>(text: &'a str, id: Option<&'a str>, phase: Option<&'a str>) -> Item<'a> {
    let content = match id {
        Some(_) => Content::Parts([OutputText { text, annotations: [] }]),
        None => Content::Plain(text),
    };
    Item::Message {
        id,
        role: "assistant",
        status: id.is_some().then_some("completed"),
        phase,
        content,
    }
}
