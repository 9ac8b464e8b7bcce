//! OpenAI's Responses API, with nothing stored on the server.
//!
//! A reply's blocks follow its items. A message is an opaque block with its id and phase, and then its text.

mod request;
mod stream;

pub use request::request;
pub use stream::Stream;
