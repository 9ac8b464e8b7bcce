//! How well one task fits one order. Every word of the order must be accounted for, and the task must do no more
//! than was asked.

mod cover;
mod excess;
mod leftovers;

use cover::Cover;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::{Profile, Profiles};
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::order::{Clause, Token, Word, is_filler, is_listed};

/// These put something where other people see it, so "locally" or "all" is never a mere flourish beside them.
pub const SHIPPING_ACTIONS: &str = "deploy release publish push rollback";
pub const DESTRUCTIVE_ACTIONS: &str = "remove reset clean stop";
pub const LANGUAGES: &str = "js python go rust ruby php jvm dotnet elixir";
/// A task that starts a server may well do these first.
const PREPARING_ACTIONS: &str = "build watch generate migrate typecheck clean";

// The costs are small numbers whose only job is to order the tasks. Lower is better.
const EXACT_NAME: i32 = -4;
const EXACT_WORD: i32 = -2;
const QUOTED_NAME: i32 = -2;
const PART_OF_A_BUILD: i32 = 3;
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
    /// Whether a word of the order only occurs somewhere in the task's commands, or was passed over.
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
        let words = &self.clause.words;
        let spelled_at = self.token_that_spells(task);
        let glued = self.words_glued_in(task);
        let is_only_word = !task.is_standard && self.only_word == Some(task.name.as_str());
        let mut fit = Fit {
            is_exact: spelled_at.is_some() || is_only_word || !glued.is_empty(),
            says_every_action: true,
            ..Fit::default()
        };

        let mut covers = Vec::new();
        for word in words {
            let is_spelled =
                spelled_at.is_some_and(|position| word.tokens.contains(&position)) || glued.contains(&word);
            covers.push(
                if is_spelled || (is_only_word && word.concept != "run" && !word.tokens.is_empty()) {
                    Some(Cover::Name)
                } else if !glued.is_empty() && word.concept == "serve" {
                    Some(Cover::Optional)
                } else {
                    self.cover(word, task, profile)
                },
            );
        }
        if !fit.is_exact && covers.iter().all(Option::is_none) {
            return None;
        }
        self.cover_by_flags(task, &mut covers, &mut fit);
        self.cover_by_context(profile, &mut covers);
        self.cover_by_mentions(task, &mut covers);
        self.pass_over_leftovers(task, profile, &mut covers, &mut fit);

        let clause_has_things = self.clause.things().next().is_some();
        let mut cost_of_asides = 0;
        let mut anchors = Vec::new();
        for (position, (word, cover)) in words.iter().zip(covers).enumerate() {
            let Some(cover) = cover else {
                fit.spare_words.push(position);
                continue;
            };
            let is_unsaid = word.tokens.is_empty() && clause_has_things;
            fit.cost += if is_unsaid {
                cover.cost(word).min(1)
            } else {
                cover.cost(word)
            };
            if !cover.is_anchor() {
                cost_of_asides += cover.cost(word);
            }
            fit.is_loose |= (cover == Cover::Flag && word.concept == "integration")
                || matches!(cover, Cover::Mention | Cover::PassedOver)
                || (cover == Cover::Repository
                    && self
                        .clause
                        .tokens
                        .iter()
                        .skip(1)
                        .any(|token| token.is("package test spec")));
            if matches!(cover, Cover::Place | Cover::LoosePlace) {
                // "The app" may be the folder `app`, or only a way of speaking.
                let is_folder = |token: &Token| task.dir.rsplit('/').next() == Some(&token.plain);
                let is_spelled = self.clause.tokens[word.tokens.clone()].iter().any(is_folder);
                fit.names_place |= word.kind != Kind::Optional || is_spelled;
                fit.cost += i32::from(word.kind == Kind::Optional && is_spelled) * PLACE_OR_FLOURISH;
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
            if cover.is_anchor() && word.kind != Kind::Optional {
                anchors.push((word, cover));
            }
        }
        if !fit.spare_words.is_empty() && task.params.is_empty() && task.variables.is_empty() {
            return None;
        }
        if fit.is_exact {
            fit.cost += if is_only_word { EXACT_WORD } else { EXACT_NAME };
            return Some(fit);
        }

        // Of Maven's `package` and Gradle's `bootJar`, "package it" says the first.
        if task.is_standard
            && self.clause.tokens.first().is_some_and(|verb| verb.plain == task.name)
            && !profile.name.iter().any(|own| vocabulary::kind(own) == Kind::Action)
        {
            fit.cost += QUOTED_NAME;
        }
        // To Maven, compiling is only the start of a build.
        if task.is_standard
            && task.name == "compile"
            && !self
                .clause
                .tokens
                .iter()
                .any(|token| token.is("compile compiles recompile"))
        {
            fit.cost += PART_OF_A_BUILD;
        }
        if self.quotes_name(task) {
            fit.cost += QUOTED_NAME;
        }
        self.add_name_costs(task, profile, &anchors, &mut fit)?;
        self.add_work_costs(task, profile, &anchors, &mut fit)?;
        let is_named = anchors.iter().any(|(_, cover)| *cover == Cover::Name);
        if fit.cost > MAX_COST || (!is_named && !task.is_standard && fit.cost - cost_of_asides > MAX_COST_IF_UNNAMED) {
            return None;
        }
        self.is_well_anchored(task, profile, &anchors, &fit).then_some(fit)
    }

    /// The position of a token such as `db:migrate` that is the task's name or id.
    fn token_that_spells(&self, task: &Task) -> Option<usize> {
        let file_name = task.name.rsplit('/').next().unwrap_or_default();
        self.clause.tokens.iter().position(|token| {
            let text = token.text.trim_start_matches("./");
            (text == task.name || text == task.id || text == file_name) && token.is_compound()
        })
    }

    /// The two words of the order that make up a name such as `sendalerts` or `leakcheck`.
    fn words_glued_in(&self, task: &Task) -> Vec<&'a Word> {
        let name = task.base_name();
        let words = &self.clause.words;
        let typed = |word: &Word| {
            self.clause
                .tokens
                .get(word.tokens.start)
                .filter(|token| word.tokens.len() == 1 && !token.is_compound())
        };
        // A concept is the word's stem, unless the vocabulary maps the word to another.
        let stem = |word: &&Word| {
            word.concept.len() > 2 && typed(word).is_some_and(|token| token.plain.starts_with(&word.concept))
        };
        for first in words.iter().filter(stem) {
            let Some(rest) = name.strip_prefix(&first.concept) else {
                continue;
            };
            let is_rest = |second: &&Word| {
                *second != first
                    && rest
                        .strip_prefix(&second.concept)
                        .is_some_and(|ending| ending.len() <= 2 && ending.chars().all(char::is_alphabetic))
            };
            if let Some(second) = words.iter().filter(stem).find(is_rest) {
                return vec![first, second];
            }
        }
        Vec::new()
    }

    /// Whether the order has the words of a team's name in a row, as "load the fake data" has for `fake_data`.
    fn quotes_name(&self, task: &Task) -> bool {
        if task.is_standard || task.is_documented() {
            return false;
        }
        let name = words(task.base_name());
        let is_name = |typed: &[Token]| typed.iter().map(|token| &token.plain).eq(&name);
        name.len() > 1 && self.clause.tokens.windows(name.len()).any(is_name)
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
