//! What came of a request, with wording that serves both the model and the user.

use std::fmt;
use std::path::Path;

use devhelp_base::masked::{Mask, Maskable};
use devhelp_base::outcome::Outcome;
use devhelp_proto::confinement::{Confinement, FileAccess};
use devhelp_proto::decision::Decider;
use devhelp_workspace::changes::listed;

use crate::request::Escalation;
use crate::run::JobFiles;

pub const NOT_RUN: &str = "Not run: the turn ended first.";
pub const OUTCOME_UNKNOWN: &str = "Outcome unknown: devhelp stopped while this ran, and the command was ended with it. \
    Check what it did before you run it again.";

pub enum DispatchResult {
    Ran(Box<RunReport>),
    /// The command was started as a job.
    Job {
        id: String,
        command: String,
        confinement: Confinement,
        output: String,
        /// Where it listens, if it has opened a port by now.
        address: Option<String>,
        /// How the job ended, if it did so at once.
        ended: Option<String>,
        has_failed: bool,
        files: JobFiles,
    },
    /// The same command runs as a job already. This says which.
    AlreadyRunning(String),
    /// Files were to change with no command, as by an edit or an undo.
    Reviewed(ChangeOutcome),
    /// The user was asked to choose.
    Chosen {
        option: Option<String>,
        /// What the user wrote in place of choosing.
        instead: Option<String>,
    },
    /// The request names an unknown task, has a bad argument, or is forbidden.
    Refused(String),
    NotApproved(Denial),
    /// `task` did not run, because a task that it needs did not pass.
    NeedUnmet {
        task: String,
        need: String,
        because: Box<DispatchResult>,
    },
    /// A dry run showed this command line.
    Previewed(String),
    Cancelled,
}

#[derive(Clone)]
pub struct RunReport {
    pub command: String,
    /// The task's id and arguments.
    pub task: Option<String>,
    pub outcome: Outcome,
    pub confinement: Confinement,
    /// The head and tail of what the command printed.
    pub output: String,
    pub changes: ChangeOutcome,
    pub offer: Option<Offer>,
}

/// More access, offered after a failure that the sandbox caused.
#[derive(Clone)]
pub struct Offer {
    pub escalation: Escalation,
    /// What shows that the sandbox got in the way. Completes "It failed in the sandbox, and …".
    pub evidence: String,
    /// What may help as well, and needs no yes.
    pub free_remedy: Option<FreeRemedy>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FreeRemedy {
    Terminal,
    /// A full copy in the place of the overlay.
    Copy,
}

/// What became of the changes that a request made.
#[derive(Debug, Clone, Default)]
pub enum ChangeOutcome {
    /// There were none, or only build output.
    #[default]
    Nothing,
    /// They were applied. This is their summary.
    Applied(String),
    /// They are in the turn's draft. This is their summary, which is empty if they only take earlier ones back.
    Drafted(String),
    Declined(String, Denial),
    /// The command was cut short, so its half-done work was not offered.
    Dropped(String),
    /// They could not be applied, or not all of them. This is the whole message.
    Failed(String),
}

#[derive(Debug, Clone)]
pub enum Denial {
    User {
        reason: Option<String>,
    },
    /// `remedy` is a sentence on how to say yes.
    NoTerminal {
        remedy: String,
    },
}

impl DispatchResult {
    /// The result that settled the matter. For an unmet need, that is the need's own.
    pub fn cause(&self) -> &Self {
        match self {
            Self::NeedUnmet { because, .. } => because.cause(),
            _ => self,
        }
    }

    /// Says what was not approved, if anything.
    pub fn denial(&self) -> Option<String> {
        if let denied @ Self::NotApproved(_) = self.cause() {
            return Some(denied.to_string());
        }
        match self.changes()? {
            declined @ ChangeOutcome::Declined(..) => Some(declined.to_string()),
            _ => None,
        }
    }

    /// Whether the user said no in words of their own, which may name another way.
    pub fn is_declined_with_reason(&self) -> bool {
        let denial = match (self.cause(), self.changes()) {
            (Self::NotApproved(denial), _) | (_, Some(ChangeOutcome::Declined(_, denial))) => denial,
            _ => return false,
        };
        matches!(denial, Denial::User { reason: Some(_) })
    }

    /// Says why the changes could not be applied, if that is what happened.
    pub fn failure(&self) -> Option<&str> {
        match self.changes()? {
            ChangeOutcome::Failed(message) => Some(message),
            _ => None,
        }
    }

    pub fn went_well(&self) -> bool {
        match self {
            Self::Ran(report) => report.outcome.passed() && report.changes.went_well(),
            Self::Job { has_failed, .. } => !has_failed,
            Self::Reviewed(changes) => changes.went_well(),
            Self::Previewed(_) | Self::AlreadyRunning(_) => true,
            Self::Chosen { .. }
            | Self::Refused(_)
            | Self::NotApproved(_)
            | Self::NeedUnmet { .. }
            | Self::Cancelled => false,
        }
    }

    pub fn changes(&self) -> Option<&ChangeOutcome> {
        match self.cause() {
            Self::Reviewed(changes) => Some(changes),
            Self::Ran(report) => Some(&report.changes),
            _ => None,
        }
    }
}

impl RunReport {
    /// Completes "It ran …".
    pub fn how_it_ran(&self) -> String {
        self.confinement.describe_ended(self.outcome.tried_network)
    }

    /// A model knows the sandbox from its prompt, and needs no echo of a command that it wrote.
    pub fn for_model(&self) -> String {
        let mut sentences = vec![match self.task {
            Some(_) => format!("`{}` {}.", self.command, self.outcome),
            None => format!("The command {}.", self.outcome),
        }];
        let is_as_usual = matches!(self.confinement.files, FileAccess::Draft | FileAccess::Rehearsal);
        if !is_as_usual || self.confinement.network || self.outcome.tried_network {
            sentences.push(format!("It ran {}.", self.how_it_ran()));
        }
        sentences.extend(self.aftermath());
        sentences.join(" ")
    }

    fn aftermath(&self) -> impl Iterator<Item = String> {
        let has_changes = !matches!(self.changes, ChangeOutcome::Nothing);
        let discarded = discarded_writes_notice(&self.command, &self.outcome);
        discarded
            .into_iter()
            .chain(has_changes.then(|| self.changes.to_string()))
    }
}

impl Maskable for RunReport {
    fn mask_with(&mut self, masker: &dyn Mask) {
        self.command.mask_with(masker);
        self.task.mask_with(masker);
        self.outcome.mask_with(masker);
        self.output.mask_with(masker);
    }
}

impl ChangeOutcome {
    pub fn went_well(&self) -> bool {
        matches!(self, Self::Nothing | Self::Applied(_) | Self::Drafted(_))
    }
}

impl Denial {
    pub fn decider(&self) -> Decider {
        match self {
            Self::User { .. } => Decider::User,
            Self::NoTerminal { .. } => Decider::NoTerminal,
        }
    }

    /// The remedy with a space before it, or nothing.
    pub fn remedy(&self) -> String {
        match self {
            Self::NoTerminal { remedy } if !remedy.is_empty() => format!(" {remedy}"),
            Self::User { .. } | Self::NoTerminal { .. } => String::new(),
        }
    }
}

impl fmt::Display for DispatchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(report) => report.fmt(f),
            Self::Job {
                command,
                confinement,
                ended: Some(ended),
                ..
            } => write!(f, "`{command}` {ended}. It ran {confinement}."),
            Self::Job {
                id,
                command,
                confinement,
                address,
                files,
                ..
            } => {
                write!(f, "`{command}` runs as job {id}, {confinement}. ")?;
                if let Some(sentence) = files.describe() {
                    write!(f, "{sentence} ")?;
                }
                if let Some(address) = address {
                    write!(f, "It listens on {address} now. ")?;
                }
                write!(f, "See `devhelp jobs logs -f {id}` and `devhelp jobs stop {id}`.")
            }
            Self::AlreadyRunning(sentence) => f.write_str(sentence),
            Self::Reviewed(changes) => changes.fmt(f),
            Self::Chosen { option, .. } => write!(f, "The user chose {}.", option.as_deref().unwrap_or("none")),
            Self::Refused(reason) => write!(f, "Refused: {reason}."),
            Self::NotApproved(denial) => write!(f, "Not approved: {denial}. Nothing ran.{}", denial.remedy()),
            Self::NeedUnmet { task, need, because } => write!(
                f,
                "Task {task} was not run: it needs {need}, which did not pass. {because}"
            ),
            Self::Previewed(command) => write!(f, "Dry run: `{command}` would run. Nothing ran."),
            Self::Cancelled => f.write_str(NOT_RUN),
        }
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}. It ran {}.", self.command, self.outcome, self.how_it_ran())?;
        self.aftermath().try_for_each(|sentence| write!(f, " {sentence}"))
    }
}

impl fmt::Display for ChangeOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("Nothing changed."),
            Self::Applied(summary) => write!(f, "Applied: {summary}."),
            Self::Drafted(summary) if summary.is_empty() => f.write_str("The draft is changed."),
            Self::Drafted(summary) => write!(f, "In the draft: {summary}."),
            Self::Declined(summary, denial) => write!(
                f,
                "Not approved: {denial}. Nothing was changed (not applied: {summary}).{}",
                denial.remedy()
            ),
            Self::Dropped(summary) => write!(f, "It was cut short, so nothing was changed (not applied: {summary})."),
            Self::Failed(message) => f.write_str(message),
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

/// Names what a command wrote outside the workspace, which went with its sandbox.
///
/// Nearly every tool leaves something in /tmp, so that counts only if the command itself names the place.
pub fn discarded_writes_notice(command: &str, outcome: &Outcome) -> Option<String> {
    let mut paths = outcome.discarded_writes.clone();
    if !command.contains("/tmp") && !command.contains("TMPDIR") {
        paths.retain(|path| !Path::new(path).parent().is_some_and(|dir| dir.ends_with("tmp")));
    }
    describe_discarded_writes(&paths)
}

pub fn describe_discarded_writes(paths: &[String]) -> Option<String> {
    if paths.is_empty() {
        return None;
    }
    Some(format!(
        "What it wrote outside the workspace is not kept: {}.",
        listed(paths)
    ))
}
