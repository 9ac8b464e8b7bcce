//! Honours "don't", "without" and "skip". A forbidden action must not be seen in the task, and a forbidden thing
//! must be seen to be left out.

use std::collections::HashSet;

use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::tasks::{Catalog, Task};
use devhelp_workspace::words::words;

use super::fit::SHIPPING_ACTIONS;
use super::matching::Candidate;
use super::order::{Clause, Word, is_listed};
use super::tool_flags;

const CHANGING_ACTIONS: &str = "format migrate seed update create";
const THE_REST: &str = "all whole entire everything every rest other others else";

/// Whether the task keeps to every prohibition, perhaps with an option that this adds.
pub fn honour(catalog: &Catalog, candidate: &mut Candidate, prohibitions: &[Clause]) -> bool {
    prohibitions
        .iter()
        .all(|prohibition| honour_one(catalog, candidate, prohibition))
}

/// Whether running only the test, file or package that `clause` names keeps to the prohibitions.
pub fn allow_selection(clause: &Clause, prohibitions: &[Clause]) -> bool {
    let only_checks = clause
        .actions()
        .all(|word| is_listed(&word.concept, "test lint typecheck"));
    prohibitions.iter().all(|prohibition| {
        // As in "not the whole suite" and "not the others".
        let forbids_the_rest = prohibition.tokens.iter().any(|token| token.is(THE_REST));
        let forbids_other_work =
            prohibition.actions().next().is_some() && prohibition.actions().all(|word| !clause.has(&word.concept));
        forbids_the_rest || (forbids_other_work && only_checks)
    })
}

fn honour_one(catalog: &Catalog, candidate: &mut Candidate, prohibition: &Clause) -> bool {
    let profile = candidate.profile;
    let forbidden: Vec<&str> = prohibition
        .words
        .iter()
        .filter(|word| word.kind != Kind::Optional)
        .map(|word| word.concept.as_str())
        .collect();
    // "Don't run it" forbids whatever it is, and "not the whole app" only more than was asked.
    if forbidden.is_empty() {
        let is_part = candidate.is_one_service() || candidate.fit.names_place;
        let forbids_the_rest = prohibition
            .tokens
            .iter()
            .any(|token| token.is(THE_REST) || token.is("app"));
        let only_builds =
            (profile.does("build") || profile.does("image")) && !profile.does("serve") && !profile.does("run");
        return (is_part && forbids_the_rest) || (only_builds && prohibition.has("run"));
    }
    // "Build without cache" is what `build-no-cache` does.
    let is_named_without = profile.name.iter().any(|word| is_listed(word, "no without skip"));
    if is_named_without
        && forbidden
            .iter()
            .all(|concept| profile.name.iter().any(|own| own == concept))
    {
        return true;
    }
    if forbidden == ["test"]
        && !profile.name.iter().any(|own| own == "test")
        && let Some(flags) = tool_flags::to_skip_tests(candidate.task)
    {
        candidate.arguments.args.extend(flags.split(' ').map(str::to_owned));
        return true;
    }

    let parts = parts_of(catalog, candidate.task);
    let only_checks = candidate.fit.flags.iter().any(|flag| tool_flags::only_checks(flag));
    let is_done = |action: &Word| {
        parts
            .iter()
            .any(|(task, profile)| does(task, profile, &action.concept, only_checks))
    };
    if prohibition.actions().next().is_some() && !prohibition.actions().any(is_done) {
        return true;
    }
    let is_left_out = |thing: &Word| {
        !parts.iter().any(|(_, profile)| profile.does(&thing.concept)) && leaves_out(candidate, &thing.concept)
    };
    prohibition.things().next().is_some() && prohibition.things().all(is_left_out)
}

/// The task, and all that it calls or needs.
fn parts_of<'a>(catalog: &'a Catalog, task: &'a Task) -> Vec<(&'a Task, &'a Profile)> {
    let mut ids = HashSet::from([task.id.as_str()]);
    let mut pending = vec![task];
    while let Some(next) = pending.pop() {
        let mut others = catalog.task_and_callees(next);
        others.extend(catalog.needed_by(next));
        for id in next.declared.iter().flat_map(|declared| &declared.needs) {
            others.extend(catalog.find(id, ".").ok());
        }
        for other in others {
            if ids.insert(&other.id) {
                pending.push(other);
            }
        }
    }
    let all = catalog.tasks.iter().zip(&catalog.profiles().of_tasks);
    all.filter(|(task, _)| ids.contains(task.id.as_str())).collect()
}

fn does(task: &Task, profile: &Profile, action: &str, only_checks: bool) -> bool {
    let does_any = |actions: &str| actions.split(' ').any(|action| profile.does(action));
    let is_check = only_checks || profile.does("check");
    match action {
        "fix" => does_any("fix clean remove reset") || (does_any(CHANGING_ACTIONS) && !is_check),
        "remove" | "clean" => {
            does_any("remove clean reset") || words(task.code()).iter().any(|word| is_listed(word, "rm rimraf"))
        }
        "deploy" | "release" | "publish" | "push" => does_any(SHIPPING_ACTIONS),
        _ => profile.does(action),
    }
}

/// Whether the task can be seen to leave out a thing. That its commands do not name the thing is too little.
fn leaves_out(candidate: &Candidate, thing: &str) -> bool {
    let profile = candidate.profile;
    let has = |concepts: &[String], concept: &str| concepts.iter().any(|own| own == concept);
    if has(&profile.place, thing) || has(&profile.hinted_place, thing) {
        return false;
    }
    let is_unit_only = has(&profile.name, "unit");
    let is_named_for = |parts: &str| candidate.is_one_service() || profile.name.iter().any(|own| is_listed(own, parts));
    match thing {
        "docker" | "compose" => true,
        // A browser's tests have a command of their own, and an integration test may be in any suite.
        "e2e" => is_unit_only || has(&profile.runs, "test"),
        "integration" => is_unit_only,
        "frontend" | "react" | "vue" | "angular" | "svelte" => {
            candidate.fit.names_place || is_named_for("server api backend")
        }
        "backend" | "api" => candidate.fit.names_place || is_named_for("client web frontend"),
        // A tool that runs is named in the commands.
        _ if vocabulary::entry(thing).is_some_and(|entry| !entry.implies.is_empty()) => true,
        _ => candidate.is_one_service(),
    }
}
