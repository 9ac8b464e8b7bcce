//! Serializes a Chat Completions request. The body is minimal, because servers reject fields that they do not know.

use std::borrow::Cow;

use devhelp_base::config::presets::Quirk;
use devhelp_base::files::Image;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::THINKING_PART_KEY;
use crate::adapters::wire_call::IdForm;
use crate::adapters::{DEFAULT_EFFORT, Target, data_url, wire_call};
use crate::capabilities::Thinking;
use crate::dialect::omits_output_limit;
use crate::request::PastReply;
use crate::{Block, Call, Request, RequestMessage, ToolDefinition};

/// Gemini accepts this in place of a thought signature, on a call that another model made.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Cow<'a, ToolDefinition>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum WireMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        #[serde(serialize_with = "text_or_parts")]
        content: (String, Vec<&'a Image>),
    },
    Assistant {
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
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
struct ToolCall<'a> {
    id: Cow<'a, str>,
    function: FunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn serialize_request(target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    let tools = request.preamble.tools.iter().map(|tool| wire_tool(tool, target));
    serde_json::to_vec(&Body {
        model: target.id,
        stream: true,
        options: options(target),
        tools: tools.collect(),
        messages: wire_messages(target, request),
    })
}

/// Returns the top-level fields whose name or presence depends on the server.
fn options(target: &Target) -> Map<String, Value> {
    let mut options = Map::new();
    if !omits_output_limit(target.quirks, target.max_output_tokens) {
        let field = if target.has(Quirk::NeedsMaxCompletionTokens) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        options.insert(field.into(), target.max_output_tokens.into());
    }
    if target.has(Quirk::TakesCacheKey) {
        options.insert("prompt_cache_key".into(), target.cache_key.into());
    }
    if !target.has(Quirk::RejectsStreamOptions) {
        options.insert("stream_options".into(), json!({"include_usage": true}));
    }
    // Through a gateway Claude thinks only when asked. OpenAI's models take tools here only if they do not.
    let default_effort = matches!(target.thinking, Thinking::Adaptive | Thinking::Budget).then_some(DEFAULT_EFFORT);
    if let Some(effort) = target.effort.or(default_effort) {
        options.insert("reasoning_effort".into(), effort.into());
    }
    let is_claude = target.id.trim_start_matches('~').starts_with("anthropic/");
    if is_claude && target.has(Quirk::CachesWhenMarked) {
        options.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
    if target.has(Quirk::CachesByOption) {
        options.insert("providerOptions".into(), json!({"gateway": {"caching": "auto"}}));
    }
    options
}

fn wire_tool<'a>(definition: &'a ToolDefinition, target: &Target) -> Tool<'a> {
    let mut function = Cow::Borrowed(definition);
    if target.has(Quirk::RejectsFreeFormObjects) {
        remove_free_form_objects(&mut function.to_mut().parameters);
    }
    Tool { function }
}

/// Removes from a JSON schema every property that is an object with no `properties` of its own.
fn remove_free_form_objects(schema: &mut Value) {
    let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) else {
        return;
    };
    properties.retain(|_, property| property["type"] != "object" || property.get("properties").is_some());
    for property in properties.values_mut() {
        remove_free_form_objects(property);
    }
}

fn wire_messages<'a>(target: &Target, request: &'a Request) -> Vec<WireMessage<'a>> {
    let mut messages = vec![WireMessage::System {
        content: &request.preamble.system,
    }];
    // A result must name its call in the same form as the reply before it did.
    let mut id_form = IdForm::Original;
    // A result can only be text, so its image follows the last result, as the user's.
    let mut images_read: Vec<&Image> = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            RequestMessage::User(text, images) => append_user(&mut messages, text, images.iter().collect(), target),
            RequestMessage::Assistant(reply) => {
                id_form = IdForm::for_reply(*reply, target);
                if target.has(Quirk::NeedsShortIds) {
                    id_form = IdForm::Hashed;
                }
                messages.push(assistant_message(*reply, target, id_form));
            }
            RequestMessage::Result {
                call, content, images, ..
            } => {
                messages.push(WireMessage::Tool {
                    tool_call_id: wire_call::id(call, id_form),
                    content,
                });
                images_read.extend(*images);
                let is_last = !matches!(request.messages.get(index + 1), Some(RequestMessage::Result { .. }));
                if is_last && !images_read.is_empty() {
                    append_user(
                        &mut messages,
                        "[The images that you read.]",
                        std::mem::take(&mut images_read),
                        target,
                    );
                }
            }
        }
    }
    messages
}

/// Not every server takes a list of parts, so plain text stays plain.
fn text_or_parts<S: Serializer>((text, images): &(String, Vec<&Image>), serializer: S) -> Result<S::Ok, S::Error> {
    if images.is_empty() {
        return text.serialize(serializer);
    }
    let images = images
        .iter()
        .map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
    serializer.collect_seq([json!({"type": "text", "text": text})].into_iter().chain(images))
}

fn append_user<'a>(messages: &mut Vec<WireMessage<'a>>, text: &str, images: Vec<&'a Image>, target: &Target) {
    // Two user messages in a row are merged, because some chat templates insist that roles alternate.
    if let Some(WireMessage::User {
        content: (earlier_text, earlier_images),
    }) = messages.last_mut()
    {
        earlier_text.push_str("\n\n");
        earlier_text.push_str(text);
        earlier_images.extend(images);
        return;
    }

    let follows_result = matches!(messages.last(), Some(WireMessage::Tool { .. }));
    if follows_result && target.has(Quirk::NeedsReplyAfterResult) {
        messages.push(WireMessage::Assistant {
            content: Some("(The turn ended here.)".into()),
            tool_calls: Vec::new(),
            reasoning: Cow::default(),
        });
    }
    messages.push(WireMessage::User {
        content: (text.to_owned(), images),
    });
}

fn assistant_message<'a>(reply: PastReply<'a>, target: &Target, id_form: IdForm) -> WireMessage<'a> {
    let mut reasoning = reasoning_fields(reply, target);
    let text: String = reply.blocks().filter_map(Block::text).collect();

    let content = if reasoning.contains_key(THINKING_PART_KEY) {
        let mut parts = Vec::from_iter(reasoning.to_mut().remove(THINKING_PART_KEY));
        if !text.is_empty() {
            parts.push(json!({"type": "text", "text": text}));
        }
        Some(Value::Array(parts))
    } else if text.is_empty() {
        None
    } else {
        Some(Value::String(text))
    };
    WireMessage::Assistant {
        content,
        tool_calls: tool_calls(reply, target, id_form),
        reasoning,
    }
}

/// Returns the fields, such as `reasoning_content`, that carry a reply's reasoning back to the server.
fn reasoning_fields<'a>(reply: PastReply<'a>, target: &Target) -> Cow<'a, Map<String, Value>> {
    let mut fields = Cow::default();
    if reply.can_send_reasoning_to(target.name)
        && let Some(stored) = reply.blocks().find_map(as_chat_reasoning)
    {
        fields = Cow::Borrowed(stored);
    }

    let reasoning_content = fields.get("reasoning_content").and_then(Value::as_str);
    if target.has(Quirk::NeedsReasoningContent) && reasoning_content.is_none_or(str::is_empty) {
        // The filler is a space, because DeepSeek treats an empty string as a missing field.
        fields.to_mut().insert("reasoning_content".to_owned(), " ".into());
    }
    fields
}

/// The opaque blocks of the other protocols have a `type`, and those of this protocol do not.
fn as_chat_reasoning(block: &Block) -> Option<&Map<String, Value>> {
    match block {
        Block::Opaque(Value::Object(fields)) if !fields.contains_key("type") => Some(fields),
        _ => None,
    }
}

fn tool_calls<'a>(reply: PastReply<'a>, target: &Target, id_form: IdForm) -> Vec<ToolCall<'a>> {
    let sends_reasoning = reply.can_send_reasoning_to(target.name);
    let mut tool_calls = Vec::new();
    for call in reply.calls() {
        let signature = if sends_reasoning { stored_signature(call) } else { None };
        tool_calls.push(ToolCall {
            id: wire_call::id(&call.id, id_form),
            function: FunctionCall {
                name: wire_call::name(call),
                arguments: wire_call::arguments(call),
            },
            extra_content: signature.map(Cow::Borrowed),
        });
    }

    if target.has(Quirk::NeedsSignature)
        && let Some(first) = tool_calls.first_mut()
        && first.extra_content.is_none()
    {
        first.extra_content = Some(Cow::Owned(
            json!({"google": {"thought_signature": PLACEHOLDER_SIGNATURE}}),
        ));
    }
    tool_calls
}

/// An opaque value with an `id` is no signature: the adapter for the Responses API stored it.
fn stored_signature(call: &Call) -> Option<&Value> {
    call.opaque.as_ref().filter(|opaque| opaque.get("id").is_none())
}
