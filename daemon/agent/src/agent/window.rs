//! How much fits in a model's window, in bytes. Tokens are known only afterwards, so each reply corrects the rate.

use devhelp_llm::Transcript;

use crate::model::Model;

/// Code has three or four; other scripts than Latin have fewer.
const FIRST_GUESS: f64 = 3.5;
const MOST_BYTES_IN_A_TOKEN: f64 = 4.0;
const LEAST_ROOM: usize = 2000;

pub struct Window {
    input_tokens: f64,
    bytes_in_a_token: f64,
    /// Below the size of a request that the server found too long.
    ceiling: usize,
    preamble: usize,
}

impl Window {
    pub fn new(model: &Model, transcript: &Transcript) -> Self {
        let capabilities = model.hosted().map(|hosted| &hosted.capabilities);
        let tokens = capabilities.map(|capabilities| {
            capabilities
                .context_tokens
                .saturating_sub(capabilities.max_output_tokens.into())
        });
        Self {
            input_tokens: tokens.map_or(f64::INFINITY, |tokens| tokens as f64),
            bytes_in_a_token: FIRST_GUESS,
            ceiling: usize::MAX,
            preamble: transcript.preamble.bytes(),
        }
    }

    pub fn capacity(&self) -> usize {
        self.ceiling.min((self.input_tokens * self.bytes_in_a_token) as usize)
    }

    /// What is left for messages.
    pub fn room(&self) -> usize {
        self.capacity().saturating_sub(self.preamble).max(LEAST_ROOM)
    }

    /// These three take the bytes of a request's messages.
    pub fn is_nearly_full(&self, bytes: usize) -> bool {
        bytes > self.room() / 5 * 4
    }

    pub fn measured(&mut self, bytes: usize, tokens: u64) {
        self.bytes_in_a_token = ((self.preamble + bytes) as f64 / tokens.max(1) as f64).min(MOST_BYTES_IN_A_TOKEN);
    }

    pub fn overflowed(&mut self, bytes: usize) {
        self.ceiling = self.preamble + bytes / 5 * 4;
    }
}
