//! The providers that need no config, and the ways in which each departs from its protocol.

use super::Protocol::{self, Anthropic, Chat, Responses};

pub const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
pub const ANTHROPIC_KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN];

#[derive(Clone, Copy)]
pub struct Preset<'a> {
    pub name: &'a str,
    pub protocol: Protocol,
    pub base_url: &'a str,
    /// Replaces `base_url`.
    pub url_variable: Option<&'a str>,
    pub key_variables: &'a [&'a str],
    pub quirks: &'static [Quirk],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    KeyIsOptional,
    /// A header, and the variable that holds its value.
    Header(&'static str, &'static str),
    /// A variable with one `Name: value` a line.
    HeaderLines(&'static str),
    /// Its variable holds a host, with no path and perhaps no scheme or port.
    VariableIsHost,
    /// It drops the start of a long prompt, and says nothing.
    TruncatesSilently,
    /// Each reply says what it cost.
    ReportsCost,
    TakesCacheKey,
    /// It caches Claude's prompts only for a request with `cache_control`.
    CachesWhenMarked,
    /// It caches Claude's prompts only when its own option asks.
    CachesByOption,
    RejectsStreamOptions,
    /// The model does not reason, and refuses to be asked for its reasoning.
    RejectsEncryptedReasoning,
    /// A tool's parameter cannot be an object with no `properties`.
    RejectsFreeObjects,
    /// `max_tokens` is refused for its reasoning models.
    NamesCompletionTokens,
    /// The output cap counts against its rate limit, and the usual one alone is over the free plan's.
    ChargesRateForCap,
    /// A call's id is nine letters or digits.
    NeedsShortIds,
    /// A user's message cannot follow a tool's.
    NeedsReplyAfterResult,
    /// Every step of history with a call needs a thought signature.
    NeedsSignature,
    /// Every reply in history needs `reasoning_content`.
    NeedsReasoningContent,
}

use Quirk::*;

const fn row(
    name: &'static str,
    protocol: Protocol,
    base_url: &'static str,
    url_variable: Option<&'static str>,
    key_variables: &'static [&'static str],
    quirks: &'static [Quirk],
) -> Preset<'static> {
    Preset {
        name,
        protocol,
        base_url,
        url_variable,
        key_variables,
        quirks,
    }
}

#[rustfmt::skip]
pub const PRESETS: [Preset; 10] = [
    row("anthropic", Anthropic, "https://api.anthropic.com", Some("ANTHROPIC_BASE_URL"), &ANTHROPIC_KEYS,
        &[HeaderLines("ANTHROPIC_CUSTOM_HEADERS")]),
    row("openai", Responses, "https://api.openai.com/v1", Some("OPENAI_BASE_URL"), &["OPENAI_API_KEY"],
        &[TakesCacheKey, NamesCompletionTokens, HeaderLines("OPENAI_CUSTOM_HEADERS"),
          Header("openai-organization", "OPENAI_ORG_ID"), Header("openai-project", "OPENAI_PROJECT_ID")]),
    row("gemini", Chat, "https://generativelanguage.googleapis.com/v1beta/openai", None, &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        &[NeedsSignature]),
    row("openrouter", Chat, "https://openrouter.ai/api/v1", None, &["OPENROUTER_API_KEY"],
        &[ReportsCost, CachesWhenMarked]),
    row("vercel", Chat, "https://ai-gateway.vercel.sh/v1", None, &["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
        &[ReportsCost, CachesByOption]),
    row("groq", Chat, "https://api.groq.com/openai/v1", None, &["GROQ_API_KEY"],
        &[NamesCompletionTokens, ChargesRateForCap]),
    row("deepseek", Chat, "https://api.deepseek.com", None, &["DEEPSEEK_API_KEY"],
        &[NeedsReasoningContent]),
    row("mistral", Chat, "https://api.mistral.ai/v1", None, &["MISTRAL_API_KEY"],
        &[TakesCacheKey, RejectsStreamOptions, NeedsShortIds, NeedsReplyAfterResult]),
    row("ollama", Chat, "http://localhost:11434/v1", Some("OLLAMA_HOST"), &["OLLAMA_API_KEY"],
        &[KeyIsOptional, VariableIsHost, TruncatesSilently]),
    row("local", Chat, "http://localhost:8080/v1", Some("DEVHELP_LOCAL_URL"), &["DEVHELP_LOCAL_KEY"],
        &[KeyIsOptional]),
];
