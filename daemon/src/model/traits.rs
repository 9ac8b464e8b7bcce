//! List prices, for an estimate of what a session has cost.

use super::Usage;

/// A model id's start, and US dollars for a million tokens of input, of output, and read from the cache.
/// As of December 2026. Higher rates for very long prompts are left out.
const PRICES: [(&str, [f64; 3]); 11] = [
    ("claude-haiku-4-5", [1.0, 5.0, 0.1]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2]),
    ("claude-opus-5", [5.0, 25.0, 0.5]),
    ("claude-fable-5-2", [8.0, 40.0, 0.2]),
];
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// `None` for a model whose price is not known.
pub fn cost(model: &str, usage: Usage) -> Option<f64> {
    let id = model.rsplit('/').next()?;
    // Only a date may follow: `claude-sonnet-5-6` is another model than `claude-sonnet-5`.
    let is_it = |known: &str| id.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"));
    let (_, [input, output, cache_read]) = PRICES.iter().find(|(known, _)| is_it(known))?;
    let uncached = usage.input.saturating_sub(usage.cache_read.saturating_add(usage.cache_write));
    let as_input = uncached as f64 + usage.cache_write as f64 * CACHE_WRITE_FACTOR;
    Some((as_input * input + usage.cache_read as f64 * cache_read + usage.output as f64 * output) / 1e6)
}
