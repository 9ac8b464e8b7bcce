//! What a turn or a run shows. Events are stored in this form, so a change here is a change of format.

pub mod topic;

use devhelp_proto::exit;
use serde::{Deserialize, Serialize};

use crate::outcome::Outcome;
use crate::usage::Usage;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started {
        id: String,
        workspace: String,
        sandbox: String,
        model: String,
        prompt: String,
    },
    Text(String),
    Reasoning(String),
    Tool {
        name: String,
        summary: String,
        subagent: Option<String>,
    },
    Todo(Vec<TodoItem>),
    Running(Announcement),
    WouldRun(Announcement),
    Output(Stream, String),
    /// Only for a direct run, and never stored.
    #[serde(skip)]
    RawOutput(Stream, Vec<u8>),
    Gap(u64),
    Exited {
        dispatch: String,
        outcome: Outcome,
        confinement: String,
    },
    Applied {
        summary: String,
        can_be_undone: bool,
        /// Of an edit that no question has shown.
        #[serde(default)]
        diff: String,
    },
    Question {
        id: String,
        question: Question,
    },
    Answered {
        id: String,
        answer: Answer,
        by: String,
    },
    Notice(String),
    /// Of a relayed call.
    Result(String),
    Job {
        id: String,
        output: String,
    },
    /// The embedding model, in bytes.
    Downloading {
        done: u64,
        total: u64,
    },
    Step {
        number: u32,
        usage: Option<Usage>,
        cost: Option<f64>,
        subagent: Option<String>,
    },
    Finished(Ending),
}

/// The aliases are what models write out of habit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TodoItem {
    #[serde(alias = "content", alias = "title", alias = "description")]
    pub text: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Announcement {
    pub dispatch: String,
    pub task: Option<String>,
    pub argv: Vec<String>,
    pub dir: String,
    /// Completes "It runs …". Empty in a dry run.
    pub confinement: String,
    pub has_terminal: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    /// What it wrote to a lent terminal, without what was typed.
    Terminal,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub lines: Vec<String>,
    /// Of an edit, or the start of it.
    pub diff: String,
    pub prompt: String,
    /// What the answer `always` would mean, if it is on offer.
    pub always: Option<String>,
    /// There is a diff to ask for.
    pub has_details: bool,
    /// With any, the answer is one of these or no.
    pub options: Vec<String>,
    /// Stored only while it waits.
    #[serde(skip)]
    pub topic: crate::event::topic::Topic,
}

impl Question {
    pub fn new(lines: Vec<String>, prompt: &str) -> Self {
        Self {
            lines,
            prompt: prompt.to_owned(),
            ..Self::default()
        }
    }

    /// The answer with what it was about, if it says more than yes or no.
    pub fn exchange(&self, answer: Answer, reason: Option<&str>) -> Option<String> {
        let said = match answer {
            Answer::Option(number) => self.options.get(number - 1)?.clone(),
            _ if self.options.is_empty() => format!("no, {}", reason?),
            _ => reason?.to_owned(),
        };
        let about = self
            .lines
            .first()?
            .split_whitespace()
            .take(40)
            .collect::<Vec<_>>()
            .join(" ");
        Some(format!("[asked about: {about}] {said}"))
    }

    /// An answer that was not on offer is a no.
    pub fn offered(&self, answer: Answer) -> Answer {
        let is_offered = match answer {
            Answer::Yes | Answer::No => self.options.is_empty(),
            Answer::Always => self.always.is_some(),
            Answer::Option(number) => (1..=self.options.len()).contains(&number),
        };
        if is_offered { answer } else { Answer::No }
    }
}

pub struct Reply {
    pub answer: Answer,
    pub reason: Option<String>,
    /// The answering client can lend its terminal.
    pub window: Option<crate::caller::Window>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    Always,
    No,
    /// Counted from 1.
    Option(usize),
}

/// As the API spells it.
impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Yes => f.write_str("yes"),
            Self::Always => f.write_str("always"),
            Self::No => f.write_str("no"),
            Self::Option(number) => write!(f, "{number}"),
        }
    }
}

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
        let status = match () {
            () if error.is::<exit::BadInput>() => Status::BadInput,
            () if error.is::<crate::event::Suspended>() => Status::Interrupted,
            () => Status::Failed,
        };
        Self::new(status, format!("{error:#}"))
    }
}

/// Unwinds a turn that waits on a question when the daemon stops, and settles nothing on the way.
#[derive(Debug)]
pub struct Suspended(pub String);

impl std::fmt::Display for Suspended {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "The daemon stopped, and the question still waits: `devhelp approve {0}` or `devhelp deny {0}`.",
            self.0
        )
    }
}

impl std::error::Error for Suspended {}
