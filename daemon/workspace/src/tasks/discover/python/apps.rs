//! The development servers of Flask, FastAPI and Streamlit applications.

use std::sync::LazyLock;

use regex::Regex;

use super::environment::{python_argv, tool};
use super::project::Project;
use crate::shell::scan;
use crate::tasks::Task;
use crate::tasks::discover::description;
use crate::tasks::discover::formats::{LineIndex, pattern};
use crate::tasks::discover::tool::Tool;

/// The decorator's arguments with any further decorators, the function's name, and its indented body.
static FLASK_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^@app\.cli\.command\(((?s:.*?))^def (\w+)\((?s:.*?):[ \t]*(?:#.*)?\n((?:[ \t].*\n?|\n)*)")
});

const MAX_ROOT_MODULES: usize = 20;

/// Where applications are usually created. The first two are where Flask looks by itself.
const APP_FILES: [&str; 11] = [
    "wsgi.py",
    "app.py",
    "main.py",
    "api.py",
    "server.py",
    "app/main.py",
    "app/app.py",
    "app/api.py",
    "app/__init__.py",
    "src/main.py",
    "src/app/main.py",
];

pub fn tasks(project: &Project) -> Vec<Task> {
    let mut tasks = Vec::new();
    if project.depends_on("flask") {
        tasks.extend(flask_tasks(project));
    }
    if project.depends_on("fastapi") {
        tasks.extend(fastapi_task(project).or_else(|| self_starting_task(project)));
    }
    if project.depends_on("streamlit") {
        tasks.extend(streamlit_task(project));
    }
    tasks
}

/// An application in an unusual place mostly has a script that starts it.
fn self_starting_task(project: &Project) -> Option<Task> {
    let source = project.source;
    let path = ["main.py", "run.py", "server.py"]
        .into_iter()
        .find(|path| source.text_of(path).contains("uvicorn.run("))?;
    let python = Tool::new(source, "uvicorn", &python_argv(source));
    Some(python.task_with("serve", &[path], "Start the FastAPI development server"))
}

fn streamlit_task(project: &Project) -> Option<Task> {
    let source = project.source;
    let path = ["streamlit_app.py", "app.py", "main.py", "Home.py"]
        .into_iter()
        .find(|path| source.text_of(path).contains("import streamlit"))?;
    Some(tool(source, "streamlit").task_with("serve", &["run", path], "Start the Streamlit app"))
}

/// The first of the usual files that holds one of `markers`. A library that only extends a framework has none.
fn app_file(project: &Project, markers: &[&str]) -> Option<String> {
    let mut paths = APP_FILES.map(str::to_owned).to_vec();
    if let Some(folder) = project.code_folder() {
        paths.extend(["main.py", "app.py", "__init__.py"].map(|name| format!("{folder}/{name}")));
    }
    paths.into_iter().find(|path| {
        let text = project.source.text_of(path);
        markers.iter().any(|marker| text.contains(marker))
    })
}

/// The `app.main` of `app/main.py`.
fn module_name(path: &str) -> String {
    path.trim_end_matches(".py")
        .trim_end_matches("/__init__")
        .replace('/', ".")
}

/// A module at the root, mostly named after the project, that creates the application with its settings.
fn launcher_file(project: &Project) -> Option<String> {
    let source = project.source;
    let modules = source
        .sorted_names_in(".")
        .into_iter()
        .filter(|name| name.ends_with(".py"));
    modules
        .take(MAX_ROOT_MODULES)
        .find(|name| source.text_of(name).contains("\napp = create_app("))
}

fn flask_tasks(project: &Project) -> Vec<Task> {
    let source = project.source;
    let is_named_in_settings = source.text_of(".flaskenv").contains("FLASK_APP");
    let usual = app_file(project, &["= Flask(", "= flask.Flask(", "create_app("]);
    let path = match usual.as_deref() {
        Some("wsgi.py" | "app.py") => usual,
        _ => launcher_file(project).or(usual),
    };
    let module = path.as_deref().map(module_name);
    let app_args = match module.as_deref() {
        _ if is_named_in_settings => Vec::new(),
        Some("wsgi" | "app") => Vec::new(),
        Some(module) => vec!["--app", module],
        None => return Vec::new(),
    };

    let flask = tool(source, "flask");
    let task = |name, args: &[&str], description| flask.task_with(name, &[&app_args[..], args].concat(), description);
    let mut tasks = vec![
        task("serve", &["run"], "Start the Flask development server"),
        task("shell", &["shell"], "Open a Python shell in the application"),
        task("routes", &["routes"], "List the routes"),
    ];
    if let Some(file) = path.and_then(|path| source.relative(&path)) {
        let text = file.shared_text();
        let lines = LineIndex::new(&text);
        for found in FLASK_COMMAND.captures_iter(&text) {
            let (_, [options, function, body]) = found.extract();
            let given_name = scan::quoted_strings(options.lines().next().unwrap_or_default()).next();
            let is_name = |name: &&str| !name.contains(' ') && !options.trim_start().starts_with("help");
            let name = given_name.filter(is_name).map_or(command_name(function), str::to_owned);
            tasks.push(Task {
                description: description::of_script(body),
                body: body.to_owned(),
                file: file.file.clone(),
                line: lines.line_at(found.get_match().start()),
                is_standard: false,
                ..flask.task_with(&name, &[&app_args[..], &[&name]].concat(), "")
            });
        }
    }
    if project.depends_on("flask-migrate") {
        tasks.push(task("migrate", &["db", "upgrade"], "Apply the database migrations"));
        tasks.push(task("makemigrations", &["db", "migrate"], "Create a new migration"));
        tasks.push(task(
            "rollback",
            &["db", "downgrade"],
            "Roll back the last database migration",
        ));
        tasks.push(task(
            "migration-status",
            &["db", "current"],
            "Show the current database migration",
        ));
    }
    tasks
}

/// The name that Click, since 8.2, gives the command of a function.
fn command_name(function: &str) -> String {
    let stem = function.strip_suffix("_command").or(function.strip_suffix("_cmd"));
    stem.unwrap_or(function).replace('_', "-")
}

fn fastapi_task(project: &Project) -> Option<Task> {
    let source = project.source;
    let path = app_file(
        project,
        &[
            "app = FastAPI(",
            "app = fastapi.FastAPI(",
            "app: FastAPI =",
            "app = create_app(",
            "app = create_application(",
            "app = get_app(",
            "app = get_application(",
        ],
    )?;
    let description = "Start the FastAPI development server";

    // The `fastapi` program works only with the `standard` extra, which brings uvicorn along.
    if project.depends_on("uvicorn") {
        let app = format!("{}:app", module_name(&path));
        return Some(tool(source, "uvicorn").task_with("serve", &[&app, "--reload"], description));
    }
    Some(tool(source, "fastapi").task_with("serve", &["dev", &path], description))
}
