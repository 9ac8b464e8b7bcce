//! OpenAI's Responses API, with nothing stored on the server.
//!
//! A reply's blocks are in the order of the response's output items. A message item becomes two blocks: an opaque
//! header with the item's id and phase, and then the text.

mod request;
mod stream;

pub use request::serialize_request;
pub use stream::Parser;
