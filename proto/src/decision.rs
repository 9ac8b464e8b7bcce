//! Who or what said yes to a request, or settled it in another way.
//!
//! The serialised names are those of the audit log and of stored events, and never change.

use serde::{Deserialize, Serialize};

/// What let a command run or a change be applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Approver {
    /// No yes was needed, since the command got only what the sandbox gives every command.
    #[serde(rename = "sandbox")]
    Sandbox,
    /// A trusted `devhelp.toml` declares the access.
    #[serde(rename = "trust")]
    Trust,
    /// The user answered a question.
    #[serde(rename = "user")]
    User,
    /// The user answered "always" to an earlier question.
    #[serde(rename = "a remembered yes")]
    RememberedYes,
    #[serde(rename = "--yes")]
    YesFlag,
    #[serde(rename = "--allow")]
    AllowFlag,
    #[serde(rename = "--allow-changes")]
    AllowChangesFlag,
    #[serde(rename = "devhelp apply")]
    ApplyCommand,
    #[serde(rename = "devhelp trust")]
    TrustCommand,
}

/// What answered a question, or refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decider {
    #[serde(rename = "user")]
    User,
    /// The request broke a rule, or could not be carried out.
    #[serde(rename = "gate")]
    Gate,
    /// Nobody could be asked, which counts as a no.
    #[serde(rename = "no terminal")]
    NoTerminal,
    #[serde(rename = "cancel")]
    Cancel,
    /// The command that the question was about ended first.
    #[serde(rename = "no longer asked")]
    NoLongerAsked,
    /// A new daemon closed what a killed one had left open.
    #[serde(rename = "recovery")]
    Recovery,
}
