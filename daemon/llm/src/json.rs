//! Lenient access to a server's JSON, where a field can be missing or have another type.

use serde_json::Value;

pub fn str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the elements of a JSON array, and none for any other value.
pub fn array_or_empty(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}
