//! How a command ended.

use std::fmt;

use devhelp_proto::exit;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub timed_out: bool,
    pub cancelled: bool,
    /// Why it never started, or why its end is unknown.
    pub fault: Option<String>,
    /// It left background processes, which were stopped.
    pub left_processes: bool,
    /// The sandbox could not be set up, so nothing ran.
    pub no_sandbox: bool,
    /// It tried to reach a network that it did not have.
    pub tried_network: bool,
    /// It tried to read its input, which was empty. Known only where that was watched.
    pub read_input: bool,
    /// What it wrote outside the workspace, which went with the sandbox.
    pub vanished: Vec<String>,
    pub duration_ms: u64,
}

impl Outcome {
    pub fn exited_by_itself(&self) -> bool {
        self.exit_code.is_some() && !self.timed_out && !self.cancelled && self.fault.is_none()
    }

    pub fn passed(&self) -> bool {
        self.exited_by_itself() && self.exit_code == Some(0)
    }

    /// The status that a shell would report, with `timeout`'s code for a timeout.
    pub fn shell_code(&self) -> u8 {
        match (self.exit_code, self.signal) {
            _ if self.timed_out => exit::TIMED_OUT,
            (Some(code), _) => code as u8,
            (_, Some(signal)) => (128 + signal) as u8,
            _ => exit::FAILED,
        }
    }

    pub fn signal_name(&self) -> Option<String> {
        let number = self.signal?;
        Some(signal_hook::low_level::signal_name(number).map_or_else(|| format!("signal {number}"), str::to_owned))
    }
}

/// Completes "The command …".
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = match self.duration_ms {
            ..1000 => format!("{} ms", self.duration_ms),
            _ => format!("{:.1} s", self.duration_ms as f64 / 1000.0),
        };
        match (&self.fault, self.exit_code, self.signal_name()) {
            (Some(fault), ..) if self.no_sandbox => write!(f, "did not run, because its sandbox failed: {fault}"),
            (Some(fault), ..) => write!(f, "{fault}"),
            _ if self.timed_out => write!(f, "timed out after {time}"),
            _ if self.cancelled => write!(f, "was interrupted after {time}"),
            (_, Some(0), _) => write!(f, "succeeded in {time}"),
            (_, Some(code), _) => write!(f, "failed with exit code {code} after {time}"),
            (_, _, signal) => write!(f, "was killed by {} after {time}", signal.unwrap_or_default()),
        }
    }
}
