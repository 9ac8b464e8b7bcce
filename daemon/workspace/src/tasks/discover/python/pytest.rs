//! pytest, wherever a project's files name it.

use super::environment::tool;
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::source::Source;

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

fn read_pytest(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let line = match line_that_names_pytest(&text) {
        Some(line) => line,
        None if source.name() == "pytest.ini" => 1,
        None => return Ok(Vec::new()),
    };
    Ok(vec![Task {
        line,
        ..pytest_task(source)
    }])
}

pub fn pytest_task(source: &Source) -> Task {
    tool(source, "pytest").task("test", "", "Run the Python unit tests with pytest")
}

/// The line of pytest's section header, or else the first line that mentions pytest.
fn line_that_names_pytest(text: &str) -> Option<usize> {
    let header = text
        .lines()
        .position(|line| line.starts_with('[') && line.contains("pytest"));
    let index = header.or_else(|| text.lines().position(|line| line.contains("pytest")))?;
    Some(index + 1)
}
