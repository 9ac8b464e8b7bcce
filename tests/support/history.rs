//! The rules by which the real APIs reject a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

type Check = Result<(), String>;

fn require(holds: bool, rule: &str) -> Check {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_word(value: &Value, longest: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    value
        .as_str()
        .is_some_and(|word| (1..=longest).contains(&word.len()) && word.chars().all(is_allowed))
}

fn check_tools<'a>(tools: impl Iterator<Item = (&'a Value, &'a Value)>) -> Check {
    let mut names = HashSet::new();
    for (name, schema) in tools {
        require(
            is_word(name, 64) && names.insert(name.as_str()),
            "a tool's name is a unique word",
        )?;
        let combines = ["oneOf", "anyOf", "allOf", "enum", "const", "not"]
            .iter()
            .any(|key| schema.get(key).is_some());
        require(
            schema["type"] == "object" && !combines,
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

/// Changes with the system prompt, the tools, and the first `messages` messages, cache marks aside.
pub fn signature_after(body: &Value, messages: usize) -> String {
    let before = [&body["system"], &body["tools"]]
        .into_iter()
        .chain(items(&body["messages"]).take(messages));
    let mut digest = DefaultHasher::new();
    before.for_each(|part| without_cache_marks(&part.to_string()).hash(&mut digest));
    format!("signed-{:x}", digest.finish())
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
    let (mut open, mut used, mut after_reasoning) = (HashSet::new(), HashSet::new(), false);
    for item in items(&body["input"]) {
        let kind = item["type"].as_str().unwrap_or_default();
        require(
            !std::mem::replace(&mut after_reasoning, kind == "reasoning") || item["id"].is_string(),
            "reasoning has its item",
        )?;
        match kind {
            "reasoning" => require(
                item["encrypted_content"].is_string(),
                "an item by id alone is not found",
            )?,
            "message" => require(
                item["role"] == "assistant" || open.is_empty(),
                "every call has an output",
            )?,
            "function_call" => {
                require(
                    is_word(&item["call_id"], 64) && used.insert(item["call_id"].as_str()),
                    "a call's id is its own",
                )?;
                require(
                    is_word(&item["name"], 64) && item["arguments"].is_string(),
                    "a call names a function",
                )?;
                open.insert(item["call_id"].as_str());
            }
            "function_call_output" => require(
                open.remove(&item["call_id"].as_str()),
                "an output follows its call, once",
            )?,
            other => return Err(format!("no item of type {other}")),
        }
    }
    require(
        open.is_empty() && !after_reasoning,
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
    let (mut open, mut used, mut last_role) = (HashSet::new(), HashSet::new(), "assistant");
    for (position, message) in items(&body["messages"]).enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        require(
            role == last_role || role == "user" || open.is_empty(),
            "every call has a result in the next message",
        )?;
        require(items(&message["content"]).next().is_some(), "a message has content")?;
        for block in items(&message["content"]) {
            match (role, block["type"].as_str().unwrap_or_default()) {
                (_, "text") => {
                    require(
                        block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
                        "text is not blank",
                    )?;
                    require(role == "assistant" || open.is_empty(), "results come before any text")?;
                }
                ("assistant", "tool_use") => {
                    require(
                        is_word(&block["id"], 256) && used.insert(block["id"].as_str()),
                        "a call's id is a unique word",
                    )?;
                    require(
                        is_word(&block["name"], 64) && block["input"].is_object(),
                        "a call has a name and an object",
                    )?;
                    open.insert(block["id"].as_str());
                }
                ("user", "tool_result") => require(
                    open.remove(&block["tool_use_id"].as_str()),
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
        last_role == "user" && open.is_empty(),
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
    let (mut open, mut last_role) = (HashSet::new(), "");
    for message in items(&body["messages"]) {
        let role = message["role"].as_str().unwrap_or_default();
        if role == "tool" {
            require(
                open.remove(&message["tool_call_id"].as_str()),
                "a result follows its call, once",
            )?;
        } else {
            require(open.is_empty(), "every call has a result directly after it")?;
            require(role != last_role, "roles alternate")?;
        }
        require(
            message["content"].is_string() || items(&message["tool_calls"]).next().is_some(),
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
                is_word(&call["id"], 40) && open.insert(call["id"].as_str()),
                "a call's id is short and its own",
            )?;
        }
        last_role = role;
    }
    require(
        last_role != "assistant" && open.is_empty(),
        "history ends with every call answered",
    )
}

#[test]
fn invalid_history_is_rejected() {
    use serde_json::json;
    let body = |messages| json!({"model": "m", "stream": true, "max_tokens": 1, "messages": messages});
    let text = json!({"type": "text", "text": "hi"});
    let (user, result) = (
        json!({"role": "user", "content": [text]}),
        json!({"type": "tool_result", "tool_use_id": "a"}),
    );
    let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "read", "input": {}}]});
    let after_call = |content| check_anthropic(&body(json!([user, call, {"role": "user", "content": content}])));
    assert_eq!(after_call(json!([result, text])), Ok(()));
    for content in [json!([text]), json!([text, result]), json!([result, result])] {
        assert!(after_call(content).is_err());
    }

    let (user, result) = (
        json!({"role": "user", "content": "hi"}),
        json!({"role": "tool", "tool_call_id": "a", "content": ""}),
    );
    let call = json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"name": "read", "arguments": "{}"}}]});
    assert_eq!(check_chat(&body(json!([user, call, result]))), Ok(()));
    for messages in [
        json!([user, call, user]),
        json!([user, result]),
        json!([user, call, result, result]),
    ] {
        assert!(check_chat(&body(messages)).is_err());
    }
}
