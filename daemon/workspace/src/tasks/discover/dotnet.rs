//! The `dotnet` commands, for a solution and for its projects.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{pattern, read_jsonc};
use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| is_solution(name) || is_project(name),
    read,
};

const TEST: Row = ("test", "test", "Run the .NET tests");
const WHOLE_BUILD_TASKS: [Row; 5] = [
    ("build", "build", "Compile the .NET code"),
    ("pack", "pack", "Create the NuGet packages"),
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
const MIGRATION_FOLDERS: [&str; 3] = ["Migrations", "Data/Migrations", "Persistence/Migrations"];
#[rustfmt::skip]
const MIGRATION_TASKS: [Row; 3] = [
    ("migrate", "ef database update", "Apply the database migrations"),
    ("add-migration", "ef migrations add", "Create a new migration"),
    ("migration-status", "ef migrations list", "List the migrations and their status"),
];
const COVERAGE_ARGS: [&str; 2] = ["test", "--collect:XPlat Code Coverage"];

/// The path of a project in either format of a solution.
static PROJECT_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\w[^"\n]*\.(?:cs|fs|vb)proj)""#));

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
    let mut others = Vec::new();
    if is_solution(source.name()) {
        if is_secondary_solution(source) {
            return Ok(Vec::new());
        }
        rows.push(TEST);
        rows.extend(WHOLE_BUILD_TASKS);
        others = solution_tasks(source, is_alone);
        // The two formatters disagree, and a team that has CSharpier means that one.
        if others.iter().any(|task| task.name == "format") {
            rows.retain(|(name, ..)| *name != "format");
        }
    } else {
        let text = source.text()?;
        rows.extend(project_row(&text));
        if is_alone && WEB_MARKERS.iter().any(|marker| text.contains(marker)) {
            rows.push(("watch", "watch", "Start the application with hot reload"));
        }
        if is_alone && project_row(&text).is_some() && has_migrations(source) {
            rows.extend(MIGRATION_TASKS);
        }
        if !has_solution(source) {
            rows.extend(WHOLE_BUILD_TASKS);
        } else if is_alone {
            rows.push(("build", "build", "Compile this project"));
        }
    }
    Ok(rows.into_iter().map(task).chain(others).collect())
}

/// The tasks that depend on which projects the solution has.
fn solution_tasks(solution: &Source, is_alone: bool) -> Vec<Task> {
    let dotnet = Tool::on_path(solution, "dotnet");
    let text = solution.shared_text();
    let paths = PROJECT_PATH
        .captures_iter(&text)
        .map(|found| found[1].replace('\\', "/"));
    let projects: Vec<Source> = paths.filter_map(|path| solution.relative(&path)).collect();

    let mut tasks = Vec::new();
    if solution.has_file(".config/dotnet-tools.json") {
        let restore = dotnet.task("restore-tools", "tool restore", "Install the local .NET tools");
        tasks.push(restore.downloading());
        tasks.extend(csharpier_task(solution));
    }
    if projects
        .iter()
        .any(|project| project.shared_text().contains("coverlet.collector"))
    {
        let mut args = COVERAGE_ARGS.to_vec();
        args.extend((!is_alone).then(|| solution.name()));
        tasks.push(dotnet.task_with("coverage", &args, "Measure the test coverage"));
    }

    let aspire_host = only_application(&projects, &["Aspire.AppHost.Sdk", "<IsAspireHost>true"]);
    let web = only_application(&projects, &["Microsoft.NET.Sdk.Web"]);
    if let Some(main) = aspire_host.or(web).filter(|main| main.dir() != solution.dir()) {
        let args = ["run", "--project", folder_from(solution, main)];
        tasks.push(Task {
            separates_args: true,
            ..dotnet.task_with("run", &args, "Start the whole application")
        });
    }

    for project in &projects {
        tasks.extend(side_program_task(solution, project));
    }

    // Migrations in a library get their connection from the application.
    let is_library = |project: &&Source| project_row(&project.shared_text()).is_none();
    if let Some(library) = projects
        .iter()
        .filter(is_library)
        .find(|project| has_migrations(project))
        && let Some(web) = web
    {
        let (library, web) = (folder_from(solution, library), folder_from(solution, web));
        for (name, command, description) in MIGRATION_TASKS {
            let mut args: Vec<&str> = command.split(' ').collect();
            args.extend(["--project", library, "--startup-project", web]);
            tasks.push(dotnet.task_with(name, &args, description));
        }
    }
    tasks
}

/// Benchmarks and examples are started from the solution. Discovery does not look into folders of examples by itself.
fn side_program_task(solution: &Source, project: &Source) -> Option<Task> {
    let dotnet = Tool::on_path(solution, "dotnet");
    let text = project.shared_text();
    project_row(&text).filter(|(name, ..)| *name == "run")?;
    let (folder, name) = (folder_from(solution, project), project.dir_name());

    let task = if text.contains("BenchmarkDotNet") {
        // BenchmarkDotNet refuses a debug build.
        let args = ["run", "-c", "Release", "--project", folder];
        dotnet.task_with("bench", &args, "Run the benchmarks")
    } else if folder.starts_with("example") || folder.starts_with("sample") {
        let args = ["run", "--project", folder];
        dotnet.task_with(&format!("example:{name}"), &args, &format!("Run the {name} example"))
    } else {
        return None;
    };
    Some(Task {
        separates_args: true,
        ..task
    })
}

fn csharpier_task(solution: &Source) -> Option<Task> {
    let (manifest, _) = read_jsonc(&solution.relative(".config/dotnet-tools.json")?).ok()?;
    let version = manifest["tools"]["csharpier"]["version"].as_str()?;
    // Version 1 brought the subcommands.
    let args = if version.starts_with("0.") { "." } else { "format ." };
    let csharpier = Tool::new(solution, "csharpier", &["dotnet", "csharpier"]);
    Some(csharpier.task("format", args, "Format the C# code with CSharpier"))
}

/// The project that has one of `markers`, if only one does outside the tests and examples.
fn only_application<'p, 'a>(projects: &'p [Source<'a>], markers: &[&str]) -> Option<&'p Source<'a>> {
    let mut found = projects.iter().filter(|project| {
        let text = project.shared_text();
        let path = project.file.to_lowercase();
        let is_aside = ["test", "example", "sample"].iter().any(|word| path.contains(word));
        markers.iter().any(|marker| text.contains(marker)) && !is_aside
    });
    found.next().filter(|_| found.next().is_none())
}

fn folder_from<'p>(solution: &Source, project: &'p Source) -> &'p str {
    project
        .path_from(solution.dir())
        .rsplit_once('/')
        .map_or(".", |(folder, _)| folder)
}

fn has_migrations(project: &Source) -> bool {
    project.shared_text().contains("EntityFrameworkCore")
        && MIGRATION_FOLDERS
            .iter()
            .any(|folder| !project.sorted_names_in(folder).is_empty())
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
