//! The kinds of subagent.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Explorer,
    Executor,
}

impl Role {
    pub const ALL: &[Self] = &[Self::Explorer, Self::Executor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Explorer => "explorer",
            Self::Executor => "executor",
        }
    }

    pub fn max_steps(self) -> u32 {
        match self {
            Self::Explorer => 5,
            Self::Executor => 15,
        }
    }
}
