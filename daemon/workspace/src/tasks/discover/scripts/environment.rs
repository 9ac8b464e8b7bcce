//! Starts a script inside its project's environment, where the packages and tools that it uses are installed.

use crate::shell::scan;
use crate::tasks::discover::python::{manager, python_argv};
use crate::tasks::discover::ruby::gem_argv;
use crate::tasks::discover::source::Source;

/// Programs that a shell script can only expect to find in a Python project's environment.
const PYTHON_TOOLS: &str = "python python3 pytest coverage ruff black isort flake8 pylint mypy pyright ty alembic \
    django-admin flask fastapi uvicorn gunicorn celery mkdocs sphinx-build";

/// The words to put before the script's path, or `None` if it runs as it is. `interpreter` is its shebang's words.
pub fn launcher(project: &Source, interpreter: &[String], body: &str) -> Option<Vec<String>> {
    let (program, options) = interpreter.split_first()?;
    let program = program.rsplit('/').next().unwrap_or(program);
    let words = match program {
        "python" | "python3" => python_launcher(project, body)?,
        "ruby" => ruby_launcher(project, body)?,
        "sh" | "bash" | "zsh" if calls_python_tool(body) => {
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
    let knows_bundler = ["bundle", "config/boot", "config/environment"]
        .iter()
        .any(|marker| body.contains(marker));
    if knows_bundler {
        return None;
    }
    Some(gem_argv(project, "ruby")).filter(|argv| *argv != ["ruby"])
}

fn calls_python_tool(body: &str) -> bool {
    // A script that makes or enters an environment needs no other.
    if ["bin/activate", "-m venv", "uv sync", "poetry install"]
        .iter()
        .any(|marker| body.contains(marker))
    {
        return false;
    }
    let code = body.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(scan::commands).any(|command| {
        let mut words = command.split_whitespace();
        let program = words.find(|word| !word.contains('=') && !["exec", "time", "if", "then", "do"].contains(word));
        PYTHON_TOOLS.split_whitespace().any(|tool| Some(tool) == program)
    })
}
