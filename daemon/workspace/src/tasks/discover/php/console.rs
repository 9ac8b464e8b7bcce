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

const ARTISAN_TASKS: [Row; 11] = [
    ("test", "test", "Run the Laravel tests"),
    ("serve", "serve", "Start the Laravel development server"),
    ("migrate", "migrate", "Apply the database migrations"),
    ("migrate:status", "migrate:status", "Show the migration status"),
    ("migrate:rollback", "migrate:rollback", "Roll back the last migrations"),
    ("db:seed", "db:seed", "Seed the database"),
    ("tinker", "tinker", "Open a PHP shell in the application"),
    ("route:list", "route:list", "List the routes"),
    ("key:generate", "key:generate", "Generate the application key"),
    ("cache:clear", "cache:clear", "Clear the application cache"),
    ("queue:work", "queue:work", "Start the queue worker"),
];
const SYMFONY_TASKS: [Row; 2] = [
    ("cache:clear", "cache:clear", "Clear the application cache"),
    ("routes", "debug:router", "List the routes"),
];
const DOCTRINE_TASKS: [Row; 3] = [
    (
        "migrate",
        "doctrine:migrations:migrate",
        "Apply the database migrations",
    ),
    (
        "migrate:status",
        "doctrine:migrations:status",
        "Show the migration status",
    ),
    ("makemigrations", "doctrine:migrations:diff", "Create a new migration"),
];

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:\$(?:signature|defaultName)\s*=|(?:AsCommand|Signature)\(\s*(?:name:)?|setName\()\s*["']([\w:.-]+)"#)
});
static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:\$(?:description|defaultDescription)\s*=|description:|Description\()\s*(?:'([^'\n]+)|"([^"\n]+))"#)
});

/// `requires` says whether the project depends on a package.
pub fn framework_tasks(source: &Source, requires: impl Fn(&str) -> bool) -> Vec<Task> {
    if source.has_file("artisan") {
        return Tool::new(source, "artisan", &["php", "artisan"]).tasks(&ARTISAN_TASKS);
    }
    if !requires("symfony/framework-bundle") || !source.has_file("bin/console") {
        return Vec::new();
    }

    let console = Tool::new(source, "symfony", &["php", "bin/console"]);
    let mut tasks = console.tasks(&SYMFONY_TASKS);
    if requires("doctrine/doctrine-migrations-bundle") {
        tasks.extend(console.tasks(&DOCTRINE_TASKS));
    }
    if requires("doctrine/doctrine-fixtures-bundle") {
        let description = "Load the fixtures, replacing the database's data";
        tasks.push(console.task("fixtures:load", "doctrine:fixtures:load", description));
    }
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
