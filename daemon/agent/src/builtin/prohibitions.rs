//! Honours "don't", "without" and "skip". A prohibition that cannot be checked rules out every task.

use devhelp_workspace::tasks::vocabulary::Kind;

use super::matching::Candidate;
use super::order::{Clause, Word, is_listed};
use super::tool_flags;

const THE_REST: &str = "all whole entire everything every rest other others else";

/// Whether the task keeps to every prohibition, perhaps with an option that this adds.
pub fn honour(candidate: &mut Candidate, prohibitions: &[Clause]) -> bool {
    prohibitions
        .iter()
        .all(|prohibition| honour_one(candidate, prohibition))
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

fn honour_one(candidate: &mut Candidate, prohibition: &Clause) -> bool {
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

    let rewrites_files = profile.does("format")
        && !profile.does("check")
        && !candidate.fit.flags.iter().any(|flag| tool_flags::only_checks(flag));
    let does = |action: &Word| profile.does(&action.concept) || (action.concept == "fix" && rewrites_files);
    if prohibition.actions().next().is_some() && !prohibition.actions().any(does) {
        return true;
    }
    prohibition.things().next().is_some() && prohibition.things().all(|thing| leaves_out(candidate, &thing.concept))
}

/// Whether the task can be seen to leave out a thing. That its commands do not name the thing is too little.
fn leaves_out(candidate: &Candidate, thing: &str) -> bool {
    let profile = candidate.profile;
    let has = |concepts: &[String], concept: &str| concepts.iter().any(|own| own == concept);
    if profile.does(thing) || has(&profile.place, thing) || has(&profile.hinted_place, thing) {
        return false;
    }
    let is_unit_only = has(&profile.name, "unit");
    match thing {
        "docker" | "compose" => true,
        // A browser's tests have a command of their own, and an integration test may be in any suite.
        "e2e" => is_unit_only || has(&profile.runs, "test"),
        "integration" => is_unit_only,
        "frontend" | "backend" | "api" => candidate.fit.names_place || candidate.is_one_service(),
        _ => candidate.is_one_service(),
    }
}
