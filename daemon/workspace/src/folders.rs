//! The names by which build output, caches and installed dependencies are recognised.

use std::ffi::OsStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Folder {
    Build,
    Dependencies,
}

/// Caches that their tools keep out of git by themselves, so that repositories rarely list them.
pub const SELF_IGNORING: [&str; 4] = [".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"];

const BUILD: &str = "target build _build dist dist-newstyle out obj bin coverage htmlcov test-results playwright-report \
    storybook-static zig-out __pycache__ .build .cache .gradle .kotlin .next .nuxt .output .svelte-kit .turbo .nx .angular \
    .astro .docusaurus .parcel-cache .nyc_output .vite .stack-work .zig-cache .dart_tool";

const DEPENDENCIES: &str =
    "node_modules bower_components .pnpm-store .yarn .venv venv site-packages .tox .nox vendor Pods .terraform";

/// Where tools keep caches and temporary files directly inside `node_modules`.
const IN_NODE_MODULES: [&str; 6] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".astro"];

impl Folder {
    pub fn named(name: &OsStr) -> Option<Self> {
        let name = name.to_str()?;
        let is_in = |names: &str| names.split_ascii_whitespace().any(|known| known == name);
        if is_in(BUILD)
            || SELF_IGNORING.contains(&name)
            || name.starts_with("cmake-build-")
            || name.ends_with(".egg-info")
        {
            Some(Self::Build)
        } else {
            is_in(DEPENDENCIES).then_some(Self::Dependencies)
        }
    }

    /// Among dependencies most names prove nothing: a package's `dist` is the package.
    pub fn is_cache_among_dependencies(parent: &OsStr, name: &OsStr) -> bool {
        name == "__pycache__" || (parent == "node_modules" && IN_NODE_MODULES.iter().any(|known| name == *known))
    }

    pub fn caches_in_node_modules() -> &'static [&'static str] {
        &IN_NODE_MODULES
    }
}
