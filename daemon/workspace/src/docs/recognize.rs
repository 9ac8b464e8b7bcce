//! Tells commands from other text, by their look alone.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::invocation::is_assignment;
use crate::words::words;

/// Text that nothing marks as shell is taken for a command if it starts with one of these.
static KNOWN_PROGRAMS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "act air alembic ansible ansible-playbook ant apk apt apt-get asdf autoconf automake autoreconf aws az bash bats \
    bazel bazelisk biome black brew buck2 buf bun bundle bundler bunx cabal cargo cat cd celery chmod clang clang-format \
    clang-tidy clojure cmake codespell composer conan conda corepack coverage cp createdb cross ctest curl cypress dart \
    deno devbox direnv django-admin dnf docker docker-compose dotnet dune earthly echo elixir eslint export fastapi \
    fastlane flake8 flask flutter fly flyctl fnm foreman gcc gcloud gem gh git gmake go gofmt goimports golangci-lint \
    goreleaser gotestsum govulncheck gradle grunt gulp gunicorn hadolint hatch helm heroku honcho hugo iex inv invoke \
    isort java javac jekyll jest julia just kind kubectl kustomize lein lerna ln luarocks mage make mamba markdownlint \
    maturin mdbook meson micromamba minikube mise mix mkdir mkdocs mocha mv mvn mypy mysql ng ninja nix nix-shell node \
    nodemon nox npm npx nvm nx opam overmind pacman pdm perl php phpcs phpstan phpunit pip pip-compile pip-sync pip3 \
    pipenv pipx pixi playwright pnpm pnpx pod podman poe poetry pre-commit prek prettier prisma protoc prove psql pulumi \
    py.test pyenv pylint pyright pytest python python2 python3 rackup rails rake rbenv rebar3 redis-server rm rspec \
    rubocop ruby ruff rustc rustup rvm rye sbt scons sh shellcheck shfmt skaffold source sphinx-autobuild sphinx-build \
    stack staticcheck streamlit stylelint sudo swift swiftlint symfony task terraform tilt tofu touch tox tsc tsx turbo \
    twine uv uvicorn uvx vagrant valgrind vercel virtualenv vite vitest wasm-pack webpack wget wrangler xcodebuild xmake \
    yamllint yarn yum zig zsh"
        .split_whitespace()
        .collect()
});
/// The programs that do a job with no arguments. Any other name that stands alone in a sentence only names a tool.
const COMPLETE_ALONE: &str = "make pytest tox nox rake rspec ctest ninja phpunit jest vitest mypy flake8 rubocop";
const SCRIPT_EXTENSIONS: [&str; 2] = [".sh", ".bash"];
const SCRIPT_FOLDERS: [&str; 5] = ["bin", "script", "scripts", "hack", "tools"];
/// After a program's name, one of these shows that the text is a sentence or source code.
const NOT_ARGUMENTS: &str = "= := == : => -> is are was will can has and or the a an to sure of that with for";
const WINDOWS_PROGRAMS: [&str; 9] = [
    "choco",
    "winget",
    "scoop",
    "powershell",
    "py",
    "copy",
    "xcopy",
    "setx",
    "nmake",
];
const WINDOWS_EXTENSIONS: [&str; 4] = [".exe", ".bat", ".cmd", ".ps1"];
/// With one of these, a text that names Windows is not about Windows alone.
const OTHER_SYSTEMS: &str = "linux unix mac macos osx ubuntu debian posix wsl wsl2 non not except unless otherwise \
    other including also";
/// A prompt may start with the environment, the user, the host and the directory, but none of that is long.
const MAX_PROMPT_BYTES: usize = 60;

/// The command after a prompt such as `$ `, `(venv) $ ` or `me@host:~/app$ `.
pub fn strip_prompt(line: &str) -> Option<&str> {
    if let Some(command) = ["% ", "❯ ", "➜ ", "$> "]
        .iter()
        .find_map(|mark| line.strip_prefix(mark))
    {
        return Some(command.trim_start());
    }
    let (before, command) = line.split_once("$ ")?;
    let is_decoration = |word: &str| word.starts_with(['(', '[', '~']) || word.contains('@') || word.ends_with(']');
    let is_prompt = before.len() <= MAX_PROMPT_BYTES && before.split_whitespace().all(is_decoration);
    is_prompt.then_some(command.trim_start())
}

/// The program of a line and the words after it.
fn program_and_arguments(line: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = line.split_whitespace().skip_while(|word| is_assignment(word));
    Some((words.next()?.trim_start_matches('('), words.collect()))
}

/// Whether the line starts with something that could be a program, and goes on as a command would.
pub fn is_command_shaped(line: &str) -> bool {
    let Some((program, arguments)) = program_and_arguments(line) else {
        return false;
    };
    let is_name = program.starts_with(|c: char| c.is_ascii_lowercase() || "./~".contains(c))
        && !program.ends_with('/')
        && !program.starts_with("//")
        && !program.starts_with("...")
        && program
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/+~".contains(c));
    let first_argument = arguments.first().copied().unwrap_or_default();
    is_name && !NOT_ARGUMENTS.split(' ').any(|word| word == first_argument)
}

/// Whether the line runs a well-known program or a script.
pub fn is_known_command(line: &str) -> bool {
    let Some((program, arguments)) = program_and_arguments(line) else {
        return false;
    };
    // `go 1.22` and `node >= 20` state a version.
    let states_version = arguments.first().is_some_and(|word| {
        word.starts_with(">=") || word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
    });
    let activates = program == "." && !arguments.is_empty();
    let is_known = KNOWN_PROGRAMS.contains(program) || program.starts_with("python3.") || activates;
    is_command_shaped(line) && ((is_known && !states_version) || is_script(program, !arguments.is_empty()))
}

fn is_script(path: &str, has_arguments: bool) -> bool {
    if SCRIPT_EXTENSIONS.iter().any(|extension| path.ends_with(extension)) {
        return true;
    }
    let Some((folder, name)) = path.rsplit_once('/') else {
        return false;
    };
    let is_in_script_folder = folder.split('/').any(|part| SCRIPT_FOLDERS.contains(&part));
    if is_in_script_folder {
        return has_arguments || !name.contains('.') || name.ends_with(".py");
    }
    path.starts_with("./") && (has_arguments || name == "configure")
}

/// Whether a line that nothing marks as shell is a command: it runs a known program, or has options.
pub fn is_likely_command(line: &str) -> bool {
    let is_option = |word: &str| word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic);
    is_known_command(line) || (is_command_shaped(line) && line.split_whitespace().any(is_option))
}

/// Whether inline code is a command. `before` is the text before it.
pub fn is_inline_command(code: &str, before: &str) -> bool {
    if strip_prompt(code).is_some() {
        return true;
    }
    let before = before.trim_end_matches(['`', ' ', ':']);
    let follows_run = ["run", "Run", "running", "execute"]
        .iter()
        .any(|verb| before.ends_with(verb));
    if follows_run {
        return is_command_shaped(code);
    }
    if code.contains(' ') {
        return is_likely_command(code);
    }
    is_script(code, false) || COMPLETE_ALONE.split(' ').any(|program| program == code)
}

/// Whether a heading, a sentence or a comment says that what follows is for Windows alone.
pub fn is_about_windows(text: &str) -> bool {
    let lowercase = text.to_lowercase();
    if !lowercase.contains("windows") && !lowercase.contains("powershell") {
        return false;
    }
    let names_other_system = |word: &String| OTHER_SYSTEMS.split_whitespace().any(|other| other == word);
    !words(&lowercase).iter().any(names_other_system)
}

/// Whether a command works only in `cmd.exe` or PowerShell.
pub fn is_windows_command(line: &str) -> bool {
    let Some((program, arguments)) = program_and_arguments(line) else {
        return false;
    };
    let sets_variable = program == "set" && arguments.first().is_some_and(|word| is_assignment(word));
    let is_backslash_path = |word: &&str| word.starts_with(".\\") || word.contains("\\Scripts\\");
    sets_variable
        || program.trim_matches('\\').contains('\\')
        || program.starts_with("$env:")
        || program == "PS"
        || program == "PS>"
        || WINDOWS_PROGRAMS.contains(&program)
        || WINDOWS_EXTENSIONS.iter().any(|extension| program.ends_with(extension))
        || arguments.iter().any(is_backslash_path)
}

/// Whether the reader, or the CI service, must fill something in before the command can run.
pub fn has_placeholder(command: &str) -> bool {
    command.contains("{{")
        || command.contains("<< ") && command.contains(" >>")
        || has_angle_placeholder(command)
        || command.split_whitespace().any(is_placeholder_word)
}

/// `<name>` has no space just inside its brackets, unlike the redirections in `sort <in >out`.
fn has_angle_placeholder(command: &str) -> bool {
    command.split('<').skip(1).any(|after| {
        let inside = after.split_once('>').map_or("", |(inside, _)| inside);
        inside.starts_with(char::is_alphabetic) && !inside.ends_with([' ', '2'])
    })
}

fn is_placeholder_word(word: &str) -> bool {
    let word = word.trim_matches(['"', '\'']);
    let lowercase = word.to_lowercase();
    let is_optional = word.starts_with('[') && word[1..].starts_with(|c: char| c.is_alphabetic() || c == '-');
    let is_braced = word.starts_with('{') && word.ends_with('}') && word.len() > 2 && !word.contains([',', ':']);
    let is_metavariable = matches!(
        word,
        "NAME" | "FILE" | "PATH" | "DIR" | "VERSION" | "ARGS" | "OPTIONS" | "PATTERN" | "URL" | "COMMAND" | "TARGET"
    );
    let markers = ["path/to", "path_to", "your_", "your-", "xxx", "x.y.z", "…"];
    is_optional
        || is_braced
        || is_metavariable
        || word == "..."
        || markers.iter().any(|marker| lowercase.contains(marker))
}
