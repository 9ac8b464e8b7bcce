//! How to run a Python project's tests in the environment that a setup makes, where no task of the project does.

use devhelp_workspace::docs::Invocation;

use super::projects::{Ecosystem, Project, Repository};
use super::requirements::ini_value;
use super::step::{Kind, Step};
use super::{hints, pip, python};
use crate::builtin::selection::join;

const MAX_READ_TESTS: usize = 20;
/// The variables in tox's settings without which the tests do not start.
const NEEDED_VARIABLES: [&str; 2] = ["DJANGO_SETTINGS_MODULE", "PYTHONPATH"];

/// `has_unittest_task` says that the caller would otherwise run unittest's own discovery.
pub fn step(repo: &Repository, project: &Project, has_unittest_task: bool) -> Option<Step> {
    let dir = project.dir;
    let (args, source) = match own_runner(repo, dir) {
        Some(found) => found,
        None => {
            let path = test_path(repo, dir)?;
            // pytest also runs unittest's cases, but only pip and uv can add it.
            let can_add_pytest = python::uses_pip(project) || project.task.runner == "uv";
            if !can_add_pytest || (has_unittest_task && uses_only_unittest(repo, dir, &path)) {
                return None;
            }
            let source = join(dir, &path);
            (vec!["-m".to_owned(), "pytest".to_owned(), path], source)
        }
    };

    let mut argv = Vec::new();
    if python::uses_pip(project) {
        argv.push(pip::interpreter(repo, dir));
    } else {
        argv.extend([project.task.runner, "run"].map(str::to_owned));
        if args.iter().any(|word| word == "pytest") {
            argv.extend(["--with", "pytest"].map(str::to_owned));
        }
        argv.push("python".to_owned());
    }
    argv.extend(args);
    let mut step = Step::command(repo, Kind::Test, dir, &argv, source);
    step.ecosystem = Some(Ecosystem::Python);
    Some(step)
}

/// Gives the tests what they get from tox or CI.
pub fn set_variables(repo: &Repository, step: &mut Step) {
    let text = repo.text(&step.dir, "tox.ini");
    // Unlike `pytest`, `python -m pytest` can import from the project's folder.
    let job = hints::test_job(&repo.hints, &step.dir);
    let workflow = job.last().map(|hint| repo.text(".", &hint.file)).unwrap_or_default();
    let runs_module = text.contains("-m pytest") || workflow.contains("-m pytest");
    let is_plain_pytest = repo.task_of(step).is_some_and(|task| task.runner == "pytest");
    if runs_module && is_plain_pytest && repo.caller.var("PYTHONPATH").is_none() {
        step.set_variable("PYTHONPATH", ".");
    }

    for line in [
        ini_value(&text, "testenv", "setenv"),
        ini_value(&text, "testenv", "set_env"),
    ]
    .concat()
    {
        let (name, value) = line.split_once('=').unwrap_or_default();
        let value = value.trim().replace("{toxinidir}", ".");
        if NEEDED_VARIABLES.contains(&name.trim()) && !value.contains('{') {
            step.set_variable(name.trim(), &value);
        }
    }
}

/// The interpreter's arguments for Django's runner or a script of the project's, as tox or CI starts it, and the source.
fn own_runner(repo: &Repository, dir: &str) -> Option<(Vec<String>, String)> {
    let text = repo.text(dir, "tox.ini");
    for line in ini_value(&text, "testenv", "commands") {
        let line = line.replace("{envpython}", "python").replace("{toxinidir}/", "");
        let line = line.replace("{envbindir}/", "");
        let line = line.split("{posargs").next().unwrap_or_default();
        let words: Vec<String> = line.split_whitespace().map(str::to_owned).collect();
        if let Some(args) = runner_arguments(repo, dir, &words) {
            return Some((args, join(dir, "tox.ini")));
        }
    }
    for hint in hints::for_contributors(&repo.hints, dir) {
        let Invocation { path, arguments, .. } = &hint.invocation;
        let words = [std::slice::from_ref(path), arguments].concat();
        if let Some(args) = runner_arguments(repo, dir, &words) {
            return Some((args, hint.source.clone()));
        }
    }
    let script = ["runtests.py", "run_tests.py", "tests/runtests.py"]
        .into_iter()
        .find(|script| repo.has(dir, script))?;
    Some((vec![script.to_owned()], join(dir, script)))
}

/// Drops whatever starts the runner, such as `coverage run`.
fn runner_arguments(repo: &Repository, dir: &str, words: &[String]) -> Option<Vec<String>> {
    for (position, word) in words.iter().enumerate() {
        let rest = &words[position + 1..];
        let says_test = rest.first().is_some_and(|next| next == "test");
        let is_script = word.ends_with(".py") && !word.starts_with('-') && repo.has(dir, word);
        let start = match word.rsplit('/').next().unwrap_or(word) {
            "django" | "django-admin" if says_test => vec!["-m".to_owned(), "django".to_owned()],
            "manage.py" if is_script && says_test => vec![word.clone()],
            "runtests.py" | "run_tests.py" if is_script => vec![word.clone()],
            _ => continue,
        };
        let has_placeholder = rest.iter().any(|word| word.contains(['{', '$', '<']));
        return (!has_placeholder).then(|| [&start, rest].concat());
    }
    None
}

/// The folder or file that holds the tests.
fn test_path(repo: &Repository, dir: &str) -> Option<String> {
    let names = repo.names_in(dir, ".");
    let mut folders = vec!["tests".to_owned(), "test".to_owned()];
    let packages = names
        .iter()
        .filter(|name| repo.has(dir, &format!("{name}/__init__.py")));
    folders.extend(packages.map(|package| format!("{package}/tests")));
    let holds_python = |folder: &String| repo.names_in(dir, folder).iter().any(|name| name.ends_with(".py"));
    if let Some(folder) = folders.into_iter().find(holds_python) {
        return Some(folder);
    }

    let is_test_file = |name: &&String| {
        let is_named_so = (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py");
        is_named_so && repo.text(dir, name).contains("def test")
    };
    match Vec::from_iter(names.iter().filter(is_test_file))[..] {
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(".".to_owned()),
    }
}

/// unittest passes over a test that is a plain function.
fn uses_only_unittest(repo: &Repository, dir: &str, folder: &str) -> bool {
    let names = repo.names_in(dir, folder);
    let tests = names
        .iter()
        .filter(|name| name.starts_with("test") && name.ends_with(".py"));
    tests.take(MAX_READ_TESTS).all(|name| {
        let code = repo.text(dir, &join(folder, name));
        !code.contains("\ndef test") && !code.contains("import pytest")
    })
}
