//! The options by which common tools do a variant of their job, for tasks that pass their arguments to such a tool.

use devhelp_workspace::docs::Invocation;
use devhelp_workspace::tasks::{Task, vocabulary};

use super::order::{Clause, is_listed};

/// A concept, the tools with commas between them, and their option for it.
const VARIANTS: &[(&str, &str, &str)] = &[
    ("watch", "uvicorn", "--reload"),
    ("background", "docker up, docker-compose up", "-d"),
    (
        "parallel",
        "manage.py test, artisan test, pest, deno test",
        "--parallel",
    ),
    ("coverage", "pytest", "--cov"),
    (
        "coverage",
        "jest, vitest, bun test, deno test, artisan test, pest",
        "--coverage",
    ),
    ("coverage", "go test", "-cover"),
    ("coverage", "phpunit", "--coverage-text"),
    ("coverage", "mix test", "--cover"),
    ("watch", "jest, vitest, mocha, ava, tsc, deno test, bun test", "--watch"),
    ("verbose", "pytest, go test, unittest", "-v"),
    ("verbose", "jest, ctest, meson test", "--verbose"),
    ("verbose", "manage.py test", "--verbosity 2"),
    ("integration", "cargo test", "--test *"),
    (
        "all-features",
        "cargo build, cargo test, cargo check, cargo clippy, cargo doc",
        "--all-features",
    ),
    ("race", "go test", "-race"),
    ("failed", "pytest", "--last-failed"),
    ("failed", "jest", "--onlyFailures"),
    ("failed", "ctest", "--rerun-failed"),
    ("failed", "mix test", "--failed"),
    (
        "fix",
        "eslint, oxlint, stylelint, next lint, ng lint, ruff check, golangci-lint, deno lint",
        "--fix",
    ),
    ("fix", "biome check, biome lint", "--write"),
    ("fix", "rubocop", "--autocorrect"),
    ("fix", "cargo clippy", "--fix --allow-dirty"),
    ("prod", "cargo build, cargo run, cargo test", "--release"),
    (
        "prod",
        "dotnet build, dotnet run, dotnet test",
        "--configuration Release",
    ),
    ("check", "black, ruff format, deno fmt, cargo fmt, isort", "--check"),
    ("check", "mix format", "--check-formatted"),
    ("check", "pint", "--test"),
    ("check", "dotnet format", "--verify-no-changes"),
    ("snapshot", "jest, vitest", "-u"),
    ("seed", "artisan migrate, artisan migrate:fresh", "--seed"),
    ("update", "jest, vitest", ""),
];
/// Tools, and how they take a port. `{}` stands for the number.
const PORT_OPTIONS: [(&str, &str); 6] = [
    (
        "vite, next dev, next start, nuxt dev, astro dev, ng serve, storybook dev, webpack serve, vitepress dev, \
         docusaurus start, uvicorn, flask, fastapi, rails server, jekyll serve, hugo server",
        "--port {}",
    ),
    ("manage.py runserver", "{}"),
    ("artisan serve", "--port={}"),
    ("mvn spring-boot:run", "-Dspring-boot.run.arguments=--server.port={}"),
    ("gradle bootRun", "--args=--server.port={}"),
    ("dotnet run", "--urls http://localhost:{}"),
];
const SKIP_TEST_OPTIONS: [(&str, &str); 2] = [
    ("mvn package, mvn verify, mvn install", "-DskipTests"),
    ("gradle build, gradle check", "-x test"),
];
/// The option before a new migration's name. It is empty where the name stands alone.
const MIGRATION_NAME_OPTIONS: [(&str, &str); 3] = [
    (
        "manage.py makemigrations, prisma migrate, drizzle-kit generate, sequelize-cli migration:generate",
        "--name",
    ),
    ("alembic revision, flask migrate", "-m"),
    (
        "rails generate, artisan make:migration, mix ecto.gen.migration, knex migrate:make, dbmate new, sqlx add, diesel generate",
        "",
    ),
];
const LAUNCHER_OPTIONS: &str =
    "-- --release --features --all-features --bin --example --package --configuration --launch-profile";
/// These append a task's arguments to its command.
const FORWARDING_RUNNERS: &str = "npm pnpm yarn bun composer deno poe pdm";

pub fn for_concept(task: &Task, concept: &str, clause: &Clause) -> Option<&'static str> {
    // Snapshots are rewritten only for an order that says both words.
    if is_listed(concept, "snapshot update") && !(clause.has("snapshot") && clause.has("update")) {
        return None;
    }
    let mut rows = VARIANTS.iter().filter(|(known, ..)| *known == concept).peekable();
    rows.peek()?;
    let tool = tool_of(task)?;
    rows.find(|(_, tools, _)| is_one_of(&tool, tools))
        .map(|(.., flags)| *flags)
}

pub fn only_checks(flag: &str) -> bool {
    VARIANTS
        .iter()
        .any(|(concept, _, known)| *concept == "check" && *known == flag)
}

pub fn for_port(task: &Task, port: &str) -> Option<Vec<String>> {
    let options = look_up(task, &PORT_OPTIONS)?;
    Some(options.split(' ').map(|word| word.replace("{}", port)).collect())
}

pub fn to_skip_tests(task: &Task) -> Option<&'static str> {
    look_up(task, &SKIP_TEST_OPTIONS)
}

pub fn for_new_name(task: &Task, name: &str) -> Option<Vec<String>> {
    // A team's own generator most often takes the name as it stands.
    let is_generator =
        vocabulary::concepts(&task.name).iter().any(|word| word == "create") && passes_arguments_on(task);
    let option = look_up(task, &MIGRATION_NAME_OPTIONS).or(is_generator.then_some(""));
    let option = option.filter(|_| !name.starts_with('-'))?;
    Some(option.split_whitespace().chain([name]).map(str::to_owned).collect())
}

/// Whether the task's arguments reach a program, rather than a runner that takes them for its own.
pub fn passes_arguments_on(task: &Task) -> bool {
    task.declared.is_none() && (task.runner == "script" || tool_of(task).is_some())
}

/// Whether the flags are for the program that `cargo run` or `dotnet run` starts, which gets what follows `--`.
pub fn needs_separator(task: &Task, flags: &[String]) -> bool {
    let is_for_program = flags.first().is_some_and(|flag| !is_listed(flag, LAUNCHER_OPTIONS));
    is_for_program && tool_of(task).is_some_and(|tool| is_one_of(&tool, "cargo run, dotnet run"))
}

fn look_up(task: &Task, table: &[(&str, &'static str)]) -> Option<&'static str> {
    let tool = tool_of(task)?;
    let (_, option) = table.iter().find(|(tools, _)| is_one_of(&tool, tools))?;
    Some(option)
}

/// The command that gets the task's arguments, if that is all that the task runs.
fn tool_of(task: &Task) -> Option<Invocation> {
    if task.declared.is_some() {
        return None;
    }
    if task.is_standard {
        return Invocation::of(&task.argv);
    }
    if !task.is_documented() && !is_listed(task.runner, FORWARDING_RUNNERS) {
        return None;
    }
    let body = task.body.trim_start_matches("@php ").trim_start_matches("cross-env ");
    let [only] = <[Invocation; 1]>::try_from(Invocation::all_in(body)).ok()?;
    Some(only)
}

fn is_one_of(tool: &Invocation, tools: &str) -> bool {
    tools.split(", ").any(|listed| {
        let (program, subcommand) = listed.split_once(' ').unwrap_or((listed, ""));
        tool.program == program && (subcommand.is_empty() || tool.operands().any(|word| word == subcommand))
    })
}
