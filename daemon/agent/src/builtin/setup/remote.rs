//! Finds the settings that point a step at another machine: at its database, or at its container engine.
//!
//! Each finding names the setting and leaves out its value, which may be a secret.

use std::collections::HashMap;
use std::sync::LazyLock;

use devhelp_workspace::secrets::{line_settings, read_dotenv};
use devhelp_workspace::shell::scan;
use devhelp_workspace::words::is_listed;
use indexmap::IndexSet;
use regex::{Captures, Regex};

use super::address::{is_local_connection, is_local_host};
use super::database_names::{Role, has_remote_pairs, has_remote_url, is_remote, remote_schemes, role_of};
use super::projects::Repository;
use super::{django, plan};
use crate::builtin::selection::join;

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
/// The variables by which frameworks choose their settings.
const STAGE_VARIABLES: &str = "RAILS_ENV RACK_ENV APP_ENV MIX_ENV NODE_ENV FLASK_ENV DJANGO_SETTINGS_MODULE";
/// The contexts that Docker and its desktop replacements make for the engine on this machine.
const LOCAL_CONTEXTS: &str = "default desktop-linux rootless colima orbstack rancher-desktop";
/// How often a variable may stand for another. This also ends a circle.
const MAX_REFERENCE_DEPTH: usize = 4;
/// A longer value is no address. It is not filled in, so that values cannot grow without bound.
const MAX_FILLED_BYTES: usize = 2048;

/// `$NAME`, `${NAME}` or `${NAME:-default}`.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}").expect("the pattern is valid"));
/// `NAME=value` in a command, with or without quotes.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\b([A-Z][A-Z0-9_]*)=("[^"]*"|'[^']*'|[^\s;"']*)"#).expect("the pattern is valid"));

/// A database client with the host that it is given, as in `psql -h HOST`, or any `--host HOST` beside a migration.
static HOST_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:psql|mysql|mariadb|mongo|createdb|pg_|redis-cli|migrat|flyway)[^\n;&|]* (?:-h ?|--host[ =])["']?([^\s"']+)"#)
        .expect("the pattern is valid")
});
/// A file of variables that a command names, as in `--env-file=.env.live`.
static NAMED_DOTENV: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w./-]*\.env[\w.-]*").expect("the pattern is valid"));
/// A host among other settings on one line, as in `connection: { host: "db" }`.
static INLINE_HOST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)[{(,] *["']?host(?:name)?["']? *(?::|=>?) *((?:[^,{}()]|\([^()]*\))+)"#)
        .expect("the pattern is valid")
});

struct Variable {
    name: String,
    value: String,
    /// Where it is set, worded to follow "in".
    place: String,
}

/// Says which setting may lead a command in `dir` to a database elsewhere, if one does.
pub fn database(repo: &Repository, dir: &str) -> Option<String> {
    database_for(repo, dir, "")
}

/// Like [`database`], and it also reads what the commands in `code` set for themselves.
pub fn database_for(repo: &Repository, dir: &str, code: &str) -> Option<String> {
    let variables = variables(repo, dir, code);
    for Variable { name, value, place } in &variables {
        if is_listed(name, STAGE_VARIABLES) && names_other_stage(value) {
            return Some(format!("{name} in {place} does not name development"));
        }
        if is_remote(name, value) {
            return Some(format!("{name} in {place} names a database that is not local"));
        }
    }
    let mut hosts = HOST_OPTION.captures_iter(code);
    if has_remote_url(&with_defaults(code)) || hosts.any(|option| !is_local_in_code(&option[1])) {
        return Some("its command names a database that is not local".to_owned());
    }

    let mut files = CONFIG_FILES.map(str::to_owned).to_vec();
    files.extend(django::settings_files(repo, dir));
    let mut values: HashMap<&str, Vec<&str>> = HashMap::new();
    for variable in &variables {
        values.entry(&variable.name).or_default().push(&variable.value);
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

/// Says which setting may lead the containers that `code` starts in `dir` to another machine, if one does.
pub fn engine(repo: &Repository, dir: &str, code: &str) -> Option<String> {
    let is_elsewhere = |Variable { name, value, .. }: &Variable| match name.as_str() {
        "DOCKER_HOST" | "CONTAINER_HOST" => !is_local_connection(value).unwrap_or_else(|| is_local_host(value)),
        "DOCKER_CONTEXT" => !value.is_empty() && !is_listed(value, LOCAL_CONTEXTS),
        _ => false,
    };
    let Variable { name, place, .. } = variables(repo, dir, code).into_iter().find(is_elsewhere)?;
    Some(format!("{name} in {place} names another machine"))
}

pub fn names_other_stage(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| is_listed(&word.to_lowercase(), "prod prd production staging"))
}

/// Each variable that `code` may get in `dir`, once for each value that it may have.
fn variables(repo: &Repository, dir: &str, code: &str) -> Vec<Variable> {
    let written = written_variables(repo, dir, code);
    // Frameworks differ in which file wins, so each place gets its turn.
    let places: IndexSet<&str> = written.iter().map(|variable| variable.place.as_str()).collect();
    let mut filled = IndexSet::new();
    for winner in places {
        let mut values = HashMap::new();
        let winning = written.iter().filter(|variable| variable.place == winner);
        for variable in written.iter().rev().chain(winning) {
            values.insert(variable.name.as_str(), variable.value.as_str());
        }
        for variable in &written {
            filled.insert((&variable.name, fill_in(&variable.value, &values), &variable.place));
        }
    }
    let to_variable = |(name, value, place): (&String, String, &String)| Variable {
        name: name.clone(),
        value,
        place: place.clone(),
    };
    filled.into_iter().map(to_variable).collect()
}

fn written_variables(repo: &Repository, dir: &str, code: &str) -> Vec<Variable> {
    let mut variables = Vec::new();
    let mut add = |name: &str, value: &str, place: &str| {
        variables.push(Variable {
            name: name.to_owned(),
            value: value.trim().to_owned(),
            place: place.to_owned(),
        });
    };
    for name in repo.caller.env.keys() {
        add(name, repo.caller.var(name).unwrap_or_default(), "your environment");
    }
    for folder in [dir, "."] {
        let mut files = DOTENV_FILES.to_vec();
        files.extend(NAMED_DOTENV.find_iter(code).map(|name| name.as_str()));
        if !repo.has(folder, ".env") {
            files.extend(plan::env_example(repo, folder));
        }
        for file in files {
            // A link may lead out of the workspace, and a program would follow it.
            let text = read_dotenv(&repo.path(folder, file)).unwrap_or_default();
            for setting in line_settings(&text) {
                add(setting.name, setting.value, &join(folder, file));
            }
        }
    }
    for assignment in ASSIGNMENT.captures_iter(code) {
        add(&assignment[1], assignment[2].trim_matches(['"', '\'']), "its command");
    }
    variables
}

/// Replaces each reference to a variable, as a shell would.
fn fill_in(text: &str, values: &HashMap<&str, &str>) -> String {
    let value_of = |reference: &Captures| {
        let group = |number| reference.get(number).map(|found| found.as_str());
        let name = group(1).or(group(2)).unwrap_or_default();
        match values.get(name) {
            Some(value) if value.len() > MAX_FILLED_BYTES => reference[0].to_owned(),
            Some(value) if !value.is_empty() && **value != reference[0] => (*value).to_owned(),
            _ => group(3).unwrap_or_default().to_owned(),
        }
    };
    let mut text = text.to_owned();
    for _ in 0..MAX_REFERENCE_DEPTH {
        if text.len() <= MAX_FILLED_BYTES {
            text = REFERENCE.replace_all(&text, &value_of).into_owned();
        }
    }
    text
}

/// Code without its placeholders for variables, which are judged by themselves. A default stays.
fn with_defaults(code: &str) -> String {
    /// As in Python's `{host}` and `%(host)s`, Ruby's `#{host}`, and Make's `$(HOST)`.
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[#$]?\{[^{}\s]*\}|%\([a-zA-Z_]+\)s|%s|\$\([a-zA-Z_]+\)").expect("the pattern is valid")
    });
    let lines = code.lines().map(|line| fill_in(line, &HashMap::new()));
    let in_urls = |line: String| match line.split_once("://") {
        Some((before, url)) => format!("{before}://{}", PLACEHOLDER.replace_all(url, "")),
        None => line,
    };
    lines.map(in_urls).collect::<Vec<_>>().join("\n")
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

        let is_host_key = is_listed(&key.to_lowercase(), "host hostname") || role_of(key) == Role::Host;
        let mut inline_hosts = INLINE_HOST.captures_iter(code).filter(|_| skipped_from.is_none());
        let has_remote_host = (is_host_key && names_remote_host(value, variables))
            || inline_hosts.any(|host| host[1].contains(['"', '\'']) && names_remote_host(&host[1], variables));
        if has_remote_address(key, code) || has_remote_host {
            return Some(index + 1);
        }
    }
    None
}

/// `value` is a host, or code that reads one from a variable, such as `env("DB_HOST", "localhost")`.
fn names_remote_host(value: &str, variables: &HashMap<&str, Vec<&str>>) -> bool {
    let value = value.split(" #").next().unwrap_or(value).trim();
    if !value.contains(['"', '\'', '(', '<', '[', ',']) {
        return !is_local_in_code(value);
    }
    scan::quoted_strings(value).any(|string| match variables.get(string) {
        Some(values) => !values.iter().all(|value| is_local_in_code(value)),
        None if is_listed(string, "http https") => false,
        None => string.contains(|c: char| c.is_ascii_lowercase() || c == '.') && !is_local_in_code(string),
    })
}

/// Under a key that is named like a database, a URL of any scheme counts. A web address there is more often a comment.
fn has_remote_address(key: &str, code: &str) -> bool {
    let code = with_defaults(code);
    let is_database_key = role_of(key) != Role::Unrelated || is_listed(key, "url dsn");
    let has_unknown_scheme = remote_schemes(&code).any(|scheme| !is_listed(scheme, "http https"));
    let has_pairs = scan::quoted_strings(&code).any(has_remote_pairs);
    has_remote_url(&code) || has_pairs || (is_database_key && has_unknown_scheme)
}

/// A host that is filled in from a variable counts as local here, since that variable is judged by itself.
fn is_local_in_code(host: &str) -> bool {
    let host = fill_in(host, &HashMap::new());
    host.starts_with(['$', '{', '%']) || is_local_host(&host)
}
