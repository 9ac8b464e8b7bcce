//! A session's conversation with its model, in no provider's format.
//!
//! These types are also the stored form. Messages are only ever appended.

use devhelp_base::files::{FileVersion, Image};
use devhelp_base::masked::{Mask, Maskable, Masked};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Compaction;

/// Every request to a model is made from one of these, and only masked text can get into it.
pub struct Transcript {
    pub(crate) preamble: Preamble,
    pub(crate) messages: Vec<Message>,
}

/// The system prompt and the tools. They are fixed for the life of a session, because a change would invalidate the
/// provider's cache and its signed reasoning.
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
    User {
        prompt: String,
        /// The text that devhelp adds to the user's own words.
        context: String,
        /// How many bytes of `context` are sent, if not all.
        #[serde(rename = "shown", default, skip_serializing_if = "Option::is_none")]
        max_sent_bytes: Option<usize>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A remark of devhelp's own, which is sent in the user's role.
    Note(String),
    Assistant(Assistant),
    /// The result of a tool call.
    Result {
        /// The call's id.
        call: String,
        content: String,
        is_error: bool,
        /// How many bytes of `content` are sent, if not all.
        #[serde(rename = "shown", default, skip_serializing_if = "Option::is_none")]
        max_sent_bytes: Option<usize>,
        /// The file that the call read or wrote.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<FileVersion>,
        /// What the user typed in answer to the call's questions. A summary keeps these words unchanged.
        #[serde(rename = "heard", default, skip_serializing_if = "Vec::is_empty")]
        user_replies: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image: Option<Image>,
        /// The call was a command that changed files.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        changed_files: bool,
    },
    /// A compaction changes what is sent of the earlier messages, but removes none from the transcript.
    Compaction(Compaction),
}

/// One reply of a model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assistant {
    /// The model that wrote the reply: `PROVIDER/ID` or `builtin`.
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

/// A tool call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
    /// A signature that the provider wants back on this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl Preamble {
    /// The approximate size on the wire.
    pub fn bytes(&self) -> usize {
        self.system.len() + serde_json::to_vec(&self.tools).map_or(0, |tools| tools.len())
    }
}

impl Maskable for Preamble {
    fn mask_with(&mut self, masker: &dyn Mask) {
        self.system.mask_with(masker);
        for tool in &mut self.tools {
            tool.description.mask_with(masker);
        }
    }
}

impl Maskable for Message {
    fn mask_with(&mut self, masker: &dyn Mask) {
        match self {
            Self::User { prompt, context, .. } => {
                prompt.mask_with(masker);
                context.mask_with(masker);
            }
            Self::Result {
                content, user_replies, ..
            } => {
                content.mask_with(masker);
                user_replies.mask_with(masker);
            }
            Self::Note(text) => text.mask_with(masker),
            Self::Compaction(compaction) => compaction.summary.mask_with(masker),
            // A model was sent only masked text, and its provider wants the reply back unchanged.
            Self::Assistant(_) => {}
        }
    }
}

impl Message {
    /// A user's message with no context beside it.
    pub fn user(prompt: impl Into<String>) -> Self {
        Self::user_with_context(prompt, String::new())
    }

    pub fn user_with_context(prompt: impl Into<String>, context: String) -> Self {
        Self::User {
            prompt: prompt.into(),
            context,
            max_sent_bytes: None,
            images: Vec::new(),
        }
    }
}

impl Transcript {
    pub fn new(preamble: Masked<Preamble>) -> Self {
        Self {
            preamble: preamble.into_inner(),
            messages: Vec::new(),
        }
    }

    pub fn push(&mut self, message: Masked<Message>) {
        self.messages.push(message.into_inner());
    }

    pub fn preamble(&self) -> &Preamble {
        &self.preamble
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Returns the last message that is not a compaction or a note.
    pub fn last_message(&self) -> Option<&Message> {
        self.messages
            .iter()
            .rfind(|message| !matches!(message, Message::Compaction(_) | Message::Note(_)))
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let replies = self.messages.iter().filter_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        replies.flat_map(Assistant::calls)
    }

    /// The last reply's calls that have no result yet. Results are always appended in the calls' order.
    pub fn open_calls(&self) -> Vec<Call> {
        let result_count = self
            .messages
            .iter()
            .rev()
            .take_while(|message| matches!(message, Message::Result { .. }))
            .count();
        match self.messages.iter().rev().nth(result_count) {
            Some(Message::Assistant(assistant)) => assistant.calls().skip(result_count).cloned().collect(),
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
    /// Parses strictly, so that a truncated call is never run. Empty or `null` arguments are read as `{}`.
    pub fn parsed_arguments(&self) -> Result<Value, String> {
        match self.arguments.trim() {
            "" | "null" => Ok(Value::Object(Default::default())),
            text => match serde_json::from_str(text) {
                Ok(object @ Value::Object(_)) => Ok(object),
                // Some servers encode the arguments twice.
                Ok(Value::String(inner)) if let Ok(object @ Value::Object(_)) = serde_json::from_str(&inner) => {
                    Ok(object)
                }
                Ok(_) => Err("the arguments are not a JSON object".to_owned()),
                Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
            },
        }
    }
}
