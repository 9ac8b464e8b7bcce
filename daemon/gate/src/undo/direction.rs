//! Undo and redo both reverse an entry of the history. They differ in which entries they pick, and in their wording.

use devhelp_proto::question::{Label, QuestionKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

impl Direction {
    pub fn opposite(self) -> Self {
        match self {
            Self::Undo => Self::Redo,
            Self::Redo => Self::Undo,
        }
    }

    /// The verb is also the name of the subcommand.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Redo => "redo",
        }
    }

    pub fn capitalized_past_tense(self) -> &'static str {
        match self {
            Self::Undo => "Undid",
            Self::Redo => "Redid",
        }
    }

    pub fn label(self) -> Label {
        match self {
            Self::Undo => Label::Undo,
            Self::Redo => Label::Redo,
        }
    }

    pub fn question_kind(self) -> QuestionKind {
        match self {
            Self::Undo => QuestionKind::Undo,
            Self::Redo => QuestionKind::Redo,
        }
    }
}
