//! Decides whether a request clearly means one task.
//!
//! Only keywords can make a match clear. Similarity in meaning rates a near miss just as highly, so it only suggests.

use devhelp_workspace::tasks::{Catalog, Ranked, Task};
use devhelp_workspace::words::terms;

use super::arguments::{self, says_all};
use super::invocation::Invocation;

/// Orders the tasks that fit a request. Fields are compared from first to last, and greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Precedence {
    is_fully_named: bool,
    is_nearby: bool,
    /// Only tasks that the request names in full are told apart any further.
    tie_break: Option<TieBreak>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TieBreak {
    name_term_count: usize,
    is_in_current_subdir: bool,
    is_declared: bool,
    // A runner's task usually wraps the tool's standard command, or the script, of the same name.
    is_custom: bool,
    has_runner: bool,
}

pub fn clear_match<'a>(catalog: &'a Catalog, request: &str, here: &str) -> Option<Invocation<'a>> {
    let ranked = catalog.rank(request, here);
    let mut candidates: Vec<&Ranked> = ranked.iter().filter(|candidate| fits(candidate, request)).collect();

    // `clean-all` does more than "clean" asks for, and is what "clean everything" means.
    if !says_all(request) {
        candidates.retain(|candidate| !says_all(&candidate.task.name));
    } else if candidates.iter().any(|candidate| is_named_all_variant(candidate)) {
        candidates.retain(|candidate| is_named_all_variant(candidate));
    }
    // Where the team has its own way to run a command, the bare command is clear only if it also ranks first.
    candidates.retain(|candidate| !candidate.task.is_wrapped || std::ptr::eq(*candidate, &ranked[0]));

    let best = candidates.iter().map(|candidate| precedence(candidate, here)).max()?;
    candidates.retain(|candidate| precedence(candidate, here) == best);
    let task = match candidates[..] {
        [only] => only.task,
        // Of `test` and `tests`, the one that runs the other is the one that people use.
        [outer, inner] | [inner, outer] if is_fully_named(outer) && wraps(outer.task, inner.task) => outer.task,
        _ => return None,
    };

    let args = arguments::fill(task, request)?.args;
    Some(Invocation { task, args })
}

/// Whether the task accounts for the whole request, with its name, its description or its arguments.
fn fits(candidate: &Ranked, request: &str) -> bool {
    let task = candidate.task;
    if candidate.explains_request {
        let is_partly_named = candidate.name_share > 0.0;
        // One word is too little to match by description alone.
        if is_partly_named || (!task.is_standard && terms(request).len() > 1) {
            return true;
        }
    }
    is_fully_named(candidate)
        && task.declared.is_some()
        && arguments::fill(task, request).is_some_and(|filled| filled.unused_words == 0)
}

fn is_fully_named(candidate: &Ranked) -> bool {
    candidate.name_share == 1.0
}

fn is_named_all_variant(candidate: &Ranked) -> bool {
    is_fully_named(candidate) && says_all(&candidate.task.name)
}

fn wraps(outer: &Task, inner: &Task) -> bool {
    if outer.dir != inner.dir {
        return false;
    }
    if outer.runner == inner.runner {
        outer.calls.contains(&inner.name)
    } else {
        outer.body.contains(&format!("{} ", inner.runner))
    }
}

fn precedence(candidate: &Ranked, here: &str) -> Precedence {
    let task = candidate.task;
    let is_fully_named = is_fully_named(candidate);
    let tie_break = TieBreak {
        name_term_count: terms(task.base_name()).len(),
        is_in_current_subdir: task.dir == here && here != ".",
        is_declared: task.declared.is_some(),
        is_custom: !task.is_standard,
        has_runner: task.runner != "script",
    };
    Precedence {
        is_fully_named,
        is_nearby: candidate.is_nearby,
        tie_break: is_fully_named.then_some(tie_break),
    }
}
