//! What came of a request, in words that serve both the model and the user.

use std::fmt;

use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes::Change;

use super::offer::Offer;

pub const NOT_RUN: &str = "Not run: the turn ended first.";
pub const OUTCOME_UNKNOWN: &str = "Outcome unknown: devhelp stopped while this ran, and the command was ended with it. \
    Check what it did before you run it again.";

pub enum Verdict {
    Ran(Box<Report>),
    /// It was started in the background, and may have `ended` at once.
    Job {
        id: String,
        command: String,
        confinement: String,
        output: String,
        ended: Option<String>,
        has_failed: bool,
    },
    /// Files were to change, with no command.
    Reviewed(Fate),
    /// The user was asked to choose, and took this option, or none and perhaps wrote something else.
    Chosen {
        option: Option<String>,
        instead: Option<String>,
    },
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

#[derive(Clone, Default)]
pub struct Report {
    pub command: String,
    /// The task's id and arguments.
    pub task: Option<String>,
    pub outcome: Outcome,
    /// Completes "It ran …".
    pub confinement: String,
    /// Masked, and cut to its head and tail.
    pub output: String,
    pub fate: Fate,
    /// What it deleted in place that needs a yes. The files have been put back.
    pub held_back: Vec<Change>,
    /// After a failure that the sandbox caused.
    pub offer: Option<Offer>,
}

/// What became of the changes that a command made, each with their summary.
#[derive(Clone, Default)]
pub enum Fate {
    /// There were none, or only build output.
    #[default]
    Nothing,
    Applied(String),
    Declined(String, Denial),
    /// The command was cut short, so half its work is not offered.
    Dropped(String),
    /// They could not be applied, or not all. This is the whole message.
    Failed(String),
}

#[derive(Clone)]
pub enum Denial {
    User { reason: Option<String> },
    NoTerminal { remedy: String },
}

impl Verdict {
    /// The verdict that settled the matter, which for an unmet need is the need's own.
    pub fn cause(&self) -> &Self {
        if let Self::NeedUnmet { because, .. } = self {
            because.cause()
        } else {
            self
        }
    }

    /// What was not approved, if anything.
    pub fn denial(&self) -> Option<String> {
        match self.cause() {
            denied @ Self::NotApproved(_) => Some(denied.to_string()),
            Self::Reviewed(fate @ Fate::Declined(..)) => Some(fate.to_string()),
            Self::Ran(report) => matches!(report.fate, Fate::Declined(..)).then(|| report.fate.to_string()),
            _ => None,
        }
    }

    /// Why its changes could not be applied, if that is what happened.
    pub fn failure(&self) -> Option<&str> {
        let fate = match self.cause() {
            Self::Reviewed(fate) => fate,
            Self::Ran(report) => &report.fate,
            _ => return None,
        };
        if let Fate::Failed(message) = fate {
            Some(message)
        } else {
            None
        }
    }

    pub fn went_well(&self) -> bool {
        match self {
            Self::Ran(report) => report.outcome.passed() && matches!(report.fate, Fate::Nothing | Fate::Applied(_)),
            Self::Job { has_failed, .. } => !has_failed,
            Self::Reviewed(fate) => matches!(fate, Fate::Nothing | Fate::Applied(_)),
            other => matches!(other, Self::Previewed(_)),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(report) => {
                let Report {
                    command,
                    outcome,
                    confinement,
                    fate,
                    ..
                } = &**report;
                write!(f, "`{command}` {outcome}. It ran {confinement}.")?;
                lost_writes(outcome, names_temp_dir(command))
                    .map(|lost| write!(f, " {lost}"))
                    .transpose()?;
                if matches!(fate, Fate::Nothing) {
                    Ok(())
                } else {
                    write!(f, " {fate}")
                }
            }
            Self::Job {
                command,
                confinement,
                ended: Some(ended),
                ..
            } => {
                write!(f, "`{command}` {ended}. It ran {confinement}.")
            }
            Self::Job {
                id,
                command,
                confinement,
                ..
            } => {
                write!(
                    f,
                    "`{command}` runs as job {id}, {confinement}. See `devhelp jobs logs -f {id}` and `devhelp jobs stop {id}`."
                )
            }
            Self::Reviewed(fate) => fate.fmt(f),
            Self::Chosen { option, .. } => write!(f, "The user chose {}.", option.as_deref().unwrap_or("none")),
            Self::Refused(reason) => write!(f, "Refused: {reason}."),
            Self::NotApproved(denial) => write!(f, "Not approved: {denial}. Nothing ran.{}", denial.remedy()),
            Self::NeedUnmet { task, need, because } => {
                write!(
                    f,
                    "Task {task} was not run: it needs {need}, which did not pass. {because}"
                )
            }
            Self::Previewed(command) => write!(f, "Dry run: `{command}` would run. Nothing ran."),
            Self::Cancelled => f.write_str(NOT_RUN),
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("Nothing changed."),
            Self::Applied(summary) => write!(f, "Applied: {summary}."),
            Self::Declined(summary, denial) => {
                write!(
                    f,
                    "Not approved: {denial}. Nothing was changed (not applied: {summary}).{}",
                    denial.remedy()
                )
            }
            Self::Dropped(summary) => write!(f, "It was cut short, so nothing was changed (not applied: {summary})."),
            Self::Failed(message) => f.write_str(message),
        }
    }
}

/// Then what it writes there is meant, and no tool's own scratch file.
pub fn names_temp_dir(command: &str) -> bool {
    command.contains("/tmp") || command.contains("TMPDIR")
}

/// Nearly every tool leaves something in /tmp, which is worth a word only where it may have been meant as a backup.
pub fn lost_writes(outcome: &Outcome, with_temporary: bool) -> Option<String> {
    let is_temporary = |path: &String| {
        std::path::Path::new(path)
            .parent()
            .is_some_and(|dir| dir.ends_with("tmp"))
    };
    let lost: Vec<String> = outcome
        .vanished
        .iter()
        .filter(|path| with_temporary || !is_temporary(path))
        .cloned()
        .collect();
    (!lost.is_empty()).then(|| {
        format!(
            "What it wrote outside the workspace is not kept: {}.",
            devhelp_workspace::changes::listed(&lost)
        )
    })
}

impl Denial {
    pub fn by(&self) -> &'static str {
        if matches!(self, Self::User { .. }) {
            "user"
        } else {
            "no terminal"
        }
    }

    pub fn remedy(&self) -> String {
        if let Self::NoTerminal { remedy } = self {
            format!(" {remedy}")
        } else {
            String::new()
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User { reason: Some(reason) } => write!(f, "the answer was no ({reason})"),
            Self::User { reason: None } => f.write_str("the answer was no"),
            Self::NoTerminal { .. } => f.write_str("there is no terminal to ask on"),
        }
    }
}
