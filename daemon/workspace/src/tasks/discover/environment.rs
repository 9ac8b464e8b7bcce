//! Starts a tool that a project installs for itself, and that is on no one's `PATH`, the way its manager would.

use std::cell::RefCell;
use std::path::Path;

use super::package_json::exec_argv;
use super::python::manager;
use super::ruby::gem_argv;
use super::source::{DiscoveryState, Source};
use crate::tasks::is_in;

pub const PYTHON_TOOLS: &str = "python python3 pytest coverage ruff black isort flake8 pylint mypy pyright ty bandit \
    alembic django-admin flask fastapi uvicorn gunicorn celery streamlit invoke inv pybabel mkdocs sphinx-build";
pub const NODE_TOOLS: &str = "tsc tsx eslint prettier biome jest vitest mocha playwright cypress vite next nx turbo \
    lerna ng webpack prisma drizzle-kit knex storybook stylelint nodemon gulp grunt changeset wrangler";
pub const GEM_TOOLS: &str = "rails rake rspec rubocop rackup jekyll sidekiq brakeman standardrb";
pub const PHP_TOOLS: &str = "phpunit pest phpstan psalm phpcs php-cs-fixer pint";

/// `argv`, changed so that it runs in the environment of the project in `dir`.
pub fn in_environment_of(root: &Path, dir: &str, argv: Vec<String>) -> Vec<String> {
    let state = RefCell::new(DiscoveryState::default());
    in_environment(&Source::new(root, &state, "").seen_from(dir), argv)
}

/// The gate puts a virtual environment on the `PATH`, so a project that has only that needs no change.
pub fn in_environment(project: &Source, argv: Vec<String>) -> Vec<String> {
    let Some((program, args)) = argv.split_first() else {
        return argv;
    };
    let start = if is_in(PYTHON_TOOLS, program)
        && let Some(manager) = manager(project)
    {
        vec![manager.to_owned(), "run".to_owned(), program.clone()]
    } else if is_in(NODE_TOOLS, program) && project.has_file("package.json") {
        exec_argv(project, program)
    } else if is_in(GEM_TOOLS, program) {
        gem_argv(project, program)
    } else if is_in(PHP_TOOLS, program) && project.has_file("composer.json") {
        vec![format!("vendor/bin/{program}")]
    } else {
        return argv;
    };
    [&start[..], args].concat()
}
