//! Works out the topic of a waiting question that release 0.1.0 stored with only its words.
//!
//! The words here are that release's. They must not follow when the wording that users see changes.

use devhelp_base::event::Question;
use devhelp_gate::{FileList, Topic};
use devhelp_proto::question::{Label, Part, QuestionKind};

pub fn topic_of(question: &Question) -> Topic {
    match question.kind {
        QuestionKind::Run | QuestionKind::RunAgain => {
            let with_connection_and_advice = text_between(question, Label::Access, "", "");
            let unconfined = with_connection_and_advice.starts_with("all of yours");
            let unseen = text_between(question, Label::Warning, "A model changed ", " without your seeing it.");
            Topic::Run {
                unconfined,
                network: unconfined || with_connection_and_advice.starts_with("the network"),
                write: unconfined
                    || with_connection_and_advice.contains("the whole workspace")
                    || with_connection_and_advice.starts_with("it can change"),
                unseen: file_list(unseen),
            }
        }
        QuestionKind::Trust => Topic::Trust { fingerprints: None },
        QuestionKind::Apply => {
            let edited = text_between(
                question,
                Label::Warning,
                "you changed ",
                " meanwhile; a yes overwrites that",
            );
            Topic::Apply {
                overwrites: file_list(edited),
                can_be_undone: text_between(question, Label::Undo, "", "").ends_with("takes it back"),
            }
        }
        _ => Topic::Other,
    }
}

/// The text between `start` and `end` in the field with this label. It is empty if no such field has both.
fn text_between<'a>(question: &'a Question, wanted: Label, start: &str, end: &str) -> &'a str {
    let found = question.parts.iter().find_map(|part| match part {
        Part::Field(label, text) if *label == wanted => text.strip_prefix(start)?.strip_suffix(end),
        _ => None,
    });
    found.unwrap_or_default()
}

/// Reads a list such as `a, b and 1,200 more`.
fn file_list(text: &str) -> FileList {
    let (names, unnamed) = split_off_count(text).unwrap_or((text, 0));
    FileList {
        named: names.split_terminator(", ").map(str::to_owned).collect(),
        unnamed,
    }
}

fn split_off_count(text: &str) -> Option<(&str, usize)> {
    let (names, count) = text.strip_suffix(" more")?.rsplit_once(" and ")?;
    Some((names, count.replace(',', "").parse().ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_released_list_includes_its_files_and_no_further_one(
            names in prop::collection::btree_set("[a-z./]{1,6}", 0..12),
            shown in 1..6usize,
        ) {
            let mut names = Vec::from_iter(names);
            let mut text = names[..shown.min(names.len())].join(", ");
            if names.len() > shown {
                text += &format!(" and {} more", names.len() - shown);
            }
            prop_assert!(file_list(&text).includes(&FileList::new(&names)));
            names.push("NEW".to_owned());
            prop_assert!(!file_list(&text).includes(&FileList::new(&names)));
        }
    }
}
