//! Faults of a model's API, and whether another try can help.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const LONGEST_MESSAGE: usize = 600;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelError {
    pub kind: Kind,
    pub message: String,
    /// The field of the request that the server blames.
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Transient,
    Key,
    Quota,
    UnknownModel,
    Overflow,
    /// Reasoning in the history no longer fits what precedes it, or this model takes none.
    StaleReasoning,
    Certificate,
    Other,
}

impl ModelError {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            field: None,
            retry_after: None,
        }
    }

    pub fn ended_early() -> Self {
        Self::new(Kind::Transient, "the reply ended before it was complete")
    }

    pub fn unreadable(error: &serde_json::Error) -> Self {
        Self::new(
            Kind::Transient,
            format!("the reply holds an event that cannot be read: {error}"),
        )
    }

    pub fn connection(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let cause = std::iter::successors(Some(error), |error| error.source())
            .last()
            .unwrap_or(error)
            .to_string();
        let kind = if cause.contains("certificate") {
            Kind::Certificate
        } else {
            Kind::Transient
        };
        Self::new(kind, format!("{what}: {cause}"))
    }

    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let said = message_of(json.get("error").unwrap_or(json)).unwrap_or(body.trim());
        let kind = match (classify(Some(status.as_u16()), body), header("x-should-retry")) {
            (_, Some("true")) => Kind::Transient,
            (Kind::Transient, Some("false")) => Kind::Other,
            (kind, _) => kind,
        };
        let message = format!(
            "HTTP {}: {}",
            status.as_u16(),
            &said[..said.floor_char_boundary(LONGEST_MESSAGE)]
        );
        // Gemini gives the wait in the body.
        let mut details = json["error"]["details"].as_array().into_iter().flatten();
        let in_body = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
        let retry_after = retry_after(header("retry-after-ms"), header("retry-after").or(in_body));
        let field = json["error"]["param"].as_str().map(str::to_owned);
        Self {
            kind,
            message,
            field,
            retry_after,
        }
    }

    /// An error object inside a stream that began with HTTP 200.
    pub fn from_stream(error: &Value) -> Self {
        let whole = error.to_string();
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let said = message_of(error).unwrap_or(&whole);
        Self::new(
            classify(status, &whole),
            &said[..said.floor_char_boundary(LONGEST_MESSAGE)],
        )
    }
}

fn message_of(error: &Value) -> Option<&str> {
    let upstream = error["metadata"]["raw"].as_str();
    error
        .as_str()
        .or(upstream)
        .or(error["message"].as_str())
        .or(error["detail"].as_str())
}

fn classify(status: Option<u16>, body: &str) -> Kind {
    const QUOTA: [&str; 4] = [
        "insufficient_quota",
        "enforced_spend_limit_reached",
        "credit balance",
        "api usage limits",
    ];
    // Some servers answer these with 400.
    const KEY: [&str; 4] = [
        "api key not valid",
        "api_key_invalid",
        "invalid_api_key",
        "pass a valid api key",
    ];
    const MODEL: [&str; 5] = [
        "model_not_found",
        "not a valid model",
        "model not exist",
        "invalid_model",
        "model_decommissioned",
    ];
    const STALE: [&str; 4] = [
        "invalid `signature` in `thinking`",
        "invalid_encrypted_content",
        "invalid `data` in `redacted_thinking`",
        "thought signature",
    ];
    // With status 429 too: no wait helps a request that alone is over the rate limit.
    const TOO_LARGE: [&str; 2] = ["request_too_large", "request too large"];
    const OVERFLOW: [&str; 11] = [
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
    const PASSING: [&str; 5] = ["overloaded", "rate_limit", "api_error", "server_error", "timeout_error"];
    let body = body.to_lowercase();
    let says = |markers: &[&str]| markers.iter().any(|marker| body.contains(marker));
    let refuses_reasoning = says(&["reasoning", "thinking"])
        && says(&["not enabled", "not supported", "not support ", "unsupported", "not permitted", "not allowed"])
        // These are about settings, and not about the history.
        && !says(&["effort", "encrypted", "max_tokens"]);
    match status {
        _ if says(&QUOTA) => Kind::Quota,
        Some(413) => Kind::Overflow,
        Some(400 | 429) | None if says(&TOO_LARGE) => Kind::Overflow,
        Some(400 | 422) | None if says(&OVERFLOW) => Kind::Overflow,
        Some(400 | 422) | None if says(&STALE) || refuses_reasoning => Kind::StaleReasoning,
        Some(400 | 404) if says(&["items are not persisted"]) => Kind::StaleReasoning,
        Some(400) | None if says(&KEY) => Kind::Key,
        Some(400) | None if says(&MODEL) => Kind::UnknownModel,
        Some(400) | None if says(&["tool_use_failed"]) => Kind::Transient,
        Some(401 | 403) => Kind::Key,
        Some(402) => Kind::Quota,
        Some(404) => Kind::UnknownModel,
        Some(408 | 409 | 429 | 500..) => Kind::Transient,
        None if says(&PASSING) => Kind::Transient,
        _ => Kind::Other,
    }
}

fn retry_after(milliseconds: Option<&str>, seconds_or_date: Option<&str>) -> Option<Duration> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let until = |date: &str| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(time.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds = milliseconds
        .and_then(number)
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| seconds_or_date.and_then(|text| number(text).or_else(|| until(text))))?;
    Duration::try_from_secs_f64(seconds).ok()
}
