//! A model's context window and prices. They come from a built-in table, which the config can override.

use devhelp_base::config::{Config, Prices};
use devhelp_base::usage::Usage;

/// The window of a model that is not in the table. If the real one is smaller, the server's error reveals that, and the
/// history is shortened to fit.
const DEFAULT_CONTEXT_TOKENS: u64 = 128_000;
/// A token that is written to the cache costs this many times the price of input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

struct KnownModel {
    id: &'static str,
    max_input_tokens: u64,
    prices: Prices,
}

const fn known(id: &'static str, max_input_tokens: u64, prices: Prices) -> KnownModel {
    KnownModel {
        id,
        max_input_tokens,
        prices,
    }
}

const fn prices(input: f64, output: f64, cache_read: f64) -> Prices {
    Prices {
        input,
        output,
        cache_read: Some(cache_read),
    }
}

/// Limits and list prices as of January 2027. An id is written with a dash in place of each dot.
const KNOWN_MODELS: &[KnownModel] = &[
    known("claude-haiku-4-5", 200_000, prices(1.0, 5.0, 0.1)),
    known("claude-haiku-5-5", 1_000_000, prices(0.1, 0.5, 0.01)),
    known("claude-sonnet-4-6", 1_000_000, prices(3.0, 15.0, 0.3)),
    known("claude-sonnet-5", 1_000_000, prices(2.0, 10.0, 0.2)),
    known("claude-sonnet-5-5", 1_000_000, prices(2.0, 10.0, 0.1)),
    known("claude-sonnet-5-6", 1_000_000, prices(2.0, 10.0, 0.1)),
    known("claude-opus-4-6", 1_000_000, prices(5.0, 25.0, 0.5)),
    known("claude-opus-4-7", 1_000_000, prices(5.0, 25.0, 0.5)),
    known("claude-opus-4-8", 1_000_000, prices(5.0, 25.0, 0.5)),
    known("claude-opus-5", 1_000_000, prices(5.0, 25.0, 0.5)),
    known("claude-opus-5-5", 1_000_000, prices(4.0, 20.0, 0.2)),
    known("claude-opus-5-6", 1_000_000, prices(4.0, 20.0, 0.2)),
    known("claude-fable-5", 1_000_000, prices(10.0, 50.0, 1.0)),
    known("claude-fable-5-1", 1_000_000, prices(10.0, 50.0, 0.25)),
    known("claude-fable-5-2", 1_000_000, prices(8.0, 40.0, 0.2)),
    known("gpt-5-4-mini", 272_000, prices(0.75, 4.5, 0.075)),
    known("gpt-6-luna", 922_000, prices(0.1, 0.5, 0.01)),
    known("gpt-6-sol", 922_000, prices(2.0, 10.0, 0.2)),
    known("gpt-6-astra", 922_000, prices(10.0, 50.0, 1.0)),
    known("gpt-6-1-sol", 922_000, prices(2.0, 10.0, 0.1)),
    known("gpt-6-1-terra", 922_000, prices(1.0, 5.0, 0.05)),
    known("gpt-6-2-sol", 922_000, prices(2.0, 10.0, 0.1)),
    known("gpt-6-2-astra", 922_000, prices(8.0, 40.0, 0.4)),
    known("gpt-6-3-astra", 922_000, prices(8.0, 40.0, 0.4)),
    known("gemini-3-8-flash", 1_000_000, prices(1.5, 7.5, 0.15)),
    known("gemini-4-hydrogen", 1_000_000, prices(1.5, 7.5, 0.075)),
    known("gemini-4-neon", 1_000_000, prices(3.0, 15.0, 0.15)),
    known("gemini-4-argon", 1_000_000, prices(4.0, 20.0, 0.2)),
    known("gemini-4-carbon", 1_000_000, prices(4.0, 20.0, 0.2)),
    known("deepseek-flash", 1_000_000, prices(0.3, 1.2, 0.006)),
];

/// The higher prices that some models charge for a request with a long input.
struct Surcharge {
    id_prefix: &'static str,
    above_input_tokens: u64,
    input_factor: f64,
    output_factor: f64,
}

const SURCHARGES: &[Surcharge] = &[
    Surcharge {
        id_prefix: "claude-haiku-5-5",
        above_input_tokens: 100_000,
        input_factor: 5.0,
        output_factor: 5.0,
    },
    Surcharge {
        id_prefix: "gpt-6",
        above_input_tokens: 272_000,
        input_factor: 2.0,
        output_factor: 1.5,
    },
];

/// The effort with which devhelp asks for no thinking.
const EFFORT_OFF: &str = "off";

/// How a model is asked to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thinking {
    /// Claude decides for itself.
    Adaptive,
    /// An older Claude needs a budget of tokens, and takes no effort.
    Budget,
    ByEffort,
    /// Only an effort that the user names is sent.
    Unknown,
    Off,
    /// The user wants none, and the model thinks unless it is asked for little.
    Least,
}

impl Thinking {
    /// `id` has no provider, and a dash in place of each dot.
    fn of(id: &str) -> Self {
        let is_any_of = |prefixes: &[&str]| prefixes.iter().any(|prefix| id.starts_with(prefix));
        if is_any_of(&["claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-5"]) {
            Self::Budget
        } else if id.starts_with("claude-") && KNOWN_MODELS.iter().any(|model| id.starts_with(model.id)) {
            Self::Adaptive
        } else if is_any_of(&["gpt-5", "gpt-6"]) {
            Self::ByEffort
        } else {
            Self::Unknown
        }
    }
}

pub struct Capabilities {
    /// The size of the context window, which holds the input and the output together.
    pub context_tokens: u64,
    pub max_output_tokens: u32,
    /// The reasoning effort to ask for, in the provider's own terms.
    pub(crate) effort: Option<String>,
    pub(crate) thinking: Thinking,
    prices: Option<Prices>,
    surcharge: Option<&'static Surcharge>,
}

impl Capabilities {
    /// `name` is `PROVIDER/ID`.
    pub fn of(name: &str, config: &Config) -> Self {
        // Gateways spell `claude-haiku-4-5` with a dot.
        let id = name.rsplit('/').next().unwrap_or(name).replace('.', "-");
        let known_model = KNOWN_MODELS.iter().find(|model| model.matches(&id));
        let configured = config.models.get(name).cloned().unwrap_or_default();

        let context_tokens = match (configured.context_tokens, known_model) {
            (Some(tokens), _) => tokens.get(),
            (None, Some(model)) => model.max_input_tokens,
            (None, None) => DEFAULT_CONTEXT_TOKENS,
        };
        let quarter_of_window = u32::try_from(context_tokens / 4).unwrap_or(u32::MAX).max(1);
        let default_output_tokens = config.limits.max_output_tokens.min(quarter_of_window);

        let surcharge = if configured.prices.is_some() {
            None
        } else {
            SURCHARGES.iter().find(|surcharge| id.starts_with(surcharge.id_prefix))
        };
        let effort = config.requested_effort.clone().or(configured.effort);
        let is_off = effort.as_deref() == Some(EFFORT_OFF);
        Self {
            context_tokens,
            max_output_tokens: configured.max_output_tokens.unwrap_or(default_output_tokens),
            thinking: match Thinking::of(&id) {
                Thinking::Adaptive | Thinking::ByEffort if is_off => Thinking::Least,
                _ if is_off => Thinking::Off,
                thinking => thinking,
            },
            effort: effort.filter(|_| !is_off),
            prices: configured.prices.or(known_model.map(|model| model.prices)),
            surcharge,
        }
    }

    /// Returns the cost in US dollars, or `None` if the model's prices are not known.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        let prices = self.prices?;
        let cached_tokens = usage.cache_read.saturating_add(usage.cache_write);
        let uncached_tokens = usage.input.saturating_sub(cached_tokens);

        let new_input_cost = (uncached_tokens as f64 + usage.cache_write as f64 * CACHE_WRITE_FACTOR) * prices.input;
        let cache_read_cost = usage.cache_read as f64 * prices.cache_read.unwrap_or(prices.input);
        let mut input_cost = new_input_cost + cache_read_cost;
        let mut output_cost = usage.output as f64 * prices.output;
        if let Some(surcharge) = self.surcharge
            && usage.input > surcharge.above_input_tokens
        {
            input_cost *= surcharge.input_factor;
            output_cost *= surcharge.output_factor;
        }
        // Prices are per million tokens.
        Some((input_cost + output_cost) / 1e6)
    }
}

impl KnownModel {
    /// Only a date may follow the known id, because `claude-sonnet-5-6` is a different model from `claude-sonnet-5`.
    fn matches(&self, id: &str) -> bool {
        id.strip_prefix(self.id)
            .is_some_and(|suffix| suffix.is_empty() || suffix.starts_with("-20"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_counts_the_cache_and_long_prompts() {
        let cost = |name, input| {
            let usage = Usage {
                input,
                cache_read: 40_000,
                cache_write: 8_000,
                output: 2_000,
            };
            Capabilities::of(name, &Config::default())
                .cost(usage)
                .map(|cost| (cost * 1e4).round())
        };
        assert_eq!(cost("anthropic/claude-haiku-4-5-20251001", 50_000), Some(260.0));
        assert_eq!(cost("openrouter/anthropic/claude-haiku-4.5", 50_000), Some(260.0));
        assert_eq!(cost("anthropic/claude-haiku-5-5", 148_000), Some(620.0));
        assert_eq!(cost("openai/gpt-6.2-sol", 348_000), Some(12_780.0));
        assert_eq!(cost("gemini/gemini-3.8-flash", 50_000), Some(390.0));
        assert_eq!(cost("anthropic/claude-sonnet-5-99", 50_000), None);
    }
}
