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
    /// It was cancelled only to start again as a job.
    pub stopped_for_job: bool,
    /// Why the command never started, or why its result is unknown.
    pub fault: Option<String>,
    /// The command left background processes, which were stopped.
    pub left_processes: bool,
    /// The sandbox could not be set up, so nothing ran.
    pub no_sandbox: bool,
    /// The sandbox failed because its overlay could not be mounted.
    #[serde(skip)]
    pub no_overlay: bool,
    /// The command made a hard link. Only a sandbox with no namespaces on Linux can tell.
    #[serde(skip)]
    pub made_hard_link: bool,
    /// The command tried to use the network while the sandbox denied it.
    pub tried_network: bool,
    /// The command tried to read its stdin, which was empty. This stays false if stdin was not watched.
    pub read_input: bool,
    /// The paths that the command wrote outside the workspace, which were discarded with the sandbox.
    #[serde(rename = "vanished")]
    pub discarded_writes: Vec<String>,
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
        if self.timed_out {
            return exit::TIMED_OUT;
        }
        match (self.exit_code, self.signal) {
            (Some(code), _) => code as u8,
            (None, Some(signal)) => (128 + signal) as u8,
            (None, None) => exit::FAILED,
        }
    }

    pub fn signal_name(&self) -> Option<String> {
        let number = self.signal?;
        match signal_hook::low_level::signal_name(number) {
            Some(name) => Some(name.to_owned()),
            None => Some(format!("signal {number}")),
        }
    }
}

/// Writes the rest of a sentence that starts with "The command".
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(fault) = &self.fault {
            if self.no_sandbox {
                return write!(f, "did not run, because its sandbox failed: {fault}");
            }
            return write!(f, "{fault}");
        }

        let duration = format_duration(self.duration_ms);
        if self.timed_out {
            return write!(f, "timed out after {duration}");
        }
        if self.stopped_for_job {
            return write!(f, "was stopped, to start again as a job");
        }
        if self.cancelled {
            return write!(f, "was interrupted after {duration}");
        }
        match self.exit_code {
            Some(0) => write!(f, "succeeded in {duration}"),
            Some(code) => write!(f, "failed with exit code {code} after {duration}"),
            None => {
                let signal = self.signal_name().unwrap_or_default();
                write!(f, "was killed by {signal} after {duration}")
            }
        }
    }
}

fn format_duration(milliseconds: u64) -> String {
    if milliseconds < 1000 {
        format!("{milliseconds} ms")
    } else {
        format!("{:.1} s", milliseconds as f64 / 1000.0)
    }
}
