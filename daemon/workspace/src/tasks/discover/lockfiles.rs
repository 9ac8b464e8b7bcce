//! For each lockfile, the task that installs the dependencies in it.

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| install_command(name).is_some(),
    read,
};

fn install_command(lockfile: &str) -> Option<&'static str> {
    match lockfile {
        "package-lock.json" => Some("npm ci"),
        "pnpm-lock.yaml" => Some("pnpm install"),
        "yarn.lock" => Some("yarn install"),
        "bun.lock" | "bun.lockb" => Some("bun install"),
        "uv.lock" => Some("uv sync"),
        "poetry.lock" => Some("poetry install"),
        "pdm.lock" => Some("pdm install"),
        "Pipfile.lock" => Some("pipenv sync --dev"),
        "Gemfile.lock" => Some("bundle install"),
        "composer.lock" => Some("composer install"),
        _ => None,
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    match install_command(source.name()) {
        Some(command) => Ok(vec![install_task(source, command)]),
        None => Ok(Vec::new()),
    }
}

/// The `install` task that runs `command`. Its runner is the command's program.
pub fn install_task(source: &Source, command: &'static str) -> Task {
    let runner = command.split(' ').next().unwrap_or(command);
    Task {
        installs: true,
        ..source.standard_task(runner, "install", command, "Install the dependencies")
    }
}
