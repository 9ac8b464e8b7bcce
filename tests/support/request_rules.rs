//! The rules by which the real APIs reject a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

/// An error is the rule that the request breaks.
type Check = Result<(), String>;

fn require(holds: bool, rule: &str) -> Check {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_word(value: &Value, max_len: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    value
        .as_str()
        .is_some_and(|word| (1..=max_len).contains(&word.len()) && word.chars().all(is_allowed))
}

/// Takes the name and the schema of each tool.
fn check_tools<'a>(tools: impl Iterator<Item = (&'a Value, &'a Value)>) -> Check {
    let mut names = HashSet::new();
    for (name, schema) in tools {
        require(
            is_word(name, 64) && names.insert(name.as_str()),
            "a tool's name is a unique word",
        )?;
        let has_combinator = ["oneOf", "anyOf", "allOf", "enum", "const", "not"]
            .iter()
            .any(|key| schema.get(key).is_some());
        require(
            schema["type"] == "object" && !has_combinator,
            "a schema's root is a plain object",
        )?;
    }
    Ok(())
}

fn check_settings(body: &Value) -> Check {
    require(
        body.get("tools").is_none_or(|tools| items(tools).next().is_some()),
        "a list of tools is not empty",
    )?;
    require(
        body["stream"] == true && body["model"].is_string(),
        "a request names a model and streams",
    )?;
    require(
        ["temperature", "top_p", "top_k", "tool_choice"]
            .iter()
            .all(|key| body.get(key).is_none()),
        "no sampling settings",
    )
}

/// The signature of reasoning that follows the first `message_count` messages. It covers those messages, the system
/// prompt and the tools, but no cache marks.
pub fn signature_after(body: &Value, message_count: usize) -> String {
    let messages = items(&body["messages"]).take(message_count);
    let mut hasher = DefaultHasher::new();
    for part in [&body["system"], &body["tools"]].into_iter().chain(messages) {
        without_cache_marks(&part.to_string()).hash(&mut hasher);
    }
    format!("signed-{:x}", hasher.finish())
}

pub fn without_cache_marks(json: &str) -> String {
    json.replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

pub fn check_responses(body: &Value) -> Check {
    check_settings(body)?;
    require(
        body["store"] == false && body["instructions"].is_string(),
        "nothing is stored",
    )?;
    check_tools(items(&body["tools"]).map(|tool| (&tool["name"], &tool["parameters"])))?;

    let mut unanswered_ids = HashSet::new();
    let mut seen_ids = HashSet::new();
    let mut after_reasoning = false;
    for item in items(&body["input"]) {
        let kind = item["type"].as_str().unwrap_or_default();
        require(!after_reasoning || item["id"].is_string(), "reasoning has its item")?;
        after_reasoning = kind == "reasoning";

        match kind {
            "reasoning" => require(
                item["encrypted_content"].is_string(),
                "an item by id alone is not found",
            )?,
            "message" => require(
                item["role"] == "assistant" || unanswered_ids.is_empty(),
                "every call has an output",
            )?,
            "function_call" => {
                require(
                    is_word(&item["call_id"], 64) && seen_ids.insert(item["call_id"].as_str()),
                    "a call's id is its own",
                )?;
                require(
                    is_word(&item["name"], 64) && item["arguments"].is_string(),
                    "a call names a function",
                )?;
                unanswered_ids.insert(item["call_id"].as_str());
            }
            "function_call_output" => require(
                unanswered_ids.remove(&item["call_id"].as_str()),
                "an output follows its call, once",
            )?,
            other => return Err(format!("no item of type {other}")),
        }
    }
    require(
        unanswered_ids.is_empty() && !after_reasoning,
        "history ends with every call answered",
    )
}

pub fn check_anthropic(body: &Value) -> Check {
    check_settings(body)?;
    require(body["max_tokens"].is_u64(), "max_tokens is required")?;
    check_tools(items(&body["tools"]).map(|tool| (&tool["name"], &tool["input_schema"])))?;
    require(
        body.to_string().matches(r#""cache_control":"#).count() <= 4,
        "four cache marks at most",
    )?;

    let mut unanswered_ids = HashSet::new();
    let mut seen_ids = HashSet::new();
    let mut last_role = "assistant";
    for (position, message) in items(&body["messages"]).enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        require(
            role == last_role || role == "user" || unanswered_ids.is_empty(),
            "every call has a result in the next message",
        )?;
        require(items(&message["content"]).next().is_some(), "a message has content")?;
        for block in items(&message["content"]) {
            match (role, block["type"].as_str().unwrap_or_default()) {
                ("user", "image") => require(
                    block["source"]["type"] == "base64" && block["source"]["media_type"].is_string(),
                    "an image has a source",
                )?,
                (_, "text") => {
                    require(
                        block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
                        "text is not blank",
                    )?;
                    require(
                        role == "assistant" || unanswered_ids.is_empty(),
                        "results come before any text",
                    )?;
                }
                ("assistant", "tool_use") => {
                    require(
                        is_word(&block["id"], 256) && seen_ids.insert(block["id"].as_str()),
                        "a call's id is a unique word",
                    )?;
                    require(
                        is_word(&block["name"], 64) && block["input"].is_object(),
                        "a call has a name and an object",
                    )?;
                    unanswered_ids.insert(block["id"].as_str());
                }
                ("user", "tool_result") => require(
                    unanswered_ids.remove(&block["tool_use_id"].as_str()),
                    "a result follows its call, once",
                )?,
                ("assistant", "thinking") => require(
                    block["signature"] == signature_after(body, position),
                    "thinking is bound to what precedes it",
                )?,
                ("assistant", "redacted_thinking") => {}
                (role, kind) => return Err(format!("no {kind} block in a {role} message")),
            }
        }
        last_role = role;
    }
    require(
        last_role == "user" && unanswered_ids.is_empty(),
        "history ends on a user message, with every call answered",
    )
}

pub fn check_chat(body: &Value) -> Check {
    check_settings(body)?;
    require(
        items(&body["tools"]).all(|tool| tool["type"] == "function"),
        "a tool is a function",
    )?;
    check_tools(items(&body["tools"]).map(|tool| (&tool["function"]["name"], &tool["function"]["parameters"])))?;

    let mut unanswered_ids = HashSet::new();
    let mut last_role = "";
    for message in items(&body["messages"]) {
        let role = message["role"].as_str().unwrap_or_default();
        if role == "tool" {
            require(
                unanswered_ids.remove(&message["tool_call_id"].as_str()),
                "a result follows its call, once",
            )?;
        } else {
            require(unanswered_ids.is_empty(), "every call has a result directly after it")?;
            require(role != last_role, "roles alternate")?;
        }
        require(
            message["content"].is_string()
                || (role == "user" && message["content"].is_array())
                || items(&message["tool_calls"]).next().is_some(),
            "a message has content",
        )?;
        for call in items(&message["tool_calls"]) {
            let arguments = call["function"]["arguments"]
                .as_str()
                .and_then(|text| serde_json::from_str::<Value>(text).ok());
            require(
                arguments.is_some_and(|arguments| arguments.is_object()),
                "arguments are an object in a string",
            )?;
            require(
                call["type"] == "function" && is_word(&call["function"]["name"], 64),
                "a call names a function",
            )?;
            require(
                is_word(&call["id"], 40) && unanswered_ids.insert(call["id"].as_str()),
                "a call's id is short and its own",
            )?;
        }
        last_role = role;
    }
    require(
        last_role != "assistant" && unanswered_ids.is_empty(),
        "history ends with every call answered",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn body(messages: Value) -> Value {
        json!({"model": "m", "stream": true, "max_tokens": 1, "messages": messages})
    }

    #[test]
    fn invalid_anthropic_history_is_rejected() {
        let text = json!({"type": "text", "text": "hi"});
        let user = json!({"role": "user", "content": [text]});
        let result = json!({"type": "tool_result", "tool_use_id": "a"});
        let tool_use = json!({"type": "tool_use", "id": "a", "name": "read", "input": {}});
        let call = json!({"role": "assistant", "content": [tool_use]});
        let after_call = |content| check_anthropic(&body(json!([user, call, {"role": "user", "content": content}])));
        assert_eq!(after_call(json!([result, text])), Ok(()));
        for content in [json!([text]), json!([text, result]), json!([result, result])] {
            assert!(after_call(content).is_err());
        }
    }

    #[test]
    fn invalid_chat_history_is_rejected() {
        let user = json!({"role": "user", "content": "hi"});
        let result = json!({"role": "tool", "tool_call_id": "a", "content": ""});
        let function = json!({"name": "read", "arguments": "{}"});
        let call = json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]});
        assert_eq!(check_chat(&body(json!([user, call, result]))), Ok(()));
        for messages in [
            json!([user, call, user]),
            json!([user, result]),
            json!([user, call, result, result]),
        ] {
            assert!(check_chat(&body(messages)).is_err());
        }
    }
}
