//! A question to the user, and its answer.

use std::fmt;

use devhelp_proto::question::{Always, Part, QuestionKind};
use serde::{Deserialize, Serialize};

use super::released::StoredQuestion;
use crate::caller::Window;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredQuestion")]
pub struct Question {
    pub kind: QuestionKind,
    /// Everything that a yes would run or change.
    pub parts: Vec<Part>,
    /// The diff of an edit, or the start of it.
    pub diff: String,
    /// What the answer "always" would mean, if it is on offer.
    pub always: Option<Always>,
    /// The user can ask to see a diff.
    pub has_details: bool,
    /// If there are any options, the answer is one of them or no.
    pub options: Vec<String>,
}

impl Question {
    pub fn new(kind: QuestionKind, parts: Vec<Part>) -> Self {
        Self {
            kind,
            parts,
            diff: String::new(),
            always: None,
            has_details: false,
            options: Vec::new(),
        }
    }

    /// The parts as plain text.
    pub fn lines(&self) -> Vec<String> {
        self.parts.iter().flat_map(Part::lines).collect()
    }

    /// Turns an answer that was not on offer into a no.
    pub fn admit(&self, answer: Answer) -> Answer {
        let is_on_offer = match answer {
            Answer::Yes | Answer::No => self.options.is_empty(),
            Answer::Always => self.always.is_some(),
            Answer::Option(number) => (1..=self.options.len()).contains(&number),
        };
        if is_on_offer { answer } else { Answer::No }
    }
}

pub struct Reply {
    pub answer: Answer,
    /// What the user wrote with a no.
    pub reason: Option<String>,
    /// The terminal of the client that answered, if an approved command may use it.
    pub window: Option<Window>,
}

impl Reply {
    pub const NO: Self = Self {
        answer: Answer::No,
        reason: None,
        window: None,
    };

    pub fn is_no(&self) -> bool {
        self.answer == Answer::No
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
