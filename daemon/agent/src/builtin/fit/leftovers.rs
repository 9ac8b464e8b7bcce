//! Passes over a word or two that nothing accounts for, when the order says the whole name of an unusual task.
//!
//! "Check for memory leaks" can only mean `leakcheck`. For an everyday task the same words are what tells a near miss:
//! "run the billing tests" does not mean `test`.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::cover::Cover;
use super::{Fit, Wanted};
use crate::builtin::order::{Token, Word, is_listed};
use crate::builtin::tool_flags;

const MAX_LEFTOVERS: usize = 2;
/// Most repositories have tasks for these.
const EVERYDAY_THINGS: &str = "unit integration e2e smoke frontend backend api server worker db docker compose image \
    prod staging check dependencies";

impl Wanted<'_> {
    pub(super) fn pass_over_leftovers(
        &self,
        task: &Task,
        profile: &Profile,
        covers: &mut [Option<Cover>],
        fit: &mut Fit,
    ) {
        let clause = self.clause;
        let leftovers = Vec::from_iter((0..covers.len()).filter(|&at| covers[at].is_none()));
        // The first word may be a verb that changes everything, as in "disable the alerts".
        if leftovers.first().is_none_or(|&first| first == 0) {
            return;
        }

        if task.is_standard || !covers.contains(&Some(Cover::Name)) {
            return;
        }

        let mut values: Vec<String> = Vec::new();
        let mut word_count = 0;
        for word in leftovers.iter().map(|&at| &clause.words[at]) {
            let Some(token) = clause.tokens.get(word.tokens.start).filter(|_| !word.tokens.is_empty()) else {
                return;
            };
            if is_value(token) && tool_flags::passes_arguments_on(task) {
                values.push(token.text.clone());
            } else if !is_value(token) && self.may_pass_over(word, profile) {
                word_count += 1;
            } else {
                return;
            }
        }
        values.dedup();
        if word_count <= MAX_LEFTOVERS
            && values.len() <= 1
            && self.names_unusual_task(task, profile, fit, word_count == 0)
        {
            fit.flags.extend(values);
            for at in leftovers {
                covers[at] = Some(Cover::PassedOver);
            }
        }
    }

    fn names_unusual_task(&self, task: &Task, profile: &Profile, fit: &Fit, has_only_values: bool) -> bool {
        if self.is_risky || self.clause.has("test") || task.declared.is_some() || !task.params.is_empty() {
            return false;
        }
        let is_said = |concept: &String| self.clause.has(concept) || vocabulary::kind(concept) == Kind::Optional;
        let is_unusual =
            |concept: &String| vocabulary::kind(concept) == Kind::Thing && !is_listed(concept, EVERYDAY_THINGS);
        let is_telling = profile.name.iter().any(is_unusual) || (has_only_values && profile.name.len() > 1);
        (fit.is_exact || profile.name.iter().all(is_said)) && is_telling
    }

    /// A word that the vocabulary or another task knows could ask for something else.
    fn may_pass_over(&self, word: &Word, profile: &Profile) -> bool {
        let is_known_elsewhere =
            self.profiles.named.contains(&word.concept) || self.profiles.places.contains(&word.concept);
        // The "shell" of "shell completions" is no second order.
        let describes_name = self
            .clause
            .words
            .iter()
            .any(|next| next.tokens.start == word.tokens.end && profile.name.contains(&next.concept));
        let is_plain = vocabulary::entry(&word.concept).is_none() || (word.kind == Kind::Action && describes_name);
        is_plain && !is_known_elsewhere
    }
}

/// Such as `1.2.0`, `25` or `backup.json`.
fn is_value(token: &Token) -> bool {
    !token.text.starts_with('-')
        && (token.is_quoted || token.text.contains(|c: char| c.is_ascii_digit() || "./@".contains(c)))
}
