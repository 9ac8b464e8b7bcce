//! Finds the tasks that fit an order.
//!
//! Only words can make a match clear. Similarity in meaning rates a near miss just as highly, so it only suggests.

mod leader;
mod readings;

use std::collections::HashSet;
use std::path::Path;

use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary;
use devhelp_workspace::tasks::{Access, Catalog, Task};

pub use self::leader::{front_runners, leader};
use self::readings::{by_only_task_of_tool, paraphrases, readings};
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

const LOGGED_CANDIDATES: usize = 6;

/// The tasks in these folders run only when the order names the folder.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos fixture fixtures testdata template templates \
    vendor third_party third-party doc docs benchmark benchmarks bench fuzz fuzzing playground test tests tools scripts";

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
    if found.is_empty()
        && let Some(reading) = by_only_task_of_tool(catalog, clause)
    {
        add_candidates(&mut found, catalog, &reading, here);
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

fn candidate<'a>(
    catalog: &Catalog,
    wanted: &Wanted,
    task: &'a Task,
    profile: &'a Profile,
    here: &str,
) -> Option<Candidate<'a>> {
    let fit = wanted.fit(task, profile)?;
    if is_ruled_out(wanted, task, &fit) {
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

fn is_ruled_out(wanted: &Wanted, task: &Task, fit: &Fit) -> bool {
    let clause = wanted.clause;
    if fit.is_exact {
        return false;
    }
    if task.private || (fit.is_narrower && wanted.is_risky() && fit.spare_words.is_empty()) {
        return true;
    }
    if clause.things().next().is_some() {
        return false;
    }
    // The team's only `test-api` may be its tests, but Django's `compilemessages` is no build.
    let is_other_job = fit.is_narrower && (task.is_standard || task.is_documented());
    // Compose starts a database or the like detached, and that is not "the app".
    let starts_backing_services = task.runner == "compose" && task.argv.iter().any(|word| word == "-d");
    is_other_job || (starts_backing_services && !clause.tokens.iter().any(|token| token.is("services everything all")))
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
