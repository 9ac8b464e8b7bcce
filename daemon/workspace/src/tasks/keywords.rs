//! Ranks tasks by keywords: BM25 over weighted fields, and how fully request and task account for each other.

use std::collections::{BTreeSet, HashMap};

use super::glossary;
use crate::tasks::{Mention, Mentions, Task};
use crate::words::terms;

/// BM25's `k1`: how quickly more occurrences of a term stop adding to the score.
const SATURATION: f32 = 1.2;
/// How much a score grows when the request holds the task's whole name.
const WHOLE_NAME_BONUS: f32 = 0.6;
const MIN_RELATED_SIMILARITY: f32 = 0.25;
/// A score is multiplied by this for each better task of the same name, up to [`MAX_REPEAT_PENALTIES`] times.
const REPEAT_PENALTY: f32 = 0.8;
const MAX_REPEAT_PENALTIES: i32 = 8;
/// How much of a task's code is indexed.
const MAX_BODY_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Ranked<'a> {
    pub task: &'a Task,
    pub score: f32,
    /// How near in meaning the request is, from 0 to 1, if that was measured.
    pub similarity: Option<f32>,
    /// Whether the task accounts for every word of the request.
    pub explains_request: bool,
    /// The share of the task's name that the request holds.
    pub name_share: f32,
    /// Whether the task is declared, belongs to the user's directory or the root, or has its directory in the request.
    pub is_nearby: bool,
}

impl Ranked<'_> {
    /// Whether the task has enough to do with the request to be worth showing.
    pub fn is_related(&self) -> bool {
        self.name_share > 0.0
            || self.explains_request
            || self
                .similarity
                .is_none_or(|similarity| similarity >= MIN_RELATED_SIMILARITY)
    }
}

pub struct KeywordIndex {
    /// For each term, the tasks that have it.
    postings: HashMap<String, Vec<Posting>>,
    /// The number of distinct terms in each task's name.
    name_lengths: Vec<usize>,
    pub mentions: Mentions,
}

/// The occurrences of one term in one task.
struct Posting {
    task: usize,
    /// The sum of the weights of the fields that have the term.
    weight: f32,
    /// The first of those fields, in the order of [`Field::ALL`].
    first_field: Field,
    in_dir: bool,
}

/// A text about a task that is indexed.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Name,
    Aliases,
    /// The first clause of the description.
    Summary,
    Dir,
    ParamsAndRunner,
    /// The rest of the description.
    Details,
    Glossary,
    Docs,
    Code,
}

impl Field {
    const ALL: [Self; 9] = [
        Self::Name,
        Self::Aliases,
        Self::Summary,
        Self::Dir,
        Self::ParamsAndRunner,
        Self::Details,
        Self::Glossary,
        Self::Docs,
        Self::Code,
    ];

    fn weight(self) -> f32 {
        match self {
            Self::Name => 3.0,
            Self::Aliases => 2.0,
            Self::Summary | Self::Details => 1.2,
            Self::Dir => 1.0,
            Self::ParamsAndRunner => 0.6,
            Self::Glossary => 0.5,
            Self::Docs => 0.4,
            Self::Code => 0.3,
        }
    }

    /// Whether the field states what the task is. Only such a field accounts for a word of the request.
    fn describes_task(self) -> bool {
        !matches!(self, Self::Details | Self::Glossary | Self::Docs | Self::Code)
    }

    fn text(self, task: &Task, mentions: &[Mention]) -> String {
        match self {
            Self::Name => task.base_name().to_owned(),
            Self::Aliases => join(task.aliases.iter().filter(|alias| terms(alias).len() == 1)),
            Self::Summary => task.split_description().0.to_owned(),
            Self::Dir => format!("{} {}", task.dir, task.package),
            Self::ParamsAndRunner => {
                let params = task
                    .params
                    .iter()
                    .flat_map(|param| param.choices.iter().chain([&param.name]));
                format!("{} {}", join(params), task.runner)
            }
            Self::Details => task.split_description().1.to_owned(),
            Self::Glossary => glossary::joined(&glossary::meanings(task)),
            Self::Docs => join(mentions.iter().map(|mention| &mention.context)),
            Self::Code => {
                let code = task.code();
                format!(
                    "{} {}",
                    &code[..code.floor_char_boundary(MAX_BODY_BYTES)],
                    task.calls.join(" ")
                )
            }
        }
    }
}

/// How the terms of a query match one task.
#[derive(Default, Clone)]
struct Matches {
    score: f32,
    terms_in_name: usize,
    terms_explained: usize,
    has_dir: bool,
    has_alias: bool,
}

impl KeywordIndex {
    pub fn new(tasks: &[Task], mentions: Mentions) -> Self {
        let mut postings = HashMap::<String, Vec<Posting>>::new();
        // The packages of a monorepo repeat the same few texts, and stemming is slow.
        let mut terms_by_text = HashMap::<String, BTreeSet<String>>::new();
        for (position, task) in tasks.iter().enumerate() {
            if task.private {
                continue;
            }
            for field in Field::ALL {
                let text = field.text(task, mentions.of(position));
                let terms = terms_by_text
                    .entry(text)
                    .or_insert_with_key(|text| distinct_terms(text));
                for term in terms.iter() {
                    add_occurrence(postings.entry(term.clone()).or_default(), position, field);
                }
            }
        }
        Self {
            postings,
            name_lengths: tasks
                .iter()
                .map(|task| distinct_terms(task.base_name()).len())
                .collect(),
            mentions,
        }
    }

    /// The tasks that share a word with the query, best first. `here` is the user's directory.
    pub fn rank<'a>(&self, tasks: &'a [Task], query: &str, here: &str) -> Vec<Ranked<'a>> {
        let mut ranking: Vec<Ranked> = self
            .score_all(tasks, query, here)
            .filter(|ranked| ranked.score > 0.0)
            .collect();
        for ranked in &mut ranking {
            ranked.score *= preference_factor(ranked, here);
        }
        sort_with_variety(&mut ranking);
        ranking
    }

    /// A score for each task, in the order of `tasks`.
    pub fn score_all<'a>(&self, tasks: &'a [Task], query: &str, here: &str) -> impl Iterator<Item = Ranked<'a>> {
        let query_terms = distinct_terms(query);
        let all_matches = self.match_terms(&query_terms, tasks.len());
        tasks.iter().enumerate().map(move |(position, task)| {
            let matches = &all_matches[position];
            let name_share = if matches.has_alias {
                1.0
            } else {
                matches.terms_in_name as f32 / self.name_lengths[position].max(1) as f32
            };
            Ranked {
                task,
                score: matches.score * (1.0 + WHOLE_NAME_BONUS * name_share * name_share),
                similarity: None,
                explains_request: !query_terms.is_empty() && matches.terms_explained == query_terms.len(),
                name_share,
                is_nearby: task.declared.is_some() || task.dir == "." || task.dir == here || matches.has_dir,
            }
        })
    }

    fn match_terms(&self, query_terms: &BTreeSet<String>, task_count: usize) -> Vec<Matches> {
        let mut all_matches = vec![Matches::default(); task_count];
        for postings in query_terms.iter().filter_map(|term| self.postings.get(term)) {
            let tasks_with_term = postings.len() as f32;
            let idf = (1.0 + (task_count as f32 - tasks_with_term + 0.5) / (tasks_with_term + 0.5)).ln();
            for posting in postings {
                let matches = &mut all_matches[posting.task];
                // The 1 keeps common terms counting: in a monorepo they are also what people ask for most.
                matches.score += (1.0 + idf) * posting.weight / (posting.weight + SATURATION);
                if posting.first_field == Field::Name {
                    matches.terms_in_name += 1;
                } else if posting.in_dir {
                    matches.has_dir = true;
                }
                if posting.first_field.describes_task() {
                    matches.terms_explained += 1;
                }
                matches.has_alias |= posting.first_field == Field::Aliases;
            }
        }
        all_matches
    }
}

/// A factor for the score. People mean the task near them, and the team's own rather than the tool's.
pub fn preference_factor(ranked: &Ranked, here: &str) -> f32 {
    let task = ranked.task;
    let place_factor = if task.dir == here && here != "." {
        1.15
    } else if ranked.is_nearby {
        1.0
    } else {
        0.82
    };
    let kind_factor = if task.declared.is_some() {
        1.1
    } else if task.is_wrapped {
        0.72
    } else if task.is_standard && !task.installs {
        0.78
    } else {
        1.0
    };
    place_factor * kind_factor
}

/// Sorts best first. Each package's copy of one task counts for less, so that the copies do not crowd out the rest.
pub fn sort_with_variety(ranking: &mut [Ranked]) {
    let best_first = |a: &Ranked, b: &Ranked| b.score.total_cmp(&a.score);
    ranking.sort_by(best_first);

    let mut name_counts = HashMap::<&str, i32>::new();
    for ranked in ranking.iter_mut() {
        let better_copies = name_counts.entry(&ranked.task.name).or_default();
        ranked.score *= REPEAT_PENALTY.powi((*better_copies).min(MAX_REPEAT_PENALTIES));
        *better_copies += 1;
    }
    ranking.sort_by(best_first);
}

/// Tasks are indexed in order, so a posting that the task already has is the last one.
fn add_occurrence(postings: &mut Vec<Posting>, task: usize, field: Field) {
    let in_dir = field == Field::Dir;
    match postings.last_mut() {
        Some(posting) if posting.task == task => {
            posting.weight += field.weight();
            posting.in_dir |= in_dir;
        }
        _ => postings.push(Posting {
            task,
            weight: field.weight(),
            first_field: field,
            in_dir,
        }),
    }
}

fn distinct_terms(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}

fn join<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    texts.map(String::as_str).collect::<Vec<_>>().join(" ")
}
