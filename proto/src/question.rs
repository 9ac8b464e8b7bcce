//! The parts of a question to the user, and their usual wording.
//!
//! These types are stored with a session's events. Never rename or remove a variant.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The width to which labels are padded, so that their values line up.
pub const LABEL_WIDTH: usize = 10;

/// What a question asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    Run,
    /// Run a command that failed in the sandbox again, with more access.
    RunAgain,
    Trust,
    RestartAsJob,
    Apply,
    Undo,
    Redo,
    /// Try again to change files that another program has open.
    RetryOnceClosed,
    /// Pick one of the question's options. A choice approves nothing.
    Choice,
    /// Type a value. It comes back as the reason of a no, since it approves nothing.
    Value,
    /// Carry out the plan that the model has just given.
    Plan,
    /// Let a running command connect to one host or local port.
    Connect,
    /// Let a job write some of the real files, such as its database.
    JobWrites,
    /// Give the model more steps, after the default limit.
    GoOn,
    /// Trust the repository's devcontainer, and run commands in it.
    TrustDevcontainer,
}

impl QuestionKind {
    pub fn prompt(self) -> &'static str {
        match self {
            Self::Run => "Run it?",
            Self::RunAgain => "Run it again, with that access?",
            Self::Trust => "Trust devhelp.toml and run it?",
            Self::RestartAsJob => "Restart it as a job?",
            Self::Apply => "Apply these changes?",
            Self::Undo => "Undo it anyway?",
            Self::Redo => "Redo it anyway?",
            Self::RetryOnceClosed => "Stop that program first. Try again?",
            Self::Choice => "Which one?",
            Self::Value => "Value?",
            Self::Plan => "Carry out this plan?",
            Self::JobWrites => "Let the job write there?",
            Self::TrustDevcontainer => "Trust the devcontainer and use it?",
            Self::GoOn => "Let it go on?",
            Self::Connect => "Let it connect?",
        }
    }
}

/// What the answer "always" would agree to, beyond this one question.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Always {
    UntilTaskChanges,
    ChangesInSession,
    HostInWorkspace,
}

impl Always {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::UntilTaskChanges => "yes, and every time until the task changes",
            Self::ChangesInSession => "yes, and to later file changes in this session",
            Self::HostInWorkspace => "yes, and for this workspace's commands that hold no secret",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    Always,
    No,
    /// The number of an option, counted from 1.
    Option(usize),
}

/// As the API and the audit log spell it.
impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Yes => f.write_str("yes"),
            Self::Always => f.write_str("always"),
            Self::No => f.write_str("no"),
            Self::Option(number) => write!(f, "{number}"),
        }
    }
}

/// What one part of a question tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Task,
    Command,
    Script,
    Env,
    Stdin,
    Directory,
    /// The reason that a model gave, in its own words.
    ModelSays,
    /// The start of the task's definition.
    TaskBody,
    /// The other tasks that the task calls.
    CalledTasks,
    /// The lines of the task that do something that cannot be taken back.
    RiskyLines,
    Why,
    /// A fact that bears on the answer, such as that the command failed.
    Note,
    Warning,
    Access,
    Undo,
    Redo,
    /// What an undo or a redo would change.
    Effect,
    /// Why changes cannot be applied yet.
    Obstacle,
    /// The subagent or the MCP client that asks.
    AskedBy,
    Edit,
    Write,
    Session,
    /// A file that a draft changes.
    File,
    Commit,
    /// A task that ran on a draft.
    Check,
}

impl Label {
    pub fn word(self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Command => "command",
            Self::Script => "script",
            Self::Env => "env",
            Self::Stdin => "stdin",
            Self::Directory => "directory",
            Self::ModelSays => "model says",
            Self::TaskBody => "which runs",
            Self::CalledTasks => "and also",
            Self::RiskyLines => "including",
            Self::Why => "why",
            Self::Note => "note",
            Self::Warning => "careful",
            Self::Access => "access",
            Self::Undo => "undo",
            Self::Redo => "redo",
            Self::Effect => "which",
            Self::Obstacle => "not yet",
            Self::AskedBy => "asked by",
            Self::Edit => "edit",
            Self::Write => "write",
            Self::Session => "session",
            Self::File => "file",
            Self::Commit => "commit",
            Self::Check => "check",
        }
    }
}

/// One part of what a question shows. Its text can come from a repository or a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Field(Label, String),
    /// Lines of code or of input.
    Code(Label, Vec<String>),
    /// One of the changes that a yes would apply.
    Change(String),
    /// One of the tasks that a yes would trust.
    TrustedTask(String),
    Sentence(String),
}

impl Part {
    pub fn field(label: Label, text: impl Into<String>) -> Self {
        Self::Field(label, text.into())
    }

    /// The part as plain text.
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Field(label, text) => vec![labelled(label.word(), text)],
            Self::Code(label, code) => {
                let mut lines = Vec::new();
                for (index, line) in code.iter().enumerate() {
                    let word = if index == 0 { label.word() } else { "" };
                    // Each line is marked, so that none can pass for a line of the question.
                    lines.push(labelled(word, &format!("| {line}")));
                }
                lines
            }
            Self::Change(text) => vec![labelled("", &format!("- {text}"))],
            Self::TrustedTask(text) => vec![format!("  {text}")],
            Self::Sentence(text) => vec![text.clone()],
        }
    }
}

fn labelled(label: &str, text: &str) -> String {
    format!("{label:<LABEL_WIDTH$} {text}")
}
