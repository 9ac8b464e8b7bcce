//! Times as they are stored and logged.

/// RFC 3339 with a fixed width, so that times sort as text.
pub fn now() -> String {
    format_time(jiff::Timestamp::now())
}

pub fn format_time(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
}
