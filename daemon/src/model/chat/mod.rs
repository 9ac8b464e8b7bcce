//! The Chat Completions API, as OpenAI-compatible servers speak it.

mod request;
mod stream;

pub use request::request;
pub use stream::Stream;
