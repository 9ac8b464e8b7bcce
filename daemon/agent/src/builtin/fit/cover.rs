//! Finds what in a task accounts for each word of an order.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::{self, Profile};
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::{Fit, PREPARING_ACTIONS, Wanted, is_usual_name};
use crate::builtin::order::{Word, is_listed};
use crate::builtin::tool_flags;

/// Leaving out one of these optional words makes a task fit a little worse.
const TELLING_OPTIONAL_WORDS: &str = "all dev local quick";
/// A task that is named for one of these fits much better than one that only may include it.
const VARIANT_WORDS: &str = "unit prod debug";
/// A task that is named only for a thing, such as `make css` or `npm run storybook`, makes or starts that thing.
const MAKING_ACTIONS: &str = "build generate create update";
const FRAMEWORKS: &str = "react vue angular svelte";
/// These build for debugging or for production, whichever they are told.
const TOOLS_WITH_PROFILES: &str = "rust cmake dotnet";

/// What accounts for a word of the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Name,
    /// The task's folder or package.
    Place,
    /// A folder above the task's, or one such as `web` for "frontend".
    LoosePlace,
    Param,
    /// A name that usually means the word, where the task's commands or description agree.
    ConfirmedHint,
    Hint,
    /// The task's commands.
    Runs,
    Summary,
    /// A word of the task's commands, which the vocabulary does not know.
    Mention,
    /// The kind of project, such as a Django site.
    Project,
    /// An option that the task's program has for this.
    Flag,
    /// The word adds nothing beside another one, as "errors" beside "lint".
    Context,
    Optional,
    /// The repository's own name.
    Repository,
    /// Nothing does, but the order names the task too plainly for that to matter.
    PassedOver,
}

impl Cover {
    pub fn cost(self, word: &Word) -> i32 {
        match self {
            Self::Name | Self::Place | Self::Param => 0,
            Self::Optional if word.concept == "cli" => 3,
            Self::Optional => i32::from(is_listed(&word.concept, TELLING_OPTIONAL_WORDS)),
            Self::Context if is_listed(&word.concept, VARIANT_WORDS) => 3,
            Self::LoosePlace | Self::ConfirmedHint | Self::Context => 1,
            Self::Hint | Self::Flag | Self::Repository => 2,
            Self::Runs if word.kind != Kind::Action => 2,
            Self::Runs | Self::Summary | Self::Project => 3,
            Self::Mention | Self::PassedOver => 4,
        }
    }

    /// Whether the cover says something of what the task does.
    pub fn is_anchor(self) -> bool {
        matches!(
            self,
            Self::Name | Self::ConfirmedHint | Self::Hint | Self::Runs | Self::Summary | Self::Flag
        )
    }
}

impl Wanted<'_> {
    pub(super) fn cover(&self, word: &Word, task: &Task, profile: &Profile) -> Option<Cover> {
        let concept = word.concept.as_str();
        let is_in = |concepts: &[String]| concepts.iter().any(|own| own == concept);
        let is_installing = task.installs && is_listed(concept, "install dependencies");
        // "The Go code" names a language, and not the tool that must check it.
        let is_runner = task.runner == concept && word.kind == Kind::Thing && !is_listed(concept, "go python dotnet");
        if is_in(&profile.name) || is_installing || is_runner {
            return Some(Cover::Name);
        }
        // A package is often named after the whole repository, which "start gatus" means.
        let is_repository_name = is_in(&self.profiles.repository_name);
        let is_folder =
            || vocabulary::concepts(task.dir.rsplit('/').next().unwrap_or_default()).contains(&word.concept);
        if is_in(&profile.place) && (!is_repository_name || is_folder()) {
            return Some(Cover::Place);
        }
        // Few tasks show their framework, so only another one speaks against "the React app".
        if is_listed(concept, FRAMEWORKS) {
            let uses_other = FRAMEWORKS
                .split(' ')
                .any(|other| other != concept && (profile.does(other) || profile.place.iter().any(|own| own == other)));
            return (profile.does(concept) || !uses_other).then_some(Cover::Optional);
        }
        if word.kind == Kind::Optional {
            let is_stated = (is_in(&profile.summary) && !task.is_standard) || is_in(&profile.params);
            if is_stated && concept == "all" {
                return Some(Cover::Param);
            }
            let is_required = self.is_shipping && is_listed(concept, "all dev local") && !is_stated;
            return (!is_required).then_some(Cover::Optional);
        }
        if is_in(&profile.params) {
            return Some(Cover::Param);
        }

        // A Makefile's default goal builds, unless it is seen to do something else.
        let is_default_build =
            concept == "build" && task.is_default && task.runner == "make" && !does_other_work(profile);
        let is_confirmed = is_in(&profile.runs) || is_in(&profile.summary) || is_default_build;
        // A loose script or command is as likely to be the release's or CI's, so its name must say the job itself.
        let is_loose_script =
            (task.runner == "script" || task.is_documented()) && word.kind == Kind::Action && concept != "serve";
        let is_named_after_tool = || {
            let mut tools = profile.name.iter().filter_map(|own| vocabulary::entry(own));
            tools.any(|tool| is_in(&tool.implies))
        };
        let is_hinted =
            (is_in(&profile.hinted) && (!is_loose_script || is_named_after_tool())) || is_usual_name(concept, task);
        // "The unit and integration tests" are more than the integration tests.
        let is_in_summary_beside_unit = profile.summary.iter().any(|own| own == "unit");
        let is_unsaid = word.kind == Kind::Action && self.is_left_unsaid(concept, profile);
        if is_unsaid && is_confirmed {
            Some(Cover::Name)
        } else if is_hinted && is_confirmed {
            Some(Cover::ConfirmedHint)
        } else if is_unsaid || (is_hinted && !(word.kind == Kind::Action && does_other_work(profile))) {
            Some(Cover::Hint)
        } else if word.kind == Kind::Thing
            && (is_in(&profile.hinted_place) || is_in(&profile.parent_folders) || stands_for_place(word, profile))
        {
            Some(Cover::LoosePlace)
        } else if is_in(&profile.runs) {
            Some(Cover::Runs)
        } else if is_in(&profile.summary) && !(concept == "integration" && is_in_summary_beside_unit) {
            Some(Cover::Summary)
        } else if is_in(&profile.project) && !self.profiles.places.contains(concept) && !self.clause.has("package") {
            Some(Cover::Project)
        } else {
            is_repository_name.then_some(Cover::Repository)
        }
    }

    /// Whether the task's name is a thing of the order, to which `action` is the obvious thing to do.
    fn is_left_unsaid(&self, action: &str, profile: &Profile) -> bool {
        let is_thing = |concept: &String| vocabulary::kind(concept) != Kind::Action && !is_listed(concept, "check run");
        let is_asked = |concept: &String| self.clause.things().any(|word| word.concept == *concept);
        if !profile.name.iter().all(is_thing) || !profile.name.iter().chain(profile.hinted.iter()).any(is_asked) {
            return false;
        }
        if action == "serve" {
            return profile.does("serve")
                || !(profile.actions().next().is_some() || profile.does("image") || profile.does("dependencies"));
        }
        let does_only_making = profile
            .actions()
            .all(|own| is_listed(own, "build generate create format docs"));
        let is_service = profile
            .name
            .iter()
            .any(|concept| is_listed(concept, "db dependencies server backend frontend api"));
        is_listed(action, MAKING_ACTIONS) && does_only_making && !is_service && !profile.does("dependencies")
    }

    pub(super) fn cover_by_flags(&self, task: &Task, covers: &mut [Option<Cover>], fit: &mut Fit) {
        for (word, cover) in self.clause.words.iter().zip(covers) {
            if cover.is_none()
                && let Some(flags) = tool_flags::for_concept(task, &word.concept, self.clause)
            {
                *cover = Some(Cover::Flag);
                if !task.argv.iter().any(|own| own == flags) {
                    fit.flags.extend(flags.split_whitespace().map(str::to_owned));
                }
            }
        }
    }

    pub(super) fn cover_by_context(&self, profile: &Profile, covers: &mut [Option<Cover>]) {
        let mut context = Vec::new();
        for (word, cover) in self.clause.words.iter().zip(&*covers) {
            if cover.is_some_and(Cover::is_anchor)
                && let Some(entry) = vocabulary::entry(&word.concept)
            {
                context.extend(entry.related());
            }
        }
        if profile
            .runs
            .iter()
            .any(|concept| is_listed(concept, TOOLS_WITH_PROFILES))
        {
            let is_debug_by_default = !profile.does("cmake") && !profile.does("prod");
            context.retain(|concept| *concept != "prod" && (*concept != "debug" || is_debug_by_default));
        }
        for (word, cover) in self.clause.words.iter().zip(covers) {
            let is_weak = matches!(cover, None | Some(Cover::Runs | Cover::Summary | Cover::Project));
            // The "web" of `WebHost` is part of a name.
            let is_in_name = self.clause.tokens[word.tokens.clone()]
                .iter()
                .any(|token| token.has_inner_capital());
            if is_weak && !is_in_name && context.contains(&word.concept.as_str()) {
                *cover = Some(Cover::Context);
            }
        }
    }

    pub(super) fn cover_by_mentions(&self, task: &Task, covers: &mut [Option<Cover>]) {
        let is_named = covers
            .iter()
            .flatten()
            .any(|cover| matches!(cover, Cover::Name | Cover::ConfirmedHint));
        if self.is_risky || task.is_standard || !is_named || covers.iter().all(Option::is_some) {
            return;
        }
        let commands = profile::commands_of(task.code());
        let code_words = words(&commands.concat().join(" "));
        let mentioned = Vec::from_iter(code_words.iter().flat_map(|word| vocabulary::concepts(word)));
        for (word, cover) in self.clause.words.iter().zip(covers) {
            let is_plain_word = vocabulary::entry(&word.concept).is_none();
            if cover.is_none() && is_plain_word && mentioned.contains(&word.concept) {
                *cover = Some(Cover::Mention);
            }
        }
    }
}

/// Whether the word is another for the task's folder, as "UI" is for `frontend`.
fn stands_for_place(word: &Word, profile: &Profile) -> bool {
    let meanings = vocabulary::entry(&word.concept).map_or(&[][..], |entry| &entry.hints_at);
    meanings
        .iter()
        .any(|meaning| meaning == "frontend" && profile.place.contains(meaning))
}

/// Whether the commands contradict what a name only hints at, as for a `dev` that installs the tools for development.
fn does_other_work(profile: &Profile) -> bool {
    profile.actions().any(|action| !is_listed(action, PREPARING_ACTIONS))
        || profile.runs.iter().any(|concept| concept == "dependencies")
}
