//! The direct runs in progress, so that a client can cancel one by its id.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Runs {
    cancel_tokens: Mutex<HashMap<String, CancellationToken>>,
}

impl Runs {
    pub fn insert(&self, id: &str, cancel: CancellationToken) {
        self.cancel_tokens.lock().insert(id.to_owned(), cancel);
    }

    pub fn remove(&self, id: &str) {
        self.cancel_tokens.lock().remove(id);
    }

    /// Returns whether a run with this id was in progress.
    pub fn cancel(&self, id: &str) -> bool {
        let cancel_tokens = self.cancel_tokens.lock();
        let Some(token) = cancel_tokens.get(id) else {
            return false;
        };
        token.cancel();
        true
    }
}
