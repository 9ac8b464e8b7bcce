//! Times as they are stored and logged.

/// Returns the current time, formatted by [`format_time`].
pub fn now() -> String {
    format_time(jiff::Timestamp::now())
}

/// Formats a time as RFC 3339 with a fixed width, so that times sort as text.
pub fn format_time(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
}
