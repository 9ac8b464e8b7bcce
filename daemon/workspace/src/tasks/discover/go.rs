//! The go command's own tasks, for each module.

use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "go.mod",
    read,
};

const OUTERMOST_MODULE_TASKS: [Row; 3] = [
    (
        "generate",
        "generate ./...",
        "Generate code from the go:generate directives",
    ),
    ("coverage", "test -cover ./...", "Measure the test coverage"),
    ("bench", "test -run=^$ -bench=. ./...", "Run the benchmarks"),
];
const LINTER_CONFIGS: [&str; 4] = [".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"];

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

    let go = Tool::on_path(source, "go");
    tasks.push(go.task("tidy", "mod tidy", "Tidy go.mod and go.sum").installing());
    if source.nearest_above(&["go.mod"]).is_none() {
        tasks.extend(go.tasks(&OUTERMOST_MODULE_TASKS));
    }
    if source.nearest(&LINTER_CONFIGS).is_some() {
        tasks.push(Tool::on_path(source, "golangci-lint").task("lint", "run", "Lint the Go code with golangci-lint"));
    }

    let programs = main_packages(source);
    for package in &programs {
        let program = package.rsplit('/').next().unwrap_or_default();
        let (name, description) = match program {
            "." | "cmd" => ("run".to_owned(), "Build and start the program".to_owned()),
            _ if programs.len() == 1 => ("run".to_owned(), format!("Build and start the program ({program})")),
            _ => (format!("run:{program}"), format!("Build and start {program}")),
        };
        tasks.push(go.task_with(&name, &["run", package], &description));
    }
    Ok(tasks)
}

/// The module's programs in the usual places, as paths for `go run`.
fn main_packages(source: &Source) -> Vec<String> {
    let mut folders = vec![".".to_owned(), "./cmd".to_owned()];
    folders.extend(source.sorted_names_in("cmd").iter().map(|name| format!("./cmd/{name}")));
    folders.retain(|folder| {
        let own_name = folder.rsplit('/').next().unwrap_or_default();
        ["main", own_name, "server", "app"].iter().any(|stem| {
            let text = source.text_of(&format!("{folder}/{stem}.go"));
            text.lines()
                .any(|line| line.split_whitespace().take(2).eq(["package", "main"]))
        })
    });
    folders
}
