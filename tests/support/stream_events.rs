//! The events in which each protocol streams a reply.

use serde_json::{Value, json};

use super::Reply;
use super::request_rules::signature_after;

const INPUT_TOKENS: u32 = 1200;
const OUTPUT_TOKENS: u32 = 34;

pub fn anthropic(reply: &Reply, request_body: &Value) -> Vec<Value> {
    let first_usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": first_usage}})];

    if reply.has_reasoning {
        let delta = json!({"type": "signature_delta", "signature": signature_after(request_body, usize::MAX)});
        events.extend(anthropic_block(0, json!({"type": "thinking", "thinking": ""}), [delta]));
    }

    let deltas = reply
        .text_pieces
        .iter()
        .map(|text| json!({"type": "text_delta", "text": text}));
    events.extend(anthropic_block(1, json!({"type": "text", "text": ""}), deltas));

    let reply_id = fastrand::u32(..);
    for (number, call) in reply.calls.iter().enumerate() {
        let id = format!("toolu_{reply_id}_{number}");
        let start = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
        let deltas = halves(&call.arguments).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        events.extend(anthropic_block(number + 2, start, deltas));
    }

    let stop_reason = if reply.is_cut_off {
        "max_tokens"
    } else if reply.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let last_usage = json!({"output_tokens": OUTPUT_TOKENS});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": last_usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn anthropic_block(index: usize, start: Value, deltas: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut events = vec![json!({"type": "content_block_start", "index": index, "content_block": start})];
    for delta in deltas {
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
    }
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

pub fn responses(reply: &Reply) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created"})];
    for (index, OutputItem { item, deltas }) in output_items(reply).into_iter().enumerate() {
        let start = json!({"type": item["type"], "id": item["id"]});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": start}));

        let delta_type = if item["type"] == "function_call" {
            "response.function_call_arguments.delta"
        } else {
            "response.output_text.delta"
        };
        for delta in deltas {
            events.push(json!({"type": delta_type, "output_index": index, "delta": delta}));
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }

    let (end_type, reason) = if reply.is_cut_off {
        ("response.incomplete", Some("max_output_tokens"))
    } else {
        ("response.completed", None)
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS});
    events.push(json!({"type": end_type, "response": {"usage": usage, "incomplete_details": {"reason": reason}}}));
    events
}

/// One item of a reply on the Responses protocol, with the pieces in which its text or arguments are streamed.
struct OutputItem<'a> {
    item: Value,
    deltas: Vec<&'a str>,
}

fn output_items(reply: &Reply) -> Vec<OutputItem<'_>> {
    let id = fastrand::u32(..);
    let mut items = Vec::new();
    if reply.has_reasoning {
        items.push(OutputItem {
            item: json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [], "encrypted_content": "sealed"}),
            deltas: Vec::new(),
        });
    }
    if !reply.text_pieces.is_empty() {
        let content = json!([{"type": "output_text", "text": reply.text_pieces.concat()}]);
        items.push(OutputItem {
            item: json!({"type": "message", "id": format!("msg_{id}"), "phase": "final_answer", "content": content}),
            deltas: reply.text_pieces.iter().map(String::as_str).collect(),
        });
    }
    for (number, call) in reply.calls.iter().enumerate() {
        items.push(OutputItem {
            item: json!({
                "type": "function_call",
                "id": format!("fc_{id}_{number}"),
                "call_id": format!("call_{id}_{number}"),
                "name": call.name,
                "arguments": call.arguments,
            }),
            deltas: halves(&call.arguments).into(),
        });
    }
    items
}

pub fn chat(reply: &Reply) -> Vec<Value> {
    let mut deltas = Vec::new();
    if reply.has_reasoning {
        deltas.push(json!({"reasoning": "pondered"}));
    }
    for text in &reply.text_pieces {
        deltas.push(json!({"content": text}));
    }
    for (index, call) in reply.calls.iter().enumerate() {
        // As on some local servers, ids start again in each reply.
        let id = format!("call_{index}");
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": call.name}}]}));
        for half in halves(&call.arguments) {
            deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}));
        }
    }

    let finish_reason = if reply.is_cut_off {
        "length"
    } else if reply.calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let mut events: Vec<Value> = deltas
        .iter()
        .map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}))
        .collect();
    events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}));
    events.push(json!({"choices": [], "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}}));
    events.push(json!("[DONE]"));
    events
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
