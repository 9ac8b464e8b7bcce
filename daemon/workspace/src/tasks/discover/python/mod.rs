//! The tasks of Python projects, but for those of poe, tox and nox.

mod apps;
mod checks;
mod configured;
mod django;
mod environment;
mod invoke;
mod packaging;
mod project;
mod pytest;
mod scripts;

pub use configured::{ALEMBIC, MKDOCS, SPHINX};
pub use django::{DJANGO, DJANGO_COMMANDS};
pub use environment::{manager, python_argv, tool, tool_argv, without_missing_wrapper};
pub use invoke::INVOKE;
pub use project::PROJECT;
pub use pytest::PYTEST;
