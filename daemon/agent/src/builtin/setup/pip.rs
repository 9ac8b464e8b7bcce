//! Installs a Python project that has no manager, always into a virtual environment of its own.

use std::env::split_paths;
use std::ops::Range;

use devhelp_workspace::install_hint::first_number;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::toolchain::{self, WantedTool};
use indexmap::IndexSet;

use super::projects::{Ecosystem, Project, Repository};
use super::python::uses_pip;
use super::requirements::{self, Requirements, read_pyproject, strings};
use super::step::{Done, Kind, Step};
use super::tools::describe_wish;
use super::version::{is_pin, satisfies};
use crate::builtin::selection::join;

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini"];
const PYTHON_MINORS: Range<u8> = 6..30;
/// Options in pytest's settings, each with the plugin that it needs.
const PYTEST_PLUGINS: [(&str, &str); 2] = [("--cov", "pytest-cov"), ("--numprocesses", "pytest-xdist")];

pub fn steps(repo: &Repository, project: &Project, tests: &[Step]) -> Vec<Step> {
    let dir = project.dir;
    let mut needed = requirements::for_tests(repo, dir);
    let mut files = main_files(project);
    files.extend(needed.files.iter().cloned());
    add_pytest(repo, dir, tests, &files, &mut needed);

    let mut steps = vec![environment_step(repo, project)];
    // Each file has a run of its own, since pip refuses one with hashes beside anything that has none.
    for file in &files {
        let mut step = install_step(repo, dir, &["-r".to_owned(), file.clone()], join(dir, file));
        step.done = when_installed(repo, dir, &files);
        steps.push(step);
    }

    let mut targets = own_package(repo, dir, &needed);
    let mut sources = IndexSet::new();
    if !targets.is_empty() {
        let manifest = MANIFESTS.into_iter().find(|name| repo.has(dir, name));
        sources.extend(manifest.map(|name| join(dir, name)));
    }
    targets.extend(needed.packages);
    sources.extend(needed.sources);
    if !targets.is_empty() {
        let mut step = install_step(repo, dir, &targets, Vec::from_iter(sources).join(", "));
        step.done = when_installed(repo, dir, &files);
        steps.push(step);
    }
    steps
}

/// The interpreter of the project's environment, from the project's folder.
pub fn interpreter(repo: &Repository, dir: &str) -> String {
    format!("{}/bin/python", environment(repo, dir))
}

/// The task's command as it will be once the project's environment exists.
pub fn argv_in_environment(repo: &Repository, project: &Project, task: &Task) -> Vec<String> {
    let mut argv = task.argv.clone();
    if uses_pip(project) && task.is_standard && task.dir == project.dir && !argv[0].contains('/') {
        let program = if argv[0] == "python3" { "python" } else { &argv[0] };
        argv[0] = format!("{}/bin/{program}", environment(repo, project.dir));
    }
    argv
}

fn environment(repo: &Repository, dir: &str) -> &'static str {
    if repo.has(dir, "venv/pyvenv.cfg") && !repo.has(dir, ".venv") {
        "venv"
    } else {
        ".venv"
    }
}

pub fn environment_step(repo: &Repository, project: &Project) -> Step {
    let dir = project.dir;
    let folder = environment(repo, dir);
    let settings = repo.text(dir, &format!("{folder}/pyvenv.cfg"));
    let pip = repo.path(dir, &format!("{folder}/bin/pip3"));
    let wanted = toolchain::wanted(repo.root, dir);
    let wanted = wanted.iter().find(|wanted| wanted.tool == "python");
    let named_python = wanted.and_then(|wanted| named_python(repo, wanted));
    let python = named_python.as_deref().unwrap_or("python3");

    // An earlier setup made it before the right Python was there. Another version than a pinned one often works.
    let made_with = settings
        .lines()
        .find(|line| line.starts_with("version"))
        .and_then(first_number);
    let is_too_old = match (made_with, wanted) {
        (Some(found), Some(wanted)) => !is_pin(&wanted.version) && satisfies(found, wanted) == Some(false),
        _ => false,
    };
    let is_made_again = is_too_old && named_python.is_some();
    let own_python = interpreter(repo, dir);
    let argv = if is_made_again {
        vec![python, "-m", "venv", "--clear", folder]
    } else if settings.contains("\nuv =") && !pip.exists() {
        // uv makes environments without pip.
        vec![&own_python, "-m", "ensurepip"]
    } else {
        vec![python, "-m", "venv", folder]
    };

    let mut step = Step::command(repo, Kind::Install, dir, &argv, project.task.file.clone());
    step.ecosystem = Some(Ecosystem::Python);
    if !is_made_again {
        step.done = Done::IfExists(pip);
        if let (Some(found), Some(wanted)) = (made_with, wanted)
            && satisfies(found, wanted) == Some(false)
        {
            let folder = join(dir, folder);
            let remedy = match &named_python {
                Some(_) => format!("To change that, delete {folder} and run `devhelp setup` again."),
                None => format!("To change that, install that version, delete {folder} and run `devhelp setup` again."),
            };
            step.warning = Some(format!(
                "{folder} has Python {found}. {} {remedy}",
                describe_wish(wanted)
            ));
        }
    }
    step
}

/// A Python that is installed under its version's name, if that suits the project better than `python3` does.
fn named_python(repo: &Repository, wanted: &WantedTool) -> Option<String> {
    let fits = |minor: &str| satisfies(&format!("3.{minor}.99"), wanted) == Some(true);
    let folders = split_paths(repo.caller.env.get("PATH")?);
    let default = folders.map(|folder| folder.join("python3")).find(|path| path.is_file());
    // `python3` is a link to its version's name, unless it is a version manager's shim.
    let default_name = default.and_then(|path| Some(path.canonicalize().ok()?.file_name()?.to_str()?.to_owned()));
    let is_default_enough = match default_name.as_deref().and_then(|name| name.strip_prefix("python3.")) {
        Some(minor) => fits(minor),
        None => !is_pin(&wanted.version),
    };
    if is_default_enough {
        return None;
    }
    let minors = PYTHON_MINORS.map(|minor| minor.to_string()).filter(|minor| fits(minor));
    let mut programs = minors.map(|minor| format!("python3.{minor}"));
    programs.find(|program| repo.turn.is_installed(program))
}

/// The requirements files that the catalog's task installs.
fn main_files(project: &Project) -> IndexSet<String> {
    let pairs = project.task.argv.windows(2);
    pairs
        .filter(|pair| pair[0] == "-r")
        .map(|pair| pair[1].clone())
        .collect()
}

/// pip's arguments for the project itself.
fn own_package(repo: &Repository, dir: &str, needed: &Requirements) -> Vec<String> {
    let pyproject = read_pyproject(repo, dir);
    let project = &pyproject["project"];
    let has_backend = !pyproject["build-system"].is_null() && (!project.is_null() || repo.has(dir, "setup.cfg"));
    let is_laid_out = !project.is_null() && (repo.has(dir, "src") || !pyproject["tool"]["setuptools"].is_null());
    if has_backend || is_laid_out || repo.text(dir, "setup.py").contains("setup(") {
        let extras = Vec::from_iter(needed.extras.iter().map(String::as_str)).join(",");
        let target = if extras.is_empty() {
            ".".to_owned()
        } else {
            format!(".[{extras}]")
        };
        return vec!["-e".to_owned(), target];
    }

    // An application lists its dependencies as a package does, but setuptools cannot build it.
    let mut listed = strings(&project["dependencies"]);
    for extra in &needed.extras {
        listed.extend(strings(&project["optional-dependencies"][extra]));
    }
    listed.retain(|requirement| !requirement.starts_with('-'));
    listed.into_iter().map(str::to_owned).collect()
}

/// Many projects configure pytest and list it nowhere. Asking for it beside a pin of it changes nothing.
fn add_pytest(repo: &Repository, dir: &str, tests: &[Step], files: &IndexSet<String>, needed: &mut Requirements) {
    let runs_pytest = |test: &Step| {
        let code = repo.task_of(test).map(|task| repo.code_of(task)).unwrap_or_default();
        test.dir == dir && (code.contains("pytest") || test.argv.iter().any(|word| word.ends_with("pytest")))
    };
    let Some(test) = tests.iter().find(|test| runs_pytest(test)) else {
        return;
    };
    let mut listed: String = files.iter().map(|file| repo.text(dir, file)).collect();
    listed.extend(needed.packages.iter().map(String::as_str));
    let extras = &read_pyproject(repo, dir)["project"]["optional-dependencies"];
    listed.extend(needed.extras.iter().flat_map(|extra| strings(&extras[extra])));

    let mut packages = vec!["pytest"];
    let mut settings = ["pytest.ini", "pyproject.toml", "setup.cfg"]
        .map(|file| repo.text(dir, file))
        .concat();
    if let Some(task) = repo.task_of(test) {
        settings += &repo.code_of(task);
    }
    for (option, plugin) in PYTEST_PLUGINS {
        if settings.contains(option) {
            packages.push(plugin);
        }
    }
    for package in packages.into_iter().filter(|package| !listed.contains(package)) {
        needed.packages.insert(package.to_owned());
        if needed.sources.is_empty() {
            needed.sources.insert(test.request.source.clone());
        }
    }
}

fn install_step(repo: &Repository, dir: &str, targets: &[String], source: String) -> Step {
    let mut argv = vec![interpreter(repo, dir)];
    argv.extend(["-m", "pip", "install"].map(str::to_owned));
    argv.extend_from_slice(targets);
    let mut step = Step::command(repo, Kind::Install, dir, &argv, source);
    step.ecosystem = Some(Ecosystem::Python);
    step
}

fn when_installed(repo: &Repository, dir: &str, files: &IndexSet<String>) -> Done {
    let mut inputs = repo.paths(dir, &MANIFESTS);
    inputs.extend(files.iter().map(|file| repo.path(dir, file)));
    // One file often includes others, and an environment that was made again is empty.
    inputs.push(repo.path(dir, "requirements"));
    inputs.push(repo.path(dir, &format!("{}/pyvenv.cfg", environment(repo, dir))));
    Done::IfFresh {
        inputs,
        outputs: Vec::new(),
    }
}
