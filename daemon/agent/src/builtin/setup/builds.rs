//! The builds that the tests need.

use std::thread::available_parallelism;

use devhelp_workspace::install_hint::first_number;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;

use super::hints::{self, Hint};
use super::projects::{Ecosystem, Project, Repository};
use super::step::{Done, Kind, Step};
use super::test_options::test_options;
use super::{outward, version};
use crate::builtin::selection::join;

/// How many tasks may need one another in a row. This also ends a circle.
const MAX_CHAINED_TASKS: usize = 8;
const NODE_OUTPUTS: [&str; 7] = ["dist", "build", "lib", "out", ".next", ".turbo", "packages"];

pub fn steps(repo: &Repository, projects: &[Project], tests: &[Step]) -> Vec<Step> {
    let mut steps = Vec::new();
    for test in tests {
        match repo.task_of(test) {
            Some(task) if !task.needs.is_empty() => steps.extend(needed_steps(repo, task)),
            Some(task) => steps.extend(build_before(repo, projects, task)),
            None if test.ecosystem == Some(Ecosystem::Native) => steps.extend(autotools_steps(repo, &test.dir)),
            None => {}
        }
    }

    // With no tests, a build is all that shows that compiled code is set up.
    if tests.is_empty() {
        let native = projects.iter().find(|project| project.ecosystem == Ecosystem::Native);
        if let Some(project) = native {
            steps.extend(needed_steps(repo, project.task));
            steps.push(native_step(repo, project.task));
        } else if projects.is_empty() {
            steps.extend(make_step(repo, &repo.here));
        }
    }
    for project in projects
        .iter()
        .filter(|project| project.ecosystem == Ecosystem::Jvm && !project.task.installs)
    {
        let tasks = repo.tasks_in(project.dir);
        let compiles = |task: &&&Task| task.runner == project.task.runner && is_listed(&task.name, "compile assemble");
        steps.extend(
            tasks
                .iter()
                .find(compiles)
                .map(|task| Step::task(Kind::Install, task, Vec::new())),
        );
    }
    steps
}

/// The tasks that `task` needs, in the order in which they run.
fn needed_steps(repo: &Repository, task: &Task) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut current = task;
    while steps.len() < MAX_CHAINED_TASKS
        && let Some(needed) = repo.catalog.needed_by(current).next()
    {
        steps.insert(0, native_step(repo, needed));
        current = needed;
    }
    steps
}

fn native_step(repo: &Repository, task: &Task) -> Step {
    let args = match (task.runner, task.name.as_str()) {
        (runner, "configure") => test_options(runner, |file| repo.text(&task.dir, file)),
        ("cmake", "build") => vec![jobs_option()],
        _ => Vec::new(),
    };
    let mut step = Step::task(Kind::Install, task, args);
    // CMake 4 refuses a project that asks for less than 3.5, and older ones ignore the variable.
    if task.runner == "cmake" && task.name == "configure" && predates_cmake_3_5(repo, &task.dir) {
        step.set_variable("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
    }
    if task.runner == "cmake" && !task.name.contains(':') {
        step.done = when_built(repo, &task.dir, &["build/CMakeCache.txt"]);
    }
    step
}

fn predates_cmake_3_5(repo: &Repository, dir: &str) -> bool {
    let text = repo.text(dir, "CMakeLists.txt").to_lowercase();
    let Some((_, rest)) = text.split_once("cmake_minimum_required") else {
        return false;
    };
    // Of a range such as `3.0...3.28`, the upper end counts.
    let arguments = rest.split(')').next().unwrap_or_default();
    let newest = arguments.rsplit("...").next().and_then(first_number);
    newest
        .and_then(version::numbers)
        .is_some_and(|numbers| numbers[..] < [3, 5][..])
}

fn jobs_option() -> String {
    format!("-j{}", available_parallelism().map_or(1, usize::from))
}

fn build_before(repo: &Repository, projects: &[Project], test: &Task) -> Option<Step> {
    if Ecosystem::of_runner(test.runner) == Some(Ecosystem::Node) {
        return node_build(repo, test);
    }
    let has_other_build = projects
        .iter()
        .any(|project| project.dir == test.dir && project.ecosystem != Ecosystem::Native);
    if test.runner != "make" || has_other_build {
        return None;
    }
    make_step(repo, &test.dir)
}

fn make_step(repo: &Repository, dir: &str) -> Option<Step> {
    let tasks = repo.tasks_in(dir);
    let task = tasks
        .iter()
        .find(|task| task.runner == "make" && is_listed(&task.name, "all build default"))?;
    if outward::reason(repo, task).is_some() {
        return None;
    }
    let mut step = Step::task(Kind::Prepare, task, Vec::new());
    step.done = when_built(repo, dir, &[]);
    Some(step)
}

fn node_build(repo: &Repository, test: &Task) -> Option<Step> {
    let tasks = repo.tasks_in(&test.dir);
    let build = tasks
        .iter()
        .find(|task| task.runner == test.runner && task.name == "build")?;
    let builds_by_itself = repo
        .catalog
        .task_and_callees(test)
        .iter()
        .any(|task| task.name == "build");
    if builds_by_itself || outward::reason(repo, build).is_some() {
        return None;
    }

    let is_build =
        |hint: &&Hint| hint.invocation.program == "npm" && hint.invocation.operands().any(|word| word == "build");
    let in_ci = hints::test_job(&repo.hints, &test.dir).into_iter().find(is_build);
    let mut step = Step::task(Kind::Prepare, build, Vec::new());
    match in_ci.or_else(|| built_first_in_guide(repo, &test.dir, is_build)) {
        Some(hint) => step.request.source = hint.source.clone(),
        None if tests_use_output(repo, test) => {}
        None => return None,
    }
    step.done = when_built(repo, &test.dir, &NODE_OUTPUTS);
    Some(step)
}

/// The guide's build, if the very next command that it gives runs the tests, and CI does not show that they need none.
fn built_first_in_guide<'a>(repo: &'a Repository, dir: &str, is_build: impl Fn(&&Hint) -> bool) -> Option<&'a Hint> {
    if !hints::test_job(&repo.hints, dir).is_empty() {
        return None;
    }
    let guide = hints::for_contributors(&repo.hints, dir);
    let pair = guide
        .windows(2)
        .find(|pair| is_build(&pair[0]) && pair[1].runs_tests() && pair[0].file == pair[1].file)?;
    Some(pair[0])
}

/// Whether the test script or a test names a build's folder that is not there yet.
fn tests_use_output(repo: &Repository, test: &Task) -> bool {
    const MAX_READ_TESTS: usize = 20;
    let dir = &test.dir;
    let mut code = repo.code_of(test);
    for folder in ["test", "tests"] {
        for name in repo.names_in(dir, folder).iter().take(MAX_READ_TESTS) {
            code += &repo.text(dir, &join(folder, name));
        }
    }
    let is_named = |folder: &&str| code.contains(&format!("../{folder}/")) || code.contains(&format!(" {folder}/"));
    ["dist", "build"].iter().any(is_named)
}

/// Whether the folder is built by a `configure` script, or by the files that make one.
pub fn uses_autotools(repo: &Repository, dir: &str) -> bool {
    repo.has(dir, "Makefile.am") && (repo.has(dir, "configure.ac") || repo.has(dir, "configure"))
}

fn autotools_steps(repo: &Repository, dir: &str) -> Vec<Step> {
    let jobs = jobs_option();
    let commands: [(&[&str], &str, Done); 3] = [
        (
            &["autoreconf", "-i"],
            "configure.ac",
            Done::IfExists(repo.path(dir, "configure")),
        ),
        (
            &["./configure"],
            "configure.ac",
            Done::IfExists(repo.path(dir, "Makefile")),
        ),
        (&["make", &jobs], "Makefile.am", when_built(repo, dir, &[])),
    ];
    let mut steps = Vec::new();
    for (argv, source, done) in commands {
        let mut step = Step::command(repo, Kind::Install, dir, argv, join(dir, source));
        step.ecosystem = Some(Ecosystem::Native);
        step.done = done;
        steps.push(step);
    }
    steps
}

fn when_built(repo: &Repository, dir: &str, outputs: &[&str]) -> Done {
    Done::IfFresh {
        inputs: vec![repo.root.join(dir)],
        outputs: repo.paths(dir, outputs),
    }
}
