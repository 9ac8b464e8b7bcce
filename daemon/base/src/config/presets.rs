//! The providers that need no config, and the ways in which each departs from its protocol.

use super::Protocol;

/// The variable for an Anthropic key that is sent as a bearer token, and not in `x-api-key`.
pub const ANTHROPIC_TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";
pub const ANTHROPIC_KEY_VARIABLES: [&str; 2] = ["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN_VARIABLE];

#[derive(Clone, Copy)]
pub struct Preset<'a> {
    pub name: &'a str,
    pub protocol: Protocol,
    pub base_url: &'a str,
    /// The environment variable that overrides `base_url`.
    pub url_variable: Option<&'a str>,
    /// The environment variables that can hold the key. The first that is set is used.
    pub key_variables: &'a [&'a str],
    pub quirks: &'static [Quirk],
}

/// A way in which a provider or a model differs from the plain protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    KeyIsOptional,
    /// The header `name` is sent if the environment variable `variable` is set.
    Header {
        name: &'static str,
        variable: &'static str,
    },
    /// The named environment variable holds extra headers, one `Name: value` a line.
    HeaderLines(&'static str),
    /// The URL variable holds a host, with no path and perhaps no scheme or port.
    UrlVariableIsHost,
    /// The server drops the start of a long prompt without reporting an error.
    TruncatesSilently,
    /// Each reply says what it cost.
    ReportsCost,
    /// The server accepts `prompt_cache_key`.
    TakesCacheKey,
    /// The gateway caches Claude's prompts only for a request with `cache_control`.
    CachesWhenMarked,
    /// The gateway caches Claude's prompts only when `providerOptions` asks it to.
    CachesByOption,
    RejectsStreamOptions,
    /// The server refuses the thinking that devhelp asks for by default.
    RejectsThinking,
    /// The model cannot see, or the server refuses one of the images.
    RejectsImages,
    /// The model does not reason, and rejects a request that asks for its reasoning.
    RejectsEncryptedReasoning,
    /// A tool's parameter cannot be an object with no `properties`.
    RejectsFreeFormObjects,
    /// The output limit must be named `max_completion_tokens`, because reasoning models reject `max_tokens`.
    NeedsMaxCompletionTokens,
    /// The output limit counts against the rate limit, and devhelp's default alone exceeds that of the free plan.
    RateLimitsMaxOutput,
    /// A tool call's id must be nine letters or digits.
    NeedsShortIds,
    /// A user message cannot directly follow a tool result.
    NeedsReplyAfterResult,
    /// Every earlier reply with a tool call needs a thought signature.
    NeedsSignature,
    /// Every earlier reply needs `reasoning_content`.
    NeedsReasoningContent,
}

pub const PRESETS: [Preset; 10] = [
    Preset {
        name: "anthropic",
        protocol: Protocol::Anthropic,
        base_url: "https://api.anthropic.com",
        url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &ANTHROPIC_KEY_VARIABLES,
        quirks: &[Quirk::HeaderLines("ANTHROPIC_CUSTOM_HEADERS")],
    },
    Preset {
        name: "openai",
        protocol: Protocol::Responses,
        base_url: "https://api.openai.com/v1",
        url_variable: Some("OPENAI_BASE_URL"),
        key_variables: &["OPENAI_API_KEY"],
        quirks: &[
            Quirk::TakesCacheKey,
            Quirk::NeedsMaxCompletionTokens,
            Quirk::HeaderLines("OPENAI_CUSTOM_HEADERS"),
            Quirk::Header {
                name: "openai-organization",
                variable: "OPENAI_ORG_ID",
            },
            Quirk::Header {
                name: "openai-project",
                variable: "OPENAI_PROJECT_ID",
            },
        ],
    },
    Preset {
        name: "gemini",
        protocol: Protocol::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable: None,
        key_variables: &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        quirks: &[Quirk::NeedsSignature],
    },
    Preset {
        name: "openrouter",
        protocol: Protocol::Chat,
        base_url: "https://openrouter.ai/api/v1",
        url_variable: None,
        key_variables: &["OPENROUTER_API_KEY"],
        quirks: &[Quirk::ReportsCost, Quirk::CachesWhenMarked],
    },
    Preset {
        name: "vercel",
        protocol: Protocol::Chat,
        base_url: "https://ai-gateway.vercel.sh/v1",
        url_variable: None,
        key_variables: &["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
        quirks: &[Quirk::ReportsCost, Quirk::CachesByOption],
    },
    Preset {
        name: "groq",
        protocol: Protocol::Chat,
        base_url: "https://api.groq.com/openai/v1",
        url_variable: None,
        key_variables: &["GROQ_API_KEY"],
        quirks: &[Quirk::NeedsMaxCompletionTokens, Quirk::RateLimitsMaxOutput],
    },
    Preset {
        name: "deepseek",
        protocol: Protocol::Chat,
        base_url: "https://api.deepseek.com",
        url_variable: None,
        key_variables: &["DEEPSEEK_API_KEY"],
        quirks: &[Quirk::NeedsReasoningContent],
    },
    Preset {
        name: "mistral",
        protocol: Protocol::Chat,
        base_url: "https://api.mistral.ai/v1",
        url_variable: None,
        key_variables: &["MISTRAL_API_KEY"],
        quirks: &[
            Quirk::TakesCacheKey,
            Quirk::RejectsStreamOptions,
            Quirk::NeedsShortIds,
            Quirk::NeedsReplyAfterResult,
        ],
    },
    Preset {
        name: "ollama",
        protocol: Protocol::Chat,
        base_url: "http://localhost:11434/v1",
        url_variable: Some("OLLAMA_HOST"),
        key_variables: &["OLLAMA_API_KEY"],
        quirks: &[Quirk::KeyIsOptional, Quirk::UrlVariableIsHost, Quirk::TruncatesSilently],
    },
    Preset {
        name: "local",
        protocol: Protocol::Chat,
        base_url: "http://localhost:8080/v1",
        url_variable: Some("DEVHELP_LOCAL_URL"),
        key_variables: &["DEVHELP_LOCAL_KEY"],
        quirks: &[Quirk::KeyIsOptional],
    },
];
