//! The variables in a Taskfile's templates, such as `{{.ENV}}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::tasks::discover::formats::{entries, list_items, pattern};
use crate::tasks::discover::variables::with_references;

/// Task sets these itself.
const BUILT_IN: &str = "TASK ALIAS MATCH ITEM KEY CHECKSUM TIMESTAMP EXIT_CODE TASKFILE ROOT_DIR ROOT_TASKFILE \
    TASKFILE_DIR TASK_DIR TASK_EXE TASK_VERSION USER_WORKING_DIR";

/// The variables that the user may set for the task `entry`, the required ones first. `globals` is the file's `vars`.
pub fn settable(entry: &Value, globals: &Value) -> Vec<String> {
    let required = list_items(&entry["requires"]["vars"]).iter();
    let mut names: Vec<&str> = required
        .filter_map(|var| var.as_str().or(var["name"].as_str()))
        .collect();
    names.extend(references_in(entry));

    // A task's own value wins over the command line's, unless it is only a default, as in `{{.A | default "b"}}`.
    let is_fixed = |name: &str| {
        let own = entry["vars"].get(name);
        own.is_some_and(|value| !references_in(value).contains(&name))
    };
    let is_built_in = |name: &str| name.starts_with("CLI_") || BUILT_IN.split_whitespace().any(|known| known == name);
    with_references(names, |name| references_in(&globals[name]))
        .into_iter()
        .filter(|name| !is_fixed(name) && !is_built_in(name))
        .map(str::to_owned)
        .collect()
}

/// Fills each `{{.NAME}}` whose variable has a plain value in one of `scopes`, of which the first wins.
pub fn fill(text: &str, scopes: [&Value; 2]) -> String {
    static PLAIN_TEMPLATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*\.(\w+)\s*\}\}"));
    let filled = PLAIN_TEMPLATE.replace_all(text, |found: &Captures| {
        match scopes.iter().find_map(|scope| scope.get(&found[1])) {
            Some(Value::String(value)) if !value.contains(['{', '\n']) => value.clone(),
            Some(Value::Number(number)) => number.to_string(),
            _ => found[0].to_owned(),
        }
    });
    filled.into_owned()
}

/// The variables in the templates of every string in `value`.
fn references_in(value: &Value) -> Vec<&str> {
    static TEMPLATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{.*?\}\}"));
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\s({|]\.([A-Za-z_]\w*)"));

    let Some(text) = value.as_str() else {
        let inner = list_items(value).iter().chain(entries(value).map(|(_, inner)| inner));
        return inner.flat_map(references_in).collect();
    };
    TEMPLATE
        .find_iter(text)
        .flat_map(|template| VARIABLE.captures_iter(template.as_str()))
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect()
}
