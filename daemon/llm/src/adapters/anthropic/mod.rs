//! Anthropic's Messages API.

mod request;
mod stream;

pub use request::serialize_request;
pub use stream::Parser;
