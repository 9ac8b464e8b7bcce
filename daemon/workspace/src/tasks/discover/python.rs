//! pytest, and how a Python project starts its tools: through `uv run` or the like, or from its virtual environment.

use std::env::split_paths;
use std::path::Path;

use devhelp_base::caller::Caller;

use super::source::Source;
use super::{Runner, Task};

pub const PYTEST: Runner = Runner {
    matches: |_, name| PYTEST_CONFIGS.contains(&name),
    read: read_pytest,
};

const PYTEST_CONFIGS: [&str; 6] = [
    "pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "requirements-dev.txt",
    "requirements.txt",
];

/// Each lockfile, with the program whose `run` subcommand starts a tool that the lockfile lists.
const WRAPPERS: [(&str, &str); 4] = [
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
];

/// How a maintainer would start a tool that the project installs. `package` is the tool's name in a lockfile.
pub fn tool_argv(source: &Source, tool: &str, package: &'static str) -> Vec<String> {
    if let Some(lockfile) = source.nearest(&WRAPPERS.map(|(file, _)| file))
        && let Some(wrapper) = lockfile.cached(package, || wrapper_for(&lockfile, package))
    {
        return vec![wrapper.to_owned(), "run".to_owned(), tool.to_owned()];
    }
    let in_venv = venv_paths(tool).find(|path| source.has_file(path));
    vec![in_venv.unwrap_or(tool.to_owned())]
}

fn wrapper_for(lockfile: &Source, package: &str) -> Option<&'static str> {
    let (_, wrapper) = WRAPPERS.iter().find(|(file, _)| lockfile.name() == *file)?;
    let text = lockfile.text().ok()?;
    let lists_package = text.contains(&format!("\"{package}\""));
    lists_package.then_some(wrapper)
}

/// Drops `uv run` or the like from `argv` if the caller lacks that program but has the tool itself, as someone does
/// who installed the project with pip.
pub fn without_missing_wrapper(argv: Vec<String>, dir: &Path, caller: &Caller) -> Vec<String> {
    let [wrapper, subcommand, tool, args @ ..] = &argv[..] else {
        return argv;
    };
    let is_wrapped = subcommand == "run" && WRAPPERS.iter().any(|(_, known)| known == wrapper);
    if !is_wrapped || is_on_path(wrapper, caller) {
        return argv;
    }

    let in_venv = venv_paths(tool).find(|path| dir.join(path).is_file());
    let program = match in_venv {
        Some(path) => path,
        None if is_on_path(tool, caller) => tool.clone(),
        None => return argv,
    };
    tracing::debug!(%wrapper, %program, "the wrapper is not on the PATH, so the tool runs without it");
    [&[program], args].concat()
}

fn is_on_path(program: &str, caller: &Caller) -> bool {
    let Some(path) = caller.env.get("PATH") else {
        return false;
    };
    split_paths(path).any(|dir| dir.join(program).is_file())
}

fn venv_paths(tool: &str) -> impl Iterator<Item = String> {
    [".venv", "venv"].map(|venv| format!("{venv}/bin/{tool}")).into_iter()
}

fn read_pytest(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let line = match line_that_names_pytest(&text) {
        Some(line) => line,
        None if source.name() == "pytest.ini" => 1,
        None => return Ok(Vec::new()),
    };
    let command = tool_argv(source, "pytest", "pytest").join(" ");
    let task = source.standard_task("pytest", "test", &command, "Run the Python unit tests with pytest");
    Ok(vec![Task { line, ..task }])
}

/// The line of pytest's section header, or else the first line that mentions pytest.
fn line_that_names_pytest(text: &str) -> Option<usize> {
    let header = text
        .lines()
        .position(|line| line.starts_with('[') && line.contains("pytest"));
    let index = header.or_else(|| text.lines().position(|line| line.contains("pytest")))?;
    Some(index + 1)
}
