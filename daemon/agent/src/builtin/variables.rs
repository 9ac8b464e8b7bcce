//! Passes an order's `NAME=value` to a task whose runner does not take it as an argument.

use devhelp_gate::RequestEnv;
use devhelp_proto::text::command_line;
use devhelp_workspace::tasks::{Catalog, Task};

use super::invocation::Invocation;
use super::matching::is_outward;
use super::order::is_listed;
use super::selection::{join, repository_at};
use super::setup::test_options;
use super::step::{Program, Step};

/// The error is the sentence to show.
pub fn steps<'a>(
    catalog: &'a Catalog,
    invocation: Invocation<'a>,
    variables: &[String],
) -> Result<Vec<Step<'a>>, String> {
    let task = invocation.task;
    if variables.is_empty() {
        return Ok(vec![Step::Task(invocation)]);
    }
    // The variables of a test run are meant for the tests.
    if let Some(configure) = configuration(catalog, task).filter(|_| task.name != "test") {
        // CMake and Meson ignore their options in the environment, and remember those that they were configured with.
        let args = variables.iter().map(|variable| format!("-D{variable}")).collect();
        let mut steps = vec![Step::Task(Invocation { task: configure, args })];
        steps.extend((configure.id != task.id).then_some(Step::Task(invocation)));
        return Ok(steps);
    }
    // A plain command gets none of the task's permissions, and runs none of the tasks that it needs.
    if task.installs || !task.needs.is_empty() || is_outward(catalog, task) {
        let command = format!("env {} devhelp run {}", command_line(variables), invocation.usage());
        return Err(format!(
            "Nothing ran: this task takes variables only from your shell.\n\n    {command}"
        ));
    }

    let command = task.argv_with(&invocation.args, &Default::default());
    // To just, a word after the recipe is its argument, and a variable of its own is no environment variable.
    let is_own_variable = |text: &String| task.variables.iter().any(|name| text.starts_with(&format!("{name}=")));
    let argv = if task.runner == "just" && variables.iter().all(is_own_variable) {
        let (launcher, recipe) = command.split_at(task.argv.len() - 1);
        [launcher, variables, recipe].concat()
    } else {
        [&["env".to_owned()], variables, &command].concat()
    };
    Ok(vec![Step::Program(Program {
        argv,
        dir: task.working_dir().to_owned(),
        ..Program::default()
    })])
}

/// For CMake's and Meson's tests, the step that turns on the options without which none would be built.
pub fn to_build_tests<'a>(env: &'a RequestEnv, task: &'a Task) -> Option<Step<'a>> {
    if !is_listed(task.runner, "cmake meson") || task.name != "test" {
        return None;
    }
    let catalog = env.catalog();
    let configure = configuration(catalog, catalog.needed_by(task).next()?)?;
    let repository = repository_at(env, ".");
    let args = test_options(task.runner, |file| repository.read(&join(&task.dir, file)).to_string());
    (!args.is_empty()).then_some(Step::Task(Invocation { task: configure, args }))
}

/// The task that configures what `task` builds.
fn configuration<'a>(catalog: &'a Catalog, task: &'a Task) -> Option<&'a Task> {
    let is_configuration = |other: &&Task| {
        let is_for_task = other.id == task.id || (other.dir == task.dir && task.needs.contains(&other.name));
        other.runner == task.runner
            && is_listed(task.runner, "cmake meson")
            && other.name.starts_with("configure")
            && is_for_task
    };
    catalog.tasks.iter().find(is_configuration)
}
