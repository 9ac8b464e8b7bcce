//! The go command's own tasks, for each module.

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "go.mod",
    read,
};

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let task = |name, command, description| source.standard_task("go", name, command, description);
    let mut tasks = vec![
        task("build", "go build ./...", "Compile the Go packages"),
        task("test", "go test ./...", "Run the Go unit tests"),
        task("vet", "go vet ./...", "Lint the Go code for likely mistakes"),
        task("fmt", "go fmt ./...", "Format the Go code"),
    ];
    if source.relative("go.sum").is_some() {
        let download = task(
            "download",
            "go mod download",
            "Download and install the Go dependencies",
        );
        tasks.push(Task {
            installs: true,
            ..download
        });
    }
    Ok(tasks)
}
