//! The form of request that a server accepts. It starts from the provider's preset, and is corrected by the server's
//! error messages.
//!
//! No table can know every model behind every gateway, so a rejected option is left out and the request is sent again.

use devhelp_base::config::DEFAULT_MAX_OUTPUT_TOKENS;
use devhelp_base::config::presets::Quirk;

use crate::Request;
use crate::error::{FailureKind, ModelError};

/// Below this limit, a reply with a tool call would hardly fit.
const MIN_OUTPUT_TOKENS: u32 = 1024;
const TYPICAL_BYTES_PER_TOKEN: usize = 4;
/// The names that servers give to the output limit.
const OUTPUT_LIMIT_FIELDS: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
];
/// Models whose ids start like this do not reason. Knowing that saves a rejected request in every turn.
const NON_REASONING_ID_PREFIXES: [&str; 3] = ["gpt-3", "gpt-4", "chatgpt-4"];

const IMAGE_WORDS: [&str; 6] = ["image", "images", "image_url", "input_image", "multimodal", "vision"];
const THINKING_WORDS: [&str; 5] = ["thinking", "adaptive", "budget_tokens", "effort", "reasoning_effort"];

/// An error message that has all the words of an entry reveals that entry's quirk.
const QUIRKS_BY_ERROR_WORDS: [(&[&str], Quirk); 7] = [
    (&["include"], Quirk::RejectsEncryptedReasoning),
    (&["encrypted"], Quirk::RejectsEncryptedReasoning),
    (&["encrypted_content"], Quirk::RejectsEncryptedReasoning),
    (&["stream_options"], Quirk::RejectsStreamOptions),
    (
        &["max_tokens", "max_completion_tokens", "instead"],
        Quirk::NeedsMaxCompletionTokens,
    ),
    (&["reasoning_content"], Quirk::NeedsReasoningContent),
    (&["properties", "empty"], Quirk::RejectsFreeFormObjects),
];

/// Request fields that only save money, in lowercase, and the quirk that adds each. A rejected one is dropped.
const CACHING_FIELDS: [(&str, Quirk); 3] = [
    ("prompt_cache_key", Quirk::TakesCacheKey),
    ("cache_control", Quirk::CachesWhenMarked),
    ("provideroptions", Quirk::CachesByOption),
];

#[derive(Debug, Clone)]
pub struct Dialect {
    pub quirks: Vec<Quirk>,
    pub max_output_tokens: u32,
}

impl Dialect {
    pub fn new(preset_quirks: &[Quirk], model_id: &str, max_output_tokens: u32) -> Self {
        let mut quirks = preset_quirks.to_vec();
        if NON_REASONING_ID_PREFIXES
            .iter()
            .any(|prefix| model_id.starts_with(prefix))
        {
            quirks.push(Quirk::RejectsEncryptedReasoning);
        }
        Self {
            quirks,
            max_output_tokens,
        }
    }

    /// Returns the dialect to try after `request` failed with `error`, or `None` if the error suggests no change.
    ///
    /// Each change either can happen only once or halves the output limit, so the attempts come to an end.
    pub fn adjusted_for(&self, error: &ModelError, request: &Request) -> Option<Self> {
        let error_text = format!("{} {}", error.message, error.field.as_deref().unwrap_or_default()).to_lowercase();
        let error_words: Vec<&str> = error_text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mentions = |words: &[&str]| words.iter().any(|word| error_words.contains(word));
        let rejects_thinking = mentions(&THINKING_WORDS) && !mentions(&["signature", "redacted_thinking"]);
        match error.kind {
            FailureKind::Overflow if self.output_limit_explains_overflow(request, &error_words) => {
                self.with_halved_output_limit()
            }
            FailureKind::Key | FailureKind::Quota | FailureKind::Overflow => None,
            // Servers differ in the status that they give for this.
            _ if request.has_images() && mentions(&IMAGE_WORDS) => self.with(Quirk::RejectsImages),
            FailureKind::Other if let Some(adjusted) = self.adjusted_for_rejection(&error_words) => Some(adjusted),
            FailureKind::Other | FailureKind::StaleReasoning if rejects_thinking => self.with(Quirk::RejectsThinking),
            _ => None,
        }
    }

    fn with(&self, quirk: Quirk) -> Option<Self> {
        let quirks = [&self.quirks[..], &[quirk]].concat();
        (!self.quirks.contains(&quirk)).then_some(Self { quirks, ..*self })
    }

    fn adjusted_for_rejection(&self, error_words: &[&str]) -> Option<Self> {
        let mut quirks = self.quirks.clone();
        for (required_words, quirk) in QUIRKS_BY_ERROR_WORDS {
            let is_revealed = required_words.iter().all(|word| error_words.contains(word));
            if is_revealed && !quirks.contains(&quirk) {
                quirks.push(quirk);
            }
        }
        for (field, quirk) in CACHING_FIELDS {
            if error_words.contains(&field) {
                quirks.retain(|kept| *kept != quirk);
            }
        }

        if quirks != self.quirks {
            Some(Self { quirks, ..*self })
        } else if mentions_output_limit(error_words) {
            self.with_halved_output_limit()
        } else {
            None
        }
    }

    /// Whether to answer an overflow by lowering the output limit, and not by shortening the history.
    ///
    /// Many servers count the output limit against the context window. The limit may take a quarter of the total, as
    /// it does when the size of the window is known.
    fn output_limit_explains_overflow(&self, request: &Request, error_words: &[&str]) -> bool {
        if omits_output_limit(&self.quirks, self.max_output_tokens) {
            return false;
        }
        let limit_as_word = self.max_output_tokens.to_string();
        let is_blamed = mentions_output_limit(error_words) || error_words.contains(&limit_as_word.as_str());
        // Not every server says that it counts the limit, and a session's first request has no history to shorten.
        let is_first_request = request.messages.len() == 1 && !request.preamble.tools.is_empty();
        if !is_blamed && !is_first_request {
            return false;
        }
        let input_tokens = request.bytes() / TYPICAL_BYTES_PER_TOKEN;
        self.max_output_tokens as usize > input_tokens / 3
    }

    fn with_halved_output_limit(&self) -> Option<Self> {
        if self.max_output_tokens <= MIN_OUTPUT_TOKENS {
            return None;
        }
        Some(Self {
            quirks: self.quirks.clone(),
            max_output_tokens: (self.max_output_tokens / 2).max(MIN_OUTPUT_TOKENS),
        })
    }
}

/// Whether a request goes without an output limit, because the default one would exceed the server's rate limit.
pub fn omits_output_limit(quirks: &[Quirk], max_output_tokens: u32) -> bool {
    quirks.contains(&Quirk::RateLimitsMaxOutput) && max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS
}

fn mentions_output_limit(error_words: &[&str]) -> bool {
    OUTPUT_LIMIT_FIELDS.iter().any(|field| error_words.contains(field))
}
