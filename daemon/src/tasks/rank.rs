//! Ranks tasks against a request by keywords: BM25 over weighted fields, and how fully each explains the other.

use std::collections::{BTreeSet, HashMap};

use super::{Task, terms};

const SATURATION: f32 = 1.2;
const LONGEST_BODY: usize = 2000;

pub struct Ranked<'a> {
    pub task: &'a Task,
    pub score: f32,
    /// Every word of the request stands in the task's name, description, directory or choices.
    pub explains_request: bool,
    /// The share of the task's name that the request holds.
    pub name_share: f32,
    /// It belongs to the user's directory or the root, or the request names its directory.
    pub is_at_hand: bool,
}

pub struct Index {
    postings: HashMap<String, Vec<Posting>>,
    name_lengths: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    task: usize,
    weight: f32,
    in_name: bool,
    in_dir: bool,
    /// Anywhere but in the body.
    describes: bool,
}

#[derive(Default)]
struct Tally {
    score: f32,
    name_terms: usize,
    explained: usize,
    names_dir: bool,
}

impl Index {
    pub fn new(tasks: &[Task]) -> Self {
        let mut index = Self { postings: HashMap::new(), name_lengths: Vec::new() };
        for (position, task) in tasks.iter().enumerate() {
            let name = distinct_terms(telling_name(task));
            index.name_lengths.push(name.len());
            if task.private {
                continue;
            }
            let choices: Vec<&str> = task
                .params
                .iter()
                .flat_map(|param| param.choices.iter().chain([&param.name]))
                .map(String::as_str)
                .collect();
            let describing = Posting { task: position, describes: true, ..Posting::default() };
            let fields = [
                (name, Posting { weight: 3.0, in_name: true, ..describing }),
                (
                    distinct_terms(task.description.as_deref().unwrap_or_default()),
                    Posting { weight: 1.2, ..describing },
                ),
                (distinct_terms(&task.dir), Posting { weight: 1.0, in_dir: true, ..describing }),
                (
                    distinct_terms(&format!("{} {}", task.runner, choices.join(" "))),
                    Posting { weight: 0.6, ..describing },
                ),
                (
                    distinct_terms(&task.body[..task.body.floor_char_boundary(LONGEST_BODY)]),
                    Posting { weight: 0.3, describes: false, ..describing },
                ),
            ];
            for (terms, posting) in fields {
                terms.into_iter().for_each(|term| index.add(term, posting));
            }
        }
        index
    }

    fn add(&mut self, term: String, posting: Posting) {
        let postings = self.postings.entry(term).or_default();
        match postings.last_mut().filter(|last| last.task == posting.task) {
            Some(last) => {
                last.weight += posting.weight;
                last.in_dir |= posting.in_dir;
            }
            None => postings.push(posting),
        }
    }

    pub fn rank<'a>(&self, tasks: &'a [Task], query: &str, here: &str) -> Vec<Ranked<'a>> {
        let query = distinct_terms(query);
        let mut tallies = HashMap::<usize, Tally>::new();
        for postings in query.iter().filter_map(|term| self.postings.get(term)) {
            let rarity =
                (1.0 + (tasks.len() as f32 - postings.len() as f32 + 0.5) / (postings.len() as f32 + 0.5)).ln();
            for posting in postings {
                let tally = tallies.entry(posting.task).or_default();
                tally.score += rarity * posting.weight / (posting.weight + SATURATION);
                tally.name_terms += usize::from(posting.in_name);
                tally.explained += usize::from(posting.describes);
                tally.names_dir |= posting.in_dir && !posting.in_name;
            }
        }
        let ranked = tallies.into_iter().map(|(position, tally)| {
            let task = &tasks[position];
            let name_share = tally.name_terms as f32 / self.name_lengths[position].max(1) as f32;
            let is_at_hand = task.declared.is_some() || task.dir == "." || task.dir == here || tally.names_dir;
            let nearness = if task.dir == here && here != "." {
                1.2
            } else if is_at_hand {
                1.0
            } else {
                0.7
            };
            let preference = if task.declared.is_some() { 1.1 } else { 1.0 };
            let score = tally.score * (1.0 + name_share * name_share) * nearness * preference;
            (position, Ranked { task, score, explains_request: tally.explained == query.len(), name_share, is_at_hand })
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by(|(first, a), (second, b)| b.score.total_cmp(&a.score).then(first.cmp(second)));
        ranked.into_iter().map(|(_, ranked)| ranked).collect()
    }
}

/// A script is known by its file's stem.
fn telling_name(task: &Task) -> &str {
    let stem = std::path::Path::new(&task.name).file_stem().and_then(|stem| stem.to_str());
    stem.filter(|_| task.runner == "script").unwrap_or(&task.name)
}

fn distinct_terms(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}
