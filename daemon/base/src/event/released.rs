//! Reads the questions and confinements that release 0.1.0 stored as English, and gives them their types.
//!
//! The words here are the stored ones. They must not follow when the wording that users see changes.

use devhelp_proto::confinement::{Confinement, FileAccess};
use devhelp_proto::question::{Always, Label, Part, QuestionKind};
use serde::{Deserialize, Deserializer};

use super::Question;

/// A label, padded, and the space after it.
const LABEL_BYTES: usize = 11;

#[derive(Deserialize)]
#[serde(untagged)]
enum TypedOrWords<T> {
    Typed(T),
    Words(String),
}

/// A question in either form: `kind` and `parts`, or `prompt` and `lines`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredQuestion {
    kind: Option<QuestionKind>,
    parts: Vec<Part>,
    prompt: String,
    lines: Vec<String>,
    diff: String,
    always: Option<TypedOrWords<Always>>,
    has_details: bool,
    options: Vec<String>,
}

impl From<StoredQuestion> for Question {
    fn from(stored: StoredQuestion) -> Self {
        let (kind, parts) = match stored.kind {
            Some(kind) => (kind, stored.parts),
            None => (kind_of(&stored.prompt), parts_of(stored.lines)),
        };
        let always = stored.always.map(|always| match always {
            TypedOrWords::Typed(always) => always,
            TypedOrWords::Words(words) if words.ends_with("session") => Always::ChangesInSession,
            TypedOrWords::Words(_) => Always::UntilTaskChanges,
        });
        Self {
            kind,
            parts,
            always,
            diff: stored.diff,
            has_details: stored.has_details,
            options: stored.options,
        }
    }
}

fn kind_of(prompt: &str) -> QuestionKind {
    match prompt {
        "Run it?" => QuestionKind::Run,
        "Run it again, with that access?" => QuestionKind::RunAgain,
        "Trust devhelp.toml and run it?" => QuestionKind::Trust,
        "Restart it as a job?" => QuestionKind::RestartAsJob,
        "Apply these changes?" => QuestionKind::Apply,
        "Undo it anyway?" => QuestionKind::Undo,
        "Stop that program first. Try again?" => QuestionKind::RetryOnceClosed,
        _ => QuestionKind::Choice,
    }
}

/// A line that fits no pattern becomes a sentence, so nothing is lost.
fn parts_of(lines: Vec<String>) -> Vec<Part> {
    let mut parts = Vec::new();
    for line in lines {
        let Some((word, text)) = line
            .split_at_checked(LABEL_BYTES)
            .filter(|(word, _)| word.ends_with(' '))
        else {
            parts.push(unlabelled(line));
            continue;
        };
        let word = word.trim_end();
        let code = text.strip_prefix("| ").map(str::to_owned);
        match (label_of(word), code, parts.last_mut()) {
            (Some(label), Some(code), _) => parts.push(Part::Code(label, vec![code])),
            (Some(label), None, _) => parts.push(Part::field(label, text)),
            (None, Some(code), Some(Part::Code(_, earlier))) if word.is_empty() => earlier.push(code),
            _ => match text.strip_prefix("- ") {
                Some(change) if word.is_empty() => parts.push(Part::Change(change.to_owned())),
                _ => parts.push(unlabelled(line)),
            },
        }
    }
    parts
}

fn unlabelled(line: String) -> Part {
    match line.strip_prefix("  ") {
        Some(task) => Part::TrustedTask(task.to_owned()),
        None => Part::Sentence(line),
    }
}

fn label_of(word: &str) -> Option<Label> {
    Some(match word {
        "task" => Label::Task,
        "command" => Label::Command,
        "script" => Label::Script,
        "env" => Label::Env,
        "stdin" => Label::Stdin,
        "directory" => Label::Directory,
        "model says" => Label::ModelSays,
        "which runs" => Label::TaskBody,
        "and also" => Label::CalledTasks,
        "including" => Label::RiskyLines,
        "why" => Label::Why,
        "note" => Label::Note,
        "careful" => Label::Warning,
        "access" => Label::Access,
        "undo" => Label::Undo,
        "which" => Label::Effect,
        "not yet" => Label::Obstacle,
        "asked by" => Label::AskedBy,
        "edit" => Label::Edit,
        "write" => Label::Write,
        "session" => Label::Session,
        _ => return None,
    })
}

pub fn confinement<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Confinement, D::Error> {
    Ok(match TypedOrWords::deserialize(deserializer)? {
        TypedOrWords::Typed(confinement) => confinement,
        TypedOrWords::Words(words) => confinement_of(&words),
    })
}

/// A dry run stored no words.
pub(super) fn optional_confinement<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Confinement>, D::Error> {
    Ok(match TypedOrWords::deserialize(deserializer)? {
        TypedOrWords::Typed(confinement) => confinement,
        TypedOrWords::Words(words) if words.is_empty() => None,
        TypedOrWords::Words(words) => Some(confinement_of(&words)),
    })
}

/// Reads words such as "confined, as a rehearsal, with no network".
pub fn confinement_of(words: &str) -> Confinement {
    let files = match words.split(", ").nth(1) {
        _ if words.starts_with("unconfined") => FileAccess::Unconfined,
        Some("with the workspace writable") => FileAccess::Writable,
        Some("as a rehearsal") => FileAccess::Rehearsal,
        Some("in the scratch view") => FileAccess::Scratch,
        _ => FileAccess::ReadOnly,
    };
    Confinement {
        files,
        network: files == FileAccess::Unconfined || words.contains("with the network"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read(lines: &[String]) -> Question {
        serde_json::from_value(json!({"prompt": "Run it?", "lines": lines})).unwrap()
    }

    #[test]
    fn a_released_question_gets_its_types() {
        let lines = [
            "command    sh -c",
            "script     | a",
            "           | b",
            "           - deletes x",
            "  lint: x",
        ];
        let expected = [
            Part::field(Label::Command, "sh -c"),
            Part::Code(Label::Script, vec!["a".into(), "b".into()]),
            Part::Change("deletes x".into()),
            Part::TrustedTask("lint: x".into()),
        ];
        assert_eq!(
            read(&lines.map(str::to_owned)),
            Question::new(QuestionKind::Run, expected.to_vec())
        );
    }

    #[test]
    fn each_released_confinement_is_worded_as_it_was_stored() {
        for files in [
            "with the workspace writable",
            "as a rehearsal",
            "in the scratch view",
            "read-only",
        ] {
            for network in ["the", "no"] {
                let words = format!("confined, {files}, with {network} network");
                assert_eq!(confinement_of(&words).to_string(), words);
            }
        }
        assert_eq!(confinement_of("unconfined").to_string(), "unconfined");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_released_lines_are_shown_unchanged_and_survive_being_stored_again(
            lines in prop::collection::vec("(why        |script     |           |  |)(\\| |- |)[a-zé |-]{0,14}", 0..8),
        ) {
            let question = read(&lines);
            prop_assert_eq!(question.lines(), lines);
            let stored = serde_json::to_string(&question).unwrap();
            prop_assert_eq!(serde_json::from_str::<Question>(&stored).unwrap(), question);
        }
    }
}
