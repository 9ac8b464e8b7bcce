//! Mix's own tasks, those of well-known dependencies, and a project's aliases.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{LineIndex, pattern, referenced_task};
use super::source::Source;
use super::tool::{Row, Tool};
use super::upkeep::AUDIT;
use super::{Runner, Task};
use crate::shell::scan;

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "mix.exs",
    read,
};

const PROJECT_TASKS: [Row; 4] = [
    ("build", "compile", "Compile the Elixir code"),
    ("format", "format", "Format the Elixir code"),
    ("coverage", "test --cover", "Measure the test coverage"),
    ("clean", "clean", "Delete the build output"),
];
/// Each task that a dependency brings, after that dependency.
#[rustfmt::skip]
const DEPENDENCY_TASKS: [(&str, Row); 14] = [
    ("phoenix", ("phx.server", "phx.server", "Start the Phoenix development server")),
    ("phoenix", ("phx.routes", "phx.routes", "List the routes")),
    ("ecto_sql", ("ecto.create", "ecto.create", "Create the database")),
    ("ecto_sql", ("ecto.drop", "ecto.drop", "Drop the database")),
    ("ecto_sql", ("ecto.migrate", "ecto.migrate", "Apply the database migrations")),
    ("ecto_sql", ("ecto.rollback", "ecto.rollback", "Roll back the last migration")),
    ("ecto_sql", ("migration-status", "ecto.migrations", "Show the migration status")),
    ("ecto_sql", ("ecto.gen.migration", "ecto.gen.migration", "Create a new migration")),
    ("gettext", ("gettext.extract", "gettext.extract --merge", "Extract the strings to update the translations")),
    ("credo", ("lint", "credo", "Lint the Elixir code with Credo")),
    ("dialyxir", ("typecheck", "dialyzer", "Typecheck the Elixir code with Dialyzer")),
    ("sobelow", ("security", "sobelow", "Scan the code for security problems with Sobelow")),
    ("mix_audit", ("audit", "deps.audit", AUDIT)),
    ("ex_doc", ("docs", "docs", "Build the documentation")),
];
/// What the aliases that Phoenix generates do.
#[rustfmt::skip]
const USUAL_ALIASES: [(&str, &str); 3] = [
    ("ecto.setup", "Create and migrate the database"),
    ("ecto.reset", "Drop and recreate the database"),
    ("assets.deploy", "Build the assets for production"),
];

/// The list of aliases, which ends with its function or, if it is written in place, at a bracket on its own line.
static ALIASES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)defp? aliases(?:\(\))? do\n(.*?)\n {0,2}end\b|aliases: \[\n(.*?)\n {0,6}\]"));
static ALIAS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*\[?"?([\w.-]+)"?:\s+(\[[^\]]*\]|"[^"\n]*"|&.*)"#));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let mix = Tool::on_path(source, "mix");

    let mut tasks = vec![mix.task("test", "test", "Run the Elixir tests")];
    let is_in_umbrella = source
        .nearest_above(&["mix.exs"])
        .is_some_and(|above| above.shared_text().contains("apps_path"));
    if !is_in_umbrella {
        tasks.extend(mix.tasks(&PROJECT_TASKS));
        tasks.push(
            mix.task("deps.get", "deps.get", "Install the dependencies")
                .installing(),
        );
        tasks.push(Tool::new(source, "mix", &["iex"]).task("shell", "-S mix", "Open an Elixir shell in the project"));
    }
    for (dependency, (name, args, description)) in DEPENDENCY_TASKS {
        if text.contains(&format!("{{:{dependency},")) {
            tasks.push(mix.task(name, args, description));
        }
    }

    if source.has_file("priv/repo/seeds.exs") {
        tasks.push(mix.task("seed", "run priv/repo/seeds.exs", "Seed the database"));
    }

    for alias in aliases(source, &text) {
        // An alias can take the name of one of Mix's tasks, to put steps around it.
        match tasks
            .iter_mut()
            .find(|task| task.is_standard && task.name == alias.name)
        {
            Some(task) => {
                let description = task.description.take();
                *task = Task { description, ..alias };
            }
            None => tasks.push(alias),
        }
    }
    Ok(tasks)
}

fn aliases(source: &Source, text: &str) -> Vec<Task> {
    let Some(list) = ALIASES.captures(text).and_then(|found| found.get(1).or(found.get(2))) else {
        return Vec::new();
    };
    let lines = LineIndex::new(text);
    let mut tasks = Vec::new();
    for alias in ALIAS.captures_iter(list.as_str()) {
        let steps: Vec<&str> = scan::quoted_strings(&alias[2]).collect();
        let commands: Vec<String> = steps.iter().map(|step| format!("mix {step}")).collect();
        let line = lines.line_at(list.start() + alias.get_match().start());
        let usual = USUAL_ALIASES.iter().find(|(name, _)| *name == &alias[1]);
        tasks.push(Task {
            description: usual.map(|(_, description)| description.to_string()),
            body: commands.join("\n"),
            calls: steps.into_iter().filter_map(referenced_task).collect(),
            ..source.task("mix", &["mix"], &alias[1], line)
        });
    }
    tasks
}
