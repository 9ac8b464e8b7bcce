//! Reads the `usage` object that OpenAI's two protocols share.

use devhelp_base::usage::Usage;
use serde_json::Value;

/// Reads the token counts. The two protocols differ only in how the names of the input and output fields start.
pub fn parse_usage(usage: &Value, input_prefix: &str, output_prefix: &str) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let input = count(&usage[format!("{input_prefix}_tokens")]);
    let input_details = &usage[format!("{input_prefix}_tokens_details")];
    let listed_output = count(&usage[format!("{output_prefix}_tokens")]);
    // Gemini counts its reasoning tokens only in the total.
    let implied_output = count(&usage["total_tokens"]).saturating_sub(input);
    Usage {
        input,
        cache_read: count(&input_details["cached_tokens"]),
        cache_write: count(&input_details["cache_write_tokens"]).max(count(&usage["cache_creation_input_tokens"])),
        output: listed_output.max(implied_output),
    }
}

/// Reads what a gateway charged, in US dollars. If the user brought their own key, the vendor's charge is added.
pub fn parse_cost(usage: &Value) -> Option<f64> {
    let mut cost = usage["cost"].as_f64()?;
    if usage["is_byok"] == true {
        cost += usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0);
    }
    Some(cost)
}
