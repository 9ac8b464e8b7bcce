//! Honours "don't", "without" and "skip". A prohibition that cannot be checked rules out every task.

use devhelp_workspace::tasks::vocabulary::Kind;

use super::matching::Candidate;
use super::order::{Clause, is_listed};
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
    // "Don't run it" forbids whatever it is.
    if forbidden.is_empty() {
        return false;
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

    let things: Vec<&str> = prohibition.things().map(|word| word.concept.as_str()).collect();
    if things.is_empty() {
        let rewrites_files = profile.does("format") && !profile.does("check");
        return forbidden
            .iter()
            .all(|action| !profile.does(action) && !(*action == "fix" && rewrites_files));
    }
    // A task's commands show whether it uses Docker. Only its name can show that it leaves out some of the tests.
    let is_unit_only = profile.name.iter().any(|own| own == "unit");
    let can_tell =
        |thing: &str| is_listed(thing, "docker compose") || (is_unit_only && is_listed(thing, "e2e integration"));
    things.iter().all(|thing| can_tell(thing) && !profile.does(thing))
}
