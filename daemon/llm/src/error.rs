//! Errors from a model's API, classified by what can be done about them.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::json::array_or_empty;

const MAX_MESSAGE_BYTES: usize = 600;

// Servers disagree about status codes, so errors are also recognised by these lowercase phrases in their bodies.
const QUOTA_PHRASES: &[&str] = &[
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "credit balance",
    "api usage limits",
];
const BAD_KEY_PHRASES: &[&str] = &[
    "api key not valid",
    "api_key_invalid",
    "invalid_api_key",
    "pass a valid api key",
];
const UNKNOWN_MODEL_PHRASES: &[&str] = &[
    "model_not_found",
    "not a valid model",
    "model not exist",
    "invalid_model",
    "model_decommissioned",
];
const STALE_REASONING_PHRASES: &[&str] = &[
    "invalid `signature` in `thinking`",
    "invalid_encrypted_content",
    "invalid `data` in `redacted_thinking`",
    "thought signature",
];
const UNSUPPORTED_PHRASES: &[&str] = &[
    "not enabled",
    "not supported",
    "not support ",
    "unsupported",
    "not permitted",
    "not allowed",
];
const TOO_LARGE_PHRASES: &[&str] = &["request_too_large", "request too large"];
const OVERFLOW_PHRASES: &[&str] = &[
    "context length",
    "context window",
    "context limit",
    "context size",
    "prompt is too long",
    "prompt too long",
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum prompt length",
    "reduce the length of the messages",
    "input token count",
];
const TRANSIENT_PHRASES: &[&str] = &["overloaded", "rate_limit", "api_error", "server_error", "timeout_error"];

/// Why one attempt at a request failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelError {
    pub kind: FailureKind,
    pub message: String,
    /// The field of the request that the server blames.
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The same request may succeed later.
    Transient,
    /// The server did not accept the API key.
    Key,
    /// The account is out of credit or over its spending limit.
    Quota,
    UnknownModel,
    /// The request is too large for the model's context window or for the server.
    Overflow,
    /// Reasoning in the history does not match what precedes it, or the model accepts no reasoning.
    StaleReasoning,
    /// The server's TLS certificate is not trusted.
    Certificate,
    Other,
}

impl ModelError {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            field: None,
            retry_after: None,
        }
    }

    pub fn ended_early() -> Self {
        Self::new(FailureKind::Transient, "the reply ended before it was complete")
    }

    pub fn unreadable_event(error: serde_json::Error) -> Self {
        let message = format!("the reply holds an event that cannot be read: {error}");
        Self::new(FailureKind::Transient, message)
    }

    /// Describes a network error by `context` and the error's root cause.
    pub fn connection(context: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut root_cause = error;
        while let Some(source) = root_cause.source() {
            root_cause = source;
        }
        let kind = if root_cause.to_string().contains("certificate") {
            FailureKind::Certificate
        } else {
            FailureKind::Transient
        };
        Self::new(kind, format!("{context}: {root_cause}"))
    }

    /// Reads an HTTP response whose status is not a success.
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let parsed_body: Value = serde_json::from_str(body).unwrap_or_default();
        // Some servers wrap the error in an array.
        let json = parsed_body.get(0).unwrap_or(&parsed_body);
        let server_message = error_message(json.get("error").unwrap_or(json)).unwrap_or(body.trim());

        let classified = classify(Some(status.as_u16()), body);
        let kind = match header_text(headers, "x-should-retry") {
            Some("true") => FailureKind::Transient,
            Some("false") if classified == FailureKind::Transient => FailureKind::Other,
            _ => classified,
        };
        Self {
            kind,
            message: format!("HTTP {}: {}", status.as_u16(), truncate(server_message)),
            field: json["error"]["param"].as_str().map(str::to_owned),
            retry_after: requested_delay(headers, &json["error"]),
        }
    }

    /// Reads an error object inside a stream that began with HTTP 200.
    pub fn from_stream(error: &Value) -> Self {
        let serialized = error.to_string();
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let server_message = error_message(error).unwrap_or(&serialized);
        Self::new(classify(status, &serialized), truncate(server_message))
    }
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn truncate(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

/// Finds the message in an error. If a gateway passes on the vendor's own message, that one is preferred.
fn error_message(error: &Value) -> Option<&str> {
    let vendor_message = error["metadata"]["raw"].as_str();
    error
        .as_str()
        .or(vendor_message)
        .or(error["message"].as_str())
        .or(error["detail"].as_str())
}

/// `status` is `None` for an error inside a stream that gives no code.
fn classify(status: Option<u16>, body: &str) -> FailureKind {
    let body = body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    if mentions(QUOTA_PHRASES) {
        return FailureKind::Quota;
    }

    // An error that mentions one of these is about the request's settings, and not about reasoning in the history.
    let is_about_settings = mentions(&["effort", "encrypted", "max_tokens"]);
    let rejects_reasoning = mentions(&["reasoning", "thinking"]) && mentions(UNSUPPORTED_PHRASES) && !is_about_settings;
    match status {
        Some(413) => FailureKind::Overflow,
        // This includes 429, because no delay helps a request that by itself exceeds the rate limit.
        Some(400 | 429) | None if mentions(TOO_LARGE_PHRASES) => FailureKind::Overflow,
        Some(400 | 422) | None if mentions(OVERFLOW_PHRASES) => FailureKind::Overflow,
        Some(400 | 422) | None if mentions(STALE_REASONING_PHRASES) || rejects_reasoning => FailureKind::StaleReasoning,
        Some(400 | 404) if mentions(&["items are not persisted"]) => FailureKind::StaleReasoning,
        Some(400) | None if mentions(BAD_KEY_PHRASES) => FailureKind::Key,
        Some(400) | None if mentions(UNKNOWN_MODEL_PHRASES) => FailureKind::UnknownModel,
        Some(400) | None if mentions(&["tool_use_failed"]) => FailureKind::Transient,
        Some(401 | 403) => FailureKind::Key,
        Some(402) => FailureKind::Quota,
        Some(404) => FailureKind::UnknownModel,
        Some(408 | 409 | 429 | 500..) => FailureKind::Transient,
        None if mentions(TRANSIENT_PHRASES) => FailureKind::Transient,
        _ => FailureKind::Other,
    }
}

/// Returns how long the server asks its client to wait before a retry.
fn requested_delay(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    if let Some(milliseconds) = header_text(headers, "retry-after-ms").and_then(parse_number) {
        return Duration::try_from_secs_f64(milliseconds / 1000.0).ok();
    }

    // Gemini gives the delay in the body.
    let seconds_in_body = array_or_empty(&error["details"])
        .iter()
        .find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let seconds_or_date = header_text(headers, "retry-after").or(seconds_in_body)?;
    let seconds = parse_number(seconds_or_date).or_else(|| seconds_until(seconds_or_date))?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok()
}

fn seconds_until(http_date: &str) -> Option<f64> {
    let time = jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(http_date)
        .ok()?;
    Some(time.duration_since(jiff::Timestamp::now()).as_secs_f64())
}
