//! nox sessions, found by their decorators. The file is Python, so it is only read, never imported.

use std::sync::LazyLock;

use regex::Regex;

use super::python::launcher;
use super::source::{Lines, Source};
use super::{Runner, Task, keep_one_of_each};

pub const RUNNER: Runner = Runner {
    claims: |_, name| name == "noxfile.py",
    read,
};

/// The decorator's arguments and whatever follows it, the function's name, and its indented body.
static SESSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^@(?:\w+\.)?session\b((?s:.*?))^(?:async )?def (\w+)\((?s:.*?):[ \t]*(?:#.*)?\n((?:(?:[ \t].*)?\n|[ \t].*\z)*)").expect("it is valid")
});
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\bname\s*=\s*["']([^"']+)"#).expect("it is valid"));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (text, program) = (source.text()?, launcher(source, "nox", "nox"));
    let (lines, program): (_, Vec<&str>) = (
        Lines::of(&text),
        program.iter().map(String::as_str).chain(["-s"]).collect(),
    );
    let tasks = SESSION.captures_iter(&text).filter_map(|found| {
        let (function, body) = (found.get(2)?, &found[3]);
        let name = NAME
            .captures(&found[1])
            .and_then(|named| named.get(1))
            .unwrap_or(function)
            .as_str()
            .to_owned();
        let docstring = body
            .trim_start()
            .strip_prefix("\"\"\"")
            .and_then(|text| text.split("\"\"\"").next()?.trim().lines().next());
        // `session.run("pytest", "-q")` reads as the command that it runs.
        let runs = body
            .split("session.run(")
            .skip(1)
            .map(|call| call.split(')').next().unwrap_or_default());
        let expanded = runs
            .map(|call| call.split(['"', '\'']).skip(1).step_by(2).collect::<Vec<_>>().join(" ") + "\n")
            .collect();
        let task = source.task("nox", &program, &name, lines.at(function.start()));
        Some(Task {
            description: docstring.map(str::to_owned),
            body: body.to_owned(),
            expanded,
            separates_args: true,
            ..task
        })
    });
    Ok(keep_one_of_each(tasks.collect(), |_, _| true))
}
