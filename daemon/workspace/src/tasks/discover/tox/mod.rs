//! tox environments, from `tox.ini`, `setup.cfg`, `tox.toml` or `pyproject.toml`.

mod factors;
mod ini;
mod toml;

use std::collections::HashSet;

use factors::MAX_NAMES_PER_LIST;
use indexmap::IndexMap;
use ini::from_ini;
use serde_json::Value;

use self::toml::from_toml;
use super::formats::read_toml;
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| CONFIG_FILES.contains(&name),
    read,
};

/// In the order in which tox looks for them.
const CONFIG_FILES: [&str; 4] = ["tox.ini", "setup.cfg", "pyproject.toml", "tox.toml"];
/// The settings that name an environment in which tox builds the package. It cannot be run by itself.
const PACKAGING_KEYS: [&str; 2] = ["package_env", "wheel_build_env"];

#[derive(Default, Clone)]
struct Environment {
    line: usize,
    description: Option<String>,
    commands: String,
    /// Whether no file names the environment, as with the `py` that tox runs when there is no list.
    is_implied: bool,
}

#[derive(Default)]
struct Environments {
    named: IndexMap<String, Environment>,
    /// The environment that the named ones inherit from.
    base: Environment,
    /// The names of the environments that only build the package.
    packaging: HashSet<String>,
    /// Whether there is a base and no list of environments. tox then runs the base as `py`.
    implies_py: bool,
    /// Whether a list stood for more than [`MAX_NAMES_PER_LIST`] names.
    is_truncated: bool,
}

/// Of two files that define a name, the one of lower rank wins.
pub fn file_rank(file: &str) -> usize {
    CONFIG_FILES
        .iter()
        .position(|name| *name == file)
        .unwrap_or(CONFIG_FILES.len())
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let Environments {
        mut named,
        base,
        packaging,
        implies_py,
        is_truncated,
    } = match source.name() {
        "tox.ini" => from_ini(&text, "tox"),
        "setup.cfg" if text.contains("[tox:tox]") => from_ini(&text, "tox:tox"),
        "tox.toml" => {
            let (config, _) = read_toml(source)?;
            from_toml(&config, &text)
        }
        "pyproject.toml" if text.contains("tool.tox") => {
            let (pyproject, _) = read_toml::<Value>(source)?;
            from_toml(&pyproject["tool"]["tox"], &text)
        }
        _ => return Ok(Vec::new()),
    };
    if is_truncated {
        source.report(&format!(
            "the environments of a list past its first {MAX_NAMES_PER_LIST}"
        ));
    }
    if implies_py && !named.contains_key("py") {
        let py = Environment {
            is_implied: true,
            ..base.clone()
        };
        named.insert("py".to_owned(), py);
    }
    let mut program = tool_argv(source, "tox", "tox");
    program.push("-e".to_owned());

    let mut tasks = Vec::new();
    for (name, mut environment) in named {
        // Environments such as `.pkg` are tox's own.
        if name.starts_with('.') || packaging.contains(&name) {
            continue;
        }
        if environment.commands.is_empty() {
            environment.commands = base.commands.clone();
            environment.description = environment.description.or_else(|| base.description.clone());
        }
        tasks.push(Task {
            description: environment.description,
            body: environment.commands,
            separates_args: true,
            yields_id: environment.is_implied || source.name() == "setup.cfg",
            ..source.task("tox", &program, &name, environment.line.max(1))
        });
    }
    Ok(tasks)
}

impl Environments {
    fn within_limit(&mut self, mut names: Vec<String>) -> Vec<String> {
        self.is_truncated |= names.len() > MAX_NAMES_PER_LIST;
        names.truncate(MAX_NAMES_PER_LIST);
        names
    }
}
