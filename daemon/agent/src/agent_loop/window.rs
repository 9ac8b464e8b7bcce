//! Estimates how many bytes fit in a model's context window.
//!
//! A request's token count is known only from its reply, so each reply corrects the estimate.

/// Code has three or four bytes to a token. Text in scripts other than Latin has fewer.
const DEFAULT_BYTES_PER_TOKEN: f64 = 3.5;
const MAX_BYTES_PER_TOKEN: f64 = 4.0;
const MIN_MESSAGE_BYTES: usize = 2000;

pub struct ContextWindow {
    max_input_tokens: f64,
    bytes_per_token: f64,
    /// A limit that is learned from a request that the server found too long.
    max_total_bytes: usize,
    preamble_bytes: usize,
}

impl ContextWindow {
    pub fn new(max_input_tokens: Option<u64>, preamble_bytes: usize) -> Self {
        Self {
            max_input_tokens: max_input_tokens.map_or(f64::INFINITY, |tokens| tokens as f64),
            bytes_per_token: DEFAULT_BYTES_PER_TOKEN,
            max_total_bytes: usize::MAX,
            preamble_bytes,
        }
    }

    /// The room for a whole request.
    pub fn total_bytes(&self) -> usize {
        let estimate = (self.max_input_tokens * self.bytes_per_token) as usize;
        estimate.min(self.max_total_bytes)
    }

    /// The room that the system prompt and the tools leave for messages.
    pub fn message_bytes(&self) -> usize {
        self.total_bytes()
            .saturating_sub(self.preamble_bytes)
            .max(MIN_MESSAGE_BYTES)
    }

    pub fn is_nearly_full(&self, message_bytes: usize) -> bool {
        message_bytes > self.message_bytes() / 5 * 4
    }

    /// Learns from a request with `message_bytes` of messages, which the server counted as `input_tokens` in all.
    pub fn calibrate(&mut self, message_bytes: usize, input_tokens: u64) {
        let measured = (self.preamble_bytes + message_bytes) as f64 / input_tokens.max(1) as f64;
        self.bytes_per_token = measured.min(MAX_BYTES_PER_TOKEN);
    }

    /// Learns from a request with `message_bytes` of messages, which the server found too long.
    pub fn shrink_below(&mut self, message_bytes: usize) {
        self.max_total_bytes = self.preamble_bytes + message_bytes / 5 * 4;
    }
}
