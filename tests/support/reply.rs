//! One reply of the scripted model, as each protocol streams it.

use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::{Value, json};

use super::history::signature_after;

#[derive(Default)]
pub struct Reply {
    pieces: Vec<String>,
    /// Names, and arguments as text.
    calls: Vec<(String, String)>,
    cut_off: bool,
    thinks: bool,
    pub(super) breaks_off: bool,
    pub(super) http_error: Option<(u16, Value)>,
    pub(super) retry_after_ms: u32,
    /// The second half of the stream waits for this.
    pub(super) hold: Option<Receiver<()>>,
}

pub fn say(text: &str) -> Reply {
    Reply {
        pieces: text.split_inclusive(' ').map(str::to_owned).collect(),
        ..Reply::default()
    }
}

pub fn call(name: &str, arguments: Value) -> Reply {
    let text = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    Reply {
        calls: vec![(name.to_owned(), text)],
        ..Reply::default()
    }
}

pub fn task(id: &str, args: &[&str]) -> Reply {
    call("run_task", json!({"task": id, "args": args}))
}

pub fn read(path: &str) -> Reply {
    call("read", json!({"path": path}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit", json!({"path": path, "old": old, "new": new}))
}

pub fn exec(script: &str) -> Reply {
    call("exec", json!({"shell": {"dialect": "bash", "script": script}}))
}

impl Reply {
    pub fn http_error(status: u16, body: Value) -> Self {
        Self {
            http_error: Some((status, body)),
            retry_after_ms: 1,
            ..Self::default()
        }
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self {
            retry_after_ms: seconds * 1000,
            ..self
        }
    }

    /// Both replies' calls in one.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    /// It starts with signed reasoning.
    pub fn thinking(self) -> Self {
        Self { thinks: true, ..self }
    }

    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// The connection closes halfway.
    pub fn breaks_off(self) -> Self {
        Self {
            breaks_off: true,
            ..self
        }
    }

    /// The stream pauses halfway until the sender is dropped.
    pub fn held(self) -> (Self, Sender<()>) {
        let (release, hold) = channel();
        (
            Self {
                hold: Some(hold),
                ..self
            },
            release,
        )
    }

    pub(super) fn anthropic_events(&self, request: &Value) -> Vec<Value> {
        let id = fastrand::u32(..);
        let mut events =
            vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 1200, "output_tokens": 1}}})];
        let mut block = |index: usize, start: Value, deltas: Vec<Value>| {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
            events.extend(
                deltas
                    .into_iter()
                    .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        };
        if self.thinks {
            let signature = signature_after(request, usize::MAX);
            block(
                0,
                json!({"type": "thinking", "thinking": ""}),
                vec![json!({"type": "signature_delta", "signature": signature})],
            );
        }
        let pieces = self
            .pieces
            .iter()
            .map(|text| json!({"type": "text_delta", "text": text}));
        block(1, json!({"type": "text", "text": ""}), pieces.collect());
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let start = json!({"type": "tool_use", "id": format!("toolu_{id}_{index}"), "name": name, "input": {}});
            block(
                index + 2,
                start,
                halves(arguments)
                    .map(|json| json!({"type": "input_json_delta", "partial_json": json}))
                    .into(),
            );
        }
        let reason = if self.cut_off {
            "max_tokens"
        } else if self.calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 34}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    pub(super) fn responses_events(&self, _: &Value) -> Vec<Value> {
        let (mut events, mut index, id) = (vec![json!({"type": "response.created"})], 0, fastrand::u32(..));
        let mut item = |item: Value, kind: &str, deltas: Vec<&str>| {
            let event = |kind: &str, field: &str, value: Value| json!({"type": format!("response.{kind}"), "output_index": index, field: value});
            events.push(event(
                "output_item.added",
                "item",
                json!({"type": item["type"], "id": item["id"]}),
            ));
            events.extend(deltas.into_iter().map(|delta| event(kind, "delta", delta.into())));
            events.push(event("output_item.done", "item", item));
            index += 1;
        };
        if self.thinks {
            item(
                json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [], "encrypted_content": "sealed"}),
                "",
                vec![],
            );
        }
        if !self.pieces.is_empty() {
            let content = json!([{"type": "output_text", "text": self.pieces.concat()}]);
            let message =
                json!({"type": "message", "id": format!("msg_{id}"), "phase": "final_answer", "content": content});
            item(
                message,
                "output_text.delta",
                self.pieces.iter().map(String::as_str).collect(),
            );
        }
        for (number, (name, arguments)) in self.calls.iter().enumerate() {
            let (id, call_id) = (format!("fc_{id}_{number}"), format!("call_{id}_{number}"));
            let call =
                json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments});
            item(call, "function_call_arguments.delta", halves(arguments).into());
        }
        let (end, reason) = if self.cut_off {
            ("response.incomplete", Some("max_output_tokens"))
        } else {
            ("response.completed", None)
        };
        let usage = json!({"input_tokens": 1200, "output_tokens": 34});
        events.push(json!({"type": end, "response": {"usage": usage, "incomplete_details": {"reason": reason}}}));
        events
    }

    pub(super) fn chat_events(&self, _: &Value) -> Vec<Value> {
        let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
        let mut events: Vec<Value> = self.pieces.iter().map(|text| chunk(json!({"content": text}))).collect();
        if self.thinks {
            events.insert(0, chunk(json!({"reasoning": "pondered"})));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            // As on some local servers, ids start again in each reply.
            events.push(chunk(
                json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "function": {"name": name}}]}),
            ));
            events.extend(
                halves(arguments)
                    .map(|text| chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]}))),
            );
        }
        let reason = if self.cut_off {
            "length"
        } else if self.calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
        };
        events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        events.push(json!({"choices": [], "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}));
        events.push(json!("[DONE]"));
        events
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
