//! Charges for what a task says or does beyond the order.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::cover::Cover;
use super::{Fit, LANGUAGES, PREPARING_ACTIONS, Wanted, is_usual_name};
use crate::builtin::order::{Word, is_listed};

/// A name with one of these can still be the task that starts "the app".
const APP_PARTS: &str = "frontend backend api server";

/// Beside an ordinary action, these make one that destroys something, as in `migrate:fresh`.
const DRASTIC_WORDS: &str = "fresh forc hard";
const MAX_ABBREVIATION_LENGTH: usize = 3;

const AS_IN_CI: i32 = -2;
const USUAL_NAME: i32 = -1;
const UNASKED_DETAIL: i32 = 1;
const UNASKED_WORK: i32 = 2;
const UNASKED_ALL: i32 = 3;
const UNASKED_THING: i32 = 5;

impl Wanted<'_> {
    /// Charges for the words of the task's name that the order lacks. Returns `None` if they make it another job.
    pub(super) fn add_name_costs(
        &self,
        task: &Task,
        profile: &Profile,
        anchors: &[(&Word, Cover)],
        fit: &mut Fit,
    ) -> Option<()> {
        let clause = self.clause;
        if let Some((word, cover)) = anchors.iter().find(|(word, _)| is_usual_name(&word.concept, task))
            && !task.is_standard
        {
            // A task that is named for one of the order's things goes before the everyday one that includes it.
            let includes_thing = anchors
                .iter()
                .any(|(word, cover)| word.kind == Kind::Thing && *cover == Cover::Runs);
            fit.cost += if includes_thing { UNASKED_DETAIL } else { USUAL_NAME } - cover.cost(word);
            return Some(());
        }

        let runs_asked_thing = anchors.iter().any(|(word, cover)| {
            word.kind == Kind::Thing && *cover == Cover::Runs && !is_listed(&word.concept, LANGUAGES)
        });
        // Such as a `dts-check` that only runs tsc.
        let does_only_asked_check = clause.has("typecheck") && profile.actions().eq(["typecheck"]);
        let is_only_building = clause.has("build") && !clause.has("serve");
        let is_typed = |word: &&String| clause.tokens.iter().any(|token| token.plain == **word);
        if !profile.name.is_empty() && !profile.name_filler.iter().all(|word| is_typed(&word)) {
            fit.cost += UNASKED_DETAIL;
            fit.is_narrower |= self.is_risky;
        }
        for concept in profile.name.iter().filter(|concept| !clause.has(concept)) {
            let entry = vocabulary::entry(concept);
            let stands_for_wanted_word = entry.is_some_and(|entry| {
                let mut meanings = entry.hints_at.iter().chain(&entry.implies);
                meanings.any(|meaning| anchors.iter().any(|(word, _)| word.concept == *meaning))
            });
            let meanings = entry.map_or(&[][..], |entry| &entry.implies);
            let is_related = [concept]
                .into_iter()
                .chain(meanings)
                .any(|own| self.related.contains(&own.as_str()) && (own == concept || own == "db"));
            let is_own_tool = task.runner == concept || (task.is_documented() && profile.runs.contains(concept));
            fit.cost += match vocabulary::kind(concept) {
                _ if concept == "ci" && clause.has("like-ci") => AS_IN_CI,
                _ if stands_for_wanted_word || self.is_job_of_named_tool(concept) => 0,
                // `format:check` and `migrations:check` change nothing.
                _ if concept == "check" && !is_related => return None,
                _ if is_listed(concept, DRASTIC_WORDS) && !self.is_risky => return None,
                _ if concept == "run" && is_only_building => return None,
                _ if is_related => UNASKED_DETAIL,
                Kind::Action => return None,
                Kind::Optional if concept == "all" && self.is_risky => return None,
                Kind::Optional if concept == "all" => UNASKED_ALL,
                Kind::Optional if self.is_shipping && is_listed(concept, "dev local") => return None,
                Kind::Optional => UNASKED_DETAIL,
                // Such as `sb`, for a task that runs the Storybook that was asked for.
                _ if profile.name.len() == 1 && concept.len() <= MAX_ABBREVIATION_LENGTH && runs_asked_thing => {
                    UNASKED_DETAIL
                }
                _ if entry.is_none() && does_only_asked_check => UNASKED_DETAIL,
                _ if is_version(concept) => UNASKED_DETAIL,
                _ if is_own_tool || self.profiles.repository_name.contains(concept) => UNASKED_DETAIL,
                _ if clause.has("serve") && !is_listed(concept, APP_PARTS) && clause.things().next().is_none() => {
                    return None;
                }
                // One of the checks is not "all the checks".
                _ if clause.has("all") => return None,
                _ => {
                    fit.is_narrower = true;
                    UNASKED_THING
                }
            };
        }
        Some(())
    }

    /// Whether the order names a tool whose job this is, as "eslint" does for `lint`.
    fn is_job_of_named_tool(&self, concept: &str) -> bool {
        let mut tools = self.clause.things().filter_map(|word| vocabulary::entry(&word.concept));
        vocabulary::kind(concept) == Kind::Action && tools.any(|tool| tool.implies.iter().any(|job| job == concept))
    }

    /// Charges for what the task's commands do besides. Returns `None` if that is not what was asked at all.
    pub(super) fn add_work_costs(
        &self,
        task: &Task,
        profile: &Profile,
        anchors: &[(&Word, Cover)],
        fit: &mut Fit,
    ) -> Option<()> {
        let clause = self.clause;
        let runs_unasked = |concept: &str| profile.runs.iter().any(|own| own == concept) && !clause.has(concept);
        let is_for_all_checks = clause.words.iter().any(|word| is_listed(&word.concept, "check ci"))
            && clause.actions().all(|word| word.concept == "ci");
        if !is_for_all_checks && !anchors.iter().any(|(_, cover)| *cover == Cover::Name) {
            let is_other_work = |action: &&String| !clause.has(action) && !self.related.contains(&action.as_str());
            let other_work = profile.actions().filter(is_other_work);
            let count = other_work
                .filter(|action| !is_listed(action, PREPARING_ACTIONS))
                .count();
            // A task that does this among much else, as a `setup` does, is not for this.
            if count > 1 && !task.is_standard {
                return None;
            }
            fit.cost += UNASKED_WORK * count.min(2) as i32;
        }
        let is_named_in_full = profile.name.iter().all(|concept| clause.has(concept));
        if runs_unasked("reset") && !self.is_risky && !is_named_in_full {
            return None;
        }
        if clause.has("unit")
            && (runs_unasked("e2e") || runs_unasked("integration"))
            && !profile.name.iter().any(|own| own == "unit")
        {
            return None;
        }
        if clause.has("format") && runs_unasked("check") && !profile.does("fix") && !profile.does("lint") {
            return None;
        }
        let is_tool_named = clause.has(task.runner) || clause.has("js") || clause.has("frontend");
        let mut languages = LANGUAGES.split(' ');
        let names_language = languages.clone().any(|language| clause.has(language));
        if names_language && languages.any(runs_unasked) {
            fit.cost += UNASKED_THING;
        }
        // A `dev` that starts the client and the server is more than either.
        if runs_unasked("side-by-side")
            && clause.things().any(|word| is_listed(&word.concept, APP_PARTS))
            && !clause.has("server")
        {
            fit.cost += UNASKED_THING;
        }
        let unasked = [
            runs_unasked("docker") && !clause.has("compose") && !clause.has("image"),
            (runs_unasked("prod") || task.file.ends_with("Procfile")) && clause.has("serve") && !clause.has("prod"),
            runs_unasked("e2e") && clause.has("test"),
            profile.is_second_language && !is_tool_named && !task.installs,
        ];
        fit.cost += UNASKED_WORK * unasked.iter().filter(|is_so| **is_so).count() as i32;
        Some(())
    }

    /// Whether enough speaks for the task. One word is too little to match by a description alone.
    pub(super) fn is_well_anchored(
        &self,
        task: &Task,
        profile: &Profile,
        anchors: &[(&Word, Cover)],
        fit: &Fit,
    ) -> bool {
        let has_action = self.clause.actions().next().is_some();
        // A thing alone, such as "redis", names a task only by its name or its program.
        let is_telling = |word: &Word, cover: Cover| match cover {
            Cover::Name if task.runner == word.concept => has_action || names_program(word, profile),
            Cover::Name => true,
            Cover::ConfirmedHint | Cover::Hint | Cover::Flag => !fit.is_narrower,
            Cover::Runs => {
                (word.kind == Kind::Action || has_action || names_program(word, profile)) && !fit.is_narrower
            }
            _ => false,
        };
        let is_described = anchors.len() > 1 || (task.is_standard && has_action && !fit.is_narrower);
        (is_described && !anchors.is_empty()) || anchors.iter().any(|(word, cover)| is_telling(word, *cover))
    }
}

/// Such as the `v1` of `proto-v1`.
fn is_version(word: &str) -> bool {
    word.strip_prefix('v')
        .is_some_and(|number| number.parse::<u8>().is_ok())
}

/// Whether the word is a program with a job of its own, such as `pytest`, rather than a language or a framework.
fn names_program(word: &Word, profile: &Profile) -> bool {
    let Some(entry) = vocabulary::entry(&word.concept) else {
        return false;
    };
    let is_job = |concept: &String| vocabulary::kind(concept) == Kind::Action || concept == "e2e";
    entry
        .implies
        .iter()
        .any(|concept| is_job(concept) && profile.does(concept))
        || is_listed(&word.concept, "e2e pre-commit hooks spelling")
}
