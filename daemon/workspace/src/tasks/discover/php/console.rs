//! The commands of Laravel's `artisan` and of Symfony's `bin/console`: the framework's, and the project's own.

use std::sync::LazyLock;

use regex::Regex;

use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::formats::{LineIndex, pattern};
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::{Row, Tool};

pub const CONSOLE_COMMANDS: Runner = Runner {
    matches: |dir, name| name.ends_with(".php") && COMMAND_FOLDERS.iter().any(|folder| dir.ends_with(folder)),
    read: read_command,
};

const COMMAND_FOLDERS: [&str; 2] = ["app/Console/Commands", "src/Command"];

#[rustfmt::skip]
const ARTISAN_TASKS: [Row; 20] = [
    ("test", "test", "Run the Laravel tests"),
    ("serve", "serve", "Start the Laravel development server"),
    ("migrate", "migrate", "Apply the database migrations"),
    ("migrate:status", "migrate:status", "Show the migration status"),
    ("migrate:rollback", "migrate:rollback", "Roll back the last migrations"),
    ("migrate:fresh", "migrate:fresh", "Drop all the tables and run all the migrations again"),
    ("db:reset", "migrate:fresh --seed", "Wipe and rebuild the database from scratch with its seeds"),
    ("db:seed", "db:seed", "Seed the database"),
    ("make:migration", "make:migration", "Create a new migration"),
    ("tinker", "tinker", "Open a PHP shell in the application"),
    ("route:list", "route:list", "List the routes"),
    ("key:generate", "key:generate", "Generate the application key"),
    ("storage:link", "storage:link", "Create the public storage link (symlink)"),
    ("cache:clear", "cache:clear", "Clear the application cache"),
    ("cache:clear-all", "optimize:clear", "Clear all the caches"),
    ("config:clear", "config:clear", "Clear the config cache"),
    ("route:clear", "route:clear", "Clear the route cache"),
    ("view:clear", "view:clear", "Clear the compiled views cache"),
    ("queue:work", "queue:work", "Start the queue worker"),
    ("scheduler", "schedule:work", "Start the scheduler"),
];
/// Each task that a package brings to artisan, after that package.
#[rustfmt::skip]
const ARTISAN_PACKAGE_TASKS: [(&str, Row); 4] = [
    ("laravel/horizon", ("horizon", "horizon", "Start the Horizon queue workers")),
    ("laravel/dusk", ("dusk", "dusk", "Run the browser tests with Dusk")),
    ("laravel/pail", ("logs", "pail", "Follow the application's logs")),
    ("laravel/reverb", ("reverb:start", "reverb:start", "Start the Reverb websocket server")),
];
const SYMFONY_TASKS: [Row; 3] = [
    ("cache:clear", "cache:clear", "Clear the application cache"),
    ("routes", "debug:router", "List the routes"),
    ("lint:container", "lint:container", "Check the wiring of the services"),
];
#[rustfmt::skip]
const SYMFONY_PACKAGE_TASKS: [(&str, Row); 10] = [
    (MIGRATIONS_BUNDLE, ("migrate", "doctrine:migrations:migrate", "Apply the database migrations")),
    (MIGRATIONS_BUNDLE, ("migrate:status", "doctrine:migrations:status", "Show the migration status")),
    (MIGRATIONS_BUNDLE, ("rollback", "doctrine:migrations:migrate prev", "Roll back the last database migration")),
    (MIGRATIONS_BUNDLE, ("makemigrations", "doctrine:migrations:diff", "Create a new migration")),
    ("doctrine/doctrine-bundle", ("db:create", "doctrine:database:create", "Create the database")),
    ("doctrine/doctrine-bundle", ("schema:validate", "doctrine:schema:validate", "Validate the database schema")),
    ("doctrine/doctrine-fixtures-bundle", ("fixtures:load", "doctrine:fixtures:load", "Load the fixtures, replacing the database's data")),
    ("symfony/twig-bundle", ("lint:twig", "lint:twig templates", "Lint the Twig templates")),
    ("symfony/yaml", ("lint:yaml", "lint:yaml config --parse-tags", "Lint the YAML config files")),
    ("symfony/asset-mapper", ("assets:compile", "asset-map:compile", "Compile the assets")),
];
const MIGRATIONS_BUNDLE: &str = "doctrine/doctrine-migrations-bundle";

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:\$(?:signature|defaultName)\s*=|(?:AsCommand|Signature)\(\s*(?:name:)?|setName\()\s*["']([\w:.-]+)"#)
});
static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:\$(?:description|defaultDescription)\s*=|description:|Description\()\s*(?:'([^'\n]+)|"([^"\n]+))"#)
});

/// `requires` says whether the project depends on a package.
pub fn framework_tasks(source: &Source, requires: impl Fn(&str) -> bool) -> Vec<Task> {
    let rows_of_packages = |table: &[(&str, Row)]| -> Vec<Row> {
        let required = table.iter().filter(|(package, _)| requires(package));
        required.map(|(_, row)| *row).collect()
    };
    if source.has_file("artisan") {
        let artisan = Tool::new(source, "artisan", &["php", "artisan"]);
        return artisan.tasks(&[&ARTISAN_TASKS[..], &rows_of_packages(&ARTISAN_PACKAGE_TASKS)].concat());
    }
    if !requires("symfony/framework-bundle") || !source.has_file("bin/console") {
        return Vec::new();
    }

    let console = Tool::new(source, "symfony", &["php", "bin/console"]);
    let mut tasks = console.tasks(&SYMFONY_TASKS);
    tasks.extend(console.tasks(&rows_of_packages(&SYMFONY_PACKAGE_TASKS)));
    if source.has_file("public/index.php") {
        // Symfony's own server is a separate download, and PHP's is always there.
        let php = Tool::new(source, "symfony", &["php"]);
        tasks.push(php.task("serve", "-S localhost:8000 -t public", "Start the development server"));
    }
    tasks
}

fn read_command(source: &Source) -> Result<Vec<Task>, String> {
    let Some(manifest) = source.nearest(&["composer.json"]) else {
        return Ok(Vec::new());
    };
    let consoles = [("artisan", "artisan"), ("symfony", "bin/console")];
    let Some((runner, script)) = consoles.into_iter().find(|(_, script)| manifest.has_file(script)) else {
        return Ok(Vec::new());
    };
    let body = source.text()?;
    let Some(name) = NAME.captures(&body).and_then(|found| found.get(1)) else {
        return Ok(Vec::new());
    };

    let description = DESCRIPTION
        .captures(&body)
        .and_then(|found| found.get(1).or(found.get(2)));
    let line = LineIndex::new(&body).line_at(name.start());
    Ok(vec![Task {
        description: description.map(|text| text.as_str().to_owned()),
        body: body.clone(),
        file: source.file.clone(),
        ..manifest.task(runner, &["php", script], name.as_str(), line)
    }])
}
