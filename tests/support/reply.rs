//! One reply of the scripted model.

use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::{Value, json};

#[derive(Default)]
pub struct Reply {
    /// The text, in the pieces in which it is streamed.
    pub(super) text_pieces: Vec<String>,
    pub(super) calls: Vec<ToolCall>,
    pub(super) has_reasoning: bool,
    pub(super) is_cut_off: bool,
    pub(super) disconnects_halfway: bool,
    /// A status and a body to send in place of a stream.
    pub(super) http_error: Option<(u16, Value)>,
    pub(super) retry_after_ms: u32,
    /// The second half of the stream waits until this channel closes.
    pub(super) resume: Option<Receiver<()>>,
}

pub(super) struct ToolCall {
    pub name: String,
    /// Text, because a test may send invalid JSON.
    pub arguments: String,
}

/// A reply in words, streamed one word at a time.
pub fn say(text: &str) -> Reply {
    Reply {
        text_pieces: text.split_inclusive(' ').map(str::to_owned).collect(),
        ..Reply::default()
    }
}

/// A call of any tool. If `arguments` is a JSON string, its content is sent as it is.
pub fn call(name: &str, arguments: Value) -> Reply {
    let arguments = match arguments {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let name = name.to_owned();
    Reply {
        calls: vec![ToolCall { name, arguments }],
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
    call("exec", json!({"command": script}))
}

impl Reply {
    /// The error asks for a retry after one millisecond, so that tests of retries are quick.
    pub fn http_error(status: u16, body: Value) -> Self {
        Self {
            http_error: Some((status, body)),
            retry_after_ms: 1,
            ..Self::default()
        }
    }

    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.retry_after_ms = seconds * 1000;
        self
    }

    /// Adds the tool calls of another reply to this one.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    /// Starts the reply with signed reasoning.
    pub fn thinking(mut self) -> Self {
        self.has_reasoning = true;
        self
    }

    /// Ends the reply as if it had reached the limit of output tokens.
    pub fn cut_off(mut self) -> Self {
        self.is_cut_off = true;
        self
    }

    /// Closes the connection halfway through the stream.
    pub fn disconnecting(mut self) -> Self {
        self.disconnects_halfway = true;
        self
    }

    /// Pauses the stream halfway, until the returned sender is dropped.
    pub fn paused(mut self) -> (Self, Sender<()>) {
        let (sender, receiver) = channel();
        self.resume = Some(receiver);
        (self, sender)
    }
}
