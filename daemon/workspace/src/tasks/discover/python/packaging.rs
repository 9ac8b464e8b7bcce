//! Installing a Python project that has no lockfile, and building its package.

use super::environment::{in_venv, manager, nearest_lockfile, python_argv};
use super::project::Project;
use crate::tasks::Task;
use crate::tasks::discover::lockfiles::install_task;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::Tool;

/// The names of the extras, groups and requirements files that hold what a contributor needs.
const DEV_NAMES: [&str; 7] = ["dev", "develop", "development", "local", "test", "tests", "testing"];
/// The names of a requirements file that holds what the project itself needs. That of `requirements.txt` is empty.
const MAIN_NAMES: [&str; 5] = ["", "base", "common", "main", "default"];

pub fn tasks(project: &Project) -> Vec<Task> {
    let source = project.source;
    let mut tasks = match manager(source) {
        None => pip_tasks(project),
        // The lockfile gives the task that installs.
        Some(_) if nearest_lockfile(source).is_some() => Vec::from_iter(member_install_task(project)),
        Some("poetry") if source.has_file("pyproject.toml") => vec![install_task(source, "poetry install")],
        Some("uv") if source.has_file("pyproject.toml") => vec![install_task(source, "uv sync")],
        Some("pipenv") if source.has_file("Pipfile") => vec![install_task(source, "pipenv install --dev")],
        Some(_) => Vec::new(),
    };

    let has_backend = !project.pyproject["build-system"].is_null() || source.has_file("setup.py");
    if has_backend && is_installable(project) {
        let description = "Build the Python package (wheel and sdist)";
        tasks.push(match manager(source) {
            Some(manager @ ("uv" | "poetry" | "pdm")) => {
                Tool::on_path(source, manager).task("build", "build", description)
            }
            _ => Tool::new(source, "python", &python_argv(source)).task("build", "-m build", description),
        });
    }
    tasks
}

/// Installs one member of a uv workspace. The task is the root's, since the members share its environment.
fn member_install_task(project: &Project) -> Option<Task> {
    let source = project.source;
    let name = project.pyproject["project"]["name"].as_str()?;
    let lockfile = nearest_lockfile(source).filter(|file| file.name() == "uv.lock" && file.dir() != source.dir())?;
    let root = source.seen_from(lockfile.dir());
    let folder = source.path_from(root.dir()).trim_end_matches("/pyproject.toml");
    let is_member = ["editable", "virtual"]
        .iter()
        .any(|kind| lockfile.shared_text().contains(&format!("{kind} = \"{folder}\"")));
    if !is_member || name.starts_with('-') {
        return None;
    }
    let task = Tool::on_path(&root, "uv").task_with(
        &format!("install:{}", source.dir_name()),
        &["sync", "--package", name],
        &format!("Install the dependencies of {folder}"),
    );
    Some(task.downloading())
}

/// A `pyproject.toml` may hold nothing but tools' settings.
fn is_installable(project: &Project) -> bool {
    let pyproject = &project.pyproject;
    !pyproject["project"].is_null()
        || !pyproject["build-system"].is_null()
        || project.source.text_of("setup.py").contains("setup(")
}

fn pip_tasks(project: &Project) -> Vec<Task> {
    let source = project.source;
    let pip = Tool::new(source, "pip", &python_argv(source));
    let install = |name: &str, targets: &[String], description: &str| {
        let mut args = vec!["-m", "pip", "install"];
        args.extend(targets.iter().map(String::as_str));
        pip.task_with(name, &args, description).installing()
    };

    let mut main_files = files_named(project, &MAIN_NAMES);
    if main_files.first().is_some_and(|file| includes_another(file)) {
        main_files.truncate(1);
    }
    let dev_files = files_named(project, &DEV_NAMES);
    let mut main = requirements_args(project, &main_files);
    let mut dev = requirements_args(project, &dev_files);
    if is_installable(project) {
        // Requirements files pin what the extras and groups only name.
        if dev.is_empty() {
            dev = dev_extras_and_groups(project);
        }
        if main.is_empty() {
            main = vec!["-e".to_owned(), ".".to_owned()];
        }
    }

    let mut tasks = Vec::new();
    if !main.is_empty() {
        tasks.push(install("install", &main, "Install the dependencies"));
    }
    if !dev.is_empty() {
        // The project with its extras includes the project.
        let has_project = |args: &[String]| args.iter().any(|arg| arg == "-e");
        let repeats_main = if has_project(&main) {
            has_project(&dev)
        } else {
            dev_files.iter().any(|file| includes_another(file))
        };
        let all = if repeats_main { dev } else { [main, dev].concat() };
        let name = if tasks.is_empty() { "install" } else { "install-dev" };
        tasks.push(install(name, &all, "Install the development and test dependencies"));
    }
    if !tasks.is_empty() && is_outermost(source) && in_venv(source, "python").is_none() {
        let python = Tool::new(source, "python", &["python3"]);
        tasks.push(python.task("venv", "-m venv .venv", "Create a virtual environment"));
    }
    tasks
}

fn dev_extras_and_groups(project: &Project) -> Vec<String> {
    let mut args = Vec::new();
    let extras = dev_keys(&project.pyproject["project"]["optional-dependencies"]);
    if !extras.is_empty() {
        args.extend(["-e".to_owned(), format!(".[{}]", extras.join(","))]);
    }
    for group in dev_keys(&project.pyproject["dependency-groups"]) {
        args.extend(["--group".to_owned(), group.to_owned()]);
    }
    args
}

fn is_outermost(source: &Source) -> bool {
    source
        .nearest_above(&["pyproject.toml", "setup.py", "requirements.txt"])
        .is_none()
}

fn dev_keys(table: &serde_json::Value) -> Vec<&'static str> {
    DEV_NAMES.into_iter().filter(|name| table.get(name).is_some()).collect()
}

/// The requirements files with one of `names`, as `requirements-dev.txt` has `dev`.
fn files_named<'p, 'a>(project: &'p Project<'a>, names: &[&str]) -> Vec<&'p Source<'a>> {
    let has_name = |file: &&Source| {
        let stem = file.name().trim_end_matches(".txt").replace("requirements", "");
        names.contains(&stem.trim_matches(['-', '_', '.']))
    };
    project.requirements_files.iter().filter(has_name).collect()
}

/// Whether the file starts from another, and so is complete by itself.
fn includes_another(file: &Source) -> bool {
    let text = file.shared_text();
    text.lines()
        .any(|line| line.starts_with("-r ") || line.starts_with("--requirement"))
}

fn requirements_args(project: &Project, files: &[&Source]) -> Vec<String> {
    let paths = files.iter().map(|file| file.path_from(project.source.dir()));
    paths.flat_map(|path| ["-r", path]).map(str::to_owned).collect()
}
