//! Bazel's commands for a whole workspace.

use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| ROOT_FILES.contains(&name),
    read,
};

const ROOT_FILES: [&str; 3] = ["MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE"];
const TASKS: [Row; 4] = [
    ("build", "build //...", "Build all the Bazel targets"),
    ("test", "test //...", "Run the tests with Bazel"),
    ("coverage", "coverage //...", "Measure the test coverage"),
    ("clean", "clean", "Delete the build output"),
];
/// Targets that the root package often has, under these names.
const ROOT_TARGETS: [Row; 3] = [
    ("gazelle", "run //:gazelle", "Update the BUILD files"),
    ("buildifier", "run //:buildifier", "Format the BUILD files"),
    ("format", "run //:format", "Format the source code"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.nearest_above(&ROOT_FILES).is_some() {
        return Ok(Vec::new());
    }
    let bazel = Tool::on_path(source, "bazel");
    let mut tasks = bazel.tasks(&TASKS);
    let root_package = [source.text_of("BUILD.bazel"), source.text_of("BUILD")].concat();
    for (name, args, description) in ROOT_TARGETS {
        if root_package.contains(&format!("name = \"{name}\"")) {
            tasks.push(bazel.task(name, args, description));
        }
    }
    Ok(tasks)
}
