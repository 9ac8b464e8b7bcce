//! Picks the tasks that go with the user's message.

use devhelp_workspace::tasks::{Catalog, Task};

pub const MAX_TASKS: usize = 12;
/// The best matches are listed whatever else is, since the request is most likely for one of them.
const BEST_MATCHES: usize = 4;
const MAX_WITH_SAME_NAME: usize = 2;
const MAX_FROM_FILE_ELSEWHERE: usize = 2;
/// The usual task names for each kind of check, the most fitting name first.
const CHECK_NAMES: [&[&str]; 4] = [
    &["typecheck", "type-check", "check-types", "types", "check"],
    &["lint", "clippy", "vet"],
    &["test", "tests"],
    &["build"],
];

/// The best matches come first, then the checks that most jobs need, and then a spread of the others.
pub fn render(catalog: &Catalog, prompt: &str, here: &str) -> String {
    let total = catalog.listed().count();
    if total == 0 {
        return "<tasks>This repository defines no tasks.</tasks>".to_owned();
    }

    let ranked = catalog.rank(prompt, here);
    let named = ranked
        .iter()
        .take(BEST_MATCHES)
        .filter(|ranked| ranked.name_share > 0.0);
    let mut chosen: Vec<&Task> = named.map(|ranked| ranked.task).collect();
    let is_nearby = |task: &Task| task.dir == "." || task.dir == here;
    let candidates = ranked.iter().take(1).map(|ranked| ranked.task).chain(checks(catalog));
    let candidates = candidates
        .chain(catalog.listed().filter(|task| task.installs && is_nearby(task)).take(1))
        .chain(ranked.iter().map(|ranked| ranked.task))
        .chain(catalog.listed().filter(|task| is_nearby(task) && !task.is_wrapped))
        .chain(catalog.listed());
    for task in candidates {
        if chosen.len() == MAX_TASKS {
            break;
        }
        let count = |is_alike: &dyn Fn(&Task) -> bool| chosen.iter().filter(|other| is_alike(other)).count();
        let is_one_of_many = count(&|other| other.name == task.name) >= MAX_WITH_SAME_NAME
            || (!is_nearby(task) && count(&|other| other.file == task.file) >= MAX_FROM_FILE_ELSEWHERE);
        if count(&|other| other.id == task.id) == 0 && (total <= MAX_TASKS || !is_one_of_many) {
            chosen.push(task);
        }
    }
    let lines: Vec<String> = chosen.iter().map(|task| catalog.line_for_model(task)).collect();
    format!(
        "<tasks shown=\"{} of {total}\">\n{}\n</tasks>",
        lines.len(),
        lines.join("\n")
    )
}

/// The tasks at the root that verify work. The repository's own task wins over a tool's standard command.
pub fn checks(catalog: &Catalog) -> impl Iterator<Item = &Task> {
    CHECK_NAMES.iter().filter_map(|names| {
        catalog
            .listed()
            .filter(|task| task.dir == "." && names.contains(&task.name.as_str()))
            .min_by_key(|task| (task.is_standard, names.iter().position(|name| *name == task.name)))
    })
}
