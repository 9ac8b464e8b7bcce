//! Finds the tasks that fit an order, and decides whether one clearly leads.
//!
//! Only words can make a match clear. Similarity in meaning rates a near miss just as highly, so it only suggests.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::tasks::{Access, Catalog, Task};

use super::arguments;
use super::fit::{Fit, LANGUAGES, SHIPPING_ACTIONS, Wanted};
use super::invocation::Invocation;
use super::order::{self, Clause, Token, is_listed};

// These add to the cost of a `Fit`.
const DECLARED: i32 = -3;
const UNMENTIONED_SCRIPT: i32 = 3;
const STANDARD: i32 = 1;
const WRAPPED: i32 = 3;
const DOCUMENTED: i32 = 4;
const PER_FOLDER_UP: i32 = 2;
const MAX_FOLDERS_UP: usize = 2;
const FAR: i32 = 6;
/// A poor fit in a folder that the order does not name is two guesses.
const MAX_FIT_IF_FAR: i32 = 5;
const EXACT_PLACE: i32 = -1;
const INEXACT_PLACE: i32 = 1;
/// Of tasks in different projects, none of them named, one must lead by more than this.
const MARGIN_BETWEEN_PROJECTS: i32 = 3;

const LOGGED_CANDIDATES: usize = 6;

/// The tasks in these folders run only when the order names the folder.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos fixture fixtures testdata template templates \
    vendor third_party third-party doc docs benchmark benchmarks bench fuzz fuzzing playground test tests tools scripts";

/// A verb, the things beside which it has another meaning, and that meaning. No things stands for any.
const PARAPHRASES: &[(&str, &str, &str)] = &[
    ("generate", "migrate", "create"),
    ("create", "migrate", "generate"),
    ("check", "style", "lint"),
    ("setup", "artifact", "configure"),
    ("analyze", "analyze", "lint"),
    ("install", "db schema", "migrate"),
    ("update", "db schema", "migrate"),
    ("update", "docs", "build"),
    ("update", "", "generate"),
    ("build", "", "generate"),
    ("create", "", "generate"),
    ("create", "image pack prod", "build"),
    ("generate", "", "build"),
    ("generate", "", "update"),
    ("preview", "docs frontend site", "serve"),
    ("remove", "cach artifact leftov junk pyc", "clean"),
    ("remove", "seed create migrate", "reset"),
    ("clean", "lint", "fix"),
];

pub struct Candidate<'a> {
    pub task: &'a Task,
    pub profile: &'a Profile,
    pub fit: Fit,
    pub cost: i32,
    /// Whether the task is in another part of the repository than the user, and the order does not name that part.
    pub is_far: bool,
    pub arguments: arguments::Filled,
}

/// The task that a question is about, or that an order means, if one clearly leads.
pub fn clear_match<'a>(catalog: &'a Catalog, text: &str, here: &str) -> Option<Invocation<'a>> {
    let candidates = candidates(catalog, &order::subject_of(text), here);
    let best = leader(catalog, &Vec::from_iter(&candidates))?;
    Some(best.invocation())
}

/// The tasks that fit the order, the best first.
pub fn candidates<'a>(catalog: &'a Catalog, clause: &Clause, here: &str) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    for reading in readings(clause) {
        add_candidates(&mut found, catalog, &reading, here);
    }
    if found.is_empty() {
        for reading in paraphrases(clause) {
            add_candidates(&mut found, catalog, &reading, here);
        }
        found.retain(|candidate| !candidate.fit.is_narrower);
    }
    prefer_wrappers(&mut found, clause);
    found.sort_by_key(|candidate| candidate.cost);
    let mut seen = HashSet::new();
    found.retain(|candidate| seen.insert(&candidate.task.id));
    for candidate in found.iter().take(LOGGED_CANDIDATES) {
        tracing::debug!(task = candidate.task.id, cost = candidate.cost, "a task fits");
    }
    found
}

fn add_candidates<'a>(found: &mut Vec<Candidate<'a>>, catalog: &'a Catalog, clause: &Clause, here: &str) {
    let wanted = Wanted::new(clause, catalog.profiles());
    for (task, profile) in catalog.tasks.iter().zip(&catalog.profiles().of_tasks) {
        found.extend(candidate(catalog, &wanted, task, profile, here));
    }
}

/// Where the team's task fits too, it goes before the command that it wraps, unless the order names that command.
fn prefer_wrappers(candidates: &mut [Candidate], clause: &Clause) {
    let is_the_teams = |task: &Task| !task.is_standard && !task.is_documented() && !task.is_wrapped;
    let fitting = candidates.iter().filter(|candidate| {
        is_the_teams(candidate.task)
            && !candidate.fit.is_narrower
            && (candidate.task.runner != "script" || candidate.fit.says_every_action)
    });
    let dirs: HashSet<&str> = fitting.map(|candidate| candidate.task.dir.as_str()).collect();
    let dirs_with_pytest: HashSet<&str> = candidates
        .iter()
        .filter(|candidate| candidate.task.runner == "pytest")
        .map(|candidate| candidate.task.dir.as_str())
        .collect();
    for candidate in candidates {
        let task = candidate.task;
        // Django's own runner does not find the tests that are written for pytest.
        if task.runner == "django" && task.name == "test" && dirs_with_pytest.contains(task.dir.as_str()) {
            candidate.cost += WRAPPED;
        }
        let is_named =
            !is_listed(task.runner, LANGUAGES) && clause.tokens.iter().any(|token| token.text == task.runner);
        if task.is_wrapped && dirs.contains(task.dir.as_str()) && candidate.fit.flags.is_empty() && !is_named {
            candidate.cost += WRAPPED;
        }
    }
}

/// The order with another verb that means the same beside its things.
fn paraphrases(clause: &Clause) -> Vec<Clause> {
    let mut readings = Vec::new();
    for &(verb, things, meaning) in PARAPHRASES {
        let applies = if things.is_empty() {
            clause.things().next().is_some() && !clause.has("dependencies")
        } else {
            clause.words.iter().any(|word| is_listed(&word.concept, things))
        };
        if clause.has(verb) && applies {
            let mut reading = clause.clone();
            reading.words.retain(|word| word.concept != verb);
            reading.imply(meaning);
            readings.push(reading);
        }
    }
    readings
}

/// The order as it stands, and with the action that it leaves unsaid, as "the database" leaves "start".
fn readings(clause: &Clause) -> Vec<Clause> {
    let mut readings = vec![clause.clone()];
    let entries = clause.words.iter().filter_map(|word| vocabulary::entry(&word.concept));
    let mut unsaid: Vec<&str> = entries.filter_map(|entry| entry.default_action.as_deref()).collect();
    // "Run everything" could mean anything.
    if (clause.has("run") || clause.has("up")) && !clause.has("all") {
        unsaid.push("serve");
    }
    unsaid.dedup();

    for action in unsaid {
        let context = vocabulary::entry(action).map_or(&[][..], |entry| &entry.context);
        let is_program = |word: &&order::Word| {
            let jobs = vocabulary::entry(&word.concept).map_or(&[][..], |entry| &entry.implies);
            jobs.iter()
                .any(|job| vocabulary::kind(job) == Kind::Action && job != action)
        };
        let has_other_action = clause
            .actions()
            .any(|word| !context.contains(&word.concept) && word.concept != "watch");
        if !has_other_action && !clause.things().any(|word| is_program(&word)) {
            let mut reading = clause.clone();
            reading.imply(action);
            readings.push(reading);
        }
    }
    readings
}

fn candidate<'a>(
    catalog: &Catalog,
    wanted: &Wanted,
    task: &'a Task,
    profile: &'a Profile,
    here: &str,
) -> Option<Candidate<'a>> {
    let fit = wanted.fit(task, profile)?;
    if (task.private && !fit.is_exact) || (fit.is_narrower && wanted.is_risky() && fit.spare_words.is_empty()) {
        return None;
    }
    // The team's only `test-api` may be its tests, but Django's `compilemessages` is no build.
    if fit.is_narrower && (task.is_standard || task.is_documented()) && wanted.clause.things().next().is_none() {
        return None;
    }
    // Compose starts a database or the like detached, and that is not "the app".
    let starts_backing_services = task.runner == "compose" && task.argv.iter().any(|word| word == "-d");
    let names_them = wanted.clause.things().next().is_some()
        || wanted
            .clause
            .tokens
            .iter()
            .any(|token| token.is("services everything all"));
    if starts_backing_services && !names_them && !fit.is_exact {
        return None;
    }
    let is_named_by_id = task.id != task.name && wanted.clause.tokens.iter().any(|token| token.text == task.id);
    let folders_up = folders_up(here, &task.dir);
    let is_far = folders_up.is_none() && !fit.names_place && !is_named_by_id;
    let is_aside = task.dir.split('/').any(|folder| is_listed(folder, SIDE_FOLDERS));
    if is_far && is_aside && !fit.is_exact && wanted.clause.things().next().is_none() {
        return None;
    }

    if is_far && fit.cost > MAX_FIT_IF_FAR {
        return None;
    }

    let mut cost = fit.cost;
    cost += match folders_up {
        _ if is_named_by_id => 0,
        _ if fit.names_place => place_cost(wanted.clause, task),
        Some(count) => PER_FOLDER_UP * count.min(MAX_FOLDERS_UP) as i32,
        None => FAR,
    };
    // A script that no doc and no CI step names may be a leftover, unless it is named like `bin/dev`.
    let is_entry_point = task.name.contains('/') && !task.name.contains('.');
    if task.runner == "script" && !is_entry_point && !fit.is_exact && catalog.mentions_of(task).is_empty() {
        cost += UNMENTIONED_SCRIPT;
    }
    if task.declared.is_some() {
        cost += DECLARED;
    } else if task.is_documented() {
        cost += DOCUMENTED;
    } else if task.is_standard {
        cost += STANDARD;
    }
    Some(Candidate {
        arguments: arguments::fill(task, wanted.clause, &fit)?,
        task,
        profile,
        fit,
        cost,
        is_far,
    })
}

/// How far `dir` is above `here`, or `None` if it is elsewhere.
fn folders_up(here: &str, dir: &str) -> Option<usize> {
    let below = if dir == "." {
        Path::new(here)
    } else {
        Path::new(here).strip_prefix(dir).ok()?
    };
    Some(below.iter().filter(|name| *name != ".").count())
}

/// "Web" spells the folder `web`, and only a part of `admin-web`. "Admin-web" spells that one, and only holds `web`.
fn place_cost(clause: &Clause, task: &Task) -> i32 {
    let folder = task.dir.rsplit('/').next().unwrap_or_default();
    let is_typed = |token: &Token| token.text == folder || token.text == task.package;
    if clause.tokens.iter().any(|token| token.is_compound() && is_typed(token)) {
        return EXACT_PLACE;
    }
    let is_said = vocabulary::concepts(folder).iter().all(|concept| clause.has(concept));
    if is_said || clause.tokens.iter().any(is_typed) {
        0
    } else {
        INEXACT_PLACE
    }
}

/// The candidates that are as good as the first. Tasks that each do a part of the job are equal, whatever their cost.
pub fn front_runners<'c, 'a>(candidates: &[&'c Candidate<'a>]) -> Vec<&'c Candidate<'a>> {
    let Some(best) = candidates.first() else {
        return Vec::new();
    };
    let is_level = |other: &Candidate| {
        let are_parts = best.fit.is_narrower
            && other.fit.is_narrower
            && other.task.declared.is_some() == best.task.declared.is_some();
        // `int-test-ui` is a variant of `int-test`, and not another part.
        let is_variant =
            other.cost > best.cost && best.profile.name.iter().all(|word| other.profile.name.contains(word));
        let are_parts = are_parts && !is_variant;
        let are_elsewhere = best.is_far && other.is_far && other.task.dir != best.task.dir;
        other.cost == best.cost || are_parts || (are_elsewhere && other.cost <= best.cost + MARGIN_BETWEEN_PROJECTS)
    };
    candidates.iter().copied().filter(|other| is_level(other)).collect()
}

/// The one task that leads, or `None` for a real tie. `candidates` are in order of cost.
pub fn leader<'c, 'a>(catalog: &Catalog, candidates: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    let mut level = front_runners(candidates);
    // A solution in `src` builds all the projects below it.
    let holds_all = |outer: &&Candidate| {
        level
            .iter()
            .all(|other| Path::new(&other.task.dir).starts_with(&outer.task.dir))
    };
    if let Some(outer) = level
        .iter()
        .copied()
        .find(holds_all)
        .filter(|outer| outer.is_far && outer.cost == level[0].cost)
    {
        level.retain(|other| other.task.dir == outer.task.dir);
    }
    let best = *level.first()?;
    if !level.iter().all(|other| other.does_same_job_as(best)) {
        return None;
    }
    // `publish` and `release` may well do different things, and neither can be taken back.
    if level
        .iter()
        .any(|other| other.profile.name != best.profile.name && other.ships() && is_outward(catalog, other.task))
    {
        return None;
    }
    let tasks: Vec<&Task> = level.iter().map(|candidate| candidate.task).collect();
    if level.len() > 1 {
        level.sort_by_cached_key(|candidate| Reverse(Precedence::of(catalog, candidate.task, &tasks)));
    }
    Some(level[0])
}

impl<'a> Candidate<'a> {
    pub fn invocation(&self) -> Invocation<'a> {
        Invocation {
            task: self.task,
            args: self.arguments.args.clone(),
        }
    }

    /// Whether the task may put something where other people see it.
    pub fn ships(&self) -> bool {
        self.task.declared.is_some() || SHIPPING_ACTIONS.split(' ').any(|action| self.profile.does(action))
    }

    pub fn is_one_service(&self) -> bool {
        is_service(self.task)
    }

    /// Whether the two are ways to do one thing, such as `make test` and `npm test`, or `web:test` and `test:web`.
    fn does_same_job_as(&self, other: &Self) -> bool {
        let is_one_place = self.task.dir == other.task.dir || self.fit.names_place != other.fit.names_place;
        let is_one_scope = !(self.fit.is_narrower || other.fit.is_narrower) || self.profile.name == other.profile.name;
        is_one_place && is_one_scope
    }
}

/// Chooses among tasks that do the same job. Fields are compared from first to last, and greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Precedence {
    is_declared: bool,
    // Of `test` and `tests`, the one that runs the other is the one that people use.
    runs_a_rival: bool,
    // `test` goes before `jasmine`.
    is_named_for_job: bool,
    is_the_teams: bool,
    is_in_docs: bool,
    is_in_ci: bool,
    has_runner: bool,
    is_default: bool,
    short_name: Reverse<usize>,
}

impl Precedence {
    fn of(catalog: &Catalog, task: &Task, rivals: &[&Task]) -> Self {
        let mentions = catalog.mentions_of(task);
        let name = vocabulary::concepts(task.base_name());
        Self {
            is_declared: task.declared.is_some(),
            runs_a_rival: rivals.iter().any(|rival| runs(task, rival)),
            is_named_for_job: !name
                .iter()
                .filter_map(|word| vocabulary::entry(word))
                .any(|entry| !entry.implies.is_empty()),
            is_the_teams: !task.is_standard && !task.is_documented(),
            is_in_docs: mentions.iter().any(|mention| !mention.is_ci),
            is_in_ci: mentions.iter().any(|mention| mention.is_ci),
            has_runner: task.runner != "script",
            is_default: task.is_default || (task.runner == "compose" && task.name == "up"),
            short_name: Reverse(name.len()),
        }
    }
}

/// Whether the task starts one service of a Compose file.
pub fn is_service(task: &Task) -> bool {
    task.runner == "compose" && task.name != "up" && task.argv.iter().any(|word| word == "up")
}

pub fn runs(outer: &Task, inner: &Task) -> bool {
    if outer.dir != inner.dir || outer.id == inner.id {
        return false;
    }
    if outer.runner == inner.runner {
        outer.calls.contains(&inner.name)
    } else {
        !outer.is_standard && outer.body.contains(&format!("{} ", inner.runner))
    }
}

/// Whether a wrong run of the task would reach beyond the working copy.
pub fn is_outward(catalog: &Catalog, task: &Task) -> bool {
    match &task.declared {
        Some(declared) => declared.access == Access::Write,
        None => {
            let inherited = catalog.inherited(task, &task.argv);
            catalog.external_effects_reason(task).is_some()
                || inherited.is_ok_and(|inherited| inherited.asks_like.is_some())
        }
    }
}
