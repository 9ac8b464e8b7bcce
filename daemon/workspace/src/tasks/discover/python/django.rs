//! Django's own commands, and a project's management commands.

use std::sync::LazyLock;

use regex::Regex;

use super::environment::python_argv;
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

const COMMANDS: [Row; 9] = [
    ("test", "test", "Run the Django tests"),
    ("runserver", "runserver", "Start the Django development server"),
    ("migrate", "migrate", "Apply the database migrations"),
    (
        "makemigrations",
        "makemigrations",
        "Create new migrations for changes to the models",
    ),
    ("showmigrations", "showmigrations", "Show the migration status"),
    ("createsuperuser", "createsuperuser", "Create an admin user (superuser)"),
    ("collectstatic", "collectstatic", "Collect the static files"),
    ("shell", "shell", "Open the Django shell"),
    ("check", "check", "Run Django's system checks"),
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
    Ok(Tool::new(source, "django", &manage_argv(source)).tasks(&COMMANDS))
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
