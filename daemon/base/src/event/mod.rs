//! What a turn or a direct run shows its clients.
//!
//! Events are stored in this form. Never rename or remove a field or a variant, and give a new field a default.

mod ending;
mod masking;
mod question;
pub mod released;

use devhelp_proto::confinement::Confinement;
use devhelp_proto::decision::{Approver, Decider};
pub use devhelp_proto::question::Answer;
use serde::{Deserialize, Serialize};

pub use self::ending::{Ending, Status, Suspended};
pub use self::question::{Question, Reply};
use crate::outcome::Outcome;
use crate::usage::Usage;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started {
        /// The session's id, or the direct run's.
        id: String,
        workspace: String,
        sandbox: String,
        model: String,
        prompt: String,
        /// The user wants no bell, or has a command in its place.
        #[serde(default)]
        is_silent: bool,
    },
    /// What the user wrote during the turn. It waits for the model's next step.
    Told(String),
    Text(String),
    Reasoning(String),
    /// A call of a tool that starts no command.
    Tool {
        name: String,
        summary: String,
        subagent: Option<String>,
        /// The id of the model's call. A file that the user attached has none.
        #[serde(default)]
        call: Option<String>,
    },
    Todo(Vec<TodoItem>),
    Running(Announcement),
    WouldRun(Announcement),
    Output(Stream, String),
    /// The output of a direct run, byte for byte. It is never stored.
    #[serde(skip)]
    RawOutput(Stream, Vec<u8>),
    /// This many bytes of a flood of output were left out.
    Gap(u64),
    Exited {
        dispatch: String,
        outcome: Outcome,
        #[serde(deserialize_with = "released::confinement")]
        confinement: Confinement,
    },
    Applied {
        summary: String,
        can_be_undone: bool,
        /// The diff of an edit that no question has shown.
        #[serde(default)]
        diff: String,
        #[serde(default)]
        approved_by: Option<Approver>,
    },
    /// A command or an edit has changed the turn's draft.
    Drafted {
        summary: String,
        /// The start of an edit's diff.
        diff: String,
        /// How many paths the whole draft changes now.
        total_paths: u32,
    },
    Question {
        id: String,
        question: Question,
    },
    Answered {
        id: String,
        answer: Answer,
        by: Decider,
    },
    Notice(String),
    /// The result of a call that another agent made through MCP.
    Result(String),
    /// A job has started, and this is its first output.
    Job {
        id: String,
        output: String,
    },
    /// How many bytes of the embedding model have arrived.
    Downloading {
        done: u64,
        total: u64,
    },
    /// A model has replied.
    Step {
        number: u32,
        usage: Option<Usage>,
        cost: Option<f64>,
        subagent: Option<String>,
        /// The size of the model's context window.
        #[serde(default)]
        context_tokens: Option<u64>,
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

/// A command that is about to run, or that a dry run would run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Announcement {
    pub dispatch: String,
    /// The id of the model's call that asked for the command.
    #[serde(default)]
    pub call: Option<String>,
    pub task: Option<String>,
    pub argv: Vec<String>,
    /// The content of the temporary script that `argv` runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    pub dir: String,
    /// `None` in a dry run.
    #[serde(deserialize_with = "released::optional_confinement")]
    pub confinement: Option<Confinement>,
    pub has_terminal: bool,
    /// `None` in a dry run.
    #[serde(default)]
    pub approved_by: Option<Approver>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    /// What a command wrote to the user's terminal, without what was typed there.
    Terminal,
}
