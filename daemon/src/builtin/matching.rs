//! Decides whether a request clearly means one task, and with which arguments.

use crate::tasks::{Catalog, Ranked, Task, terms};

const MOST_NEAR: usize = 5;

pub enum Match<'a> {
    /// With its arguments, as far as the request gives them.
    Clear(&'a Task, Vec<String>),
    Near(Vec<&'a Task>),
}

pub fn find<'a>(catalog: &'a Catalog, request: &str, here: &str) -> Match<'a> {
    let ranked = catalog.rank(request, here);
    let by_description = terms(request).len() > 1;
    let fitting: Vec<&Ranked> =
        ranked.iter().filter(|ranked| ranked.explains_request && (ranked.name_share > 0.0 || by_description)).collect();
    let best = fitting.iter().map(|ranked| standing(ranked, here)).max();
    match fitting.iter().filter(|ranked| Some(standing(ranked, here)) == best).collect::<Vec<_>>()[..] {
        [only] => match arguments(only.task, request) {
            Some(args) => Match::Clear(only.task, args),
            None => Match::Near(vec![only.task]),
        },
        // Of `test` and `tests`, the one that runs the other is the one that people use.
        [a, b] | [b, a] if a.name_share == 1.0 && a.task.calls.contains(&b.task.name) && a.task.dir == b.task.dir => {
            Match::Clear(a.task, Vec::new())
        }
        _ => Match::Near(ranked.iter().take(MOST_NEAR).map(|ranked| ranked.task).collect()),
    }
}

/// Among tasks that fit, one is clear only if it stands alone at the top of this order.
fn standing(ranked: &Ranked, here: &str) -> impl Ord + use<> {
    let (task, is_named) = (ranked.task, ranked.name_share == 1.0);
    let is_here = task.dir == here && here != ".";
    // A runner's task usually wraps the script of the same name.
    let if_named = (terms(&task.name).len() * usize::from(task.runner != "script"), is_here, task.declared.is_some());
    (is_named, ranked.is_at_hand, is_named.then_some(if_named))
}

/// Fills parameters from their choices, up to the first that has neither a value nor a default.
/// `None` when the request names more choices than the task can take.
fn arguments(task: &Task, request: &str) -> Option<Vec<String>> {
    let said = terms(request);
    let mut args = Vec::new();
    for param in task.params.iter().filter(|_| task.declared.is_some()) {
        let is_said = |choice: &&String| {
            let choice = terms(choice);
            !choice.is_empty() && said.windows(choice.len()).any(|words| words == choice)
        };
        let named: Vec<&String> = param.choices.iter().filter(is_said).collect();
        let within_another =
            |choice: &String| named.iter().any(|other| *other != choice && other.contains(choice.as_str()));
        match (&named.iter().filter(|choice| !within_another(choice)).collect::<Vec<_>>()[..], &param.default) {
            ([choice], _) => args.push(choice.to_string()),
            ([], Some(default)) => args.push(default.clone()),
            ([], None) => break,
            _ => return None,
        }
    }
    Some(args)
}
