//! pytest, and the wrapper that a Python project's lockfile implies.

use std::env::split_paths;
use std::path::Path;

use devhelp_base::caller::Caller;

use super::source::Source;
use super::{Runner, Task};

pub const PYTEST: Runner = Runner {
    claims: |_, name| CONFIGS.contains(&name),
    read,
};

const CONFIGS: [&str; 6] = [
    "pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "requirements-dev.txt",
    "requirements.txt",
];
const WRAPPERS: [(&str, &str); 4] = [
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
];

/// How a maintainer would start a tool that the project installs. `package` is its name in a lockfile.
pub fn launcher(source: &Source, tool: &str, package: &'static str) -> Vec<String> {
    let lockfile = source.nearest(&WRAPPERS.map(|(file, _)| file));
    match lockfile.and_then(|lockfile| lockfile.answer(package, || wrapper_for(&lockfile, package))) {
        Some(wrapper) => vec![wrapper.to_owned(), "run".to_owned(), tool.to_owned()],
        None => vec![
            in_environments(tool)
                .find(|path| source.has(path))
                .unwrap_or(tool.to_owned()),
        ],
    }
}

fn wrapper_for(lockfile: &Source, package: &str) -> Option<&'static str> {
    let (_, wrapper) = WRAPPERS.iter().find(|(file, _)| lockfile.name() == *file)?;
    lockfile
        .text()
        .ok()?
        .contains(&format!("\"{package}\""))
        .then_some(wrapper)
}

/// For someone who installed the project with pip, and has no use for its lockfile's tool.
pub fn without_missing_wrapper(argv: Vec<String>, dir: &Path, caller: &Caller) -> Vec<String> {
    let [wrapper, run, tool, args @ ..] = &argv[..] else {
        return argv;
    };
    let is_on_path = |program| {
        caller
            .env
            .get("PATH")
            .into_iter()
            .flat_map(split_paths)
            .any(|bin| bin.join(program).is_file())
    };
    if run != "run" || WRAPPERS.iter().all(|(_, known)| known != wrapper) || is_on_path(wrapper) {
        return argv;
    }
    let installed = in_environments(tool).find(|path| dir.join(path).is_file());
    installed
        .or(is_on_path(tool).then(|| tool.clone()))
        .map_or(argv.clone(), |tool| [&[tool], args].concat())
}

fn in_environments(tool: &str) -> impl Iterator<Item = String> {
    [".venv", "venv"].map(|venv| format!("{venv}/bin/{tool}")).into_iter()
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let mention = text
        .lines()
        .position(|line| line.starts_with('[') && line.contains("pytest"));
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
