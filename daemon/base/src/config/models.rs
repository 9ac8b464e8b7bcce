//! The `[providers]` and `[models]` tables of the config.

use serde::Deserialize;

use super::Config;
use super::presets::PRESETS;

/// The HTTP API that a provider speaks: Anthropic's Messages, or OpenAI's Chat Completions or Responses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Anthropic,
    Chat,
    Responses,
}

/// `[providers.NAME]` in the config. If `NAME` is a preset, the entry overrides only the fields that it sets.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    pub protocol: Option<Protocol>,
    pub base_url: Option<String>,
    pub key_variable: Option<String>,
    /// The header that carries the bare key, in place of the protocol's own header.
    pub key_header: Option<String>,
}

/// `[models."PROVIDER/ID"]` in the config.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    pub context_tokens: Option<std::num::NonZeroU64>,
    pub max_output_tokens: Option<u32>,
    pub effort: Option<String>,
    pub prices: Option<Prices>,
}

/// Prices in US dollars per million tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
}

/// Returns the names of all environment variables that can hold a provider's key.
pub fn key_variables(config: &Config) -> Vec<&str> {
    let configured = config
        .providers
        .values()
        .filter_map(|provider| provider.key_variable.as_deref());
    PRESETS
        .iter()
        .flat_map(|preset| preset.key_variables)
        .copied()
        .chain(configured)
        .collect()
}
