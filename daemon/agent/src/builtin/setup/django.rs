//! What a Django project needs beside its packages and its database.

use devhelp_gate::Escalation;

use super::pip;
use super::projects::{Ecosystem, Project, Repository};
use super::step::{Kind, Step};

/// Where Django's settings for development are, inside one of the project's packages.
const SETTINGS: [&str; 7] = [
    "settings.py",
    "settings/__init__.py",
    "settings/base.py",
    "settings/common.py",
    "settings/dev.py",
    "settings/development.py",
    "settings/local.py",
];
/// Settings with one of these may send the static files to a storage service.
const REMOTE_STORAGE_SIGNS: [&str; 5] = ["storages.", "s3", "azure", "gcloud", "cloudinary"];

/// The paths, from `dir`, where the settings may be.
pub fn settings_files(repo: &Repository, dir: &str) -> Vec<String> {
    let mut files = Vec::new();
    if repo.has(dir, "manage.py") {
        for package in repo.names_in(dir, ".") {
            files.extend(SETTINGS.map(|settings| format!("{package}/{settings}")));
        }
    }
    files
}

/// With a manifest storage, no page renders in a test until the static files have been collected.
pub fn static_files(repo: &Repository, project: &Project) -> Option<Step> {
    if project.ecosystem != Ecosystem::Python {
        return None;
    }
    let mut code = String::new();
    for file in settings_files(repo, project.dir) {
        let text = repo.text(project.dir, &file).to_lowercase();
        code.extend(
            text.split_inclusive('\n')
                .filter(|line| !line.trim_start().starts_with('#')),
        );
    }
    if !code.contains("manifeststaticfilesstorage") || REMOTE_STORAGE_SIGNS.iter().any(|sign| code.contains(sign)) {
        return None;
    }

    let tasks = repo.tasks_in(project.dir);
    let task = tasks
        .iter()
        .find(|task| task.runner == "django" && task.name == "collectstatic")?;
    let mut argv = pip::argv_in_environment(repo, project, task);
    argv.push("--no-input".to_owned());
    let mut step = Step::command(repo, Kind::Prepare, project.dir, &argv, task.source());
    step.ecosystem = Some(Ecosystem::Python);
    step.request.escalate = Some(Escalation::Write);
    Some(step)
}
