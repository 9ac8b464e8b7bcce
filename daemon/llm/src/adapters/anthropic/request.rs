//! Serializes a request for the Messages API.

use std::borrow::Cow;

use devhelp_base::files::Image;
use serde::Serialize;
use serde_json::{Value, json};

use crate::adapters::wire_call::IdForm;
use crate::adapters::{LEAST_EFFORT, Target, wire_call};
use crate::capabilities::Thinking;
use crate::{Block, Request, RequestMessage};

const MIN_THINKING_TOKENS: u32 = 1024;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    system: [ContentBlock<'a>; 1],
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: Role,
    content: Vec<ContentBlock<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct ContentBlock<'a> {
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
        content: ResultContent<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    Image {
        source: ImageSource<'a>,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultContent<'a> {
    Plain(&'a str),
    Blocks(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn serialize_request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let mut messages = wire_messages(target, request);
    if let Some(last_message) = messages.last_mut()
        && last_message.role == Role::User
        && let Some(last_block) = last_message.content.last_mut()
    {
        last_block.cache_control = Some(cache_breakpoint());
    }

    let preamble = request.preamble;
    let tools = preamble.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let system = ContentBlock {
        content: Content::Text { text: &preamble.system },
        cache_control: Some(cache_breakpoint()),
    };
    serde_json::to_vec(&Body {
        model: target.id,
        max_tokens: target.max_output_tokens,
        stream: true,
        output_config: match target.thinking {
            Thinking::Budget | Thinking::Off => None,
            Thinking::Least => Some(json!({"effort": LEAST_EFFORT})),
            _ => target.effort.map(|effort| json!({"effort": effort})),
        },
        thinking: thinking(target),
        tools: tools.collect(),
        system: [system],
        messages,
    })
}

fn thinking(target: &Target) -> Option<Value> {
    match target.thinking {
        Thinking::Adaptive => Some(json!({"type": "adaptive", "display": "summarized"})),
        Thinking::Budget => {
            let wanted = match target.effort {
                Some("minimal" | "low") => MIN_THINKING_TOKENS,
                Some("medium") | None => 4096,
                Some(_) => u32::MAX,
            };
            // Thinking counts against the output limit.
            let budget = wanted.min(target.max_output_tokens / 2);
            (budget >= MIN_THINKING_TOKENS).then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        Thinking::ByEffort | Thinking::Unknown | Thinking::Off | Thinking::Least => None,
    }
}

fn with_images<'a>(text: &'a str, images: &'a [Image]) -> impl Iterator<Item = Content<'a>> {
    let images = images.iter().map(|image| Content::Image {
        source: ImageSource {
            media_type: &image.media_type,
            data: &image.base64,
        },
    });
    images.chain([Content::Text { text }])
}

/// The server caches the request up to and including a block that carries this value.
fn cache_breakpoint() -> Value {
    json!({"type": "ephemeral"})
}

fn wire_messages<'a>(target: &Target, request: &'a Request) -> Vec<WireMessage<'a>> {
    let mut messages = Vec::new();
    for message in &request.messages {
        match message {
            RequestMessage::User(text, images) => {
                with_images(text, images).for_each(|content| append(&mut messages, Role::User, content));
            }
            RequestMessage::Result {
                call,
                content,
                is_error,
                images,
            } => {
                let content = match images {
                    [] => ResultContent::Plain(content),
                    _ => ResultContent::Blocks(with_images(content, images).collect()),
                };
                let result = Content::ToolResult {
                    tool_use_id: call_id(call),
                    content,
                    is_error: *is_error,
                };
                append(&mut messages, Role::User, result);
            }
            RequestMessage::Assistant(reply) => {
                let sends_reasoning = reply.can_send_reasoning_to(target.name);
                for content in reply.blocks().filter_map(|block| block_content(block, sends_reasoning)) {
                    append(&mut messages, Role::Assistant, content);
                }
            }
        }
    }
    messages
}

/// Adds `content` to the last message if that has the same role, so that roles alternate.
fn append<'a>(messages: &mut Vec<WireMessage<'a>>, role: Role, content: Content<'a>) {
    let block = ContentBlock {
        content,
        cache_control: None,
    };
    match messages.last_mut() {
        Some(last) if last.role == role => last.content.push(block),
        _ => messages.push(WireMessage {
            role,
            content: vec![block],
        }),
    }
}

/// Returns `None` for a block that must not be sent.
fn block_content(block: &Block, sends_reasoning: bool) -> Option<Content<'_>> {
    match block {
        // The API rejects a text block that is blank.
        Block::Text(text) if text.trim().is_empty() => None,
        Block::Text(text) => Some(Content::Text { text }),
        Block::Call(call) => Some(Content::ToolUse {
            id: call_id(&call.id),
            name: wire_call::name(call),
            input: call.parsed_arguments().unwrap_or_else(|_| json!({})),
        }),
        Block::Opaque(value) if sends_reasoning && is_thinking(value) => Some(Content::Opaque(value)),
        Block::Opaque(_) => None,
    }
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn call_id(id: &str) -> Cow<'_, str> {
    let form = if wire_call::is_identifier(id) {
        IdForm::Original
    } else {
        IdForm::Hashed
    };
    wire_call::id(id, form)
}
