//! Ranks by keywords: BM25 over weighted fields, and how fully request and task account for each other.

use std::collections::{BTreeSet, HashMap};

use super::glossary;
use crate::tasks::{Mentions, Task};
use crate::words::terms;

const SATURATION: f32 = 1.2;
const LONGEST_BODY: usize = 2000;

#[derive(Clone)]
pub struct Ranked<'a> {
    pub task: &'a Task,
    pub score: f32,
    /// How near in meaning the request is, from 0 to 1, if that was measured.
    pub similarity: Option<f32>,
    /// Every word of the request is accounted for by the task.
    pub explains_request: bool,
    /// The share of the task's name that the request holds.
    pub name_share: f32,
    /// It belongs to the user's directory or the root, or the request names its directory.
    pub is_at_hand: bool,
}

impl Ranked<'_> {
    /// Whether the task has enough to do with the request to be worth showing.
    pub fn is_related(&self) -> bool {
        self.name_share > 0.0 || self.explains_request || self.similarity.is_none_or(|similarity| similarity >= 0.25)
    }
}

pub struct KeywordIndex {
    postings: HashMap<String, Vec<Posting>>,
    name_lengths: Vec<usize>,
    pub mentions: Mentions,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    task: usize,
    weight: f32,
    in_name: bool,
    in_dir: bool,
    is_alias: bool,
    /// The task's own words say it, rather than its commands, its docs or the glossary.
    describes: bool,
}

#[derive(Default, Clone)]
struct Tally {
    score: f32,
    name_terms: usize,
    explained: usize,
    names_dir: bool,
    names_alias: bool,
}

impl KeywordIndex {
    pub fn new(tasks: &[Task], mentions: Mentions) -> Self {
        let meanings: Vec<_> = tasks.iter().map(glossary::meanings).collect();

        let (mut postings, mut name_lengths) = (HashMap::<String, Vec<Posting>>::new(), Vec::new());
        // The packages of a monorepo repeat the same few texts.
        let mut known = HashMap::<String, BTreeSet<String>>::new();
        for (position, task) in tasks.iter().enumerate() {
            name_lengths.push(distinct_terms(task.telling_name()).len());
            let choices = task
                .params
                .iter()
                .flat_map(|param| param.choices.iter().chain([&param.name]))
                .map(String::as_str);
            let own = Posting {
                task: position,
                describes: true,
                ..Posting::default()
            };
            let other = Posting {
                describes: false,
                ..own
            };
            let aliases = task
                .aliases
                .iter()
                .filter(|alias| terms(alias).len() == 1)
                .map(String::as_str);
            let body = task.code();
            let fields = [
                (
                    task.telling_name().to_owned(),
                    Posting {
                        weight: 3.0,
                        in_name: true,
                        ..own
                    },
                ),
                (
                    aliases.collect::<Vec<_>>().join(" "),
                    Posting {
                        weight: 2.0,
                        is_alias: true,
                        ..own
                    },
                ),
                (task.gist().0.to_owned(), Posting { weight: 1.2, ..own }),
                (
                    format!("{} {}", task.dir, task.package),
                    Posting {
                        weight: 1.0,
                        in_dir: true,
                        ..own
                    },
                ),
                (
                    choices.chain([task.runner]).collect::<Vec<_>>().join(" "),
                    Posting { weight: 0.6, ..own },
                ),
                (task.gist().1.to_owned(), Posting { weight: 1.2, ..other }),
                (glossary::joined(&meanings[position]), Posting { weight: 0.5, ..other }),
                (
                    mentions
                        .of(position)
                        .iter()
                        .map(|mention| &*mention.context)
                        .collect::<Vec<_>>()
                        .join(" "),
                    Posting { weight: 0.4, ..other },
                ),
                (
                    format!(
                        "{} {}",
                        &body[..body.floor_char_boundary(LONGEST_BODY)],
                        task.calls.join(" ")
                    ),
                    Posting { weight: 0.3, ..other },
                ),
            ];
            for (text, posting) in fields.into_iter().filter(|_| !task.private) {
                for term in &*known.entry(text).or_insert_with_key(|text| distinct_terms(text)) {
                    add(postings.entry(term.clone()).or_default(), posting);
                }
            }
        }
        Self {
            postings,
            name_lengths,
            mentions,
        }
    }

    /// The tasks that share a word with the query, best first.
    pub fn rank<'a>(&self, tasks: &'a [Task], query: &str, here: &str) -> Vec<Ranked<'a>> {
        let mut ranked: Vec<Ranked> = self
            .score_all(tasks, query, here)
            .filter(|ranked| ranked.score > 0.0)
            .collect();
        ranked
            .iter_mut()
            .for_each(|ranked| ranked.score *= nearness(ranked, here));
        sort_with_variety(&mut ranked);
        ranked
    }

    /// One for each task, in their order.
    pub fn score_all<'a>(&self, tasks: &'a [Task], query: &str, here: &str) -> impl Iterator<Item = Ranked<'a>> {
        let query = distinct_terms(query);
        let mut tallies = vec![Tally::default(); tasks.len()];
        for postings in query.iter().filter_map(|term| self.postings.get(term)) {
            let rarity =
                (1.0 + (tasks.len() as f32 - postings.len() as f32 + 0.5) / (postings.len() as f32 + 0.5)).ln();
            for posting in postings {
                let tally = &mut tallies[posting.task];
                // In a monorepo the commonest names are also what people ask for most.
                tally.score += (1.0 + rarity) * posting.weight / (posting.weight + SATURATION);
                tally.name_terms += usize::from(posting.in_name);
                tally.explained += usize::from(posting.describes);
                tally.names_dir |= posting.in_dir && !posting.in_name;
                tally.names_alias |= posting.is_alias;
            }
        }
        tasks
            .iter()
            .zip(tallies)
            .zip(&self.name_lengths)
            .map(move |((task, tally), name_length)| {
                let name_share = if tally.names_alias {
                    1.0
                } else {
                    tally.name_terms as f32 / (*name_length).max(1) as f32
                };
                Ranked {
                    task,
                    score: tally.score * (1.0 + 0.6 * name_share * name_share),
                    similarity: None,
                    explains_request: !query.is_empty() && tally.explained == query.len(),
                    name_share,
                    is_at_hand: task.declared.is_some() || task.dir == "." || task.dir == here || tally.names_dir,
                }
            })
    }
}

/// People mean the task near them, and the team's own rather than the tool's.
pub fn nearness(ranked: &Ranked, here: &str) -> f32 {
    let place = match () {
        () if ranked.task.dir == here && here != "." => 1.15,
        () if ranked.is_at_hand => 1.0,
        () => 0.82,
    };
    let kind = match () {
        () if ranked.task.declared.is_some() => 1.1,
        () if ranked.task.is_wrapped => 0.72,
        () if ranked.task.is_standard && !ranked.task.installs => 0.78,
        () => 1.0,
    };
    place * kind
}

fn add(postings: &mut Vec<Posting>, posting: Posting) {
    match postings.last_mut().filter(|last| last.task == posting.task) {
        Some(last) => {
            last.weight += posting.weight;
            last.in_dir |= posting.in_dir;
        }
        None => postings.push(posting),
    }
}

fn distinct_terms(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}

/// Best first, where each package's copy of one task counts for less, so that they do not crowd out the rest.
pub fn sort_with_variety(ranked: &mut [Ranked]) {
    const REPEAT: f32 = 0.8;
    let by_score = |a: &Ranked, b: &Ranked| b.score.total_cmp(&a.score);
    ranked.sort_by(by_score);
    let mut seen = HashMap::<&str, i32>::new();
    for ranked in ranked.iter_mut() {
        let earlier = seen.entry(&ranked.task.name).or_default();
        ranked.score *= REPEAT.powi((*earlier).min(8));
        *earlier += 1;
    }
    ranked.sort_by(by_score);
}
