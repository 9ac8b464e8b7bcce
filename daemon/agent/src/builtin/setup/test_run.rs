//! Chooses the test run that closes a setup.

use devhelp_workspace::docs::Invocation;
use devhelp_workspace::shell;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;

use super::projects::{Ecosystem, Project, Repository, is_named};
use super::step::{Kind, Step};
use super::{builds, hints, node_tests, outward, python_tests, team};
use crate::builtin::matching::clear_match;
use crate::builtin::selection::{is_below, join};

/// The names of a task that runs the tests, the plainest first.
const NAMES: [&str; 6] = ["test", "tests", "test:unit", "test-unit", "spec", "check"];
/// The runners whose program the project's own environment holds.
const PYTHON_TEST_RUNNERS: &str = "pytest django unittest";
/// A team's task that runs only these needs nothing but what the tests themselves need.
const PLAIN_PYTHON_PROGRAMS: &str = "pytest unittest manage.py runtests.py django-admin cd echo export set";
const FRAMEWORK_ECOSYSTEMS: [Ecosystem; 4] = [Ecosystem::Python, Ecosystem::Ruby, Ecosystem::Php, Ecosystem::Elixir];

pub fn steps(repo: &Repository, projects: &[Project]) -> Vec<Step> {
    let mut steps = Vec::from_iter(step_in(repo, projects, &repo.here));
    if steps.is_empty() {
        for project in projects {
            if let Some(step) = step_in(repo, projects, project.dir)
                && !steps.iter().any(|known| known.label() == step.label())
            {
                steps.push(step);
            }
        }
    }

    // A Makefile that `configure` writes has dozens of targets of its own, so it is not read for its tests.
    let uses_make = steps.iter().all(|step| step.argv[0] == "make");
    if uses_make && builds::uses_autotools(repo, &repo.here) {
        let source = join(&repo.here, "Makefile.am");
        let mut step = Step::command(repo, Kind::Test, &repo.here, &["make", "check"], source);
        step.ecosystem = Some(Ecosystem::Native);
        return vec![step];
    }
    steps
}

fn step_in(repo: &Repository, projects: &[Project], dir: &str) -> Option<Step> {
    let task = test_task(repo, projects, dir);
    if let Some(task) = task
        && outward::reason(repo, task).is_none()
        && let Some(step) = node_tests::without_linters(repo, task)
    {
        return Some(step);
    }
    let is_python_project = |project: &&Project| project.ecosystem == Ecosystem::Python && project.dir == dir;
    let Some(project) = projects.iter().find(is_python_project) else {
        return task.map(|task| step(repo, task));
    };

    let is_unittest = task.is_some_and(|task| task.runner == "unittest");
    let is_task_enough = task.is_some_and(|task| is_ready_after_setup(repo, projects, task)) && !is_unittest;
    let mut chosen = None;
    if !is_task_enough {
        chosen = python_tests::step(repo, project, is_unittest);
    }
    let mut chosen = chosen.or(task.map(|task| step(repo, task)))?;
    python_tests::set_variables(repo, &mut chosen);
    Some(chosen)
}

fn test_task<'a>(repo: &Repository<'a>, projects: &[Project], dir: &str) -> Option<&'a Task> {
    let mut candidates = Vec::new();
    if let Some(matched) = clear_match(repo.catalog, "run the tests", dir)
        && matched.missing_parameter().is_none()
    {
        candidates.push(matched.task);
    }
    let tasks = repo.tasks_in(dir);
    for name in NAMES {
        // Outside C, `check` is more often a linter or a type checker.
        let is_test = |task: &&Task| is_named(task, name) && (name != "check" || task.runner == "make");
        candidates.extend(tasks.iter().copied().filter(is_test));
    }
    candidates.retain(|task| can_close_setup(repo, projects, task));
    // Beside a web framework, a `package.json` is for its assets.
    let is_framework = |project: &Project| project.dir == dir && FRAMEWORK_ECOSYSTEMS.contains(&project.ecosystem);
    let has_framework = projects.iter().any(is_framework);
    candidates.sort_by_key(|task| {
        let is_for_assets = has_framework && Ecosystem::of_runner(task.runner) == Some(Ecosystem::Node);
        (task.dir != dir, is_for_assets)
    });

    // The first choice gives way to a later one if it needs more than a setup installs.
    let is_ready = |task: &&Task| is_ready_after_setup(repo, projects, task);
    candidates
        .iter()
        .copied()
        .find(is_ready)
        .or(candidates.first().copied())
}

fn can_close_setup(repo: &Repository, projects: &[Project], task: &Task) -> bool {
    let is_background = task.declared.as_ref().is_some_and(|declared| declared.background);
    let lacks_argument = task.params.iter().any(|param| param.default.is_none());
    // This is the script that `npm init` writes.
    let is_placeholder = task.body.contains("no test specified");
    let is_installed_by_plan = match Ecosystem::of_runner(task.runner) {
        Some(Ecosystem::Node) if task.dir == repo.here => true,
        Some(ecosystem) => projects
            .iter()
            .any(|project| project.ecosystem == ecosystem && is_below(&task.dir, project.dir)),
        None => true,
    };
    !is_background && !lacks_argument && !is_placeholder && is_installed_by_plan
}

fn is_ready_after_setup(repo: &Repository, projects: &[Project], task: &Task) -> bool {
    let code = repo.code_of(task);
    let never_ends = code.contains("cypress open")
        || team::split(&code)
            .iter()
            .any(|word| is_listed(word, "--watch --watchAll"));
    if never_ends || outward::reason(repo, task).is_some() {
        return false;
    }
    if task.declared.is_some() || is_listed(task.runner, PYTHON_TEST_RUNNERS) {
        return true;
    }
    let program = task.argv.first().map_or("", String::as_str);
    let is_own_manager = projects.iter().any(|project| project.task.runner == program);
    let has_program = program.contains('/') || is_own_manager || repo.turn.is_installed(program);
    // tox, nox and Hatch build environments of their own, often one for each version of Python.
    if !has_program || is_listed(task.runner, "tox nox hatch") {
        return false;
    }

    let ecosystem = Ecosystem::of_runner(task.runner);
    let is_python_project = |project: &Project| project.ecosystem == Ecosystem::Python && project.dir == task.dir;
    if !projects.iter().any(is_python_project) || ecosystem.is_some_and(|ecosystem| ecosystem != Ecosystem::Python) {
        return true;
    }
    let lacks_manager = ["uv", "poetry", "pipenv", "pdm"].iter().any(|manager| {
        code.contains(&format!("{manager} run")) && !projects.iter().any(|project| project.task.runner == *manager)
    });
    let lines = shell::logical_lines(&code);
    let mut invocations = lines
        .iter()
        .flat_map(|line| Invocation::all_in(shell::strip_recipe_prefix(line)));
    !lacks_manager && invocations.all(|invocation| is_listed(&invocation.program, PLAIN_PYTHON_PROGRAMS))
}

pub fn step(repo: &Repository, task: &Task) -> Step {
    let args = match task.runner {
        "pytest" => paths_tested_in_ci(repo, &task.dir),
        // Without this, CTest passes when it finds nothing to run. Only a preset's task lacks it.
        "cmake" if task.argv[0] == "ctest" && !task.argv.iter().any(|word| word.starts_with("--no-tests")) => {
            vec!["--no-tests=error".to_owned()]
        }
        _ => Vec::new(),
    };
    let mut step = Step::task(Kind::Test, task, args);
    if is_listed(task.runner, PYTHON_TEST_RUNNERS) {
        step.programs.clear();
    }
    // These watch for changes unless they are told that nobody is there.
    let watchers = ["react-scripts test", "craco test", "react-app-rewired test"];
    if watchers.iter().any(|watcher| task.body.contains(watcher)) {
        step.set_variable("CI", "true");
    }
    step
}

/// Without them, pytest also collects whatever looks like a test among examples and benchmarks.
fn paths_tested_in_ci(repo: &Repository, dir: &str) -> Vec<String> {
    let job = hints::test_job(&repo.hints, dir);
    let Some(run) = job.last().filter(|hint| hint.invocation.program == "pytest") else {
        return Vec::new();
    };
    let is_test_folder = |word: &&str| is_listed(word.trim_matches(['.', '/']), "test tests") && repo.has(dir, word);
    let paths = run.invocation.operands().filter(is_test_folder);
    paths.take(1).map(str::to_owned).collect()
}
