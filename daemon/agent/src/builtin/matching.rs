//! Decides whether a request clearly means one task, and with which arguments.
//!
//! Only keywords can make a match clear. Nearness in meaning finds near misses just as well, so it only ever offers.

use devhelp_workspace::tasks::{Catalog, Ranked, Task};
use devhelp_workspace::words::{terms, words};

/// A task, with its arguments as far as the request gives them.
pub struct Choice<'a> {
    pub task: &'a Task,
    pub args: Vec<String>,
}

pub fn clear_match<'a>(catalog: &'a Catalog, request: &str, here: &str) -> Option<Choice<'a>> {
    let ranked = catalog.rank(request, here);
    let by_description = terms(request).len() > 1;
    let fits = |ranked: &&Ranked| {
        let takes_the_rest = || {
            ranked.name_share == 1.0
                && ranked.task.declared.is_some()
                && arguments(ranked.task, request).is_some_and(|filled| filled.unused == 0)
        };
        (ranked.explains_request && (ranked.name_share > 0.0 || (by_description && !ranked.task.is_standard)))
            || takes_the_rest()
    };
    let mut fitting: Vec<&Ranked> = ranked.iter().filter(fits).collect();
    // `clean-all` does more than "clean" asks for, and is what "clean everything" means.
    let is_sweeping = |fit: &&Ranked| says_all(&fit.task.name) && fit.name_share == 1.0;
    let wants_sweeping = says_all(request) && fitting.iter().any(is_sweeping);
    fitting.retain(|fit| {
        if wants_sweeping {
            is_sweeping(fit)
        } else {
            says_all(request) || !says_all(&fit.task.name)
        }
    });
    // Where the team has its own way to run a command, the bare command is clear only if it also ranks first.
    fitting.retain(|fit| !fit.task.is_wrapped || std::ptr::eq(*fit, &ranked[0]));
    let best = fitting.iter().map(|ranked| standing(ranked, here)).max();
    let task = match fitting
        .into_iter()
        .filter(|ranked| Some(standing(ranked, here)) == best)
        .collect::<Vec<_>>()[..]
    {
        [only] => only.task,
        // Of `test` and `tests`, the one that runs the other is the one that people use.
        [a, b] | [b, a] if a.name_share == 1.0 && a.task.dir == b.task.dir && runs(a.task, b.task) => a.task,
        _ => return None,
    };
    Some(Choice {
        task,
        args: arguments(task, request)?.args,
    })
}

fn says_all(text: &str) -> bool {
    words(text).iter().any(|word| word == "all" || word == "everything")
}

fn runs(outer: &Task, inner: &Task) -> bool {
    (outer.runner == inner.runner && outer.calls.contains(&inner.name))
        || (outer.runner != inner.runner && outer.body.contains(&format!("{} ", inner.runner)))
}

/// Among tasks that fit, one is clear only if it stands alone at the top of this order.
fn standing(ranked: &Ranked, here: &str) -> impl Ord + use<> {
    let (task, is_named) = (ranked.task, ranked.name_share == 1.0);
    let is_here = task.dir == here && here != ".";
    // A runner's task usually wraps the script, or the tool's own command, of the same name.
    let if_named = (
        terms(task.telling_name()).len(),
        is_here,
        task.declared.is_some(),
        !task.is_standard,
        task.runner != "script",
    );
    (is_named, ranked.is_at_hand, is_named.then_some(if_named))
}

impl<'a> Choice<'a> {
    /// For a task that is only offered: with the arguments that the request names beyond doubt.
    pub fn offered(task: &'a Task, request: &str) -> Self {
        let args = arguments(task, request).map(|filled| filled.args).unwrap_or_default();
        let are_choices = task
            .params
            .iter()
            .take(args.len())
            .all(|param| !param.choices.is_empty());
        Self {
            task,
            args: if are_choices { args } else { Vec::new() },
        }
    }

    pub fn missing_parameter(&self) -> Option<&'a devhelp_workspace::tasks::Param> {
        self.task
            .params
            .iter()
            .skip(self.args.len())
            .find(|param| param.default.is_none() || !param.choices.is_empty())
    }
}

struct Filled {
    args: Vec<String>,
    /// How many of the request's words are neither the task's nor an argument.
    unused: usize,
}

/// Fills parameters up to the first that the request leaves in doubt.
/// `None` when the request names more choices than the task can take.
fn arguments(task: &Task, request: &str) -> Option<Filled> {
    let said = terms(request);
    let params = || task.params.iter().filter(|_| task.declared.is_some());
    let own_words = params()
        .flat_map(|param| param.choices.iter().chain([&param.name]))
        .map(String::as_str);
    let own_terms: Vec<String> = own_words.chain([&task.name, task.gist().0]).flat_map(terms).collect();
    let tokens: Vec<&str> = request
        .split_whitespace()
        .map(|token| {
            token
                .trim_matches(['"', '\'', '`', ',', '?', '!'])
                .trim_end_matches('.')
        })
        .collect();
    let is_spare = |token: &&str| {
        terms(token)
            .iter()
            .any(|term| !own_terms.contains(term) && term != "run" && term != "all")
    };
    // A word before the name is likelier a verb, as in "stop logs". Keywords cannot tell which of two free values is which.
    let name = terms(&task.name);
    let values_start = tokens
        .iter()
        .position(|token| ["for", "of"].contains(token) || terms(token).iter().any(|term| name.contains(term)))
        .filter(|_| params().filter(|param| param.choices.is_empty()).count() == 1);
    let (before, after) = tokens.split_at(values_start.unwrap_or(tokens.len()));
    let mut spare: Vec<&str> = after.iter().copied().filter(is_spare).collect();
    let misplaced = before.iter().copied().filter(is_spare).count();
    let mut first_default = None;
    let mut args = Vec::new();
    for param in params() {
        let is_said = |choice: &&String| {
            let choice = terms(choice);
            !choice.is_empty() && said.windows(choice.len()).any(|words| words == choice)
        };
        let named: Vec<&str> = param.choices.iter().filter(is_said).map(String::as_str).collect();
        let mut values: Vec<&str> = named
            .iter()
            .copied()
            .filter(|choice| !named.iter().any(|other| other != choice && other.contains(choice)))
            .collect();
        if param.choices.is_empty() {
            values.extend(
                spare
                    .iter()
                    .position(|token| param.check(token).is_ok())
                    .map(|position| spare.remove(position)),
            );
        }
        match (&values[..], &param.default) {
            ([value], _) => args.push(value.to_string()),
            ([], Some(default)) => {
                first_default = first_default.or((!param.choices.is_empty()).then_some(args.len()));
                args.push(default.clone());
            }
            ([], None) => break,
            _ => return None,
        }
    }
    let unused = misplaced + spare.len();
    // "To production" and "all services" may be meant in place of a default.
    if unused > 0 || says_all(request) {
        args.truncate(first_default.unwrap_or(args.len()));
    }
    Some(Filled { args, unused })
}
