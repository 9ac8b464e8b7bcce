//! The package managers, and their commands.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Add,
    AddForDevelopment,
    Remove,
    Upgrade,
    /// To one version.
    Pin,
}

pub struct Manager {
    /// The file that shows that a project uses it, and a text that the file must hold.
    pub sign: (&'static str, &'static str),
    /// The end of the name of the file that lists a project's dependencies.
    pub manifest: &'static str,
    /// The vocabulary's concept for its language.
    pub language: &'static str,
    /// One for each [`Change`], in its order, or empty. `NAME` and `VERSION` are placeholders.
    commands: [&'static str; 5],
}

impl Manager {
    pub fn command(&self, change: Change) -> Option<&'static str> {
        Some(self.commands[change as usize]).filter(|command| !command.is_empty())
    }

    /// Whether `concept` is its language or its program.
    pub fn is_named(&self, concept: &str) -> bool {
        concept == self.language || concept == self.program()
    }

    pub fn program(&self) -> &'static str {
        self.commands[Change::Upgrade as usize]
            .split(' ')
            .next()
            .unwrap_or_default()
    }
}

const fn manager(
    sign: (&'static str, &'static str),
    manifest: &'static str,
    language: &'static str,
    commands: [&'static str; 5],
) -> Manager {
    Manager {
        sign,
        manifest,
        language,
        commands,
    }
}

#[rustfmt::skip]
mod commands {
    pub const UV: [&str; 5] = ["uv add NAME", "uv add --dev NAME", "uv remove NAME", "uv lock --upgrade-package NAME", "uv add NAME==VERSION"];
    pub const POETRY: [&str; 5] = ["poetry add NAME", "poetry add --group dev NAME", "poetry remove NAME", "poetry update NAME", "poetry add NAME@VERSION"];
    pub const PDM: [&str; 5] = ["pdm add NAME", "pdm add --dev NAME", "pdm remove NAME", "pdm update NAME", "pdm add NAME==VERSION"];
    pub const PIPENV: [&str; 5] = ["pipenv install NAME", "pipenv install --dev NAME", "pipenv uninstall NAME", "pipenv update NAME", "pipenv install NAME==VERSION"];
    pub const PIP: [&str; 5] = ["pip install NAME", "pip install NAME", "", "pip install --upgrade NAME", "pip install NAME==VERSION"];
    pub const BUNDLER: [&str; 5] = ["bundle add NAME", "bundle add NAME --group development", "bundle remove NAME", "bundle update NAME", ""];
    pub const COMPOSER: [&str; 5] = ["composer require NAME", "composer require --dev NAME", "composer remove NAME", "composer update NAME", "composer require NAME:VERSION"];
    pub const CARGO: [&str; 5] = ["cargo add NAME", "cargo add --dev NAME", "cargo remove NAME", "cargo update NAME", "cargo add NAME@VERSION"];
    pub const GO: [&str; 5] = ["go get NAME", "go get NAME", "go get NAME@none", "go get NAME@latest", "go get NAME@vVERSION"];
    pub const MIX: [&str; 5] = ["", "", "", "mix deps.update NAME", ""];
    pub const PUB: [&str; 5] = ["dart pub add NAME", "dart pub add dev:NAME", "dart pub remove NAME", "dart pub upgrade NAME", "dart pub add NAME:VERSION"];
    pub const NUGET: [&str; 5] = ["dotnet add package NAME", "dotnet add package NAME", "dotnet remove package NAME", "dotnet add package NAME", "dotnet add package NAME --version VERSION"];
    pub const PNPM: [&str; 5] = ["pnpm add NAME", "pnpm add -D NAME", "pnpm remove NAME", "pnpm update NAME", "pnpm add NAME@VERSION"];
    pub const YARN_1: [&str; 5] = ["yarn add NAME", "yarn add -D NAME", "yarn remove NAME", "yarn upgrade NAME", "yarn upgrade NAME@VERSION"];
    pub const YARN: [&str; 5] = ["yarn add NAME", "yarn add -D NAME", "yarn remove NAME", "yarn up NAME", "yarn up NAME@VERSION"];
    pub const BUN: [&str; 5] = ["bun add NAME", "bun add -d NAME", "bun remove NAME", "bun update NAME", "bun add NAME@VERSION"];
    pub const NPM: [&str; 5] = ["npm install NAME", "npm install -D NAME", "npm uninstall NAME", "npm update NAME", "npm install NAME@VERSION"];
}

/// The first that fits a project wins. A project shares a lockfile above it.
#[rustfmt::skip]
pub static MANAGERS: &[Manager] = &[
    manager(("uv.lock", ""), "pyproject.toml", "python", commands::UV),
    manager(("poetry.lock", ""), "pyproject.toml", "python", commands::POETRY),
    manager(("pdm.lock", ""), "pyproject.toml", "python", commands::PDM),
    manager(("pyproject.toml", "[tool.poetry"), "pyproject.toml", "python", commands::POETRY),
    manager(("pyproject.toml", "[tool.uv"), "pyproject.toml", "python", commands::UV),
    manager(("Pipfile", ""), "Pipfile", "python", commands::PIPENV),
    manager(("Gemfile", ""), "Gemfile", "ruby", commands::BUNDLER),
    manager(("composer.json", ""), "composer.json", "php", commands::COMPOSER),
    manager(("Cargo.toml", ""), "Cargo.toml", "rust", commands::CARGO),
    manager(("go.mod", ""), "go.mod", "go", commands::GO),
    manager(("mix.exs", ""), "mix.exs", "elixir", commands::MIX),
    manager(("pubspec.yaml", ""), "pubspec.yaml", "dart", commands::PUB),
    manager((".csproj", ""), ".csproj", "dotnet", commands::NUGET),
    manager(("requirements.txt", ""), "requirements.txt", "python", commands::PIP),
    manager(("pnpm-lock.yaml", ""), "package.json", "js", commands::PNPM),
    manager(("pnpm-workspace.yaml", ""), "package.json", "js", commands::PNPM),
    manager(("yarn.lock", "yarn lockfile v1"), "package.json", "js", commands::YARN_1),
    manager(("yarn.lock", ""), "package.json", "js", commands::YARN),
    manager(("bun.lock", ""), "package.json", "js", commands::BUN),
    manager(("bun.lockb", ""), "package.json", "js", commands::BUN),
    manager(("package.json", "\"pnpm@"), "package.json", "js", commands::PNPM),
    manager(("package.json", ""), "package.json", "js", commands::NPM),
];

/// A regular expression for the paths of manifests.
pub fn manifest_pattern() -> String {
    let endings: Vec<String> = MANAGERS.iter().map(|manager| regex::escape(manager.manifest)).collect();
    format!("(?:{})$", endings.join("|"))
}
