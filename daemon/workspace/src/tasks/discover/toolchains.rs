//! Tools whose commands are the same in nearly every project: Dart, Flutter, Swift, sbt, Zig, Terraform and Docker.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{LineIndex, pattern};
use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const DART: Runner = Runner {
    matches: |_, name| name == "pubspec.yaml",
    read: read_dart,
};
pub const SWIFT: Runner = Runner {
    matches: |_, name| name == "Package.swift",
    read: read_swift,
};
pub const SBT: Runner = Runner {
    matches: |dir, name| name == "build.sbt" && !dir.ends_with("project"),
    read: read_sbt,
};
pub const ZIG: Runner = Runner {
    matches: |_, name| name == "build.zig",
    read: read_zig,
};
pub const TERRAFORM: Runner = Runner {
    // A module is planned as part of the configuration that uses it.
    matches: |dir, name| name == "main.tf" && !dir.iter().any(|part| part == "modules"),
    read: read_terraform,
};
pub const DOCKERFILE: Runner = Runner {
    matches: |dir, name| name == "Dockerfile" && dir.as_os_str().is_empty(),
    read: |source| {
        Ok(vec![Tool::on_path(source, "docker").task(
            "image",
            "build .",
            "Build the Docker image",
        )])
    },
};

const SBT_TASKS: [Row; 5] = [
    ("build", "compile", "Compile the Scala code"),
    ("test", "test", "Run the Scala tests"),
    ("run", "run", "Build and start the program"),
    ("console", "console", "Open a Scala shell in the project"),
    ("clean", "clean", "Delete the build output"),
];
const TERRAFORM_TASKS: [Row; 3] = [
    ("fmt", "fmt -recursive", "Format the Terraform files"),
    ("validate", "validate", "Validate the Terraform configuration"),
    ("plan", "plan", "Show what Terraform would change"),
];

fn read_dart(source: &Source) -> Result<Vec<Task>, String> {
    let is_flutter = source.text()?.contains("sdk: flutter");
    let runner = if is_flutter { "flutter" } else { "dart" };
    let tool = Tool::on_path(source, runner);

    let mut tasks = vec![tool.task("test", "test", "Run the Dart tests")];
    if is_flutter && source.has_file("lib/main.dart") {
        tasks.push(tool.task("run", "run", "Build and start the Flutter app"));
    }
    if source.nearest_above(&["pubspec.yaml"]).is_none() {
        tasks.push(tool.task("install", "pub get", "Install the dependencies").installing());
        tasks.push(tool.task("lint", "analyze", "Lint and typecheck the Dart code"));
        tasks.push(Tool::new(source, runner, &["dart"]).task("format", "format .", "Format the Dart code"));
    }
    Ok(tasks)
}

fn read_swift(source: &Source) -> Result<Vec<Task>, String> {
    let swift = Tool::on_path(source, "swift");
    let mut tasks = vec![
        swift.task("build", "build", "Compile the Swift code"),
        swift.task("test", "test", "Run the Swift tests"),
        swift
            .task("install", "package resolve", "Install the dependencies")
            .installing(),
    ];
    if source.text()?.contains(".executable") {
        tasks.push(swift.task("run", "run", "Build and start the program"));
    }
    if source.has_file(".swiftlint.yml") {
        tasks.push(Tool::on_path(source, "swiftlint").task("lint", "", "Lint the Swift code"));
    }
    Ok(tasks)
}

fn read_sbt(source: &Source) -> Result<Vec<Task>, String> {
    if source.nearest_above(&["build.sbt"]).is_some() {
        return Ok(Vec::new());
    }
    let sbt = Tool::on_path(source, "sbt");
    let mut tasks = sbt.tasks(&SBT_TASKS);
    if source.text_of("project/plugins.sbt").contains("sbt-scalafmt") {
        tasks.push(sbt.task("format", "scalafmtAll", "Format the Scala code"));
    }
    Ok(tasks)
}

fn read_zig(source: &Source) -> Result<Vec<Task>, String> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\.step\(\s*"([\w:-]+)",\s*"([^"\n]*)""#));

    let text = source.text()?;
    let lines = LineIndex::new(&text);
    let mut tasks = Vec::new();
    for step in STEP.captures_iter(&text) {
        tasks.push(Task {
            description: Some(step[2].to_owned()),
            ..source.task(
                "zig",
                &["zig", "build"],
                &step[1],
                lines.line_at(step.get_match().start()),
            )
        });
    }
    let zig = Tool::on_path(source, "zig");
    tasks.push(zig.task("build", "build", "Compile the Zig code"));
    tasks.push(zig.task("fmt", "fmt .", "Format the Zig code"));
    Ok(tasks)
}

fn read_terraform(source: &Source) -> Result<Vec<Task>, String> {
    let terraform = Tool::on_path(source, "terraform");
    let mut tasks = terraform.tasks(&TERRAFORM_TASKS);
    tasks.push(
        terraform
            .task("init", "init", "Download Terraform's providers and modules")
            .installing(),
    );
    Ok(tasks)
}
