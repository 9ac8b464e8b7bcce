//! Converts questions, answers and confinements between their plain types and the generated gRPC ones.

use serde::Serialize;

use crate::confinement::{Confinement, FileAccess};
use crate::decision::{Approver, Decider};
use crate::question::{Always, Answer, Label, Part, QuestionKind};
use crate::v1;
use crate::v1::question_part::Content;

/// A wire value is unspecified, or comes from a newer version of the API.
#[derive(Debug, PartialEq, Eq)]
pub struct UnknownValue;

/// Converts both ways between two enums whose variants have the same names. Both matches are exhaustive, so a variant
/// that is added to only one of the enums does not compile.
macro_rules! convert_enum {
    ($plain:ty, $wire:ty, [$($variant:ident),+ $(,)?]) => {
        impl From<$plain> for $wire {
            fn from(plain: $plain) -> Self {
                match plain {
                    $(<$plain>::$variant => Self::$variant,)+
                }
            }
        }

        impl TryFrom<$wire> for $plain {
            type Error = UnknownValue;

            fn try_from(wire: $wire) -> Result<Self, UnknownValue> {
                match wire {
                    $(<$wire>::$variant => Ok(Self::$variant),)+
                    <$wire>::Unspecified => Err(UnknownValue),
                }
            }
        }
    };
}

convert_enum! { Always, v1::AlwaysScope, [UntilTaskChanges, ChangesInSession, HostInWorkspace] }
convert_enum! {
    Approver, v1::Approver,
    [Sandbox, Trust, User, RememberedYes, YesFlag, AllowFlag, AllowChangesFlag, ApplyCommand, TrustCommand]
}
convert_enum! { Decider, v1::Decider, [User, Gate, NoTerminal, Cancel, NoLongerAsked, Recovery] }
convert_enum! { FileAccess, v1::FileAccess, [Unconfined, Writable, Rehearsal, Scratch, ReadOnly, Draft] }
convert_enum! {
    QuestionKind, v1::QuestionKind,
    [Run, RunAgain, Trust, RestartAsJob, Apply, Undo, Redo, RetryOnceClosed, Choice, Value, Plan, Connect, JobWrites, GoOn, TrustDevcontainer]
}
convert_enum! {
    Label, v1::Label,
    [
        Task, Command, Script, Env, Stdin, Directory, ModelSays, TaskBody, CalledTasks, RiskyLines, Why, Note, Warning,
        Access, Undo, Redo, Effect, Obstacle, AskedBy, Edit, Write, Session, File, Commit, Check,
    ]
}

/// Returns an enum value's serialised name, such as `in_progress`, for the text field beside a typed one.
pub fn name(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

impl From<Confinement> for v1::Confinement {
    fn from(confinement: Confinement) -> Self {
        Self {
            files: v1::FileAccess::from(confinement.files).into(),
            network: confinement.network,
        }
    }
}

impl TryFrom<v1::Confinement> for Confinement {
    type Error = UnknownValue;

    fn try_from(confinement: v1::Confinement) -> Result<Self, UnknownValue> {
        Ok(Self {
            files: confinement.files().try_into()?,
            network: confinement.network,
        })
    }
}

impl From<Answer> for v1::Answer {
    fn from(answer: Answer) -> Self {
        let (kind, option) = match answer {
            Answer::Yes => (v1::AnswerKind::Yes, 0),
            Answer::Always => (v1::AnswerKind::Always, 0),
            Answer::No => (v1::AnswerKind::No, 0),
            Answer::Option(number) => (v1::AnswerKind::Option, number as u64),
        };
        Self {
            kind: kind.into(),
            option,
        }
    }
}

impl TryFrom<v1::Answer> for Answer {
    type Error = UnknownValue;

    fn try_from(answer: v1::Answer) -> Result<Self, UnknownValue> {
        match answer.kind() {
            v1::AnswerKind::Yes => Ok(Self::Yes),
            v1::AnswerKind::Always => Ok(Self::Always),
            v1::AnswerKind::No => Ok(Self::No),
            v1::AnswerKind::Option => answer.option.try_into().map(Self::Option).map_err(|_| UnknownValue),
            v1::AnswerKind::Unspecified => Err(UnknownValue),
        }
    }
}

impl From<Part> for v1::QuestionPart {
    fn from(part: Part) -> Self {
        let content = match part {
            Part::Field(label, text) => Content::Field(v1::LabelledText {
                label: v1::Label::from(label).into(),
                text,
            }),
            Part::Code(label, lines) => Content::Code(v1::LabelledLines {
                label: v1::Label::from(label).into(),
                lines,
            }),
            Part::Change(text) => Content::Change(text),
            Part::TrustedTask(text) => Content::TrustedTask(text),
            Part::Sentence(text) => Content::Sentence(text),
        };
        Self { content: Some(content) }
    }
}

impl TryFrom<v1::QuestionPart> for Part {
    type Error = UnknownValue;

    fn try_from(part: v1::QuestionPart) -> Result<Self, UnknownValue> {
        Ok(match part.content.ok_or(UnknownValue)? {
            Content::Field(field) => Self::Field(field.label().try_into()?, field.text),
            Content::Code(code) => Self::Code(code.label().try_into()?, code.lines),
            Content::Change(text) => Self::Change(text),
            Content::TrustedTask(text) => Self::TrustedTask(text),
            Content::Sentence(text) => Self::Sentence(text),
        })
    }
}

impl v1::Question {
    /// Returns the parts to show. If they are missing or any is unknown, the daemon's own lines stand in for all of
    /// them, because nobody should answer a question of which some is hidden.
    pub fn shown_parts(&self) -> Vec<Part> {
        let parts: Result<Vec<Part>, UnknownValue> = self.parts.iter().cloned().map(Part::try_from).collect();
        match parts {
            Ok(parts) if !parts.is_empty() => parts,
            _ => self.lines.iter().cloned().map(Part::Sentence).collect(),
        }
    }
}

impl v1::Output {
    pub fn new(stream: v1::OutputStream, data: Vec<u8>) -> Self {
        Self {
            stream: name(stream),
            typed_stream: stream.into(),
            data,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use prost::Message;

    use super::*;

    fn assert_round_trip<Plain, Wire>(plain: Plain)
    where
        Plain: TryFrom<Wire, Error = UnknownValue> + Clone + PartialEq + Debug,
        Wire: From<Plain> + Message + Default,
    {
        let bytes = Wire::from(plain.clone()).encode_to_vec();
        let wire = Wire::decode(bytes.as_slice()).unwrap();
        assert_eq!(Plain::try_from(wire), Ok(plain));
    }

    /// Every value of a wire enum but the unspecified one.
    fn values<Wire: TryFrom<i32>>() -> impl Iterator<Item = Wire> {
        (1..).map_while(|number| Wire::try_from(number).ok())
    }

    #[test]
    fn parts_answers_and_confinements_survive_the_wire() {
        for label in values::<v1::Label>() {
            let label = Label::try_from(label).unwrap();
            assert_round_trip::<_, v1::QuestionPart>(Part::field(label, "text"));
            assert_round_trip::<_, v1::QuestionPart>(Part::Code(label, vec!["a".into(), String::new()]));
        }
        for part in [Part::Change, Part::TrustedTask, Part::Sentence] {
            assert_round_trip::<_, v1::QuestionPart>(part(String::new()));
        }
        for answer in [Answer::Yes, Answer::Always, Answer::No, Answer::Option(3)] {
            assert_round_trip::<_, v1::Answer>(answer);
        }
        for files in values::<v1::FileAccess>() {
            let files = files.try_into().unwrap();
            for network in [true, false] {
                assert_round_trip::<_, v1::Confinement>(Confinement { files, network });
            }
        }
    }

    #[test]
    fn a_question_with_missing_or_unknown_parts_is_shown_by_its_lines() {
        let known = v1::QuestionPart::from(Part::field(Label::Command, "rm x"));
        let unknown_label = v1::QuestionPart {
            content: Some(Content::Field(v1::LabelledText {
                label: 999,
                text: "new".into(),
            })),
        };
        let unknown_part = v1::QuestionPart::default();
        for parts in [vec![], vec![known.clone(), unknown_label], vec![known, unknown_part]] {
            let question = v1::Question {
                lines: vec!["all of it".into()],
                parts,
                ..Default::default()
            };
            assert_eq!(question.shown_parts(), [Part::Sentence("all of it".into())]);
        }
    }
}
