//! A lockfile yields the task that installs what it locks.

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| LOCKFILES.iter().any(|(file, _)| *file == name),
    read,
};

const LOCKFILES: [(&str, &str); 11] = [
    ("package-lock.json", "npm ci"),
    ("pnpm-lock.yaml", "pnpm install"),
    ("yarn.lock", "yarn install"),
    ("bun.lock", "bun install"),
    ("bun.lockb", "bun install"),
    ("uv.lock", "uv sync"),
    ("poetry.lock", "poetry install"),
    ("pdm.lock", "pdm install"),
    ("Pipfile.lock", "pipenv sync --dev"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    Ok(LOCKFILES
        .iter()
        .filter(|(file, _)| *file == source.name())
        .map(|(_, line)| install_task(source, line))
        .collect())
}

pub fn install_task(source: &Source, line: &'static str) -> Task {
    let runner = line.split(' ').next().unwrap_or(line);
    Task {
        installs: true,
        ..source.standard(runner, "install", line, "Install the dependencies")
    }
}
