//! What came of a request, in words that serve both the model and the user.

use std::fmt;

use crate::process::Outcome;

pub const NOT_RUN: &str = "Not run: the turn ended first.";
pub const OUTCOME_UNKNOWN: &str = "Outcome unknown: devhelp stopped while this ran, and the command was ended with it. \
    Check what it did before you run it again.";

pub enum Verdict {
    Ran(Report),
    /// An unknown task, a bad argument or a forbidden request.
    Refused(String),
    NotApproved(Denial),
    NeedUnmet {
        task: String,
        need: String,
        because: Box<Verdict>,
    },
    /// A dry run of this command line.
    Previewed(String),
    Cancelled,
}

pub struct Report {
    pub command: String,
    pub outcome: Outcome,
    /// Masked, and cut to its head and tail. Empty for a direct run.
    pub output: String,
}

pub enum Denial {
    User,
    NoTerminal { remedy: String },
}

impl Verdict {
    /// The verdict that settled the matter, which for an unmet need is the need's own.
    pub fn cause(&self) -> &Self {
        if let Self::NeedUnmet { because, .. } = self { because.cause() } else { self }
    }

    pub fn went_well(&self) -> bool {
        matches!(self, Self::Previewed(_)) || matches!(self, Self::Ran(report) if report.outcome.passed())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(Report { command, outcome, .. }) => write!(f, "`{command}` {outcome}."),
            Self::Refused(reason) => write!(f, "Refused: {reason}."),
            Self::NotApproved(Denial::User) => write!(f, "Not approved: the answer was no. Nothing ran."),
            Self::NotApproved(Denial::NoTerminal { remedy }) => {
                write!(f, "Not approved: there is no terminal to ask on. Nothing ran. {remedy}")
            }
            Self::NeedUnmet { task, need, because } => {
                write!(f, "Task {task} was not run: it needs {need}, which did not pass. {because}")
            }
            Self::Previewed(command) => write!(f, "Dry run: `{command}` would run. Nothing ran."),
            Self::Cancelled => f.write_str(NOT_RUN),
        }
    }
}
