//! Django's own commands, and a project's management commands.

use std::sync::LazyLock;

use regex::Regex;

use super::environment::{python_argv, tool};
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::formats::pattern;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::{Row, Tool};

pub const DJANGO: Runner = Runner {
    matches: |_, name| name == "manage.py",
    read,
};
pub const DJANGO_COMMANDS: Runner = Runner {
    matches: |dir, name| name.ends_with(".py") && !name.starts_with('_') && dir.ends_with("management/commands"),
    read: read_command,
};

#[rustfmt::skip]
const COMMANDS: [Row; 11] = [
    ("test", "test", "Run the Django tests"),
    ("runserver", "runserver", "Start the Django development server"),
    ("migrate", "migrate", "Apply the database migrations"),
    ("makemigrations", "makemigrations", "Create new migrations for changes to the models"),
    ("missing-migrations", "makemigrations --check --dry-run", "Check for missing migrations"),
    ("showmigrations", "showmigrations", "Show the migration status"),
    ("createsuperuser", "createsuperuser", "Create an admin user (superuser)"),
    ("collectstatic", "collectstatic", "Collect the static files"),
    ("shell", "shell", "Open the Django shell"),
    ("dbshell", "dbshell", "Open a SQL shell on the database"),
    ("check", "check", "Run Django's system checks"),
];
#[rustfmt::skip]
const TRANSLATION_COMMANDS: [Row; 2] = [
    ("makemessages", "makemessages --all", "Extract the strings to update the translations"),
    ("compilemessages", "compilemessages", "Compile the translations"),
];

/// The class's `help`, which is indented once. An argument's `help=` is deeper, or not first on its line.
static HELP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^(?: {2,4}|\t)help\s*=\s*[_(\s]*(?:"+\s*([^"\n]+)|'+\s*([^'\n]+))"#));

fn manage_argv(source: &Source) -> Vec<String> {
    let mut argv = python_argv(source);
    argv.push("manage.py".to_owned());
    argv
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // Other frameworks' projects have a manage.py too.
    if !source.text()?.to_lowercase().contains("django") {
        return Ok(Vec::new());
    }
    let django = Tool::new(source, "django", &manage_argv(source));
    let mut tasks = django.tasks(&COMMANDS);
    let folders = source.sorted_names_in(".");
    let has_locale = |folder: &String| !source.sorted_names_in(&format!("{folder}/locale")).is_empty();
    let mut packages = folders
        .iter()
        .filter(|name| source.has_file(&format!("{name}/__init__.py")));
    if folders.iter().any(|name| name == "locale") || packages.clone().any(has_locale) {
        tasks.extend(django.tasks(&TRANSLATION_COMMANDS));
    }
    tasks.extend(packages.find_map(|package| celery_worker(source, package)));
    Ok(tasks)
}

/// Celery's guide for Django puts the application in the project's package.
fn celery_worker(source: &Source, package: &str) -> Option<Task> {
    let module = ["celery", "celery_app"]
        .into_iter()
        .find(|module| source.text_of(&format!("{package}/{module}.py")).contains("Celery("))?;
    // Celery looks for the module `celery` by itself.
    let app = if module == "celery" {
        package.to_owned()
    } else {
        format!("{package}.{module}")
    };
    Some(tool(source, "celery").task_with("worker", &["-A", &app, "worker"], "Start the Celery worker"))
}

fn read_command(source: &Source) -> Result<Vec<Task>, String> {
    let Some(manage) = source.nearest(&["manage.py"]) else {
        return Ok(Vec::new());
    };
    let body = source.text()?;
    let Some(index) = body.lines().position(|line| line.starts_with("class Command")) else {
        return Ok(Vec::new());
    };
    let help = HELP.captures(&body).and_then(|found| found.get(1).or(found.get(2)));
    let description = help.map(|help| help.as_str().trim().to_owned());

    let name = source.name().trim_end_matches(".py");
    Ok(vec![Task {
        description,
        body,
        file: source.file.clone(),
        ..manage.task("django", &manage_argv(&manage), name, index + 1)
    }])
}
