//! nox sessions, found by their decorators. The file is Python, so it is only read, never imported.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::LineIndex;
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task, dedup_by_name};
use crate::shell;

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "noxfile.py",
    read,
};

/// A function with a `@session` or `@nox.session` decorator.
static SESSION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)^@(?:\w+\.)?session\b(?<decorators>(?s:.*?))",
        r"^(?:async )?def (?<function>\w+)\((?s:.*?):[ \t]*(?:#.*)?\n",
        r"(?<body>(?:(?:[ \t].*)?\n|[ \t].*\z)*)",
    );
    Regex::new(pattern).expect("the pattern is valid")
});
static NAME_ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\bname\s*=\s*["']([^"']+)"#).expect("the pattern is valid"));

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
        let name_argument = NAME_ARGUMENT
            .captures(&session["decorators"])
            .and_then(|found| found.get(1));
        let name = name_argument.unwrap_or(function).as_str();
        let body = &session["body"];
        tasks.push(Task {
            description: docstring_summary(body).map(str::to_owned),
            body: body.to_owned(),
            expanded: commands_run(body),
            separates_args: true,
            ..source.task("nox", &program, name, lines.line_at(function.start()))
        });
    }
    // As in Python, the last definition of a name wins.
    Ok(dedup_by_name(tasks, |_, _| true))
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
