//! Reads what a Python project depends on and configures, from all of its manifests together.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::{apps, checks, packaging, scripts};
use crate::shell::scan;
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::formats::{entries, strings};
use crate::tasks::discover::source::Source;

pub const PROJECT: Runner = Runner {
    matches: |dir, name| MANIFESTS.contains(&name) || is_requirements_file(dir, name),
    read,
};

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"];

pub struct Project<'a> {
    /// The first of the project's manifests, seen from the project's directory.
    pub source: &'a Source<'a>,
    /// This is null if there is no `pyproject.toml`.
    pub pyproject: Value,
    pub requirements_files: Vec<Source<'a>>,
    /// The names of the packages that any manifest asks for, in lower case.
    dependencies: HashSet<String>,
}

fn is_requirements_file(dir: &Path, name: &str) -> bool {
    name.ends_with(".txt") && (name.contains("requirements") || dir.ends_with("requirements"))
}

fn read(file: &Source) -> Result<Vec<Task>, String> {
    let is_in_folder = Path::new(file.dir()).ends_with("requirements");
    let source = if is_in_folder {
        file.seen_from_parent()
    } else {
        file.seen_from(file.dir())
    };

    // The project is read once, for the first of its files.
    let manifest = MANIFESTS.iter().find_map(|name| source.relative(name));
    if manifest.as_ref().is_some_and(|first| first.name() != file.name()) {
        return Ok(Vec::new());
    }
    let requirements_files = requirements_files(&source);
    if manifest.is_none() && requirements_files.first().is_none_or(|first| first.file != file.file) {
        return Ok(Vec::new());
    }

    let project = Project::new(&source, requirements_files);
    let mut tasks = scripts::tasks(&project);
    tasks.extend(packaging::tasks(&project));
    tasks.extend(checks::tasks(&project));
    tasks.extend(apps::tasks(&project));
    Ok(tasks)
}

/// The main file comes first.
fn requirements_files<'a>(source: &Source<'a>) -> Vec<Source<'a>> {
    let mut files = source.task_files_in(".");
    files.extend(source.task_files_in("requirements"));
    files.retain(|file| is_requirements_file(Path::new(file.dir()), file.name()));
    files.sort_by_key(|file| file.name() != "requirements.txt");
    files
}

impl<'a> Project<'a> {
    fn new(source: &'a Source<'a>, requirements_files: Vec<Source<'a>>) -> Self {
        // Poe's reader reports a broken pyproject.toml.
        let pyproject: Value = toml::from_str(&source.text_of("pyproject.toml")).unwrap_or_default();
        let mut dependencies = HashSet::new();
        dependencies.extend(requirements_in(&pyproject).into_iter().map(package_name));
        dependencies.extend(scan::quoted_strings(&source.text_of("setup.py")).map(package_name));

        let mut lists = vec![source.text_of("setup.cfg"), source.text_of("Pipfile")];
        lists.extend(requirements_files.iter().map(Source::shared_text));
        for list in lists {
            dependencies.extend(list.lines().map(package_name));
        }
        Self {
            source,
            pyproject,
            requirements_files,
            dependencies,
        }
    }

    pub fn depends_on(&self, package: &str) -> bool {
        self.dependencies.contains(package)
    }

    /// Whether the project depends on `tool`, or has a section for it in a shared file or one of its `own_files`.
    pub fn uses(&self, tool: &str, own_files: &[&str]) -> bool {
        let headers = [format!("[{tool}]"), format!("[tool:{tool}]")];
        let has_section = |file: &str| {
            let text = self.source.text_of(file);
            headers.iter().any(|header| text.contains(header))
        };
        self.depends_on(tool)
            || !self.pyproject["tool"][tool].is_null()
            || has_section("setup.cfg")
            || has_section("tox.ini")
            || self.source.has_any_file(own_files)
    }

    /// The folder of the project's own code, if that is one folder.
    pub fn code_folder(&self) -> Option<String> {
        let name = self.pyproject["project"]["name"].as_str();
        let name = name.or(self.pyproject["tool"]["poetry"]["name"].as_str());
        let package = package_name(name.unwrap_or_default()).replace('-', "_");
        if self.source.has_file(&format!("src/{package}/__init__.py")) {
            return Some("src".to_owned());
        }
        // A plugin's package often leaves out its framework, as that of `django-axes` is `axes`.
        let short_name = package.split_once('_').map_or("", |(_, rest)| rest).to_owned();
        [package, "app".to_owned(), short_name]
            .into_iter()
            .find(|folder| !folder.is_empty() && self.source.has_file(&format!("{folder}/__init__.py")))
    }
}

/// The requirements in each place where the standard or a manager lists them.
fn requirements_in(pyproject: &Value) -> Vec<&str> {
    let (project, tool) = (&pyproject["project"], &pyproject["tool"]);
    let mut found = strings(&project["dependencies"]);
    found.extend(strings(&tool["uv"]["dev-dependencies"]));
    for groups in [
        &project["optional-dependencies"],
        &pyproject["dependency-groups"],
        &tool["pdm"]["dev-dependencies"],
    ] {
        found.extend(entries(groups).flat_map(|(_, group)| strings(group)));
    }

    let poetry = &tool["poetry"];
    let mut tables = vec![&poetry["dependencies"], &poetry["dev-dependencies"]];
    tables.extend(entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]));
    found.extend(tables.into_iter().flat_map(entries).map(|(name, _)| name.as_str()));
    found
}

/// The `flask` of `Flask[async]>=3`.
fn package_name(requirement: &str) -> String {
    let mut parts = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts.next().unwrap_or_default().to_lowercase().replace('_', "-")
}
