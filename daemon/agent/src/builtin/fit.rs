//! How well one task fits one order. Every word of the order must be accounted for, and the task must do no more
//! than was asked.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::{self, Profile, Profiles};
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::order::{Clause, Token, Word, is_filler, is_listed};
use super::tool_flags;

/// These put something where other people see it, so "locally" or "all" is never a mere flourish beside them.
pub const SHIPPING_ACTIONS: &str = "deploy release publish push rollback";
pub const DESTRUCTIVE_ACTIONS: &str = "remove reset clean stop";
/// A task that starts a server may well do these first.
const PREPARING_ACTIONS: &str = "build watch generate migrate typecheck clean";
/// A name with one of these can still be the task that starts "the app".
const APP_PARTS: &str = "frontend backend api server";
/// Leaving out one of these optional words makes a task fit a little worse.
const TELLING_OPTIONAL_WORDS: &str = "all dev local quick";
/// A task that is named for one of these fits much better than one that only may include it.
const VARIANT_WORDS: &str = "unit prod debug";
/// A task that is named only for a thing, such as `make css` or `npm run storybook`, makes or starts that thing.
const MAKING_ACTIONS: &str = "build generate create update";
/// These build for debugging or for production, whichever they are told.
const TOOLS_WITH_PROFILES: &str = "rust cmake dotnet";

// The costs are small numbers whose only job is to order the tasks. Lower is better.
const EXACT_NAME: i32 = -4;
const EXACT_WORD: i32 = -2;
const QUOTED_NAME: i32 = -2;
const USUAL_NAME: i32 = -1;
const UNASKED_DETAIL: i32 = 1;
const UNASKED_WORK: i32 = 2;
const UNASKED_ALL: i32 = 3;
const UNASKED_THING: i32 = 5;

/// What accounts for a word of the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cover {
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
}

impl Cover {
    fn cost(self, word: &Word) -> i32 {
        match self {
            Self::Name | Self::Place | Self::Param => 0,
            Self::Optional => i32::from(is_listed(&word.concept, TELLING_OPTIONAL_WORDS)),
            Self::Context if is_listed(&word.concept, VARIANT_WORDS) => 3,
            Self::LoosePlace | Self::ConfirmedHint | Self::Context => 1,
            Self::Hint | Self::Flag => 2,
            Self::Runs if word.kind != Kind::Action => 2,
            Self::Runs | Self::Summary | Self::Project => 3,
            Self::Mention => 4,
        }
    }

    /// Whether the cover says something of what the task does.
    fn is_anchor(self) -> bool {
        matches!(
            self,
            Self::Name | Self::ConfirmedHint | Self::Hint | Self::Runs | Self::Summary | Self::Flag
        )
    }
}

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
    /// Whether a word of the order only occurs somewhere in the task's commands.
    pub rests_on_mention: bool,
    /// The positions of the words that nothing accounts for. They may be arguments.
    pub spare_words: Vec<usize>,
    pub flags: Vec<&'static str>,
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
            related.extend(entry.context.iter().chain(&entry.implies).map(String::as_str));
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
        let is_only_word = !task.is_standard && self.only_word == Some(task.name.as_str());
        let mut fit = Fit {
            is_exact: spelled_at.is_some() || is_only_word,
            says_every_action: true,
            ..Fit::default()
        };

        let mut covers = Vec::new();
        for word in words {
            let is_spelled = spelled_at.is_some_and(|position| word.tokens.contains(&position));
            covers.push(if is_spelled || (is_only_word && word.concept != "run") {
                Some(Cover::Name)
            } else {
                self.cover(word, task, profile)
            });
        }
        if !fit.is_exact && covers.iter().all(Option::is_none) {
            return None;
        }
        self.cover_by_flags(task, &mut covers, &mut fit);
        self.cover_by_context(profile, &mut covers);
        self.cover_by_mentions(task, &mut covers);

        let mut anchors = Vec::new();
        for (position, (word, cover)) in words.iter().zip(covers).enumerate() {
            let Some(cover) = cover else {
                fit.spare_words.push(position);
                continue;
            };
            fit.cost += cover.cost(word);
            fit.rests_on_mention |= cover == Cover::Mention;
            fit.names_place |= matches!(cover, Cover::Place | Cover::LoosePlace) && word.kind != Kind::Optional;
            if word.kind == Kind::Action {
                fit.says_every_action &= matches!(cover, Cover::Name | Cover::Summary | Cover::Place | Cover::Flag);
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

        if self.quotes_name(task) {
            fit.cost += QUOTED_NAME;
        }
        self.add_name_costs(task, profile, &anchors, &mut fit)?;
        self.add_work_costs(task, profile, &anchors, &mut fit)?;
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

    /// Whether the order has the words of a team's name in a row, as "load the fake data" has for `fake_data`.
    fn quotes_name(&self, task: &Task) -> bool {
        if task.is_standard || task.is_documented() {
            return false;
        }
        let name = words(task.base_name());
        let is_name = |typed: &[Token]| typed.iter().map(|token| &token.plain).eq(&name);
        name.len() > 1 && self.clause.tokens.windows(name.len()).any(is_name)
    }

    /// Whether the task's name is a thing of the order, to which `action` is the obvious thing to do.
    fn is_left_unsaid(&self, action: &str, profile: &Profile) -> bool {
        let is_thing = |concept: &String| vocabulary::kind(concept) != Kind::Action;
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

    fn cover(&self, word: &Word, task: &Task, profile: &Profile) -> Option<Cover> {
        let concept = word.concept.as_str();
        let is_in = |concepts: &[String]| concepts.iter().any(|own| own == concept);
        let is_installing = task.installs && is_listed(concept, "install dependencies");
        // "The Go code" names a language, and not the tool that must check it.
        let is_runner = task.runner == concept && word.kind == Kind::Thing && !is_listed(concept, "go python dotnet");
        if is_in(&profile.name) || is_installing || is_runner {
            return Some(Cover::Name);
        }
        if is_in(&profile.place) {
            return Some(Cover::Place);
        }
        if word.kind == Kind::Optional {
            let is_stated = is_in(&profile.summary) || is_in(&profile.params);
            if is_stated && concept == "all" {
                return Some(Cover::Param);
            }
            let is_required = self.is_shipping && is_listed(concept, "all dev local") && !is_stated;
            return (!is_required).then_some(Cover::Optional);
        }
        if is_in(&profile.params) {
            return Some(Cover::Param);
        }

        let is_confirmed = is_in(&profile.runs) || is_in(&profile.summary);
        // A loose script is as likely to be the release's or CI's, so its name must say the job itself.
        let is_loose_script = task.runner == "script" && word.kind == Kind::Action && concept != "serve";
        let is_named_after_tool = || {
            let mut tools = profile.name.iter().filter_map(|own| vocabulary::entry(own));
            tools.any(|tool| is_in(&tool.implies))
        };
        let is_hinted =
            (is_in(&profile.hinted) && (!is_loose_script || is_named_after_tool())) || is_usual_name(concept, task);
        let is_unsaid = word.kind == Kind::Action && self.is_left_unsaid(concept, profile);
        if is_unsaid && is_confirmed {
            Some(Cover::Name)
        } else if is_hinted && is_confirmed {
            Some(Cover::ConfirmedHint)
        } else if is_unsaid {
            Some(Cover::Hint)
        } else if is_hinted && !(word.kind == Kind::Action && does_other_work(profile)) {
            Some(Cover::Hint)
        } else if word.kind == Kind::Thing && (is_in(&profile.hinted_place) || is_in(&profile.parent_folders)) {
            Some(Cover::LoosePlace)
        } else if is_in(&profile.runs) {
            Some(Cover::Runs)
        } else if is_in(&profile.summary) {
            Some(Cover::Summary)
        } else if is_in(&profile.project) && !self.profiles.places.contains(concept) {
            Some(Cover::Project)
        } else {
            let is_repository_name = is_in(&self.profiles.repository_name);
            is_repository_name.then_some(Cover::Optional)
        }
    }

    fn cover_by_flags(&self, task: &Task, covers: &mut [Option<Cover>], fit: &mut Fit) {
        for (word, cover) in self.clause.words.iter().zip(covers) {
            if cover.is_none()
                && let Some(flags) = tool_flags::for_concept(task, &word.concept, self.clause)
            {
                *cover = Some(Cover::Flag);
                if !task.argv.iter().any(|own| own == flags) {
                    fit.flags.extend(flags.split_whitespace());
                }
            }
        }
    }

    fn cover_by_context(&self, profile: &Profile, covers: &mut [Option<Cover>]) {
        let mut context = Vec::new();
        for (word, cover) in self.clause.words.iter().zip(&*covers) {
            if cover.is_some_and(Cover::is_anchor)
                && let Some(entry) = vocabulary::entry(&word.concept)
            {
                context.extend(entry.context.iter().chain(&entry.implies));
                // "The eslint problems" are lint problems.
                let jobs = entry.implies.iter().filter_map(|job| vocabulary::entry(job));
                context.extend(jobs.flat_map(|job| &job.context));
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
            if is_weak && context.contains(&&word.concept) {
                *cover = Some(Cover::Context);
            }
        }
    }

    fn cover_by_mentions(&self, task: &Task, covers: &mut [Option<Cover>]) {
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

    /// Charges for the words of the task's name that the order lacks. Returns `None` if they make it another job.
    fn add_name_costs(&self, task: &Task, profile: &Profile, anchors: &[(&Word, Cover)], fit: &mut Fit) -> Option<()> {
        let clause = self.clause;
        if let Some((word, cover)) = anchors.iter().find(|(word, _)| is_usual_name(&word.concept, task))
            && !task.is_standard
        {
            // A task that is named for one of the order's things goes before the everyday one that includes it.
            let includes_thing = anchors
                .iter()
                .any(|(word, cover)| word.kind == Kind::Thing && *cover == Cover::Runs);
            fit.cost += if includes_thing { 0 } else { USUAL_NAME } - cover.cost(word);
            return Some(());
        }

        for concept in profile.name.iter().filter(|concept| !clause.has(concept)) {
            let entry = vocabulary::entry(concept);
            let stands_for_wanted_word = entry.is_some_and(|entry| {
                let mut meanings = entry.hints_at.iter().chain(&entry.implies);
                meanings.any(|meaning| anchors.iter().any(|(word, _)| word.concept == *meaning))
            });
            let is_related = self.related.contains(&concept.as_str());
            let is_own_tool = task.runner == concept || (task.is_documented() && profile.runs.contains(concept));
            fit.cost += match vocabulary::kind(concept) {
                _ if stands_for_wanted_word => 0,
                // `format:check` changes nothing.
                _ if concept == "check" && clause.has("format") => return None,
                _ if is_related => UNASKED_DETAIL,
                Kind::Action => return None,
                Kind::Optional if concept == "all" && self.is_risky => return None,
                Kind::Optional if concept == "all" => UNASKED_ALL,
                Kind::Optional if self.is_shipping && is_listed(concept, "dev local") => return None,
                Kind::Optional => UNASKED_DETAIL,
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

    /// Charges for what the task's commands do besides. Returns `None` if that is not what was asked at all.
    fn add_work_costs(&self, task: &Task, profile: &Profile, anchors: &[(&Word, Cover)], fit: &mut Fit) -> Option<()> {
        let clause = self.clause;
        let runs_unasked = |concept: &str| profile.runs.iter().any(|own| own == concept) && !clause.has(concept);
        if !anchors.iter().any(|(_, cover)| *cover == Cover::Name) {
            let is_other_work = |action: &&String| !clause.has(action) && !self.related.contains(&action.as_str());
            let other_work = profile.actions().filter(is_other_work);
            let count = other_work
                .filter(|action| !is_listed(action, PREPARING_ACTIONS))
                .count();
            fit.cost += UNASKED_WORK * count.min(2) as i32;
        }
        if clause.has("format") && runs_unasked("check") && !profile.does("fix") && !profile.does("lint") {
            return None;
        }
        let is_tool_named = clause.has(task.runner) || clause.has("js") || clause.has("frontend");
        let unasked = [
            runs_unasked("docker") && !clause.has("compose") && !clause.has("image"),
            runs_unasked("prod") && clause.has("serve"),
            runs_unasked("e2e") && clause.has("test"),
            profile.is_second_language && !is_tool_named && !task.installs,
        ];
        fit.cost += UNASKED_WORK * unasked.iter().filter(|is_so| **is_so).count() as i32;
        Some(())
    }

    /// Whether enough speaks for the task. One word is too little to match by a description alone.
    fn is_well_anchored(&self, task: &Task, profile: &Profile, anchors: &[(&Word, Cover)], fit: &Fit) -> bool {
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

fn is_usual_name(concept: &str, task: &Task) -> bool {
    let Some(entry) = vocabulary::entry(concept) else {
        return false;
    };
    let name = task.base_name();
    let is_same = |usual: &String| usual.len() == name.len() && usual.split('-').eq(name.split(['-', ':', '_']));
    entry.usual_names.iter().any(is_same)
}

/// Whether the commands contradict what a name only hints at, as for a `dev` that installs the tools for development.
fn does_other_work(profile: &Profile) -> bool {
    profile.actions().any(|action| !is_listed(action, PREPARING_ACTIONS))
        || profile.runs.iter().any(|concept| concept == "dependencies")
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
