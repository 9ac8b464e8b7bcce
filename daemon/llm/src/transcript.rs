//! What models are sent, in no provider's format. It is stored in this form, and only ever appended to.

use std::borrow::Cow;

use devhelp_base::files::FileVersion;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Compaction;

pub struct Transcript {
    pub preamble: Preamble,
    pub messages: Vec<Message>,
}

/// Frozen for the life of a session: changing it would void the provider's cache and its signed reasoning.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Preamble {
    pub system: String,
    pub tools: Vec<ToolDefinition>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// `context` is what devhelp adds to the user's own words.
    User {
        prompt: String,
        context: String,
        /// How many bytes of `context` are sent, if not all.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shown: Option<usize>,
    },
    Assistant(Assistant),
    Result {
        call: String,
        content: String,
        is_error: bool,
        /// How many bytes of `content` are sent, if not all.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shown: Option<usize>,
        /// The file that the call read or wrote.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<FileVersion>,
        /// The user's own words at the call's questions, which outlast a summary.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        heard: Vec<String>,
    },
    /// Changes what is sent of the messages before it, and removes none.
    Compaction(Compaction),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assistant {
    /// `PROVIDER/ID`, or `builtin`.
    pub model: String,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    Call(Call),
    /// Reasoning in the provider's own format, sent back unchanged and to that provider only.
    Opaque(Value),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so possibly not JSON.
    pub arguments: String,
    /// A signature that the provider wants back on this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl Preamble {
    /// About what it takes on the wire.
    pub fn bytes(&self) -> usize {
        self.system.len() + serde_json::to_vec(&self.tools).map_or(0, |tools| tools.len())
    }
}

impl Transcript {
    pub fn last_said(&self) -> Option<&Message> {
        self.messages
            .iter()
            .rfind(|message| !matches!(message, Message::Compaction(_)))
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.messages
            .iter()
            .flat_map(|message| match message {
                Message::Assistant(assistant) => &assistant.blocks[..],
                _ => &[],
            })
            .filter_map(Block::call)
    }

    /// The last reply's calls that have no result yet. Results are always appended in the calls' order.
    pub fn open_calls(&self) -> Vec<Call> {
        let answered = self
            .messages
            .iter()
            .rev()
            .take_while(|message| matches!(message, Message::Result { .. }))
            .count();
        match self.messages.iter().rev().nth(answered) {
            Some(Message::Assistant(assistant)) => assistant.calls().skip(answered).cloned().collect(),
            _ => Vec::new(),
        }
    }
}

impl Assistant {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(Block::call)
    }
}

impl Block {
    pub fn call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl Call {
    /// Strict, so that cut JSON never passes for a call. No arguments at all read as `{}`.
    pub fn parsed_arguments(&self) -> Result<Value, String> {
        match self.arguments.trim() {
            "" | "null" => Ok(Value::Object(Default::default())),
            text => match serde_json::from_str(text) {
                Ok(object @ Value::Object(_)) => Ok(object),
                Ok(_) => Err("the arguments are not a JSON object".to_owned()),
                Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
            },
        }
    }

    /// Servers parse old arguments again, and fail on any that are not an object.
    pub(super) fn wire_arguments(&self) -> &str {
        let is_object = self.arguments.trim_start().starts_with('{');
        if is_object && serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_ok() {
            &self.arguments
        } else {
            "{}"
        }
    }

    /// A name that every API accepts in history, whatever the model made up.
    pub(super) fn wire_name(&self) -> &str {
        if is_plain_word(&self.name) {
            &self.name
        } else {
            "unknown"
        }
    }
}

pub(super) fn is_plain_word(word: &str) -> bool {
    (1..=64).contains(&word.len())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A call's id as `keep`ing it allows, or else nine letters and digits, which every API accepts.
pub(super) fn wire_id(id: &str, keep: bool) -> Cow<'_, str> {
    if keep {
        id.into()
    } else {
        blake3::hash(id.as_bytes()).to_hex()[..9].to_owned().into()
    }
}
