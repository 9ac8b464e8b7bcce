//! Cargo's own commands, and a repository's aliases.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::formats::{list_items, read_toml, strings};
use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "Cargo.toml",
    read,
};
pub const ALIASES: Runner = Runner {
    matches: |dir, name| ["config.toml", "config"].contains(&name) && dir.ends_with(".cargo"),
    read: read_aliases,
};

const DIESEL_TASKS: [Row; 3] = [
    ("migrate", "migration run", "Apply the database migrations"),
    ("rollback", "migration revert", "Roll back the last database migration"),
    ("db:setup", "database setup", "Create and migrate the database"),
];
const SQLX_TASKS: [Row; 3] = [
    ("migrate", "migrate run", "Apply the database migrations"),
    ("rollback", "migrate revert", "Roll back the last database migration"),
    ("db:setup", "database setup", "Create and migrate the database"),
];

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    alias: IndexMap<Spanned<String>, Value>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (manifest, _) = read_toml::<Value>(source)?;
    let is_workspace = manifest.get("workspace").is_some();
    let is_member = !is_workspace && source.nearest_above(&["Cargo.toml"]).is_some();
    let scope = if builds_only_root_package(&manifest) {
        " --workspace"
    } else {
        ""
    };
    let task = |name, command: &str, description| source.standard_task("cargo", name, command, description);

    let mut tasks = vec![
        task("build", &format!("cargo build{scope}"), "Compile the Rust code"),
        task(
            "test",
            &format!("cargo test{scope}"),
            "Run the Rust unit and integration tests",
        ),
    ];
    if source.relative("src/main.rs").is_some() {
        tasks.push(task("run", "cargo run", "Build and start the program"));
    }
    tasks.extend(other_programs(source, &manifest));
    tasks.extend(examples(source));
    tasks.extend(database_tasks(source));
    if is_member {
        return Ok(tasks);
    }

    tasks.extend([
        task("check", &format!("cargo check{scope}"), "Typecheck the Rust code"),
        task(
            "clippy",
            &format!("cargo clippy{scope} --all-targets"),
            "Lint the Rust code",
        ),
        task("fmt", "cargo fmt --all", "Format the Rust code"),
        task(
            "doc",
            &format!("cargo doc{scope} --no-deps"),
            "Build the API documentation",
        ),
    ]);
    tasks.push(task(
        "fmt-check",
        "cargo fmt --all --check",
        "Check the formatting of the Rust code",
    ));
    tasks.push(task(
        "build:release",
        &format!("cargo build{scope} --release"),
        "Compile an optimized release build",
    ));
    if source.has_file("src/lib.rs") || is_workspace {
        let command = format!("cargo test{scope} --doc");
        tasks.push(task("doctest", &command, "Run the doc tests"));
    }
    tasks.push(task("clean", "cargo clean", "Delete the build output"));
    if manifest.get("bench").is_some() || !source.sorted_names_in("benches").is_empty() {
        tasks.push(task("bench", "cargo bench", "Run the benchmarks"));
    }
    tasks.push(Task {
        installs: true,
        ..task("fetch", "cargo fetch", "Download and install the Rust dependencies")
    });
    Ok(tasks)
}

fn database_tasks(source: &Source) -> Vec<Task> {
    if source.has_file("diesel.toml") {
        Tool::on_path(source, "diesel").tasks(&DIESEL_TASKS)
    } else if source.shared_text().contains("sqlx") && !source.sorted_names_in("migrations").is_empty() {
        Tool::on_path(source, "sqlx").tasks(&SQLX_TASKS)
    } else {
        Vec::new()
    }
}

/// A task to start each program of the package but the one in `src/main.rs`.
fn other_programs(source: &Source, manifest: &Value) -> Vec<Task> {
    let has_main = source.has_file("src/main.rs");
    let is_main =
        |bin: &&Value| has_main && (bin["path"] == "src/main.rs" || bin["name"] == manifest["package"]["name"]);
    let declared: Vec<&Value> = list_items(&manifest["bin"])
        .iter()
        .filter(|bin| !is_main(bin))
        .collect();
    let mut names: Vec<String> = declared
        .iter()
        .filter_map(|bin| bin["name"].as_str())
        .map(str::to_owned)
        .collect();
    if declared.is_empty() {
        for entry in source.sorted_names_in("src/bin") {
            match entry.strip_suffix(".rs") {
                Some(name) => names.push(name.to_owned()),
                None if source.has_file(&format!("src/bin/{entry}/main.rs")) => names.push(entry),
                None => {}
            }
        }
    }

    let cargo = Tool::on_path(source, "cargo");
    let task = |name: &String| Task {
        separates_args: true,
        ..cargo.task_with(
            &format!("run:{name}"),
            &["run", "--bin", name],
            &format!("Build and start {name}"),
        )
    };
    names.iter().map(task).collect()
}

/// A task to start each example, unless they would bury the package's other tasks.
fn examples(source: &Source) -> Vec<Task> {
    const MAX_EXAMPLES: usize = 12;
    let files = source.sorted_names_in("examples");
    let names: Vec<&str> = files.iter().filter_map(|file| file.strip_suffix(".rs")).collect();
    if names.len() > MAX_EXAMPLES || !source.shared_text().contains("[package]") {
        return Vec::new();
    }
    let cargo = Tool::on_path(source, "cargo");
    let task = |name: &str| Task {
        separates_args: true,
        ..cargo.task_with(
            &format!("example:{name}"),
            &["run", "--example", name],
            &format!("Run the {name} example"),
        )
    };
    names.into_iter().map(task).collect()
}

/// Whether this is a workspace in which a bare `cargo build` would leave out the members.
fn builds_only_root_package(manifest: &Value) -> bool {
    let Some(workspace) = manifest.get("workspace") else {
        return false;
    };
    manifest.get("package").is_some() && workspace.get("default-members").is_none()
}

fn read_aliases(source: &Source) -> Result<Vec<Task>, String> {
    let (config, lines) = read_toml::<Config>(source)?;
    let dir = source.dir().strip_suffix("/.cargo").unwrap_or(".");

    let mut tasks = Vec::new();
    for (name, expansion) in config.alias {
        tasks.push(Task {
            dir: dir.to_owned(),
            body: format!("cargo {}", strings(&expansion).join(" ")),
            ..source.task("cargo", &["cargo"], name.get_ref(), lines.line_at(name.span().start))
        });
    }
    Ok(tasks)
}
