//! The projects of a repository, with the dependencies that each declares.

use devhelp_workspace::tasks::is_own;
use serde_json::Value;

use super::managers::{MANAGERS, Manager, manifest_pattern};
use super::request::bare_name;
use super::{Repository, folder_of, name_of};
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::selection::nearest;

pub struct Project {
    pub manifest: String,
    pub manager: &'static Manager,
    /// The lockfile, or another file that shows the manager.
    pub sign: String,
}

pub struct Dependency {
    pub name: String,
    /// The keys of the manifest under which it stands.
    pub keys: Vec<String>,
}

pub fn manifests<'r>(repository: &'r Repository) -> Vec<&'r str> {
    // One pattern rules out most of a large repository's files much faster than each manager in turn.
    let ending = Pattern::new(&manifest_pattern());
    let is_manifest = |file: &str| ending.is_in(file) && MANAGERS.iter().any(|manager| manager.lists(file));
    repository.files_where(|file| is_manifest(file) && is_own(folder_of(file).trim_start_matches('.').as_ref()))
}

impl Manager {
    fn lists(&self, file: &str) -> bool {
        name_of(file) == self.manifest || (self.manifest.starts_with('.') && file.ends_with(self.manifest))
    }
}

impl Project {
    pub fn of(repository: &Repository, manifest: &str) -> Option<Self> {
        let dir = folder_of(manifest);
        let npm_lockfile = nearest(repository, dir, "package-lock.json").filter(|_| manifest.ends_with("package.json"));
        let sign_of = |manager: &Manager| {
            let (name, mark) = manager.sign;
            if name == manager.manifest && mark.is_empty() {
                return Some(manifest.to_owned());
            }
            let sign = nearest(repository, dir, name)?;
            let is_shadowed = npm_lockfile
                .as_ref()
                .is_some_and(|own| folder_of(own).len() > folder_of(&sign).len());
            (!is_shadowed && (mark.is_empty() || repository.read(&sign).contains(mark))).then_some(sign)
        };
        let mut managers = MANAGERS.iter().filter(|manager| manager.lists(manifest));
        let (manager, sign) = managers.find_map(|manager| Some((manager, sign_of(manager)?)))?;
        Some(Self {
            manifest: manifest.to_owned(),
            manager,
            sign,
        })
    }

    pub fn dir(&self) -> &str {
        folder_of(&self.manifest)
    }

    /// Whether the manifest only gathers other projects, and can have no dependencies of its own.
    pub fn is_virtual(&self, repository: &Repository) -> bool {
        let text = repository.read(&self.manifest);
        self.manifest.ends_with(".toml")
            && !["[package]", "[project]", "[tool.poetry"]
                .iter()
                .any(|key| text.contains(key))
    }

    /// The declared dependency that `typed` names. "gin" names `github.com/gin-gonic/gin`.
    pub fn find(&self, repository: &Repository, typed: &str) -> Option<Dependency> {
        let plain = |name: &str| name.to_lowercase().replace('_', "-");
        let wanted = plain(bare_name(typed));
        let mut declared = self.dependencies(repository);
        let is_last_part = |name: &str| {
            let mut parts = name
                .rsplit('/')
                .skip_while(|part| part.trim_start_matches('v').parse::<u8>().is_ok());
            self.manager.language != "js" && parts.next() == Some(&wanted)
        };
        let exact = declared.iter().position(|dependency| plain(&dependency.name) == wanted);
        let position = exact.or_else(|| declared.iter().position(|dependency| is_last_part(&dependency.name)))?;
        Some(declared.swap_remove(position))
    }

    fn dependencies(&self, repository: &Repository) -> Vec<Dependency> {
        let text = repository.read(&self.manifest);
        let tree = match name_of(&self.manifest) {
            "package.json" | "composer.json" => serde_json::from_str(&text).ok(),
            "pyproject.toml" | "Cargo.toml" | "Pipfile" => toml::from_str(&text).ok(),
            "pubspec.yaml" => serde_saphyr::from_str(&text).ok(),
            _ => None,
        };
        let mut found = Vec::new();
        match &tree {
            Some(tree) => collect(tree, &mut Vec::new(), &mut found),
            None => {
                let names = text
                    .lines()
                    .filter_map(|line| name_in_line(self.manager.language, line.trim()));
                found.extend(names.map(|name| Dependency {
                    name: name.to_owned(),
                    keys: Vec::new(),
                }));
            }
        }
        // These are the language itself.
        found.retain(|dependency| !["python", "php", "sdk"].contains(&dependency.name.as_str()));
        found
    }
}

fn collect(value: &Value, keys: &mut Vec<String>, found: &mut Vec<Dependency>) {
    let is_list = |key: &String| {
        key.to_lowercase().ends_with("dependencies")
            || ["require", "require-dev", "packages", "dev-packages"].contains(&key.as_str())
    };
    let has_groups = |key: &String| key == "dependency-groups" || key == "optional-dependencies";
    let is_group = keys.iter().rev().nth(1).is_some_and(has_groups);
    let holds_names = is_group || keys.last().is_some_and(|key| is_list(key) && !has_groups(key));
    let names: Vec<&str> = match value {
        Value::Array(items) if holds_names => items.iter().filter_map(Value::as_str).map(bare_name).collect(),
        Value::Object(table) if holds_names => table.keys().map(String::as_str).collect(),
        Value::Object(table) => {
            for (key, inner) in table {
                keys.push(key.clone());
                collect(inner, keys, found);
                keys.pop();
            }
            return;
        }
        _ => return,
    };
    found.extend(names.into_iter().map(|name| Dependency {
        name: name.to_owned(),
        keys: keys.clone(),
    }));
}

fn name_in_line<'t>(language: &str, line: &'t str) -> Option<&'t str> {
    match language {
        "ruby" => line.strip_prefix("gem ")?.split(['"', '\'']).nth(1),
        "elixir" => line.strip_prefix("{:")?.split(',').next(),
        "dotnet" => line.strip_prefix("<PackageReference Include=\"")?.split('"').next(),
        "go" => {
            let (module, version) = line.trim_start_matches("require ").split_once(' ')?;
            (module.contains('.') && version.starts_with('v')).then_some(module)
        }
        _ => line.starts_with(char::is_alphanumeric).then(|| bare_name(line)),
    }
}
