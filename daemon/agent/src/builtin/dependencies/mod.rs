//! Adds, removes or upgrades a package, with the manager and in the folder of the right project.
//!
//! No registry is asked, so a word counts as a package only if the request, the repository or a short list says so.

mod managers;
mod project;
mod request;

use devhelp_gate::{DispatchResult, Escalation, RequestEnv};
use devhelp_proto::text::visible;
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::is_listed;
use managers::MANAGERS;
pub(super) use managers::{Change, manifest_pattern};
use project::{Dependency, Project};
use request::{Request, bare_name};
use tokio::task::block_in_place;

use super::answer::repository::{Repository, folder_of, name_of};
use super::invocation::Invocation;
use super::selection::{Selected, is_below, join, nearest, repository_at, strings};
use super::step::{Program, Step};
use crate::tools::ask_user::MAX_OPTIONS;

const WELL_KNOWN: &str = include_str!("well_known.txt");

/// Returns `None` if `clause`, which is one order as it was typed in the folder `here`, changes no package.
pub fn change<'a>(env: &'a RequestEnv, here: &str, clause: &str) -> Option<Selected<'a>> {
    let request = Request::read(clause)?;
    let is_adding = matches!(request.change, Change::Add | Change::AddForDevelopment);
    if !request
        .names
        .iter()
        .all(|name| may_be_package(&request, name, is_adding))
        || names_a_task(env, &request)
    {
        return None;
    }
    let repository = repository_at(env, here);
    block_in_place(|| {
        let projects = projects_for(&repository, &request, is_adding);
        let is_package = projects.is_some() || !languages_of(&request.names[0]).is_empty();
        if is_package && let Some(step) = team_task(&repository, &request) {
            return Some(Selected::Steps(vec![step]));
        }
        let mut projects = projects?;
        projects.truncate(MAX_OPTIONS);
        let mut programs: Vec<Program> = Vec::new();
        for project in &projects {
            let commands = commands(&repository, &request, project);
            if projects.len() == 1 {
                return Some(match commands {
                    Some(commands) => Selected::Steps(commands.into_iter().map(Step::Program).collect()),
                    None => no_command(project),
                });
            }
            programs.extend(commands.filter(|commands| commands.len() == 1).into_iter().flatten());
        }
        programs.dedup();
        let steps: Vec<Step> = programs.into_iter().map(Step::Program).collect();
        match steps.len() {
            0 => None,
            1 => Some(Selected::Steps(steps)),
            _ => Some(Selected::Tie(steps)),
        }
    })
}

/// The command for the project of `manifest`, with `NAME` as a placeholder, and the file that shows its manager.
pub(super) fn how_to_change(repository: &Repository, manifest: &str, change: Change) -> Option<(&'static str, String)> {
    let project = Project::of(repository, manifest)?;
    Some((project.manager.command(change)?, project.sign))
}

/// What to add to a command's report. Unlike other managers, pip does not record what it has installed.
pub(super) fn after_run(env: &RequestEnv, outcome: Option<&DispatchResult>) -> &'static str {
    let Some(result @ DispatchResult::Ran(report)) = outcome else {
        return "";
    };
    let words: Vec<&str> = report.command.split(' ').collect();
    let installs_by_name = match &words[..] {
        [pip, "install", "--upgrade", name, ..] | [pip, "install", name, ..] => {
            name_of(pip) == "pip" && !name.starts_with(['-', '.'])
        }
        _ => false,
    };
    let has_list = || env.index.files().iter().any(|file| name_of(file) == "requirements.txt");
    if installs_by_name && report.outcome.passed() && result.went_well() && has_list() {
        "requirements.txt is unchanged, since pip does not edit it. Edit it yourself, so that others get the same.\n"
    } else {
        ""
    }
}

fn no_command<'a>(project: &Project) -> Selected<'a> {
    let (program, manifest) = (project.manager.program(), visible(&project.manifest));
    Selected::NotFound(format!(
        "{program} has no command for that, so nothing ran. Edit {manifest}.\n"
    ))
}

/// The languages in which a package, or the first part of its name, is well known.
fn languages_of(name: &str) -> Vec<&'static str> {
    let name = bare_name(name).to_lowercase();
    let languages_with = |name: &str| -> Vec<&'static str> {
        let rows = WELL_KNOWN.lines().filter(|line| !line.starts_with('#'));
        let rows = rows.filter_map(|line| line.split_once(' '));
        rows.filter(|(_, names)| is_listed(name, names))
            .map(|(language, _)| language)
            .collect()
    };
    match name.split_once('/') {
        Some((scope, _)) if scope.starts_with('@') => vec!["js"],
        Some((host, _)) if host.contains('.') => vec!["go"],
        Some(_) if !name.contains('.') && name.matches('/').count() == 1 => vec!["php"],
        _ if !languages_with(&name).is_empty() => languages_with(&name),
        _ => languages_with(name.split(['-', '_']).next().unwrap_or_default()),
    }
}

/// A quick test, before any file is read.
fn may_be_package(request: &Request, name: &str, is_adding: bool) -> bool {
    let is_well_known = !languages_of(name).is_empty();
    // "Install the backend dependencies" and "update all packages" name none.
    let is_general = |concept: &String| vocabulary::entry(concept).is_some();
    let concepts = vocabulary::concepts(name);
    if !is_well_known && concepts.iter().all(is_general) {
        return false;
    }
    !is_adding || is_well_known || bare_name(name) != name || request.has_noun
}

/// `install-playwright` and `update:react` are the team's own way.
fn names_a_task(env: &RequestEnv, request: &Request) -> bool {
    let name = request.names[0].to_lowercase();
    let mut tasks = env.catalog().tasks.iter();
    tasks.any(|task| task.name.starts_with(&request.verb) && task.name.contains(&name))
}

/// A task such as `upgrade-package NAME`.
fn team_task<'a>(repository: &Repository<'a>, request: &Request) -> Option<Step<'a>> {
    let is_plain = request.version.as_deref().is_none_or(|version| version == "latest");
    if !is_plain || !request.place.is_empty() || request.change == Change::AddForDevelopment {
        return None;
    }
    let [name] = &request.names[..] else { return None };
    let verb = vocabulary::concepts(&request.verb);
    let mut tasks = repository.catalog().listed();
    let task = tasks.find(|task| {
        let takes_package =
            matches!(&task.params[..], [only] if is_listed(&only.name.to_lowercase(), "package pkg dep dependency"));
        let is_named_so = || {
            let mut concepts = vocabulary::concepts(&task.name);
            concepts.retain(|concept| concept != "dependencies" && vocabulary::kind(concept) != Kind::Optional);
            concepts == verb
        };
        takes_package && is_below(&repository.here, &task.dir) && is_named_so()
    })?;
    // A runner may paste its argument into a shell line.
    (bare_name(name) == name).then(|| {
        Step::Task(Invocation {
            task,
            args: vec![name.clone()],
        })
    })
}

/// The projects that the request may mean.
fn projects_for(repository: &Repository, request: &Request, is_adding: bool) -> Option<Vec<Project>> {
    let mut manifests = project::manifests(repository);
    let package = bare_name(&request.names[0]).to_lowercase().replace('_', "-");
    let may_be_meant = |file: &str| {
        is_adding
            || repository
                .read(file)
                .to_lowercase()
                .replace('_', "-")
                .contains(&package)
    };
    let is_project_name = |name: &String| {
        let is_named = |file: &str| name_of(folder_of(file)) == name || folder_of(file) == name;
        manifests.iter().any(|file| is_named(file) && may_be_meant(file))
    };
    if request.names.iter().any(is_project_name) {
        return None;
    }
    // A monorepo has too many manifests to read, so those that their folder rules out go first.
    for concept in &request.place {
        if !MANAGERS.iter().any(|manager| manager.is_named(concept)) {
            manifests.retain(|file| is_folder_named(folder_of(file), concept));
        }
    }
    manifests.retain(|file| may_be_meant(file));
    let mut projects: Vec<Project> = manifests
        .iter()
        .filter_map(|file| Project::of(repository, file))
        .collect();
    // An export of the lockfile is no second project.
    let managed: Vec<String> = projects
        .iter()
        .filter(|project| project.manager.language == "python" && project.manager.program() != "pip")
        .map(|project| project.dir().to_owned())
        .collect();
    projects.retain(|project| project.manager.program() != "pip" || !managed.iter().any(|dir| dir == project.dir()));
    projects.retain(|project| request.place.iter().all(|concept| is_place(project, concept)));

    let has_exact_name = |project: &Project| request.place.iter().any(|word| word == name_of(project.dir()));
    if projects.iter().any(has_exact_name) {
        projects.retain(has_exact_name);
    }

    let declares_all = |project: &Project| {
        request
            .names
            .iter()
            .all(|name| project.find(repository, name).is_some())
    };
    if !is_adding {
        projects.retain(declares_all);
    } else {
        let is_in_language = |project: &Project, name: &String| {
            let languages = languages_of(name);
            languages.is_empty() || languages.contains(&project.manager.language)
        };
        if !request.has_noun
            || projects
                .iter()
                .any(|project| is_in_language(project, &request.names[0]))
        {
            projects.retain(|project| request.names.iter().all(|name| is_in_language(project, name)));
        }
        projects.retain(|project| !project.is_virtual(repository));
        // "Install playwright" then means what the project already asks for.
        if request.verb == "install" && request.change == Change::Add && projects.iter().any(declares_all) {
            return None;
        }
    }

    let holds_user = |project: &&Project| project.dir() != "." && is_below(&repository.here, project.dir());
    let nearest = projects
        .iter()
        .filter(holds_user)
        .map(|project| project.dir().to_owned())
        .max_by_key(String::len);
    let is_root_meant = |project: &Project| {
        let is_for_members = request.change == Change::Add && is_workspace_root(repository, project);
        is_adding && project.dir() == "." && !is_for_members
    };
    if let Some(dir) = nearest {
        projects.retain(|project| project.dir() == dir);
    } else if projects.iter().any(is_root_meant) {
        projects.retain(is_root_meant);
    }
    (!projects.is_empty()).then_some(projects)
}

fn is_place(project: &Project, concept: &str) -> bool {
    project.manager.is_named(concept) || is_folder_named(project.dir(), concept)
}

fn is_folder_named(dir: &str, concept: &str) -> bool {
    if concept == "root" {
        return dir == ".";
    }
    let hints_at = |folder: &String| {
        vocabulary::entry(folder).is_some_and(|entry| entry.hints_at.iter().any(|hint| hint == concept))
    };
    let folders = vocabulary::concepts(dir);
    folders
        .iter()
        .any(|folder| folder == concept || (is_listed(concept, "frontend backend") && hints_at(folder)))
}

fn is_workspace_root(repository: &Repository, project: &Project) -> bool {
    let has_pnpm_members = || {
        repository
            .read(&join(project.dir(), "pnpm-workspace.yaml"))
            .contains("packages:")
    };
    project.manager.language == "js"
        && (repository.read(&project.manifest).contains("\"workspaces\"") || has_pnpm_members())
}

fn commands(repository: &Repository, request: &Request, project: &Project) -> Option<Vec<Program>> {
    let manager = project.manager;
    let version = request.version.as_deref().unwrap_or_default();
    // Only Node's managers have a version called `latest`.
    let change = match request.change {
        Change::Pin if version == "latest" && manager.language != "js" => Change::Upgrade,
        change => change,
    };
    let template = strings(manager.command(change)?);
    let declared: Vec<Option<Dependency>> = request
        .names
        .iter()
        .map(|name| project.find(repository, name))
        .collect();
    let names = request
        .names
        .iter()
        .zip(&declared)
        .map(|(typed, declared)| match declared {
            Some(declared) if bare_name(typed) == typed => declared.name.clone(),
            _ => typed.clone(),
        });
    let names: Vec<String> = names.filter(|name| !name.starts_with('-')).collect();

    let mut dir = project.dir();
    let lockfile = nearest(repository, dir, "Cargo.lock");
    match (change, manager.program()) {
        (Change::Upgrade, "uv") => dir = folder_of(&project.sign),
        (Change::Upgrade, "cargo") => dir = lockfile.as_deref().map_or(dir, folder_of),
        _ => {}
    }

    // A manager that takes one name at a time runs once for each.
    let takes_one = template.contains(&"--upgrade-package".to_owned()) || manager.language == "dotnet";
    let mut programs = Vec::new();
    for names in names.chunks(if takes_one { 1 } else { request.names.len() }) {
        let mut argv = Vec::new();
        for word in &template {
            let word = word.replace("VERSION", version);
            match word.split_once("NAME") {
                Some((before, after)) => argv.extend(names.iter().map(|name| format!("{before}{name}{after}"))),
                None => argv.push(word),
            }
        }
        if let (Change::Remove | Change::Pin, Some(dependency)) = (change, &declared[0]) {
            argv.extend(section_options(manager.program(), dependency));
        }
        adapt(repository, project, &mut argv);
        programs.push(Program {
            argv,
            dir: dir.to_owned(),
            escalate: Some(Escalation::Network),
            ..Program::default()
        });
    }
    Some(programs)
}

/// These managers look only among the main dependencies unless they are told the section.
fn section_options(program: &str, dependency: &Dependency) -> Vec<String> {
    let keys: Vec<&str> = dependency.keys.iter().map(String::as_str).collect();
    match (program, &keys[..]) {
        ("cargo" | "uv", [.., "dev-dependencies"])
        | ("uv", ["dependency-groups", "dev"])
        | ("composer", ["require-dev"]) => strings("--dev"),
        ("cargo", [.., "build-dependencies"]) => strings("--build"),
        ("uv", ["dependency-groups", group]) | ("poetry", [.., "group", group, _]) => vec![format!("--group={group}")],
        ("uv", [_, "optional-dependencies", extra]) => vec![format!("--optional={extra}")],
        _ => Vec::new(),
    }
}

fn adapt(repository: &Repository, project: &Project, argv: &mut Vec<String>) {
    let has_file = |path: &&str| repository.env.workspace().root.join(project.dir()).join(path).is_file();
    let is_yarn_1 = project.manager.sign.1.contains("v1");
    match (argv[0].as_str(), argv[1].as_str()) {
        ("pip", _) => {
            if let Some(pip) = [".venv/bin/pip", "venv/bin/pip"].into_iter().find(has_file) {
                argv[0] = pip.to_owned();
            }
        }
        // These refuse to change a workspace's root unless they are told to.
        ("pnpm", "add") if is_workspace_root(repository, project) => argv.insert(2, "-w".to_owned()),
        ("yarn", "add" | "remove") if is_yarn_1 && is_workspace_root(repository, project) => {
            argv.insert(2, "-W".to_owned())
        }
        _ => {}
    }
}
