//! How a turn or a direct run ended.

use std::fmt;

use devhelp_proto::error::is_bad_input;
use devhelp_proto::exit;
use serde::{Deserialize, Serialize};

use crate::usage::Usage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    BadInput,
    Limit,
    NotApproved,
    Interrupted,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub exit_code: u8,
    pub message: String,
    pub steps: u32,
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
}

impl Ending {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        let exit_code = match status {
            Status::Done => exit::DONE,
            Status::Failed => exit::FAILED,
            Status::BadInput => exit::BAD_INPUT,
            Status::Limit => exit::LIMIT,
            Status::NotApproved => exit::NOT_APPROVED,
            Status::Interrupted => exit::INTERRUPTED,
        };
        Self {
            status,
            exit_code,
            message: message.into(),
            steps: 0,
            usage: None,
            cost: None,
        }
    }

    pub fn from_error(error: &anyhow::Error) -> Self {
        let status = if is_bad_input(error) {
            Status::BadInput
        } else if error.is::<Suspended>() {
            Status::Interrupted
        } else {
            Status::Failed
        };
        Self::new(status, format!("{error:#}"))
    }
}

/// The error that ends a turn when the daemon stops while a question waits. The question stays open.
#[derive(Debug)]
pub struct Suspended {
    pub question_id: String,
}

impl fmt::Display for Suspended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.question_id;
        write!(
            f,
            "The daemon stopped, and the question still waits: `devhelp approve {id}` or `devhelp deny {id}`."
        )
    }
}

impl std::error::Error for Suspended {}
