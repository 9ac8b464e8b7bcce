//! Running and installing a repository's pre-commit hooks.

use super::Runner;
use super::python::tool;
use super::tool::Row;

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == ".pre-commit-config.yaml",
    read: |source| Ok(tool(source, "pre-commit").tasks(&TASKS)),
};

const TASKS: [Row; 2] = [
    ("pre-commit", "run --all-files", "Run the pre-commit hooks on all files"),
    ("install-hooks", "install", "Install the pre-commit git hooks"),
];
