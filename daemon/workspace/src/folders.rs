//! The names by which build output, caches and installed dependencies are recognised.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Folder {
    Build,
    Dependencies,
}

/// Caches that their tools keep out of git by themselves, so that repositories rarely list them.
pub const SELF_IGNORING: [&str; 4] = [".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"];

/// Where tools keep caches and temporary files directly inside `node_modules`.
pub const CACHES_IN_NODE_MODULES: [&str; 6] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".astro"];

/// Folders of one kind, and the projects that can be expected to create them.
struct Group {
    kind: Folder,
    names: &'static [&'static str],
    /// A project with one of these files is expected to create the folders. Empty if no file predicts them.
    project_files: &'static [&'static str],
}

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    Group {
        kind: Folder::Build,
        names: &["target"],
        project_files: &["Cargo.toml", "pom.xml"],
    },
    Group {
        kind: Folder::Build,
        names: &["build", ".gradle"],
        project_files: &["build.gradle", "build.gradle.kts"],
    },
    Group {
        kind: Folder::Build,
        names: &["build"],
        project_files: &["CMakeLists.txt", "meson.build"],
    },
    Group {
        kind: Folder::Build,
        names: &["dist", "coverage", ".nyc_output", ".next", ".turbo"],
        project_files: &["package.json"],
    },
    Group {
        kind: Folder::Build,
        names: &SELF_IGNORING,
        project_files: &["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"],
    },
    Group {
        kind: Folder::Build,
        names: &[
            "_build", "dist-newstyle", "out", "obj", "bin", "htmlcov", "test-results", "playwright-report",
            "storybook-static", "zig-out", "__pycache__", ".build", ".cache", ".kotlin", ".nuxt", ".output",
            ".svelte-kit", ".nx", ".angular", ".astro", ".docusaurus", ".parcel-cache", ".vite", ".stack-work",
            ".zig-cache", ".dart_tool",
        ],
        project_files: &[],
    },
    Group {
        kind: Folder::Dependencies,
        names: &["node_modules"],
        project_files: &["package.json"],
    },
    Group {
        kind: Folder::Dependencies,
        names: &[".venv"],
        project_files: &["uv.lock", "poetry.lock"],
    },
    Group {
        kind: Folder::Dependencies,
        names: &[
            "bower_components", ".pnpm-store", ".yarn", "venv", "site-packages", ".tox", ".nox", "vendor", "Pods",
            ".terraform",
        ],
        project_files: &[],
    },
];

impl Folder {
    /// The kind of folder that `name` usually stands for.
    pub fn named(name: &OsStr) -> Option<Self> {
        let name = name.to_str()?;
        if name.starts_with("cmake-build-") || name.ends_with(".egg-info") {
            return Some(Self::Build);
        }
        let group = GROUPS.iter().find(|group| group.names.contains(&name))?;
        Some(group.kind)
    }

    /// The folders of this kind that a project in `dir` is expected to create, judging by the files in `dir`.
    pub fn expected_in(self, dir: &Path) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for group in GROUPS {
            if group.kind == self && group.project_files.iter().any(|file| dir.join(file).exists()) {
                folders.extend(group.names.iter().map(|name| dir.join(name)));
            }
        }
        folders
    }

    /// Inside a folder of dependencies most build names prove nothing: a package's `dist` is the package itself.
    pub fn is_cache_among_dependencies(parent: &OsStr, name: &OsStr) -> bool {
        name == "__pycache__" || (parent == "node_modules" && CACHES_IN_NODE_MODULES.iter().any(|cache| name == *cache))
    }
}
