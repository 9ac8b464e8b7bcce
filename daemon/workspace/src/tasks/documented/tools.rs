//! Decides whether a command is work on the repository, by the tool that it runs and the files that it names.

use std::path::Path;

use super::audience::Audience;
use super::is_in;
use crate::docs::{Invocation, SnippetCommand};
use crate::tasks::is_own;
use crate::tasks::paths::resolve;

const PYTHON_FILES: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile tox.ini manage.py";
/// Developers' tools, each group with the files of which a project that uses them has one. With no files, any may.
const TOOLS: [(&str, &str); 18] = [
    ("make", "Makefile makefile GNUmakefile"),
    ("cargo cross wasm-pack maturin trunk rustfmt", "Cargo.toml"),
    (
        "go gofmt gofumpt goimports golangci-lint staticcheck govulncheck gotestsum air mage",
        "go.mod go.work",
    ),
    (
        "npm node tsc tsx eslint prettier biome jest vitest mocha playwright cypress vite next nx turbo lerna ng \
        webpack prisma drizzle-kit knex storybook stylelint nodemon gulp grunt changeset wrangler",
        "package.json",
    ),
    (
        "pytest unittest coverage tox nox ruff black isort flake8 pylint mypy pyright bandit flask uvicorn gunicorn \
        fastapi celery alembic django-admin streamlit hatch uv poetry pdm invoke inv build pip-compile pybabel",
        PYTHON_FILES,
    ),
    (
        "rails rake rspec rubocop rackup jekyll sidekiq brakeman standardrb",
        "Gemfile Rakefile",
    ),
    (
        "composer phpunit pest phpstan psalm phpcs php-cs-fixer pint symfony",
        "composer.json",
    ),
    (
        "gradle",
        "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
    ),
    ("mvn", "pom.xml"),
    ("cmake ctest", "CMakeLists.txt"),
    ("meson ninja", "meson.build CMakeLists.txt"),
    ("mix iex", "mix.exs"),
    ("bazel", "MODULE.bazel WORKSPACE WORKSPACE.bazel"),
    ("flutter dart", "pubspec.yaml"),
    ("swift", "Package.swift"),
    ("foreman honcho overmind", "Procfile Procfile.dev"),
    ("pre-commit prek", ".pre-commit-config.yaml"),
    (
        "just task mise docker podman dotnet deno zig sbt lein cabal stack dune xcodebuild autoreconf scons mkdocs \
        mdbook hugo sphinx-build sphinx-autobuild doxygen buf protoc sqlc shellcheck shfmt clang-format clang-tidy \
        yamllint markdownlint codespell typos hadolint actionlint bats terraform tofu helm kubectl skaffold tilt \
        ansible-playbook vagrant",
        "",
    ),
];
/// Subcommands that install, create a new project, or only print or set something about the tool.
const NOT_WORK: &str = "install uninstall reinstall add remove get init new create create-project require global link \
    update upgrade sync lock download fetch restore deps.get local.hex local.rebar venv shell activate env tool self \
    config cache set login logout pull version help info list ls show why use binstall python pip store";
/// What these install is part of setting up the repository.
const INSTALL_INTO_PROJECT: [&str; 3] = ["pre-commit", "prek", "playwright"];
const NOT_WORK_OPTIONS: [&str; 7] = ["--version", "-version", "--help", "-h", "--install", "-g", "--global"];
/// A word with one of these parts stands for something of the reader's own.
const SAMPLE_WORDS: &str = "foo bar baz my myapp myproject some example examples sample hello yourname";
const SOURCE_EXTENSIONS: &str = "py js mjs ts tsx rb go rs php java c cpp sh yml yaml toml";

pub fn is_work_in_repository(root: &Path, dir: &str, invocation: &Invocation, audience: Audience) -> bool {
    // What is in a build folder comes and goes, and a task must not.
    let is_lasting = dir == "." || (is_own(Path::new(dir)) && !dir.split('/').any(|part| part.starts_with("build")));
    let folder = root.join(dir);
    if !is_lasting || !folder.is_dir() || is_sample(&folder, invocation) || is_housekeeping(invocation) {
        return false;
    }
    if runs_own_file(root, dir, invocation) || runs_own_module(&folder, invocation) {
        return audience != Audience::Users || invocation.operands().count() <= 1;
    }
    if audience == Audience::Users {
        return false;
    }

    let Some((_, project_files)) = TOOLS.iter().find(|(tools, _)| is_in(tools, &invocation.program)) else {
        return false;
    };
    if project_files.is_empty() {
        return is_general_tool_at_work(invocation, audience);
    }
    let mut folders = folder.ancestors().take_while(|above| above.starts_with(root));
    folders.any(|above| project_files.split(' ').any(|name| above.join(name).is_file()))
}

/// Whether the command asks a task runner for a task that the repository does not have. The caller has looked for it.
pub fn names_missing_task(root: &Path, dir: &str, command: &SnippetCommand) -> bool {
    command
        .invocations()
        .iter()
        .any(|invocation| match invocation.program.as_str() {
            "just" | "task" | "mise" | "tox" | "nox" => true,
            // A target can come from a pattern or a macro, which discovery does not see.
            "make" => !root.join(dir).join("Makefile").is_file() || invocation.operands().next().is_none(),
            // Yarn and pnpm also run a package's program by its name.
            "npm" => {
                let first = invocation.operands().next().unwrap_or_default();
                let is_tool = TOOLS
                    .iter()
                    .any(|(tools, files)| *files == "package.json" && is_in(tools, first));
                !is_tool && !matches!(first, "audit" | "pack")
            }
            _ => false,
        })
}

/// Whether the program is a script of the repository.
fn runs_own_file(root: &Path, dir: &str, invocation: &Invocation) -> bool {
    let path = resolve(dir, &invocation.path);
    let folder = Path::new(&path).parent().unwrap_or(Path::new(""));
    if path.starts_with(['/', '.']) || !is_own(folder) || invocation.program.starts_with("install") {
        return false;
    }
    let is_file = invocation.path.contains(['.', '/']) || matches!(invocation.path.as_str(), "configure" | "artisan");
    let is_built = path
        .split('/')
        .any(|part| matches!(part, "build" | "target" | "dist" | "out"));
    is_file && !is_built && root.join(&path).is_file()
}

/// Whether the program is a Python module in `folder`, as in `python -m app`.
fn runs_own_module(folder: &Path, invocation: &Invocation) -> bool {
    let module = folder.join(invocation.path.replace('.', "/"));
    module.starts_with(folder) && (module.join("__main__.py").is_file() || module.with_extension("py").is_file())
}

/// No file shows that the project uses such a tool, so the command itself or its section must.
fn is_general_tool_at_work(invocation: &Invocation, audience: Audience) -> bool {
    if matches!(invocation.program.as_str(), "docker" | "podman") {
        // `docker run` starts a published image, or one that an earlier command has built.
        return matches!(invocation.operands().next(), Some("compose" | "build" | "buildx"));
    }
    let is_operations_tool = is_in("terraform tofu helm kubectl ansible-playbook", &invocation.program);
    audience == Audience::Contributors || !is_operations_tool
}

fn is_housekeeping(invocation: &Invocation) -> bool {
    if invocation
        .arguments
        .iter()
        .any(|word| NOT_WORK_OPTIONS.contains(&word.as_str()))
    {
        return true;
    }
    let mut operands = invocation
        .operands()
        .skip_while(|word| matches!(*word, "compose" | "mod" | "pub" | "buildx"));
    let subcommand = operands.next().unwrap_or_default();
    let installs_into_project = INSTALL_INTO_PROJECT.contains(&invocation.program.as_str());
    let installs_product = invocation.program == "make" && invocation.operands().any(|word| word == "install");
    // For Maven, `install` is the usual way to build.
    let is_maven = invocation.program == "mvn";
    installs_product || (is_in(NOT_WORK, subcommand) && !installs_into_project && !is_maven)
}

/// Whether an argument is made up for the sake of an example, or picks out one test.
fn is_sample(folder: &Path, invocation: &Invocation) -> bool {
    invocation.arguments.iter().any(|word| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_source_file = is_in(SOURCE_EXTENSIONS, extension) && !word.contains(['*', '=']);
        let has_sample_word = crate::words::words(word).iter().any(|part| is_in(SAMPLE_WORDS, part));
        let is_missing = || !folder.join(word).exists();
        word.contains("::") || ((is_source_file || (has_sample_word && !word.starts_with("--"))) && is_missing())
    })
}
