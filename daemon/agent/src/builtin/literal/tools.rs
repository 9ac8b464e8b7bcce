//! What is known of common tools' command lines.

use std::path::Path;

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::{Task, vocabulary};

use crate::builtin::order::is_listed;

/// Tools, and the subcommands that make a command line of two plain words. "Go tests" and "docker up" are English.
const SUBCOMMANDS: [(&str, &str); 16] = [
    (
        "go",
        "build test run fmt vet mod generate install get clean version env list doc tool work",
    ),
    (
        "cargo",
        "build test run check clippy fmt doc bench clean add remove update fetch tree nextest xtask b t r c",
    ),
    (
        "npm pnpm yarn bun",
        "install i ci run test t start add remove uninstall update outdated audit exec ls list why",
    ),
    ("docker podman", "compose ps images run exec pull"),
    ("docker-compose", "up down ps logs build restart stop exec run pull"),
    (
        "git",
        "status log diff show branch add commit push pull fetch checkout switch stash restore reset clean merge rebase tag blame remote submodule",
    ),
    (
        "uv poetry pdm pipenv hatch",
        "sync install run add remove lock update build show tree pip venv",
    ),
    ("pip pip3", "install uninstall list freeze show check"),
    (
        "bundle composer",
        "install exec update outdated add remove require run audit validate dump-autoload",
    ),
    (
        "mvn gradle",
        "clean compile test package verify install build check assemble tasks",
    ),
    (
        "dotnet",
        "build test run restore watch publish clean format ef tool add",
    ),
    ("mix deno", "test compile format fmt lint check task run install"),
    ("bazel meson", "build test run query clean setup compile"),
    ("php", "artisan"),
    (
        "kubectl helm terraform tofu",
        "get describe logs list status init plan validate fmt",
    ),
    (
        "pre-commit ruff alembic",
        "run install check format upgrade downgrade revision current history",
    ),
];
/// Whatever follows one of these is a program.
const LAUNCHERS: &str = "npx bunx uvx";
const NODE_MANAGERS: &str = "npm pnpm yarn bun";
const MONOREPO_TOOLS: &str = "nx turbo lerna workspace workspaces";
/// Tools, their subcommands that work only in a project, and the files that mark such a project.
const PROJECT_FILES: [(&str, &str, &str); 10] = [
    (NODE_MANAGERS, "run test t start ci install i", "package.json"),
    ("cargo", "build test run check clippy fmt doc bench", "Cargo.toml"),
    ("go", "build test vet generate", "go.mod go.work"),
    ("php", "artisan", "artisan"),
    ("bundle", "install exec", "Gemfile gems.rb"),
    ("composer", "install run", "composer.json"),
    ("mvn", "clean compile test package verify install", "pom.xml"),
    (
        "gradle",
        "clean build test check assemble",
        "settings.gradle settings.gradle.kts build.gradle build.gradle.kts",
    ),
    ("mix", "test compile format", "mix.exs"),
    ("uv poetry pdm", "sync install lock", "pyproject.toml"),
];

pub fn is_known(program: &str) -> bool {
    !vocabulary::concepts_of_command(&[program]).is_empty()
}

pub fn has_subcommand(program: &str, subcommand: &str) -> bool {
    let tool = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let is_its_own = |(tools, known): &(&str, &str)| is_listed(&tool, tools) && is_listed(subcommand, known);
    // As in `yarn jest`. To npm, the same words are an error.
    let starts_tool =
        is_listed(program, "pnpm yarn bun") && (is_listed(subcommand, MONOREPO_TOOLS) || is_known(subcommand));
    SUBCOMMANDS.iter().any(is_its_own) || is_listed(program, LAUNCHERS) || starts_tool
}

/// Whether `dir` has the project that the command needs. If not, the user may mean another folder's task.
pub fn has_project(env: &RequestEnv, dir: &str, program: &str, arguments: &[String]) -> bool {
    let Some(subcommand) = arguments.first() else {
        return true;
    };
    let is_for_it =
        |(tools, subcommands, _): &&(&str, &str, &str)| is_listed(program, tools) && is_listed(subcommand, subcommands);
    // An option may name another folder, and `bun run` also takes a file.
    let may_point_elsewhere = arguments
        .iter()
        .any(|word| word.starts_with('-') || word.contains(['/', '.']));
    let Some((.., files)) = PROJECT_FILES.iter().find(is_for_it).filter(|_| !may_point_elsewhere) else {
        return true;
    };
    if let ("npm", [run, script, ..]) = (program, arguments)
        && run == "run"
    {
        let is_script = |task: &Task| task.file.ends_with("package.json") && task.name == *script;
        return env
            .catalog()
            .tasks
            .iter()
            .any(|task| is_script(task) && (task.dir == "." || Path::new(dir).starts_with(&task.dir)));
    }
    let root = &env.workspace().root;
    let has_file = |folder: &Path| files.split(' ').any(|file| root.join(folder).join(file).exists());
    Path::new(dir).ancestors().any(has_file)
}
