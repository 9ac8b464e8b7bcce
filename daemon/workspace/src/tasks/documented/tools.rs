//! Decides whether a command is work on the repository, by the tool that it runs and the files that it names.

use std::path::Path;

use devhelp_base::files::read_text;

use super::audience::Audience;
use crate::docs::{Invocation, SnippetCommand};
use crate::tasks::discover::environment::{GEM_TOOLS, NODE_TOOLS, PHP_TOOLS, PYTHON_TOOLS};
use crate::tasks::paths::resolve;
use crate::tasks::{is_in, is_own};

const COMPOSE_FILES: &str = "compose.yml compose.yaml docker-compose.yml docker-compose.yaml";
const PYTHON_FILES: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile tox.ini manage.py";
/// Developers' tools, each group with the files of which a project that uses them has one. With no files, any may.
const TOOLS: [(&str, &str); 21] = [
    ("make", "Makefile makefile GNUmakefile"),
    ("cargo cross wasm-pack maturin trunk rustfmt", "Cargo.toml"),
    (
        "go gofmt gofumpt goimports golangci-lint staticcheck govulncheck gotestsum air mage",
        "go.mod go.work",
    ),
    ("npm node", "package.json"),
    (NODE_TOOLS, "package.json"),
    ("unittest tox nox hatch uv poetry pdm build pip-compile", PYTHON_FILES),
    (GEM_TOOLS, "Gemfile Rakefile"),
    ("composer symfony", "composer.json"),
    (PHP_TOOLS, "composer.json"),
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
        yamllint markdownlint codespell typos hadolint actionlint bats terraform tofu helm skaffold tilt vagrant",
        "",
    ),
    (PYTHON_TOOLS, PYTHON_FILES),
];
/// Subcommands that install, create a new project, or only print or set something about the tool.
const NOT_WORK: &str = "install uninstall reinstall add remove get init new create create-project require global link \
    update upgrade sync lock download fetch restore deps.get local.hex local.rebar venv shell activate env tool self \
    config cache set login logout pull version help info list ls show why use binstall python pip store";
/// What these install is part of setting up the repository.
const INSTALL_INTO_PROJECT: [&str; 3] = ["pre-commit", "prek", "playwright"];
const NOT_WORK_OPTIONS: &str = "--version -version --help -h --install -g --global";
/// A word with one of these parts stands for something of the reader's own.
const SAMPLE_WORDS: &str = "foo bar baz my myapp myproject some example examples sample hello yourname";
const SOURCE_EXTENSIONS: &str = "py js mjs ts tsx rb go rs php java c cpp sh yml yaml toml csproj sln";

/// Reduces the ways to start one command to one, as `bun turbo build` and `npx turbo run build` are the same.
pub fn usual_spelling(mut invocation: Invocation) -> Invocation {
    let first = invocation.arguments.first().map_or("", String::as_str);
    if invocation.program == "npm" && is_in(NODE_TOOLS, first) {
        invocation.program = invocation.arguments.remove(0);
    }
    let has_run = invocation.arguments.first().is_some_and(|word| word == "run");
    match invocation.program.as_str() {
        "turbo" | "composer" if has_run => drop(invocation.arguments.remove(0)),
        // Rails passes on to Rake what it does not know, and so the database's tasks are those of both.
        "rake" if invocation.operands().all(|name| name.starts_with("db:")) && !invocation.arguments.is_empty() => {
            invocation.program = "rails".to_owned();
        }
        "manage" => invocation.program = "manage.py".to_owned(),
        _ => {}
    }
    invocation
}

pub fn is_work_in_repository(root: &Path, dir: &str, invocation: &Invocation, audience: Audience) -> bool {
    // What is in a build folder comes and goes, and a task must not.
    let is_lasting = dir == "." || (is_own(Path::new(dir)) && !dir.split('/').any(|part| part.starts_with("build")));
    let folder = root.join(dir);
    if !is_lasting || !folder.is_dir() || is_sample(&folder, invocation) || is_housekeeping(invocation) {
        return false;
    }
    if is_plain_build_step(invocation) || is_scaffolding(invocation) {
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
        return is_general_tool_at_work(invocation);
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
            "make" => !has_computed_targets(&root.join(dir)) || invocation.operands().next().is_none(),
            // Yarn and pnpm also run a package's program by its name.
            "npm" => {
                let first = invocation.operands().next().unwrap_or_default();
                !is_in(NODE_TOOLS, first) && !matches!(first, "audit" | "pack")
            }
            _ => false,
        })
}

/// Whether a target can come from a pattern or a macro, which discovery does not see.
fn has_computed_targets(folder: &Path) -> bool {
    let text = read_text(&folder.join("Makefile")).unwrap_or_default();
    let is_pattern_rule = |line: &str| {
        let targets = line.split_once(':').map_or("", |(targets, _)| targets);
        targets.contains('%') && !targets.contains(['.', '\t', '#', '='])
    };
    text.contains("$(eval") || text.lines().any(is_pattern_rule)
}

/// Whether a CI step prepares or inspects its own machine and containers.
pub fn is_about_ci_machine(invocation: &Invocation) -> bool {
    is_in("docker podman skaffold tilt vagrant", &invocation.program)
        || invocation
            .operands()
            .any(|word| is_in("install info cache list", word) && invocation.program != "mvn")
}

/// Where a command that is written for `dir` has its effect, or `None` if it would find nothing to work on.
pub fn working_dir(root: &Path, dir: &str, invocation: &Invocation) -> Option<String> {
    let names_its_file = invocation
        .arguments
        .iter()
        .any(|word| word == "-f" || word.starts_with("--file"));
    if invocation.operands().next() != Some("compose") || names_its_file {
        return Some(dir.to_owned());
    }
    // Compose looks for its file in the directories above.
    let has_file = |folder: &&Path| {
        COMPOSE_FILES
            .split(' ')
            .any(|name| root.join(folder).join(name).is_file())
    };
    let folder = Path::new(dir).ancestors().find(has_file)?;
    Some(resolve(".", folder.to_str()?))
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

/// No file shows that the project uses such a tool, so the command itself must.
fn is_general_tool_at_work(invocation: &Invocation) -> bool {
    let subcommand = invocation.operands().next().unwrap_or_default();
    match invocation.program.as_str() {
        // `docker run` starts a published image, or one that an earlier command has built.
        "docker" | "podman" => is_in("compose build buildx", subcommand),
        // The other subcommands work on a cluster or a cloud account.
        "terraform" | "tofu" | "helm" => is_in("fmt validate lint template unittest", subcommand),
        _ => true,
    }
}

/// Whether the command only configures or compiles. The build system's own tasks do that, each after the step before.
fn is_plain_build_step(invocation: &Invocation) -> bool {
    match invocation.program.as_str() {
        "cmake" => !invocation.arguments.iter().any(|word| word == "--target"),
        // The first operand is the build folder.
        "ninja" => invocation.operands().count() <= 1,
        program => is_in("meson ctest", program),
    }
}

/// Whether the command adds code or a package whose name the doc's author chose, also inside a container.
fn is_scaffolding(invocation: &Invocation) -> bool {
    let subcommand = invocation.operands().next().unwrap_or_default();
    match invocation.program.as_str() {
        "rails" => is_in("g generate", subcommand),
        "artisan" => subcommand.starts_with("make:"),
        "docker" => invocation.operands().any(|word| is_in("add require startapp", word)),
        _ => false,
    }
}

fn is_housekeeping(invocation: &Invocation) -> bool {
    if invocation.arguments.iter().any(|word| is_in(NOT_WORK_OPTIONS, word)) {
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
    // Given no script, an interpreter runs a piece of code or waits for one.
    let is_bare_interpreter = is_in("node python", &invocation.program);
    // Mix names its tasks `archive.install` and `phx.new`.
    let is_mix_setup =
        invocation.program == "mix" && (subcommand.starts_with("archive") || subcommand.ends_with(".new"));
    installs_product
        || is_bare_interpreter
        || is_mix_setup
        || subcommand == "install-deps"
        || (is_in(NOT_WORK, subcommand) && !installs_into_project && !is_maven)
}

/// Whether an argument is made up for the sake of an example, or picks out one test.
fn is_sample(folder: &Path, invocation: &Invocation) -> bool {
    let mut after_separator = invocation.arguments.iter().skip_while(|word| *word != "--").skip(1);
    if after_separator.next().is_some_and(|word| !word.starts_with('-')) {
        return true;
    }
    invocation.arguments.iter().any(|word| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_source_file = is_in(SOURCE_EXTENSIONS, extension) && !word.contains(['*', '=']);
        let has_sample_word = crate::words::words(word).iter().any(|part| is_in(SAMPLE_WORDS, part));
        let is_missing = || !folder.join(word).exists();
        // A message or an address is the reader's to choose.
        let is_made_up = word.contains(' ') || word.contains("example.");
        is_made_up
            || word.contains("::")
            || names_one_test_file(word)
            || ((is_source_file || (has_sample_word && !word.starts_with("--"))) && is_missing())
    })
}

/// Whether the word is a file such as `spec/user_spec.rb:42`, which a doc names to show how to run one test.
fn names_one_test_file(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let markers = ["_spec.rb", "_test.", ".test.", ".spec.", "Test.php"];
    !word.contains('*')
        && (markers.iter().any(|marker| name.contains(marker)) || (name.starts_with("test_") && name.ends_with(".py")))
}
