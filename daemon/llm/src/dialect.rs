//! What a server takes in a request: its preset at first, and then what its refusals have shown.
//!
//! No table can know every model behind every gateway, so a refused extra is left out and the request sent again.

use devhelp_base::config::DEFAULT_MAX_OUTPUT_TOKENS;

use super::Request;
use super::error::{Kind, ModelError};
use super::presets::Quirk;

/// Below this, a reply with a tool call would hardly fit.
const LEAST_OUTPUT_TOKENS: u32 = 1024;
const BYTES_IN_A_TOKEN: usize = 4;
const NAMES_OF_THE_CAP: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
];

/// Words that a refusal holds, all of them, and the quirk that they reveal.
const REVEALED: [(&[&str], Quirk); 7] = [
    (&["include"], Quirk::RejectsEncryptedReasoning),
    (&["encrypted"], Quirk::RejectsEncryptedReasoning),
    (&["encrypted_content"], Quirk::RejectsEncryptedReasoning),
    (&["stream_options"], Quirk::RejectsStreamOptions),
    (
        &["max_tokens", "max_completion_tokens", "instead"],
        Quirk::NamesCompletionTokens,
    ),
    (&["reasoning_content"], Quirk::NeedsReasoningContent),
    (&["properties", "empty"], Quirk::RejectsFreeObjects),
];

/// A field that only saves money, and the quirk that adds it.
const EXTRAS: [(&str, Quirk); 3] = [
    ("prompt_cache_key", Quirk::TakesCacheKey),
    ("cache_control", Quirk::CachesWhenMarked),
    ("provideroptions", Quirk::CachesByOption),
];

#[derive(Clone)]
pub struct Dialect {
    pub quirks: Vec<Quirk>,
    pub max_output_tokens: u32,
}

impl Dialect {
    pub fn new(preset: &[Quirk], id: &str, max_output_tokens: u32) -> Self {
        let mut quirks = preset.to_vec();
        // These are known not to reason, which saves a refused request in every turn.
        if ["gpt-3", "gpt-4", "chatgpt-4"]
            .iter()
            .any(|family| id.starts_with(family))
        {
            quirks.push(Quirk::RejectsEncryptedReasoning);
        }
        Self {
            quirks,
            max_output_tokens,
        }
    }

    /// The dialect to try after `request` failed. Each change can happen only once, or halves the cap, so the tries
    /// come to an end.
    pub fn after(&self, error: &ModelError, request: &Request) -> Option<Self> {
        let said = format!("{} {}", error.message, error.field.as_deref().unwrap_or_default()).to_lowercase();
        let words: Vec<&str> = said.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        match error.kind {
            Kind::Overflow if self.cap_crowds_out(request, &words) => self.with_lower_cap(),
            Kind::Other => self.after_refusal(&words),
            _ => None,
        }
    }

    fn after_refusal(&self, words: &[&str]) -> Option<Self> {
        let mut quirks = self.quirks.clone();
        for (telling, quirk) in REVEALED {
            if telling.iter().all(|word| words.contains(word)) && !quirks.contains(&quirk) {
                quirks.push(quirk);
            }
        }
        for (field, quirk) in EXTRAS {
            if words.contains(&field) {
                quirks.retain(|kept| *kept != quirk);
            }
        }
        if quirks != self.quirks {
            return Some(Self { quirks, ..*self });
        }
        if names_the_cap(words) {
            self.with_lower_cap()
        } else {
            None
        }
    }

    /// Many servers count the cap against the window. It may take a quarter, as it does of a window that is known.
    fn cap_crowds_out(&self, request: &Request, words: &[&str]) -> bool {
        if self.quirks.contains(&Quirk::ChargesRateForCap) && self.max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS {
            return false;
        }
        // Not every server says that it counts the cap, and a session's first request has no history to shorten.
        let is_first = request.messages.len() == 1 && !request.preamble.tools.is_empty();
        let is_counted = names_the_cap(words) || words.contains(&self.max_output_tokens.to_string().as_str());
        (is_counted || is_first) && self.max_output_tokens as usize > request.bytes() / BYTES_IN_A_TOKEN / 3
    }

    fn with_lower_cap(&self) -> Option<Self> {
        if self.max_output_tokens <= LEAST_OUTPUT_TOKENS {
            return None;
        }
        let max_output_tokens = (self.max_output_tokens / 2).max(LEAST_OUTPUT_TOKENS);
        Some(Self {
            max_output_tokens,
            quirks: self.quirks.clone(),
        })
    }
}

fn names_the_cap(words: &[&str]) -> bool {
    NAMES_OF_THE_CAP.iter().any(|name| words.contains(name))
}
