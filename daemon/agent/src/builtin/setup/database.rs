//! Migrates a project's database, but only where every setting in sight says that it is on this machine.

use std::collections::HashMap;
use std::net::IpAddr;

use devhelp_gate::Escalation;
use devhelp_workspace::secrets::{line_settings, read_dotenv};
use devhelp_workspace::shell::scan;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;

use super::projects::{Ecosystem, Project, Repository, is_named};
use super::step::{Kind, Step};
use super::{django, pip, plan, python, team};
use crate::builtin::selection::{is_below, join};

/// The names of the task that migrates. One that also creates the database comes first.
const TASK_NAMES: [&str; 5] = ["db:prepare", "ecto.setup", "migrate", "db:migrate", "db-migrate"];
const DOTENV_FILES: [&str; 9] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.dev",
    ".env.test",
    ".env.test.local",
    ".env.testing",
    ".flaskenv",
];
const CONFIG_FILES: [&str; 10] = [
    "alembic.ini",
    "config.py",
    "settings.py",
    "config/database.yml",
    "config/database.php",
    "config/dev.exs",
    "prisma/schema.prisma",
    "knexfile.js",
    "knexfile.ts",
    "drizzle.config.ts",
];
const URL_SCHEMES: &str = "postgres postgresql postgis mysql mysql2 mariadb mssql sqlserver mongodb oracle cockroachdb \
    libsql ecto trilogy prisma";
const DATABASE_WORDS: &str = "DB DATABASE PG POSTGRES POSTGRESQL MYSQL MARIADB MSSQL MONGO MONGODB SQL RDS";
const HOST_WORDS: &str = "HOST HOSTNAME SERVER ADDR ADDRESS ENDPOINT";
/// The variables by which frameworks choose their settings.
const STAGE_VARIABLES: &str = "RAILS_ENV RACK_ENV APP_ENV MIX_ENV NODE_ENV FLASK_ENV DJANGO_SETTINGS_MODULE";

pub fn steps(repo: &Repository, projects: &[Project], notes: &mut Vec<String>) -> Vec<Step> {
    let mut steps = Vec::new();
    for project in projects {
        steps.extend(application_key(repo, project));
        let Some(task) = migration_task(repo, project, projects) else {
            continue;
        };
        let argv = pip::argv_in_environment(repo, project, task);
        // As a task it would run unconfined. A local database needs only the network.
        let mut step = Step::command(repo, Kind::Migrate, &task.dir, &argv, task.source());
        step.ecosystem = Some(project.ecosystem);
        match remote_setting(repo, &task.dir) {
            Some(setting) => notes.push(format!("{} is left out, since {setting}.", step.label())),
            None => steps.push(step),
        }
    }
    steps
}

pub fn is_migration_word(word: &str) -> bool {
    word.contains("migrat") || word.starts_with("db:") || is_listed(word, "alembic ecto.setup prisma drizzle-kit db")
}

fn migration_task<'a>(repo: &Repository<'a>, project: &Project, projects: &[Project]) -> Option<&'a Task> {
    let has_own_project = |dir: &str| {
        let mut others = projects.iter().filter(|other| other.dir != project.dir);
        others.any(|other| {
            other.ecosystem == project.ecosystem && is_below(dir, other.dir) && is_below(other.dir, project.dir)
        })
    };
    let is_candidate = |task: &Task| {
        // A member of a workspace, such as its `backend`, is installed from the root.
        let is_member =
            task.is_standard && project.dir == "." && !task.dir.contains(['/', '.']) && !task.dir.starts_with("test");
        let is_in_project =
            task.dir == project.dir || (is_member && !python::uses_pip(project) && !has_own_project(&task.dir));
        is_in_project && Ecosystem::of_runner(task.runner) == Some(project.ecosystem) && is_plain_migration(repo, task)
    };
    TASK_NAMES.iter().find_map(|name| {
        let mut tasks = repo.catalog.tasks.iter();
        tasks.find(|task| is_named(task, name) && is_candidate(task))
    })
}

/// Whether `devhelp.toml` guards the task's command with a question or with `needs`. It is then for the user to run.
pub fn is_guarded(repo: &Repository, task: &Task) -> bool {
    let inherited = repo.catalog.inherited(task, &task.argv);
    !inherited.is_ok_and(|inherited| inherited.asks_like.is_none() && inherited.needs.is_empty())
}

fn is_plain_migration(repo: &Repository, task: &Task) -> bool {
    if is_guarded(repo, task) {
        return false;
    }
    let code = repo.code_of(task);
    let names_elsewhere = names_other_stage(&code) || code.contains("remote") || has_remote_url(&code);
    task.is_standard || (!names_elsewhere && !team::has_unfit_word(&team::split(&code)))
}

/// Laravel does not start until its `.env` has a key.
fn application_key(repo: &Repository, project: &Project) -> Option<Step> {
    let tasks = repo.tasks_in(project.dir);
    let task = tasks
        .iter()
        .find(|task| task.runner == "artisan" && task.name == "key:generate")?;
    let file = if repo.has(project.dir, ".env") {
        ".env"
    } else {
        plan::env_example(repo, project.dir)?
    };
    let text = repo.text(project.dir, file);
    let keys: Vec<&str> = text.lines().filter(|line| line.starts_with("APP_KEY=")).collect();
    if project.ecosystem != Ecosystem::Php || !matches!(keys[..], [key] if key.trim() == "APP_KEY=") {
        return None;
    }
    let mut step = Step::task(Kind::Prepare, task, Vec::new());
    // No confined command can change `.env`.
    step.request.escalate = Some(Escalation::Unconfined);
    Some(step)
}

/// Says which setting may lead to a database elsewhere, if one does. Its value is left out, since it may be a secret.
pub fn remote_setting(repo: &Repository, dir: &str) -> Option<String> {
    let variables = variables(repo, dir);
    for (name, value, place) in &variables {
        if is_listed(name, STAGE_VARIABLES) && names_other_stage(value) {
            return Some(format!("{name} in {place} does not name development"));
        }
        let is_remote_host = is_host_variable(name) && !is_local(value);
        if name == "PGSERVICE" || is_remote_host || has_remote_url(value) || is_web_database(name, value) {
            return Some(format!("{name} in {place} names a database that is not local"));
        }
    }

    let mut files = CONFIG_FILES.map(str::to_owned).to_vec();
    files.extend(django::settings_files(repo, dir));
    let mut values: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, value, _) in &variables {
        values.entry(name).or_default().push(value);
    }
    for file in files {
        if let Some(line) = remote_line(&repo.text(dir, &file), &values) {
            return Some(format!(
                "{}:{line} names a database that is not local",
                join(dir, &file)
            ));
        }
    }
    None
}

/// Each variable that a command in `dir` may get, with its value and the place that sets it.
fn variables(repo: &Repository, dir: &str) -> Vec<(String, String, String)> {
    let mut variables = Vec::new();
    for name in repo.caller.env.keys() {
        if let Some(value) = repo.caller.var(name) {
            variables.push((name.clone(), value.to_owned(), "your environment".to_owned()));
        }
    }
    for folder in [dir, "."] {
        let mut files = DOTENV_FILES.to_vec();
        if !repo.has(folder, ".env") {
            files.extend(plan::env_example(repo, folder));
        }
        for file in files {
            // A link may lead out of the workspace, and a program would follow it.
            let text = read_dotenv(&repo.path(folder, file)).unwrap_or_default();
            for setting in line_settings(&text) {
                variables.push((setting.name.to_owned(), setting.value.to_owned(), join(folder, file)));
            }
        }
    }
    variables
}

/// The number of the first line of a settings file that names another host, outside its part for production.
fn remote_line(text: &str, variables: &HashMap<&str, Vec<&str>>) -> Option<usize> {
    // The indentation of the line that opened a part for another stage.
    let mut skipped_from = None;
    for (index, line) in text.lines().enumerate() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty() || code.starts_with(['#', ';', '*']) || code.starts_with("//") {
            continue;
        }
        if skipped_from.is_some_and(|opening| indent > opening) {
            continue;
        }
        let (key, value) = code.split_once([':', '=']).unwrap_or_default();
        let key = key.trim_matches([' ', '"', '\'']);
        skipped_from = is_listed(key, "production staging").then_some(indent);

        let is_host_key = is_listed(&key.to_uppercase(), "HOST HOSTNAME") || is_host_variable(key);
        if has_remote_url(code) || (is_host_key && names_remote_host(value, variables)) {
            return Some(index + 1);
        }
    }
    None
}

/// `value` is a host, or code that reads one from a variable, such as `env("DB_HOST", "localhost")`.
fn names_remote_host(value: &str, variables: &HashMap<&str, Vec<&str>>) -> bool {
    let value = value.split(" #").next().unwrap_or(value).trim();
    if !value.contains(['"', '\'', '(', '<', '[', ',']) {
        return !is_local(value);
    }
    scan::quoted_strings(value).any(|string| match variables.get(string) {
        Some(values) => !values.iter().all(|value| is_local(value)),
        None if is_listed(string, "http https") => false,
        None => string.contains(|c: char| c.is_ascii_lowercase() || c == '.') && !is_local(string),
    })
}

fn is_host_variable(name: &str) -> bool {
    let has_word_of = |list| name.split('_').any(|word| is_listed(word, list));
    name.starts_with("PGHOST")
        || (has_word_of(DATABASE_WORDS) && is_listed(name.rsplit('_').next().unwrap_or(name), HOST_WORDS))
}

/// Some hosted databases are reached over HTTP.
fn is_web_database(name: &str, value: &str) -> bool {
    let Some((scheme, address)) = value.split_once("://") else {
        return false;
    };
    let names_database = name
        .split('_')
        .any(|word| is_listed(word, DATABASE_WORDS) || word == "KV");
    names_database && is_listed(scheme, "http https ws wss") && !is_local(address.split('/').next().unwrap_or(address))
}

fn names_other_stage(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| is_listed(word, "prod production staging"))
}

fn has_remote_url(text: &str) -> bool {
    scan::fragments(text, "\"'`").any(|word| {
        let Some((before, rest)) = word.split_once("://") else {
            return false;
        };
        // `postgresql+psycopg` and `jdbc:mysql` are schemes too.
        if !before.split(['+', ':', '=']).any(|part| is_listed(part, URL_SCHEMES)) {
            return false;
        }
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_login = address.rsplit('@').next().unwrap_or(address);
        let hosts = after_login.split(['/', ';']).next().unwrap_or_default().split(',');
        let in_query = query.split('&').filter_map(|pair| pair.strip_prefix("host="));
        !hosts.chain(in_query).all(is_local)
    })
}

/// A host that is filled in from a variable counts as local here, since that variable is judged by itself.
pub fn is_local(address: &str) -> bool {
    let address = address.trim();
    if let Some((_, default)) = address.split_once(":-") {
        return is_local(default.split('}').next().unwrap_or(default));
    }
    if address.is_empty() || address.starts_with(['/', '$', '{', '%']) {
        return true;
    }
    let host = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or(bracketed),
        None if address.matches(':').count() == 1 => address.split(':').next().unwrap_or(address),
        None => address,
    };
    match host.parse::<IpAddr>() {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => host.eq_ignore_ascii_case("localhost") || host.ends_with(".localhost"),
    }
}
