//! The projects beside the workspace that its manifests name as dependencies, such as `"lib": "file:../lib"`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use devhelp_base::files::read_text;
use regex::Regex;

use crate::spec::file_cache::FileCache;

/// A dependency can have its own, and a cycle of them must end.
const MAX_DEPENDENCIES: usize = 32;
const PYTHON_PROJECT: &[&str] = &["pyproject.toml", "setup.py"];
const PATH_KEY: &str = r#"\bpath\s*=\s*["'](\.\./[^"']+)"#;

struct Manifest {
    name: &'static str,
    /// Its first group is the path.
    dependency: Regex,
    /// A folder counts only if it has one of these, so that a manifest cannot open just any folder.
    project_files: &'static [&'static str],
}

static MANIFESTS: LazyLock<Vec<Manifest>> = LazyLock::new(|| {
    let kinds: [(_, _, &[_]); 5] = [
        (
            "package.json",
            r#""(?:file|link|portal):(\.\./[^"]+)""#,
            &["package.json"],
        ),
        ("Cargo.toml", PATH_KEY, &["Cargo.toml"]),
        ("go.mod", r"=>\s*(\.\./\S+)", &["go.mod"]),
        ("pyproject.toml", PATH_KEY, PYTHON_PROJECT),
        ("requirements.txt", r"(?m)^(?:-e\s+)?(\.\./[^\s\[]+)", PYTHON_PROJECT),
    ];
    let compile = |(name, pattern, project_files)| {
        Some(Manifest {
            name,
            dependency: Regex::new(pattern).ok()?,
            project_files,
        })
    };
    kinds.into_iter().filter_map(compile).collect()
});

/// Only the real manifests count, so a draft cannot widen what its commands see.
pub fn of(root: &Path) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending = vec![root.to_owned()];
    while let Some(project) = pending.pop() {
        for dependency in named_in(&project) {
            if found.len() < MAX_DEPENDENCIES && !dependency.starts_with(root) && found.insert(dependency.clone()) {
                pending.push(dependency);
            }
        }
    }
    found
}

fn named_in(project: &Path) -> Vec<PathBuf> {
    const NAMES: [&str; 5] = [
        "package.json",
        "Cargo.toml",
        "go.mod",
        "pyproject.toml",
        "requirements.txt",
    ];
    static CACHE: FileCache<Arc<[PathBuf]>> = FileCache::new();

    let mut dependencies = Vec::new();
    for file in NAMES.map(|name| project.join(name)).iter().filter(|file| file.exists()) {
        let named = CACHE.get_or_compute(file, |_| project_files_named_in(file).into());
        // The folder is looked at each time, since it may have been cloned meanwhile.
        let present = named.iter().filter(|project_file| project_file.is_file());
        dependencies.extend(present.filter_map(|project_file| project_file.parent()?.canonicalize().ok()));
    }
    dependencies
}

fn project_files_named_in(file: &Path) -> Vec<PathBuf> {
    // Hardly any manifest has such a path, and those need no pattern compiled.
    let text = read_text(file).unwrap_or_default();
    let Some(manifest) = text
        .contains("../")
        .then(|| MANIFESTS.iter().find(|kind| file.ends_with(kind.name)))
        .flatten()
    else {
        return Vec::new();
    };
    let dirs = manifest
        .dependency
        .captures_iter(&text)
        .map(|found| file.with_file_name(&found[1]));
    dirs.flat_map(|dir| manifest.project_files.iter().map(move |name| dir.join(name)))
        .collect()
}
