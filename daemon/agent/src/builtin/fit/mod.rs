//! How well one task fits one order. Every word of the order must be accounted for, and the task must do no more
//! than was asked.

mod cover;
mod excess;
mod leftovers;
mod typed;

use cover::Cover;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::{Profile, Profiles};
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::order::{Clause, Token, Word, is_filler, is_listed};

/// These put something where other people see it, so "locally" or "all" is never a mere flourish beside them.
pub const SHIPPING_ACTIONS: &str = "deploy release publish push rollback";
pub const DESTRUCTIVE_ACTIONS: &str = "remove reset clean stop";
pub const LANGUAGES: &str = "js python go rust ruby php jvm dotnet elixir";
/// A task that starts a server may well do these first.
const PREPARING_ACTIONS: &str = "build watch generate migrate typecheck clean";

// The costs are small numbers whose only job is to order the tasks. Lower is better.
const PLACE_OR_FLOURISH: i32 = 2;
/// A task that fits worse than this is a guess, even if no other fits.
const MAX_COST: i32 = 12;
/// A task that no word of the order names must fit at least this well.
const MAX_COST_IF_UNNAMED: i32 = 4;

#[derive(Debug, Default)]
pub struct Fit {
    pub cost: i32,
    /// Whether the order spells out the task's name.
    pub is_exact: bool,
    /// Whether the task's name or description says each of the order's actions.
    pub says_every_action: bool,
    /// Whether the name has a thing that the order lacks, as `test-api` has for "run the tests".
    pub is_narrower: bool,
    pub names_place: bool,
    /// Whether a word of the order is so weakly accounted for that it may name something narrower.
    pub is_loose: bool,
    /// The positions of the words that nothing accounts for. They may be arguments.
    pub spare_words: Vec<usize>,
    /// Options and values for the task's program.
    pub flags: Vec<String>,
}

/// An order, prepared for comparing with many tasks.
pub struct Wanted<'a> {
    pub clause: &'a Clause,
    profiles: &'a Profiles,
    /// The concepts that a name may have without asking for more than the order does.
    related: Vec<&'static str>,
    /// The one word of an order such as "run bootstrap".
    only_word: Option<&'a str>,
    is_shipping: bool,
    is_risky: bool,
}

impl<'a> Wanted<'a> {
    pub fn new(clause: &'a Clause, profiles: &'a Profiles) -> Self {
        let mut related = Vec::new();
        for entry in clause.words.iter().filter_map(|word| vocabulary::entry(&word.concept)) {
            related.extend(entry.related());
        }
        let mut meaningful = Vec::from_iter(clause.tokens.iter().filter(|token| !is_filler(token)));
        if meaningful.len() > 1 && meaningful[0].is("run") {
            meaningful.remove(0);
        }
        let has_action_in = |list| clause.actions().any(|word| is_listed(&word.concept, list));
        let is_shipping = has_action_in(SHIPPING_ACTIONS);
        Self {
            clause,
            profiles,
            related,
            only_word: (meaningful.len() == 1).then(|| meaningful[0].plain.as_str()),
            is_shipping,
            is_risky: is_shipping || has_action_in(DESTRUCTIVE_ACTIONS),
        }
    }

    pub fn is_risky(&self) -> bool {
        self.is_risky
    }

    pub fn fit(&self, task: &Task, profile: &Profile) -> Option<Fit> {
        let spelling = self.spelling_of(task);
        let mut fit = Fit {
            is_exact: spelling.is_some(),
            says_every_action: true,
            ..Fit::default()
        };

        let words = &self.clause.words;
        let cover = |word| {
            let spelled = spelling.as_ref().and_then(|spelling| spelling.cover(word));
            spelled.or_else(|| self.cover(word, task, profile))
        };
        let mut covers = Vec::from_iter(words.iter().map(cover));
        if !fit.is_exact && covers.iter().all(Option::is_none) {
            return None;
        }
        self.cover_by_flags(task, &mut covers, &mut fit);
        self.cover_by_context(profile, &mut covers);
        self.cover_by_mentions(task, &mut covers);
        self.pass_over_leftovers(task, profile, &mut covers, &mut fit);

        let mut anchors = Vec::new();
        let mut cost_of_asides = 0;
        for (position, (word, cover)) in words.iter().zip(covers).enumerate() {
            let Some(cover) = cover else {
                fit.spare_words.push(position);
                continue;
            };
            self.add_cover(task, word, cover, &mut fit);
            if !cover.is_anchor() {
                cost_of_asides += cover.cost(word);
            } else if word.kind != Kind::Optional {
                anchors.push((word, cover));
            }
        }
        if !fit.spare_words.is_empty() && task.params.is_empty() && task.variables.is_empty() {
            return None;
        }
        if let Some(spelling) = spelling {
            fit.cost += spelling.cost;
            return Some(fit);
        }

        fit.cost += self.wording_cost(task, profile)?;
        self.add_name_costs(task, profile, &anchors, &mut fit)?;
        self.add_work_costs(task, profile, &anchors, &mut fit)?;
        let is_named = task.is_standard
            || anchors
                .iter()
                .any(|(word, cover)| *cover == Cover::Name || is_usual_name(&word.concept, task));
        if fit.cost > MAX_COST || (!is_named && fit.cost - cost_of_asides > MAX_COST_IF_UNNAMED) {
            return None;
        }
        self.is_well_anchored(task, profile, &anchors, &fit).then_some(fit)
    }

    /// Records in `fit` what follows from one word's cover.
    fn add_cover(&self, task: &Task, word: &Word, cover: Cover, fit: &mut Fit) {
        let tokens = &self.clause.tokens;
        // "Storybook" leaves "start" unsaid, so it matters little how a task says that.
        let is_unsaid = word.tokens.is_empty() && self.clause.things().next().is_some();
        fit.cost += if is_unsaid {
            cover.cost(word).min(1)
        } else {
            cover.cost(word)
        };

        fit.is_loose |= match cover {
            Cover::Mention | Cover::PassedOver => true,
            // The integration tests may be one file, and the repository's name that of one package or test.
            Cover::Flag => word.concept == "integration",
            Cover::Repository => tokens[word.tokens.end..]
                .iter()
                .any(|token| token.is("package test spec")),
            _ => false,
        };

        if matches!(cover, Cover::Place | Cover::LoosePlace) {
            let is_folder = |token: &Token| task.dir.rsplit('/').next() == Some(&token.plain);
            if word.kind != Kind::Optional {
                fit.names_place = true;
            } else if tokens[word.tokens.clone()].iter().any(is_folder) {
                // "The app" may be the folder `app`, or only a way of speaking.
                fit.names_place = true;
                fit.cost += PLACE_OR_FLOURISH;
            }
        }

        if word.kind == Kind::Action {
            fit.says_every_action &= match cover {
                Cover::Name | Cover::Summary | Cover::Flag => true,
                Cover::Place => word.concept == "docs",
                // "Drop the database and recreate it" is one reset.
                Cover::Context => word.concept == "remove",
                _ => false,
            };
        }
    }
}

fn is_usual_name(concept: &str, task: &Task) -> bool {
    let Some(entry) = vocabulary::entry(concept) else {
        return false;
    };
    let name = task.base_name();
    let is_same = |usual: &String| usual.len() == name.len() && usual.split('-').eq(name.split(['-', ':', '_']));
    entry.usual_names.iter().any(is_same)
}
