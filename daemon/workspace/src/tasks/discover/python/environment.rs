//! How a Python project starts its tools: through `uv run` or the like, or from its virtual environment.

use std::env::split_paths;
use std::path::Path;

use devhelp_base::caller::Caller;

use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::Tool;

/// Each lockfile, with the program whose `run` subcommand starts a tool that the lockfile lists.
const WRAPPERS: [(&str, &str); 4] = [
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
];

/// How a maintainer would start a tool that the project installs. `package` is the tool's name in a lockfile.
pub fn tool_argv(source: &Source, tool: &str, package: &'static str) -> Vec<String> {
    if let Some(wrapper) = wrapper_for(source, package) {
        return vec![wrapper.to_owned(), "run".to_owned(), tool.to_owned()];
    }
    vec![in_venv(source, tool).unwrap_or(tool.to_owned())]
}

/// A tool whose program, package and runner have one name.
pub fn tool<'a>(source: &'a Source<'a>, name: &'static str) -> Tool<'a> {
    let mut argv = tool_argv(source, name, name);
    // The manager finds a tool that it did not install on the PATH, and the tool then sees the project's packages.
    // That is no use to pre-commit, which keeps environments of its own, or to a pytest that is installed elsewhere.
    if argv == [name]
        && !["pre-commit", "pytest"].contains(&name)
        && let Some(lockfile) = nearest_lockfile(source).filter(|lockfile| lockfile.dir() == source.dir())
        && let Some(manager) = wrapper_of(&lockfile)
    {
        argv = [manager, "run", name].map(str::to_owned).to_vec();
    }
    Tool::new(source, name, &argv)
}

/// How a maintainer would start the project's interpreter.
pub fn python_argv(source: &Source) -> Vec<String> {
    match manager(source) {
        Some(manager) => vec![manager.to_owned(), "run".to_owned(), "python".to_owned()],
        None => vec![in_venv(source, "python").unwrap_or("python3".to_owned())],
    }
}

/// The path to `program` in the nearest virtual environment that has it.
pub fn in_venv(source: &Source, program: &str) -> Option<String> {
    let paths: Vec<String> = venv_paths(program).collect();
    source.path_to_nearest(&Vec::from_iter(paths.iter().map(String::as_str)))
}

/// The program that keeps the project's environment, such as `uv`.
pub fn manager(source: &Source) -> Option<&'static str> {
    if let Some(lockfile) = nearest_lockfile(source) {
        return wrapper_of(&lockfile);
    }
    // Libraries often commit no lockfile.
    let manifest = source.nearest(&["Pipfile", "pyproject.toml"])?;
    manifest.cached("manager", || {
        let text = manifest.shared_text();
        if manifest.name() == "Pipfile" {
            Some("pipenv")
        } else if text.contains("[tool.poetry") {
            Some("poetry")
        } else if text.contains("[tool.uv") {
            Some("uv")
        } else {
            None
        }
    })
}

pub fn nearest_lockfile<'a>(source: &Source<'a>) -> Option<Source<'a>> {
    source.nearest(&WRAPPERS.map(|(file, _)| file))
}

fn wrapper_of(lockfile: &Source) -> Option<&'static str> {
    let (_, wrapper) = WRAPPERS.iter().find(|(file, _)| lockfile.name() == *file)?;
    Some(wrapper)
}

/// The project's manager, if it installs `package`.
fn wrapper_for(source: &Source, package: &'static str) -> Option<&'static str> {
    let Some(lockfile) = nearest_lockfile(source) else {
        let manifest = source.nearest(&["Pipfile", "pyproject.toml"])?;
        return manager(source).filter(|_| manifest.shared_text().contains(package));
    };
    lockfile.cached(package, || {
        let lists_package = lockfile.shared_text().contains(&format!("\"{package}\""));
        wrapper_of(&lockfile).filter(|_| lists_package)
    })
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
        None if tool == "python" => "python3".to_owned(),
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
    crate::virtualenv::NAMES
        .map(|venv| format!("{venv}/bin/{tool}"))
        .into_iter()
}
