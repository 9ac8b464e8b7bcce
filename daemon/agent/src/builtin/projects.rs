//! Orders that no one task carries out, because the repository has several projects and no task for them all.

use std::path::Path;

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::Catalog;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::fit::LANGUAGES;
use super::matching::{Candidate, front_runners, is_outward, leader};
use super::order::{Clause, Word, is_listed};

/// These end by themselves, so they can run for one project after another.
const ACTIONS_FOR_EACH: &str = "install test lint format typecheck build fix";
const MAX_PROJECTS: usize = 4;

/// Whether the word names a part of the repository.
pub fn is_place(env: &RequestEnv, word: &Word) -> bool {
    let is_folder = env.catalog().profiles().places.contains(&word.concept);
    // A folder named `tests` does not make a place of the verb.
    let can_be_place = word.kind == Kind::Thing || word.concept == "docs";
    (is_folder && can_be_place) || is_listed(&word.concept, "frontend backend")
}

/// One task for each project, or `None` if the order is about one.
pub fn one_for_each<'c, 'a>(
    catalog: &Catalog,
    clause: &Clause,
    candidates: &[&'c Candidate<'a>],
) -> Option<Vec<&'c Candidate<'a>>> {
    let best = candidates.first()?;
    let adds_nothing = |thing: &Word| {
        let mut entries = clause.actions().filter_map(|action| vocabulary::entry(&action.concept));
        thing.concept == "dependencies" || entries.any(|entry| entry.context.contains(&thing.concept))
    };
    let is_general = clause.things().all(adds_nothing)
        && clause.actions().all(|word| is_listed(&word.concept, ACTIONS_FOR_EACH))
        && (clause.actions().next().is_some() || clause.has("dependencies"));
    let members = if !is_general || clause.has_settings() {
        return None;
    } else if best.task.installs {
        installers(candidates)
    } else if best.is_far {
        front_runners(candidates)
    } else {
        return None;
    };

    let mut chosen: Vec<&Candidate> = Vec::new();
    for member in &members {
        let is_inside = |other: &&Candidate| {
            let is_above = other.task.dir == "." || Path::new(&member.task.dir).starts_with(&other.task.dir);
            other.task.dir != member.task.dir && is_above && language(other) == language(member)
        };
        if members.iter().any(is_inside) || chosen.iter().any(|other| is_same_project(other, member)) {
            continue;
        }
        if chosen.len() == MAX_PROJECTS {
            return None;
        }
        let mut rivals = members.clone();
        rivals.retain(|other| is_same_project(other, member));
        chosen.push(leader(catalog, &rivals)?);
    }
    // A backend's install can generate what its frontend's needs.
    chosen.sort_by_key(|candidate| (is_js(candidate), &candidate.task.dir));
    let are_confined = chosen.iter().all(|candidate| !is_outward(catalog, candidate.task));
    (chosen.len() > 1 && are_confined).then_some(chosen)
}

/// The plain install tasks here, and those of the top folders if the user is at the top.
fn installers<'c, 'a>(candidates: &[&'c Candidate<'a>]) -> Vec<&'c Candidate<'a>> {
    let best = candidates[0];
    let is_wanted = |candidate: &&Candidate| {
        let is_top_folder = candidate.is_far && !candidate.task.dir.contains('/');
        let is_near = candidate.task.dir == best.task.dir
            || (best.task.dir == "." && is_top_folder)
            || (best.is_far && candidate.is_far);
        candidate.task.installs && !candidate.fit.is_narrower && is_near
    };
    candidates.iter().copied().filter(is_wanted).collect()
}

fn is_same_project(a: &Candidate, b: &Candidate) -> bool {
    a.task.dir == b.task.dir && (!a.task.installs || language(a) == language(b))
}

fn language<'a>(candidate: &Candidate<'a>) -> Option<&'a String> {
    let is_language = |concept: &&String| is_listed(concept, LANGUAGES);
    candidate.profile.runs.iter().find(is_language)
}

fn is_js(candidate: &Candidate) -> bool {
    language(candidate).is_some_and(|language| language == "js")
}
