//! nox sessions, found by their decorators. The file is Python, so it is only read, never imported.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{LineIndex, pattern};
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task, dedup_by_name};
use crate::shell;

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "noxfile.py",
    read,
};

/// A function with a `@session` or `@nox.session` decorator. Its body may start on the line of its `def`.
static SESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^(?<decorators>@(?:\w+\.)?session\b(?s:.*?))",
        r"^(?:async )?def (?<function>\w+)\((?s:.*?)\)(?:\s*->[^:]*)?:[ \t]*(?:#.*)?\n?",
        r"(?<body>.*\n?(?:(?:[ \t].*)?\n|[ \t].*\z)*)",
    ))
});
static DECORATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\w+\.)?session\b"));
static NAME_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bname\s*=\s*["']([^"']+)"#));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let lines = LineIndex::new(&text);
    let mut program = tool_argv(source, "nox", "nox");
    program.push("-s".to_owned());

    let mut tasks = Vec::new();
    for session in SESSION.captures_iter(&text) {
        let Some(function) = session.name("function") else {
            continue;
        };
        let body = &session["body"];
        for (position, name) in session_names(&session["decorators"], function.as_str()).enumerate() {
            tasks.push(Task {
                description: docstring_summary(body).map(str::to_owned),
                body: body.to_owned(),
                expanded: commands_run(body),
                separates_args: true,
                yields_id: position > 0,
                ..source.task("nox", &program, name, lines.line_at(function.start()))
            });
        }
    }
    // As in Python, the last definition of a name wins.
    Ok(dedup_by_name(tasks, |_, _| true))
}

/// Each session decorator of a function makes a session.
fn session_names<'a>(decorators: &'a str, function: &'a str) -> impl Iterator<Item = &'a str> {
    let each = decorators.trim_start_matches('@').split("\n@");
    each.filter(|decorator| DECORATOR.is_match(decorator))
        .map(move |decorator| {
            let name = NAME_ARGUMENT.captures(decorator).and_then(|found| found.get(1));
            name.map_or(function, |name| name.as_str())
        })
}

fn docstring_summary(body: &str) -> Option<&str> {
    const QUOTES: &str = "\"\"\"";
    let docstring = body.trim_start().strip_prefix(QUOTES)?.split(QUOTES).next()?;
    docstring.trim().lines().next()
}

/// One line for each call such as `session.run("pytest", "-q")`, with the command that it runs.
fn commands_run(body: &str) -> String {
    let mut commands = String::new();
    for call in body.split("session.run(").skip(1) {
        let arguments = call.split(')').next().unwrap_or_default();
        let words: Vec<&str> = shell::scan::quoted_strings(arguments).collect();
        commands += &words.join(" ");
        commands.push('\n');
    }
    commands
}
