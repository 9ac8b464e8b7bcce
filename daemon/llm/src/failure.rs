//! The error that the user sees when a request to a model has failed for good.

use std::fmt;

use crate::error::{FailureKind, ModelError};

/// A request that will not be retried. The message tells the user what to do next.
#[derive(Debug)]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) message: String,
}

impl Failure {
    /// `key_variable` names the environment variable that holds the provider's key.
    pub(crate) fn new(model_name: &str, error: &ModelError, key_variable: Option<&str>) -> Self {
        let one_line = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let cause = one_line.trim_end_matches('.');
        let advice = advice_for(error.kind, key_variable);
        Self {
            kind: error.kind,
            message: format!("{model_name}: {cause}. {advice}."),
        }
    }

    /// Returns `None` if `error` is not a [`Failure`].
    pub fn kind_of(error: &anyhow::Error) -> Option<FailureKind> {
        error.downcast_ref::<Self>().map(|failure| failure.kind)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

fn advice_for(kind: FailureKind, key_variable: Option<&str>) -> String {
    match kind {
        FailureKind::Key => match key_variable {
            Some(variable) => format!("Check the key in {variable}"),
            None => "Name the key's variable as `key_variable` in config.toml".to_owned(),
        },
        FailureKind::Quota => "Add credit or raise the spending limit with the provider".to_owned(),
        FailureKind::UnknownModel => "Check the model's id and the provider's base URL".to_owned(),
        FailureKind::Overflow => "Shorten the prompt or AGENTS.md, set the model's `context_tokens` in config.toml, \
            or use a model with a larger window"
            .to_owned(),
        FailureKind::Certificate => "For a private CA, name its certificate in SSL_CERT_FILE".to_owned(),
        FailureKind::Transient => "Check the server and the network".to_owned(),
        FailureKind::StaleReasoning | FailureKind::Other => "Try another model with --model".to_owned(),
    }
}
