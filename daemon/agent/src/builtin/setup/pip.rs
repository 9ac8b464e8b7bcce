//! Installs a Python project that has no manager, always into a virtual environment of its own.

use devhelp_workspace::install_hint::is_installed;
use devhelp_workspace::toolchain;
use indexmap::IndexSet;

use super::projects::{Ecosystem, Project, Repository, file_in};
use super::requirements::{self, Requirements, read_pyproject, strings};
use super::step::{Done, Kind, Step};

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini"];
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
        let mut step = install_step(repo, dir, &["-r".to_owned(), file.clone()], file_in(dir, file));
        step.done = when_installed(repo, dir, &files);
        steps.push(step);
    }

    let mut targets = own_package(repo, dir, &needed);
    let mut sources = IndexSet::new();
    if !targets.is_empty() {
        let manifest = MANIFESTS.into_iter().find(|name| repo.has(dir, name));
        sources.extend(manifest.map(|name| file_in(dir, name)));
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

pub fn environment(repo: &Repository, dir: &str) -> &'static str {
    if repo.has(dir, "venv/pyvenv.cfg") && !repo.has(dir, ".venv") {
        "venv"
    } else {
        ".venv"
    }
}

pub fn environment_step(repo: &Repository, project: &Project) -> Step {
    let dir = project.dir;
    let folder = environment(repo, dir);
    let has_pip = repo.has(dir, &format!("{folder}/bin/pip3"));
    // uv makes environments without pip.
    let is_from_uv = repo.text(dir, &format!("{folder}/pyvenv.cfg")).contains("\nuv =");
    let source = project.task.file.clone();
    let mut step = if is_from_uv && !has_pip {
        Step::command(
            repo,
            Kind::Install,
            dir,
            &[&interpreter(repo, dir), "-m", "ensurepip"],
            source,
        )
    } else {
        Step::command(
            repo,
            Kind::Install,
            dir,
            &[&system_python(repo, dir), "-m", "venv", folder],
            source,
        )
    };
    step.ecosystem = Some(Ecosystem::Python);
    step.done = Done::IfExists(repo.path(dir, &format!("{folder}/bin/pip3")));
    step
}

/// The version that the project pins, if that is installed under its own name.
fn system_python(repo: &Repository, dir: &str) -> String {
    let wanted = toolchain::wanted(repo.root, dir);
    if let Some(pin) = wanted.iter().find(|wanted| wanted.tool == "python")
        && pin.version.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        let parts: Vec<&str> = pin.version.split('.').take(2).collect();
        let program = format!("python{}", parts.join("."));
        if is_installed(&program, repo.caller) {
            return program;
        }
    }
    "python3".to_owned()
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
