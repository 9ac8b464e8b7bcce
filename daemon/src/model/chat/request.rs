//! Writes a transcript as a Chat Completions request. The body is minimal, since servers reject what they do not know.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::hosted::Target;
use crate::model::transcript::{user_text, wire_id};
use crate::model::{Assistant, Block, Message, ToolDefinition, Transcript};

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    stream_options: Value,
    tools: Vec<Function<&'a ToolDefinition>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: String,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<WireCall<'a>>,
        #[serde(flatten)]
        reasoning: Option<&'a Map<String, Value>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireCall<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn request(target: &Target, transcript: &Transcript) -> serde_json::Result<Vec<u8>> {
    let mut messages = vec![Turn::System { content: &transcript.preamble.system }];
    let mut is_own = true;
    for message in &transcript.messages {
        match message {
            Message::User { prompt, context } => match messages.last_mut() {
                // Some chat templates insist that roles alternate.
                Some(Turn::User { content }) => *content += &format!("\n\n{}", user_text(prompt, context)),
                _ => messages.push(Turn::User { content: user_text(prompt, context) }),
            },
            Message::Assistant(assistant) => {
                is_own = assistant.is_from(target.provider);
                messages.push(assistant_turn(assistant, is_own));
            }
            Message::Result { call, content, .. } => {
                messages.push(Turn::Tool { tool_call_id: wire_id(call, is_own), content })
            }
        }
    }
    serde_json::to_vec(&Request {
        model: target.model,
        max_tokens: target.max_output_tokens,
        stream: true,
        stream_options: json!({"include_usage": true}),
        tools: transcript.preamble.tools.iter().map(|function| Function { function }).collect(),
        messages,
    })
}

fn assistant_turn(assistant: &Assistant, is_own: bool) -> Turn<'_> {
    let tool_calls = assistant.calls().map(|call| {
        // Servers parse old arguments again, and fail on any that are not an object.
        let is_sound = call.arguments.trim_start().starts_with('{') && call.parsed_arguments().is_ok();
        WireCall {
            id: wire_id(&call.id, is_own),
            function: Invocation { name: call.wire_name(), arguments: if is_sound { &call.arguments } else { "{}" } },
            extra_content: call.opaque.as_ref().filter(|_| is_own),
        }
    });
    let text: String = assistant.blocks.iter().filter_map(Block::text).collect();
    let reasoning = assistant.blocks.iter().find_map(|block| match block {
        Block::Opaque(Value::Object(fields)) if is_own && !fields.contains_key("type") => Some(fields),
        _ => None,
    });
    Turn::Assistant { content: (!text.is_empty()).then_some(text), tool_calls: tool_calls.collect(), reasoning }
}
