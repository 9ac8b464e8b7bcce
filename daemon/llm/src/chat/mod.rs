//! The Chat Completions API, as OpenAI-compatible servers speak it.

mod request;
mod stream;

pub use request::request;
pub use stream::Stream;

/// Among a reply's stored reasoning fields, the one that goes back as a part of its content.
const THINKING_PART: &str = "thinking_part";
