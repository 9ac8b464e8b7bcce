//! How a command was confined, and the usual wording of that.
//!
//! These types are stored with a session's events. Never rename or remove a field or a variant.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    pub files: FileAccess,
    pub network: bool,
}

/// Where a command's writes to the workspace go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAccess {
    /// There is no sandbox.
    Unconfined,
    /// The real workspace is writable, and nothing outside it.
    Writable,
    /// Writes go to a copy, and are reviewed when the command ends.
    Rehearsal,
    /// Writes go to a copy that lasts for the session.
    Scratch,
    ReadOnly,
    /// Writes go to the draft, which is reviewed when the turn ends.
    Draft,
}

impl Confinement {
    /// Completes "It ran …" for a command that has ended.
    pub fn describe_ended(self, tried_network: bool) -> String {
        if tried_network {
            format!("{self}, and tried to reach it")
        } else {
            self.to_string()
        }
    }

    /// The same in as few words as possible, such as `rehearsal, no network`.
    pub fn describe_briefly(self, tried_network: bool) -> String {
        let files = match self.files {
            FileAccess::Unconfined => return "unconfined".to_owned(),
            FileAccess::Writable => "workspace writable",
            FileAccess::Rehearsal => "rehearsal",
            FileAccess::Scratch => "scratch",
            FileAccess::Draft => "draft",
            FileAccess::ReadOnly => "read-only",
        };
        let network = if self.network {
            "with network"
        } else if tried_network {
            "kept from the network"
        } else {
            "no network"
        };
        format!("{files}, {network}")
    }
}

/// Completes "It runs …".
impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = match self.files {
            FileAccess::Unconfined => return f.write_str("unconfined"),
            FileAccess::Writable => "with the workspace writable",
            FileAccess::Rehearsal => "as a rehearsal",
            FileAccess::Scratch => "in the scratch view",
            FileAccess::Draft => "in the draft",
            FileAccess::ReadOnly => "read-only",
        };
        let network = if self.network { "the" } else { "no" };
        write!(f, "confined, {files}, with {network} network")
    }
}
