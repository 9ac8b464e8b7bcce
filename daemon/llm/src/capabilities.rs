//! What is known of a model: the size of its window and its list prices. The config can say otherwise.

use devhelp_base::config::{Config, Prices};

use super::Usage;

/// For a model that is not known. A smaller window shows in the server's error, and is then fitted.
const USUAL_CONTEXT_TOKENS: u64 = 128_000;
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// An id, its largest input in thousands of tokens, and US dollars for a million tokens of input, of output, and
/// read from the cache. As of January 2027.
const KNOWN: [(&str, u64, [f64; 3]); 30] = [
    ("claude-haiku-4-5", 200, [1.0, 5.0, 0.1]),
    ("claude-haiku-5-5", 1000, [0.1, 0.5, 0.01]),
    ("claude-sonnet-4-6", 1000, [3.0, 15.0, 0.3]),
    ("claude-sonnet-5", 1000, [2.0, 10.0, 0.2]),
    ("claude-sonnet-5-5", 1000, [2.0, 10.0, 0.1]),
    ("claude-sonnet-5-6", 1000, [2.0, 10.0, 0.1]),
    ("claude-opus-4-6", 1000, [5.0, 25.0, 0.5]),
    ("claude-opus-4-7", 1000, [5.0, 25.0, 0.5]),
    ("claude-opus-4-8", 1000, [5.0, 25.0, 0.5]),
    ("claude-opus-5", 1000, [5.0, 25.0, 0.5]),
    ("claude-opus-5-5", 1000, [4.0, 20.0, 0.2]),
    ("claude-opus-5-6", 1000, [4.0, 20.0, 0.2]),
    ("claude-fable-5", 1000, [10.0, 50.0, 1.0]),
    ("claude-fable-5-1", 1000, [10.0, 50.0, 0.25]),
    ("claude-fable-5-2", 1000, [8.0, 40.0, 0.2]),
    ("gpt-5-4-mini", 272, [0.75, 4.5, 0.075]),
    ("gpt-6-luna", 922, [0.1, 0.5, 0.01]),
    ("gpt-6-sol", 922, [2.0, 10.0, 0.2]),
    ("gpt-6-astra", 922, [10.0, 50.0, 1.0]),
    ("gpt-6-1-sol", 922, [2.0, 10.0, 0.1]),
    ("gpt-6-1-terra", 922, [1.0, 5.0, 0.05]),
    ("gpt-6-2-sol", 922, [2.0, 10.0, 0.1]),
    ("gpt-6-2-astra", 922, [8.0, 40.0, 0.4]),
    ("gpt-6-3-astra", 922, [8.0, 40.0, 0.4]),
    ("gemini-3-8-flash", 1000, [1.5, 7.5, 0.15]),
    ("gemini-4-hydrogen", 1000, [1.5, 7.5, 0.075]),
    ("gemini-4-neon", 1000, [3.0, 15.0, 0.15]),
    ("gemini-4-argon", 1000, [4.0, 20.0, 0.2]),
    ("gemini-4-carbon", 1000, [4.0, 20.0, 0.2]),
    ("deepseek-flash", 1000, [0.3, 1.2, 0.006]),
];

/// The start of an id, the input above which prices rise, and the factors for input and for output.
const SURCHARGES: [(&str, u64, f64, f64); 2] = [("claude-haiku-5-5", 100_000, 5.0, 5.0), ("gpt-6", 272_000, 2.0, 1.5)];

pub struct Capabilities {
    /// Input and output together.
    pub context_tokens: u64,
    pub max_output_tokens: u32,
    pub effort: Option<String>,
    prices: Option<Prices>,
    surcharge: Option<(u64, f64, f64)>,
}

impl Capabilities {
    /// `name` is `PROVIDER/ID`.
    pub fn of(name: &str, config: &Config) -> Self {
        // Gateways spell `claude-haiku-4-5` with a dot.
        let id = name.rsplit('/').next().unwrap_or(name).replace('.', "-");
        // Only a date may follow: `claude-sonnet-5-6` is another model than `claude-sonnet-5`.
        let is_it = |known: &str| {
            id.strip_prefix(known)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"))
        };
        let known = KNOWN.iter().find(|(known, ..)| is_it(known));
        let configured = config.models.get(name).cloned().unwrap_or_default();
        let known_window = known.map(|(_, thousands, _)| thousands * 1000);
        let context_tokens = configured
            .context_tokens
            .map(u64::from)
            .or(known_window)
            .unwrap_or(USUAL_CONTEXT_TOKENS);
        let share_of_window = u32::try_from(context_tokens / 4).unwrap_or(u32::MAX).max(1);
        let listed = known.map(|&(.., [input, output, read])| Prices {
            input,
            output,
            cache_read: Some(read),
        });
        let surcharge = SURCHARGES
            .iter()
            .find(|(start, ..)| id.starts_with(start) && configured.prices.is_none());
        Self {
            context_tokens,
            max_output_tokens: configured
                .max_output_tokens
                .unwrap_or(config.limits.max_output_tokens.min(share_of_window)),
            effort: configured.effort,
            prices: configured.prices.or(listed),
            surcharge: surcharge.map(|&(_, above, input, output)| (above, input, output)),
        }
    }

    /// In US dollars; `None` if the price is not known.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        let Prices {
            input,
            output,
            cache_read,
        } = self.prices?;
        let (_, for_input, for_output) = self
            .surcharge
            .filter(|(above, ..)| usage.input > *above)
            .unwrap_or((0, 1.0, 1.0));
        let uncached = usage
            .input
            .saturating_sub(usage.cache_read.saturating_add(usage.cache_write));
        let written = (uncached as f64 + usage.cache_write as f64 * CACHE_WRITE_FACTOR) * input;
        let read = usage.cache_read as f64 * cache_read.unwrap_or(input);
        Some(((written + read) * for_input + usage.output as f64 * output * for_output) / 1e6)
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
