//! The tasks in Invoke's `tasks.py`.

use std::sync::LazyLock;

use regex::Regex;

use super::environment::tool_argv;
use crate::tasks::Task;
use crate::tasks::discover::formats::{LineIndex, pattern};
use crate::tasks::discover::source::Source;
use crate::tasks::discover::{Runner, description};

pub const INVOKE: Runner = Runner {
    matches: |_, name| name == "tasks.py",
    read,
};

/// The decorator's arguments, the function's name, and its indented body.
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^@(?:invoke\.)?task\b((?s:.*?))^def (\w+)\((?s:.*?):[ \t]*(?:#.*)?\n((?:[ \t].*\n?|\n)*)")
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bname\s*=\s*["']([\w-]+)"#));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // Celery's modules have this name too, and they are inside packages.
    if source.has_file("__init__.py") {
        return Ok(Vec::new());
    }
    let text = source.text()?;
    // A collection gives its tasks other names, which only running it would show.
    if !(text.contains("from invoke") || text.contains("import invoke")) || text.contains("Collection(") {
        return Ok(Vec::new());
    }
    let program = tool_argv(source, "invoke", "invoke");
    let lines = LineIndex::new(&text);

    let mut tasks = Vec::new();
    for found in TASK.captures_iter(&text) {
        let (_, [options, function, body]) = found.extract();
        let name = NAME
            .captures(options)
            .map_or(function.to_owned(), |name| name[1].to_owned());
        let mentioned = options.split(|c: char| !c.is_alphanumeric() && c != '_');
        tasks.push(Task {
            description: description::of_script(body),
            body: body.to_owned(),
            calls: mentioned.filter(|word| !word.is_empty()).map(task_name).collect(),
            ..source.task(
                "invoke",
                &program,
                &task_name(&name),
                lines.line_at(found.get_match().start()),
            )
        });
    }
    Ok(tasks)
}

/// Invoke turns the underscores inside a name into dashes.
fn task_name(function: &str) -> String {
    if function.starts_with('_') || function.ends_with('_') {
        return function.to_owned();
    }
    function.replace('_', "-")
}
