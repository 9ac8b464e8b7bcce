//! What a question asks for, apart from its words. An answer that comes after a restart is matched by this.

use std::collections::HashSet;
use std::mem::discriminant;

use devhelp_base::event::Question;
use devhelp_proto::question::Part;
use serde::{Deserialize, Serialize};

/// This is stored with a waiting question. Never rename or remove a field, and give a new one a default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Run {
        unconfined: bool,
        network: bool,
        write: bool,
        /// What a model changed without a question, which a yes vouches for.
        unseen: FileList,
    },
    Trust {
        /// The fingerprints of all that would be trusted. Release 0.1.0 stored none.
        fingerprints: Option<Vec<String>>,
    },
    Apply {
        /// The user's own edits that a yes gives up.
        overwrites: FileList,
        can_be_undone: bool,
    },
    /// Only the very same question counts as answered.
    #[default]
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileList {
    pub named: Vec<String>,
    /// How many more files there are. Release 0.1.0 stored only the start of a list.
    pub unnamed: usize,
}

impl FileList {
    pub fn new(named: &[String]) -> Self {
        Self {
            named: named.to_vec(),
            unnamed: 0,
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        let known: HashSet<&String> = self.named.iter().collect();
        let unknown = other.named.iter().filter(|name| !known.contains(name)).count();
        unknown <= self.unnamed
    }
}

/// A question with its topic.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub question: &'a Question,
    pub topic: &'a Topic,
}

impl Asked<'_> {
    pub fn is_same_kind(self, other: Asked) -> bool {
        match (self.topic, other.topic) {
            (Topic::Other, Topic::Other) => self.question.kind == other.question.kind,
            _ => discriminant(self.topic) == discriminant(other.topic),
        }
    }

    /// Whether a yes to this question has agreed to all that a yes to `later` would.
    pub fn covers(self, later: Asked) -> bool {
        match (self.topic, later.topic) {
            (
                Topic::Run {
                    unconfined,
                    network,
                    write,
                    unseen,
                },
                Topic::Run {
                    unconfined: wants_unconfined,
                    network: wants_network,
                    write: wants_write,
                    unseen: later_unseen,
                },
            ) => {
                let asks_for_more =
                    (*wants_unconfined && !unconfined) || (*wants_network && !network) || (*wants_write && !write);
                !asks_for_more && unseen.includes(later_unseen)
            }
            (Topic::Trust { fingerprints: None }, Topic::Trust { .. }) => self.trusted_tasks() == later.trusted_tasks(),
            (Topic::Trust { .. }, Topic::Trust { .. }) => self.topic == later.topic,
            (
                Topic::Apply {
                    overwrites,
                    can_be_undone,
                },
                Topic::Apply {
                    overwrites: later_overwrites,
                    can_be_undone: can_still_be_undone,
                },
            ) => {
                let has_lost_undo = *can_be_undone && !can_still_be_undone;
                !has_lost_undo && overwrites.includes(later_overwrites)
            }
            _ => self.topic == later.topic && self.question == later.question,
        }
    }

    fn trusted_tasks(&self) -> Vec<&Part> {
        self.question
            .parts
            .iter()
            .filter(|part| matches!(part, Part::TrustedTask(_)))
            .collect()
    }
}
