//! Writes a Chat Completions request. The body is minimal, since servers reject what they do not know.

use std::borrow::Cow;

use devhelp_base::config::DEFAULT_MAX_OUTPUT_TOKENS;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::THINKING_PART;
use crate::hosted::Target;
use crate::presets::Quirk;
use crate::sent::SentReply;
use crate::transcript::wire_id;
use crate::{Block, Request, RequestMessage, ToolDefinition};

/// Gemini takes this in place of a signature, on a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<Cow<'a, ToolDefinition>>>,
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
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<WireCall<'a>>,
        #[serde(flatten)]
        reasoning: Cow<'a, Map<String, Value>>,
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
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let mut messages = vec![Turn::System {
        content: &request.preamble.system,
    }];
    let mut keeps_ids = true;
    for message in &request.messages {
        match (message, messages.last_mut()) {
            // Some chat templates insist that roles alternate.
            (RequestMessage::User(text), Some(Turn::User { content })) => content.extend(["\n\n", text]),
            (RequestMessage::User(text), last) => {
                if matches!(last, Some(Turn::Tool { .. })) && target.has(Quirk::NeedsReplyAfterResult) {
                    let content = Some("(The turn ended here.)".into());
                    messages.push(Turn::Assistant {
                        content,
                        tool_calls: Vec::new(),
                        reasoning: Cow::default(),
                    });
                }
                messages.push(Turn::User { content: text.clone() });
            }
            (RequestMessage::Assistant(reply), _) => {
                keeps_ids = reply.is_from(target.name) && !target.has(Quirk::NeedsShortIds);
                messages.push(assistant_turn(*reply, target, keeps_ids));
            }
            (RequestMessage::Result { call, content, .. }, _) => messages.push(Turn::Tool {
                tool_call_id: wire_id(call, keeps_ids),
                content,
            }),
        }
    }
    let tools = request
        .preamble
        .tools
        .iter()
        .map(|tool| Function {
            function: definition(tool, target),
        })
        .collect();
    serde_json::to_vec(&Body {
        model: target.id,
        stream: true,
        options: options(target),
        tools,
        messages,
    })
}

fn definition<'a>(tool: &'a ToolDefinition, target: &Target) -> Cow<'a, ToolDefinition> {
    if !target.has(Quirk::RejectsFreeObjects) {
        return Cow::Borrowed(tool);
    }
    let mut tool = tool.clone();
    remove_free_objects(&mut tool.parameters);
    Cow::Owned(tool)
}

fn remove_free_objects(schema: &mut Value) {
    let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) else {
        return;
    };
    properties.retain(|_, property| property["type"] != "object" || property.get("properties").is_some());
    properties.values_mut().for_each(remove_free_objects);
}

fn options(target: &Target) -> Map<String, Value> {
    let cap = if target.has(Quirk::NamesCompletionTokens) {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    let marks_cache =
        target.has(Quirk::CachesWhenMarked) && target.id.trim_start_matches('~').starts_with("anthropic/");
    let omits_cap = target.has(Quirk::ChargesRateForCap) && target.max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS;
    let options = [
        (cap, (!omits_cap).then(|| target.max_output_tokens.into())),
        (
            "prompt_cache_key",
            target.has(Quirk::TakesCacheKey).then(|| target.cache_key.into()),
        ),
        (
            "stream_options",
            (!target.has(Quirk::RejectsStreamOptions)).then(|| json!({"include_usage": true})),
        ),
        ("reasoning_effort", target.effort.map(Value::from)),
        ("cache_control", marks_cache.then(|| json!({"type": "ephemeral"}))),
        (
            "providerOptions",
            target
                .has(Quirk::CachesByOption)
                .then(|| json!({"gateway": {"caching": "auto"}})),
        ),
    ];
    options
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

fn assistant_turn<'a>(reply: SentReply<'a>, target: &Target, keeps_ids: bool) -> Turn<'a> {
    let is_own = reply.has_reasoning_for(target.name);
    let mut tool_calls: Vec<WireCall> = reply
        .calls()
        .map(|call| WireCall {
            id: wire_id(&call.id, keeps_ids),
            function: Invocation {
                name: call.wire_name(),
                arguments: call.wire_arguments(),
            },
            extra_content: call
                .opaque
                .as_ref()
                .filter(|extra| is_own && extra.get("id").is_none())
                .map(Cow::Borrowed),
        })
        .collect();
    if let Some(first) = tool_calls.first_mut().filter(|_| target.has(Quirk::NeedsSignature)) {
        first
            .extra_content
            .get_or_insert_with(|| Cow::Owned(json!({"google": {"thought_signature": NO_SIGNATURE}})));
    }
    let text: String = reply.blocks().filter_map(Block::text).collect();
    let reasoning = reply.blocks().find_map(|block| match block {
        Block::Opaque(Value::Object(fields)) if !fields.contains_key("type") => Some(Cow::Borrowed(fields)),
        _ => None,
    });
    let mut reasoning = reasoning.filter(|_| is_own).unwrap_or_default();
    let has_content = reasoning
        .get("reasoning_content")
        .and_then(Value::as_str)
        .is_some_and(|text| !text.is_empty());
    if target.has(Quirk::NeedsReasoningContent) && !has_content {
        // DeepSeek takes an empty string for a missing one.
        reasoning.to_mut().insert("reasoning_content".to_owned(), " ".into());
    }
    let text = Some(text).filter(|text| !text.is_empty());
    let content = match reasoning
        .contains_key(THINKING_PART)
        .then(|| reasoning.to_mut().remove(THINKING_PART))
    {
        Some(part) => Some(
            part.into_iter()
                .chain(text.map(|text| json!({"type": "text", "text": text})))
                .collect(),
        ),
        None => text.map(Value::from),
    };
    Turn::Assistant {
        content,
        tool_calls,
        reasoning,
    }
}
