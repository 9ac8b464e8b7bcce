//! A question to the user, and its answer.

use devhelp_proto::question::{Always, Answer, Part, QuestionKind};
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
