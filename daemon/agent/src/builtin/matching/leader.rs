//! Decides whether one of the tasks that fit clearly leads.

use std::cmp::Reverse;
use std::path::Path;

use devhelp_workspace::tasks::{Catalog, Task, vocabulary};

use super::{Candidate, is_outward, runs};

/// Of tasks in different projects, none of them named, one must lead by more than this.
const MARGIN_BETWEEN_PROJECTS: i32 = 3;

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

impl Candidate<'_> {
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
