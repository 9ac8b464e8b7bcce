//! Makes an earlier tool call safe to send back. The model may have written it badly, or another vendor's model may
//! have made it.

use std::borrow::Cow;

use crate::Call;
use crate::adapters::Target;
use crate::request::PastReply;

const MAX_IDENTIFIER_BYTES: usize = 64;
/// Every API accepts an id of nine letters and digits.
const HASHED_ID_LENGTH: usize = 9;

/// Whether a call's id is sent as it is, or is replaced by a short hash of it.
#[derive(Clone, Copy)]
pub enum IdForm {
    Original,
    Hashed,
}

impl IdForm {
    /// A vendor accepts the ids that it made, but may reject those of another vendor.
    pub fn for_reply(reply: PastReply, target: &Target) -> Self {
        if reply.has_same_vendor_as(target.name) {
            Self::Original
        } else {
            Self::Hashed
        }
    }
}

pub fn id(id: &str, form: IdForm) -> Cow<'_, str> {
    match form {
        IdForm::Original => id.into(),
        IdForm::Hashed => {
            let hash = blake3::hash(id.as_bytes()).to_hex();
            hash[..HASHED_ID_LENGTH].to_owned().into()
        }
    }
}

/// Returns a tool name that every API accepts, whatever name the model made up.
pub fn name(call: &Call) -> &str {
    if is_identifier(&call.name) {
        &call.name
    } else {
        "unknown"
    }
}

/// Returns the text of a JSON object, because servers parse old arguments again and fail on anything else.
pub fn arguments(call: &Call) -> &str {
    let starts_as_object = call.arguments.trim_start().starts_with('{');
    if starts_as_object && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok() {
        &call.arguments
    } else {
        "{}"
    }
}

pub fn is_identifier(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=MAX_IDENTIFIER_BYTES).contains(&text.len()) && text.bytes().all(is_allowed)
}
