//! Starts a script inside its project's environment, where the packages and tools that it uses are installed.

use crate::shell::scan;
use crate::tasks::discover::environment::PYTHON_TOOLS;
use crate::tasks::discover::python::{manager, python_argv};
use crate::tasks::discover::ruby::gem_argv;
use crate::tasks::discover::source::Source;
use crate::tasks::is_in;

/// The words to put before the script's path, or `None` if it runs as it is. `interpreter` is its shebang's words.
pub fn launcher(project: &Source, interpreter: &[String], body: &str) -> Option<Vec<String>> {
    let (program, options) = interpreter.split_first()?;
    let program = program.rsplit('/').next().unwrap_or(program);
    let words = match program {
        "python" | "python3" => python_launcher(project, body)?,
        "ruby" => ruby_launcher(project, body)?,
        "sh" | "bash" | "zsh" if needs_python_tools(project, body) => {
            [manager(project)?, "run", program].map(str::to_owned).to_vec()
        }
        _ => return None,
    };
    Some([&words[..], options].concat())
}

fn python_launcher(project: &Source, body: &str) -> Option<Vec<String>> {
    // uv installs the dependencies that a script lists for itself only when it is given the script directly.
    if manager(project) == Some("uv") && body.contains("# /// script") {
        return Some(vec!["uv".to_owned(), "run".to_owned()]);
    }
    Some(python_argv(project)).filter(|argv| *argv != ["python3"])
}

fn ruby_launcher(project: &Source, body: &str) -> Option<Vec<String>> {
    // Such a script loads the bundle by itself, or is the one that installs it.
    let knows_bundler = ["bundle", "config/boot", "config/environment", "bin/rails"]
        .iter()
        .any(|marker| body.contains(marker));
    if knows_bundler {
        return None;
    }
    Some(gem_argv(project, "ruby")).filter(|argv| *argv != ["ruby"])
}

/// Whether the script calls a Python tool, itself or through another script of the project.
fn needs_python_tools(project: &Source, body: &str) -> bool {
    let is_script_that_does = |program: &str| program.contains('/') && calls_python_tool(&project.text_of(program));
    manager(project).is_some() && (calls_python_tool(body) || programs_in(body).any(is_script_that_does))
}

fn calls_python_tool(body: &str) -> bool {
    // A script that makes or enters an environment, or a container, needs no other.
    let has_own_environment = [
        "bin/activate",
        "-m venv",
        "uv sync",
        "poetry install",
        "docker compose",
        "docker-compose",
    ]
    .iter()
    .any(|marker| body.contains(marker));
    !has_own_environment && programs_in(body).any(|program| is_in(PYTHON_TOOLS, program))
}

/// The first word of each command, or the script that a shell is given.
fn programs_in(body: &str) -> impl Iterator<Item = &str> {
    let code = body.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(scan::commands).filter_map(|command| {
        let mut words = command.split_whitespace();
        words.find(|word| !word.contains('=') && !is_in("exec time if then do sh bash", word))
    })
}
