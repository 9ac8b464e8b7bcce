//! Writes a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::hosted::Target;
use crate::transcript::{is_plain_word, wire_id};
use crate::{Block, Request, RequestMessage};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    system: [Marked<'a>; 1],
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

pub fn request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let mut messages: Vec<Turn> = Vec::new();
    let mut push = |role, content| {
        let block = Marked {
            content,
            cache_control: None,
        };
        match messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.push(block),
            None => messages.push(Turn {
                role,
                content: vec![block],
            }),
        }
    };
    for message in &request.messages {
        match message {
            RequestMessage::User(text) => push("user", Content::Text { text }),
            RequestMessage::Result {
                call,
                content,
                is_error,
            } => {
                let tool_use_id = wire_id(call, is_plain_word(call));
                push(
                    "user",
                    Content::ToolResult {
                        tool_use_id,
                        content,
                        is_error: *is_error,
                    },
                );
            }
            RequestMessage::Assistant(reply) => {
                let has_reasoning = reply.has_reasoning_for(target.name);
                reply
                    .blocks()
                    .filter_map(|block| content_of(block, has_reasoning))
                    .for_each(|content| push("assistant", content));
            }
        }
    }
    let cache_mark = || Some(json!({"type": "ephemeral"}));
    if let Some(last) = messages
        .last_mut()
        .filter(|last| last.role == "user")
        .and_then(|last| last.content.last_mut())
    {
        last.cache_control = cache_mark();
    }
    let preamble = request.preamble;
    let tools = preamble.tools.iter();
    serde_json::to_vec(&Body {
        model: target.id,
        max_tokens: target.max_output_tokens,
        stream: true,
        output_config: target.effort.map(|effort| json!({"effort": effort})),
        tools: tools
            .map(|tool| Tool {
                name: &tool.name,
                description: &tool.description,
                input_schema: &tool.parameters,
            })
            .collect(),
        system: [Marked {
            content: Content::Text { text: &preamble.system },
            cache_control: cache_mark(),
        }],
        messages,
    })
}

fn content_of(block: &Block, has_reasoning: bool) -> Option<Content<'_>> {
    match block {
        // The API rejects a text block that is blank.
        Block::Text(text) => (!text.trim().is_empty()).then_some(Content::Text { text }),
        Block::Call(call) => Some(Content::ToolUse {
            id: wire_id(&call.id, is_plain_word(&call.id)),
            name: call.wire_name(),
            input: call.parsed_arguments().unwrap_or_else(|_| json!({})),
        }),
        Block::Opaque(value) => {
            let is_thinking = value["type"] == "thinking" || value["type"] == "redacted_thinking";
            (has_reasoning && is_thinking).then_some(Content::Opaque(value))
        }
    }
}
