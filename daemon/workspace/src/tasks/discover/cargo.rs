//! Cargo's own commands, and a repository's aliases.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::source::{Source, strings, toml_file};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| name == "Cargo.toml",
    read,
};
pub const ALIASES: Runner = Runner {
    claims: |dir, name| ["config.toml", "config"].contains(&name) && dir.ends_with(".cargo"),
    read: read_aliases,
};

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    alias: IndexMap<Spanned<String>, Value>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (manifest, _): (Value, _) = toml_file(source)?;
    let is_workspace = manifest.get("workspace").is_some();
    let is_member = !is_workspace && source.above(&["Cargo.toml"]).is_some();
    let everywhere = if is_workspace
        && manifest.get("package").is_some()
        && manifest["workspace"].get("default-members").is_none()
    {
        " --workspace"
    } else {
        ""
    };
    let task = |name, line: &str, description| source.standard("cargo", name, line, description);
    let mut tasks = vec![
        task("build", &format!("cargo build{everywhere}"), "Compile the Rust code"),
        task(
            "test",
            &format!("cargo test{everywhere}"),
            "Run the Rust unit and integration tests",
        ),
    ];
    tasks.extend(
        source
            .beside("src/main.rs")
            .map(|_| task("run", "cargo run", "Build and start the program")),
    );
    if !is_member {
        tasks.extend([
            task("check", &format!("cargo check{everywhere}"), "Typecheck the Rust code"),
            task(
                "clippy",
                &format!("cargo clippy{everywhere} --all-targets"),
                "Lint the Rust code",
            ),
            task("fmt", "cargo fmt --all", "Format the Rust code"),
            task(
                "doc",
                &format!("cargo doc{everywhere} --no-deps"),
                "Build the API documentation",
            ),
        ]);
        tasks.extend(
            manifest
                .get("bench")
                .map(|_| task("bench", "cargo bench", "Run the benchmarks")),
        );
        tasks.push(Task {
            installs: true,
            ..task("fetch", "cargo fetch", "Download and install the Rust dependencies")
        });
    }
    Ok(tasks)
}

fn read_aliases(source: &Source) -> Result<Vec<Task>, String> {
    let (Config { alias }, lines) = toml_file(source)?;
    let dir = source.dir().strip_suffix("/.cargo").unwrap_or(".");
    let task = |(name, expansion): (Spanned<String>, Value)| Task {
        dir: dir.to_owned(),
        body: format!("cargo {}", strings(&expansion).join(" ")),
        ..source.task("cargo", &["cargo"], name.get_ref(), lines.at(name.span().start))
    };
    Ok(alias.into_iter().map(task).collect())
}
