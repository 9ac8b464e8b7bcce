//! Installs a Python project with its manager, and with the groups and extras that its tests need.

use devhelp_workspace::words::is_listed;
use serde_json::Value;

use super::projects::{Ecosystem, Project, Repository};
use super::requirements::{DEV_NAMES, TEST_NAMES, keys_named, read_pyproject, strings};
use super::step::{Kind, Step};
use super::{hints, pip, plan};

/// The options that choose what to install and take no value, and those that take one.
const SWITCHES: [&str; 3] = ["--all-extras", "--all-groups", "--all-packages"];
const OPTIONS: [&str; 6] = ["--extra", "--extras", "-E", "--group", "-G", "--with"];

pub fn steps(repo: &Repository, project: &Project, tests: &[Step]) -> Vec<Step> {
    if uses_pip(project) {
        return pip::steps(repo, project, tests);
    }
    let (args, hint_source) = selection(repo, project);
    let mut step = Step::task(Kind::Install, project.task, args);
    if let Some(source) = hint_source {
        step.request.source += &format!(", {source}");
    }
    step.done = plan::when_installed(repo, project);
    keep_environment_in_project(&mut step, project);
    vec![step]
}

pub fn uses_pip(project: &Project) -> bool {
    project.ecosystem == Ecosystem::Python && (project.task.runner == "pip" || !project.task.installs)
}

/// An environment in the home directory would exist only inside the sandbox. Both managers use a `.venv` that is there.
pub fn keep_environment_in_project(step: &mut Step, project: &Project) {
    match project.task.runner {
        "poetry" => step.set_variable("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
        "pipenv" => step.set_variable("PIPENV_VENV_IN_PROJECT", "1"),
        _ => {}
    }
}

/// The manager's options for what the tests need, and the line of CI or the docs that added to them.
pub fn selection(repo: &Repository, project: &Project) -> (Vec<String>, Option<String>) {
    let pyproject = read_pyproject(repo, project.dir);
    let manager = project.task.runner;
    let mut options = from_manifest(manager, &pyproject);

    let mut source = None;
    for hint in hints::for_contributors(&repo.hints, project.dir) {
        let Some(words) = hint
            .arguments_of(manager, "sync")
            .or(hint.arguments_of(manager, "install"))
        else {
            continue;
        };
        let known_count = options.len();
        for option in selecting_options(words) {
            let is_default =
                is_listed(&option[0], "--group --with") && is_default_group(manager, &pyproject, &option[1]);
            if !is_default && !options.contains(&option) {
                options.push(option);
            }
        }
        if options.len() > known_count {
            source = Some(hint.source.clone());
        }
        break;
    }

    // The managers refuse a named extra beside all of them.
    if options.iter().any(|option| option[0] == "--all-extras") {
        options.retain(|option| !["--extra", "--extras", "-E"].contains(&option[0].as_str()));
    }
    if options.iter().any(|option| option[0] == "--all-groups") {
        options.retain(|option| !["--group", "--with"].contains(&option[0].as_str()));
    }
    (options.concat(), source)
}

/// Each option is a list of its words.
fn from_manifest(manager: &str, pyproject: &Value) -> Vec<Vec<String>> {
    let poetry = &pyproject["tool"]["poetry"];
    let (extra_option, group_option, groups) = match manager {
        "uv" => ("--extra", "--group", &pyproject["dependency-groups"]),
        "poetry" => ("--extras", "--with", &poetry["group"]),
        // PDM installs every group for development by itself.
        "pdm" => ("-G", "-G", &Value::Null),
        _ => return Vec::new(),
    };
    let option = |name: &str, value: &str| vec![name.to_owned(), value.to_owned()];

    let mut options = Vec::new();
    for group in keys_named(groups, TEST_NAMES) {
        if !is_default_group(manager, pyproject, group) {
            options.push(option(group_option, group));
        }
    }
    if manager == "poetry" && groups["dev"]["optional"] == true {
        options.push(option(group_option, "dev"));
    }

    let has_groups = !pyproject["dependency-groups"].is_null() || !poetry["group"].is_null();
    for extras in [&pyproject["project"]["optional-dependencies"], &poetry["extras"]] {
        let mut names = keys_named(extras, TEST_NAMES);
        if names.is_empty() && !has_groups {
            names = keys_named(extras, DEV_NAMES);
        }
        options.extend(names.into_iter().map(|extra| option(extra_option, extra)));
    }
    if manager == "uv" && !pyproject["tool"]["uv"]["workspace"].is_null() {
        options.push(vec!["--all-packages".to_owned()]);
    }
    options
}

/// Whether the manager installs the group without being told to.
fn is_default_group(manager: &str, pyproject: &Value, group: &str) -> bool {
    let uv_defaults = &pyproject["tool"]["uv"]["default-groups"];
    let poetry_group = &pyproject["tool"]["poetry"]["group"][group];
    match manager {
        "uv" if uv_defaults.is_null() => group == "dev",
        "uv" => uv_defaults == "all" || strings(uv_defaults).contains(&group),
        "poetry" => !poetry_group.is_null() && poetry_group["optional"] != true,
        _ => false,
    }
}

fn selecting_options(words: &[String]) -> Vec<Vec<String>> {
    let is_plain = |value: &str| {
        let is_name_part = |c: char| c.is_ascii_alphanumeric() || "-_,. ".contains(c);
        value.starts_with(|c: char| c.is_ascii_alphanumeric()) && value.chars().all(is_name_part)
    };
    let mut options = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let next = words.get(position + 1).map_or("", String::as_str);
        let (name, value) = word.split_once('=').unwrap_or((word, next));
        if SWITCHES.contains(&name) {
            options.push(vec![name.to_owned()]);
        } else if OPTIONS.contains(&name) && is_plain(value) {
            options.push(vec![name.to_owned(), value.to_owned()]);
        }
    }
    options
}
