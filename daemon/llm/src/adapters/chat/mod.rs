//! The Chat Completions API, as OpenAI-compatible servers speak it.

mod request;
mod stream;

pub use request::serialize_request;
pub use stream::Parser;

/// The key under which Mistral's thinking is stored among a reply's reasoning fields. Unlike the other fields, it is
/// sent back as a part of the message's content.
const THINKING_PART_KEY: &str = "thinking_part";
