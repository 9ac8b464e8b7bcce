//! What a question asks for, apart from its words. An answer that comes after a restart counts by this.

use serde::{Deserialize, Serialize};

use crate::event::Question;

/// Stored with a waiting question, so a new field needs a default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Run {
        unconfined: bool,
        network: bool,
        write: bool,
        /// What a model changed unseen, which a yes vouches for.
        unseen: Files,
    },
    Trust {
        /// Of all that would be trusted. Release 0.1.0 stored none.
        fingerprints: Option<Vec<String>>,
    },
    Apply {
        /// The user's own edits that a yes gives up.
        overwrites: Files,
        can_be_undone: bool,
    },
    /// Only the very same question is taken as answered.
    #[default]
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Files {
    named: Vec<String>,
    /// Release 0.1.0 stored only the start of a list, and this count.
    unnamed: usize,
}

impl Files {
    pub fn new(named: &[String]) -> Self {
        Self {
            named: named.to_vec(),
            unnamed: 0,
        }
    }

    fn include(&self, other: &Self) -> bool {
        let known: std::collections::HashSet<&String> = self.named.iter().collect();
        other.named.iter().filter(|name| !known.contains(name)).count() <= self.unnamed
    }
}

pub fn is_same_kind(then: &Question, now: &Question) -> bool {
    match (&then.topic, &now.topic) {
        (Topic::Other, Topic::Other) => then.prompt == now.prompt,
        (then, now) => std::mem::discriminant(then) == std::mem::discriminant(now),
    }
}

/// Whether a yes to `then` has agreed to all that a yes to `now` would.
pub fn covers(then: &Question, now: &Question) -> bool {
    match (&then.topic, &now.topic) {
        (
            Topic::Run {
                unconfined,
                network,
                write,
                unseen,
            },
            Topic::Run {
                unconfined: wants_out,
                network: wants_network,
                write: wants_write,
                unseen: now_unseen,
            },
        ) => unconfined >= wants_out && network >= wants_network && write >= wants_write && unseen.include(now_unseen),
        (Topic::Trust { fingerprints: None }, Topic::Trust { .. }) => allowances(then).eq(allowances(now)),
        (Topic::Trust { .. }, Topic::Trust { .. }) => then.topic == now.topic,
        (
            Topic::Apply {
                overwrites,
                can_be_undone,
            },
            Topic::Apply {
                overwrites: now_overwrites,
                can_be_undone: can_still_be_undone,
            },
        ) => overwrites.include(now_overwrites) && can_be_undone <= can_still_be_undone,
        _ => then == now,
    }
}

fn allowances(question: &Question) -> impl Iterator<Item = &String> {
    question.lines.iter().filter(|line| line.starts_with("  "))
}

impl Topic {
    /// Release 0.1.0 stored only a question's words. These are that release's, and so never change.
    pub fn of_released(question: &Question) -> Self {
        let between = |start: &str, end: &str| {
            question
                .lines
                .iter()
                .find_map(|line| line.strip_prefix(start)?.strip_suffix(end))
                .unwrap_or_default()
        };
        match question.prompt.as_str() {
            "Run it?" | "Run it again, with that access?" => {
                let access = between("access     ", "");
                let unconfined = access.starts_with("all of yours");
                Self::Run {
                    unconfined,
                    network: unconfined || access.starts_with("the network"),
                    write: unconfined || access.contains("the whole workspace") || access.starts_with("it can change"),
                    unseen: released_list(between("careful    A model changed ", " without your seeing it.")),
                }
            }
            "Trust devhelp.toml and run it?" => Self::Trust { fingerprints: None },
            "Apply these changes?" => Self::Apply {
                overwrites: released_list(between("careful    you changed ", " meanwhile; a yes overwrites that")),
                can_be_undone: between("undo       ", "").ends_with("takes it back"),
            },
            _ => Self::Other,
        }
    }
}

/// Such as `a, b and 1,200 more`.
fn released_list(text: &str) -> Files {
    let counted = text.strip_suffix(" more").and_then(|text| text.rsplit_once(" and "));
    let counted = counted.and_then(|(names, count)| Some((names, count.replace(',', "").parse().ok()?)));
    let (names, unnamed) = counted.unwrap_or((text, 0));
    Files {
        named: names.split_terminator(", ").map(str::to_owned).collect(),
        unnamed,
    }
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
            prop_assert!(released_list(&text).include(&Files::new(&names)));
            names.push("NEW".to_owned());
            prop_assert!(!released_list(&text).include(&Files::new(&names)));
        }
    }
}
