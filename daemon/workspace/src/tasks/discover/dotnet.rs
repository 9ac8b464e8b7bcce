//! The `dotnet` commands, for a solution and for its projects.

use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| is_solution(name) || is_project(name),
    read,
};

const TEST: Row = ("test", "test", "Run the .NET tests");
const WHOLE_BUILD_TASKS: [Row; 4] = [
    ("build", "build", "Compile the .NET code"),
    ("format", "format", "Format the .NET code"),
    ("clean", "clean", "Delete the build output"),
    ("restore", "restore", "Install the dependencies (NuGet packages)"),
];
const TEST_MARKERS: [&str; 5] = [
    "Microsoft.NET.Test.Sdk",
    "MSTest",
    "\"xunit",
    "\"NUnit",
    "<IsTestProject>true",
];
const WEB_MARKERS: [&str; 2] = ["Microsoft.NET.Sdk.Web", "Microsoft.NET.Sdk.BlazorWebAssembly"];
const PROGRAM_MARKERS: [&str; 3] = ["Exe</OutputType>", "Microsoft.NET.Sdk.Worker", "Aspire.AppHost.Sdk"];

fn is_solution(name: &str) -> bool {
    name.ends_with(".sln") || name.ends_with(".slnx")
}

fn is_project(name: &str) -> bool {
    name.ends_with(".csproj") || name.ends_with(".fsproj") || name.ends_with(".vbproj")
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let dotnet = Tool::on_path(source, "dotnet");
    // dotnet finds the file by itself only if the directory has no other.
    let is_alone = !source
        .task_files_in(".")
        .iter()
        .any(|other| other.name() != source.name() && (is_solution(other.name()) || is_project(other.name())));
    let task = |(name, command, description): Row| {
        let mut args: Vec<&str> = command.split(' ').collect();
        if !is_alone {
            if command == "run" {
                args.push("--project");
            }
            args.push(source.name());
        }
        Task {
            installs: name == "restore",
            separates_args: command == "run",
            ..dotnet.task_with(name, &args, description)
        }
    };

    let mut rows = Vec::new();
    if is_solution(source.name()) {
        if is_secondary_solution(source) {
            return Ok(Vec::new());
        }
        rows.push(TEST);
        rows.extend(WHOLE_BUILD_TASKS);
    } else {
        let text = source.text()?;
        rows.extend(project_row(&text));
        if is_alone && text.contains("EntityFrameworkCore.Design") && !source.sorted_names_in("Migrations").is_empty() {
            rows.push(("migrate", "ef database update", "Apply the database migrations"));
        }
        if !has_solution(source) {
            rows.extend(WHOLE_BUILD_TASKS);
        }
    }
    Ok(rows.into_iter().map(task).collect())
}

/// Of several solutions, the main one is named after its directory.
fn is_secondary_solution(solution: &Source) -> bool {
    let is_main = |file: &Source| {
        let stem = file.name().rsplit_once('.').map_or("", |(stem, _)| stem);
        is_solution(file.name()) && stem.eq_ignore_ascii_case(solution.dir_name())
    };
    !is_main(solution) && solution.task_files_in(".").iter().any(is_main)
}

/// What there is to do with one project by itself. A library has nothing.
fn project_row(text: &str) -> Option<Row> {
    let has_any = |markers: &[&str]| markers.iter().any(|marker| text.contains(marker));
    if has_any(&TEST_MARKERS) {
        Some(TEST)
    } else if has_any(&WEB_MARKERS) {
        Some(("run", "run", "Start the web application's development server"))
    } else if has_any(&PROGRAM_MARKERS) {
        Some(("run", "run", "Build and start the program"))
    } else {
        None
    }
}

fn has_solution(project: &Source) -> bool {
    let depth = project.file.matches('/').count();
    (0..=depth).any(|levels_up| {
        let files = project.task_files_in(&"../".repeat(levels_up));
        files.iter().any(|file| is_solution(file.name()))
    })
}
