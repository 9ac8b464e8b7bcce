//! pytest, and the wrapper that a Python project's lockfile implies.

use super::source::Source;
use super::{Runner, Task};

pub const PYTEST: Runner = Runner { claims: |_, name| CONFIGS.contains(&name), read };

const CONFIGS: [&str; 6] =
    ["pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "requirements-dev.txt", "requirements.txt"];
const WRAPPERS: [(&str, &str); 4] =
    [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile.lock", "pipenv")];

/// How a maintainer would start a tool that the project installs. `package` is its name in a lockfile.
pub fn launcher(source: &Source, tool: &str, package: &str) -> Vec<String> {
    let lockfile = source.nearest(&WRAPPERS.map(|(file, _)| file));
    let wrapper = WRAPPERS.iter().find(|(file, _)| lockfile.as_ref().is_some_and(|found| found.name() == *file));
    let is_locked = || {
        lockfile.as_ref().and_then(|file| file.text().ok()).is_some_and(|text| text.contains(&format!("\"{package}\"")))
    };
    match wrapper.filter(|_| is_locked()) {
        Some((_, wrapper)) => vec![wrapper.to_string(), "run".to_owned(), tool.to_owned()],
        None => {
            let installed =
                [".venv", "venv"].map(|venv| format!("{venv}/bin/{tool}")).into_iter().find(|path| source.has(path));
            vec![installed.unwrap_or(tool.to_owned())]
        }
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let mention = text.lines().position(|line| line.starts_with('[') && line.contains("pytest"));
    let mention = mention
        .or(text.lines().position(|line| line.contains("pytest")))
        .or((source.name() == "pytest.ini").then_some(0));
    let task = |position: usize| {
        let command = launcher(source, "pytest", "pytest").join(" ");
        Task {
            line: position + 1,
            ..source.standard("pytest", "test", &command, "Run the Python unit tests with pytest")
        }
    };
    Ok(mention.map(task).into_iter().collect())
}
