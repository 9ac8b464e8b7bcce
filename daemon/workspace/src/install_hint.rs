//! The command that installs a tool, with a manager that the caller already has. It is only ever shown.

use std::env::split_paths;

use devhelp_base::caller::Caller;

/// The system's package managers, each with its command. [`SYSTEM_PACKAGES`] has a column for each.
const SYSTEM_MANAGERS: [(&str, &str); 4] = [
    ("brew", "brew install"),
    ("apt-get", "sudo apt-get install"),
    ("dnf", "sudo dnf install"),
    ("pacman", "sudo pacman -S"),
];

/// Each tool's packages. An empty name means that the manager has none.
#[rustfmt::skip]
const SYSTEM_PACKAGES: &[(&str, [&str; 4])] = &[
    ("autoconf", ["autoconf automake libtool"; 4]),
    ("bazel", ["bazelisk", "", "", "bazel"]),
    ("cc", ["gcc", "build-essential", "gcc", "base-devel"]),
    ("c++", ["gcc", "build-essential", "gcc-c++", "base-devel"]),
    ("clang", ["llvm", "clang", "clang", "clang"]),
    ("cmake", ["cmake"; 4]),
    ("composer", ["composer"; 4]),
    ("deno", ["deno", "", "", "deno"]),
    ("docker", ["--cask docker", "docker.io", "moby-engine", "docker"]),
    ("dotnet", ["dotnet", "", "", "dotnet-sdk"]),
    ("elixir", ["elixir"; 4]),
    ("git", ["git"; 4]),
    ("go", ["go", "golang-go", "golang", "go"]),
    ("gradle", ["gradle", "gradle", "", "gradle"]),
    ("java", ["openjdk", "default-jdk", "java-latest-openjdk-devel", "jdk-openjdk"]),
    ("jq", ["jq"; 4]),
    ("just", ["just", "", "just", "just"]),
    ("make", ["make"; 4]),
    ("meson", ["meson"; 4]),
    ("mise", ["mise", "", "", "mise"]),
    ("mvn", ["maven"; 4]),
    ("ninja", ["ninja", "ninja-build", "ninja-build", "ninja"]),
    ("node", ["node", "nodejs npm", "nodejs npm", "nodejs npm"]),
    ("php", ["php", "php-cli", "php-cli", "php"]),
    ("pkg-config", ["pkgconf", "pkg-config", "pkgconf-pkg-config", "pkgconf"]),
    ("protoc", ["protobuf", "protobuf-compiler", "protobuf-compiler", "protobuf"]),
    ("psql", ["libpq", "postgresql-client", "postgresql", "postgresql"]),
    ("python", ["python", "python3 python3-venv", "python3", "python"]),
    ("ruby", ["ruby", "ruby-full", "ruby ruby-devel", "ruby"]),
    ("task", ["go-task", "", "", "go-task"]),
];

/// Programs that come with a tool of another name.
const PROVIDED_BY: [(&str, &str); 12] = [
    ("python3 pip pip3", "python"),
    ("nodejs npm npx corepack", "node"),
    ("cargo rustc rustup", "rust"),
    ("golang gofmt", "go"),
    ("gem rake", "ruby"),
    ("bundle", "bundler"),
    ("javac jdk", "java"),
    ("mix iex", "elixir"),
    ("ctest", "cmake"),
    ("gcc", "cc"),
    ("g++", "c++"),
    ("autoreconf automake libtoolize", "autoconf"),
];

const PYTHON_APPLICATIONS: [&str; 8] = ["uv", "poetry", "pdm", "pipenv", "hatch", "tox", "nox", "pre-commit"];
/// What mise installs under these very names.
const MISE_TOOLS: [&str; 10] = [
    "node", "python", "ruby", "go", "java", "elixir", "erlang", "deno", "bun", "dotnet",
];

/// `tool` is a program or a language. `version` is as a project writes it, and a range stands for its first number.
pub fn for_tool(tool: &str, version: Option<&str>, caller: &Caller) -> Option<String> {
    let number = version.and_then(first_number);
    // npm comes with Node.js, but has versions of its own.
    if tool == "npm" && is_installed("npm", caller) {
        return Some(format!("npm install -g npm@{}", number.unwrap_or("latest")));
    }
    let provider = provider_of(tool);
    let number = number.filter(|_| tool != "npm");
    let is_pinned = version.is_some_and(|version| !version.contains(['>', '^', '~']));

    if let Some(command) = with_version_manager(provider, number, caller) {
        return Some(command);
    }
    if let Some(command) = with_language_manager(provider, number.filter(|_| is_pinned), caller) {
        return Some(command);
    }
    // A system's package has whatever version the system chose.
    if let Some(number) = number
        && is_installed(tool, caller)
        && MISE_TOOLS.contains(&provider)
    {
        return Some(format!(
            "curl https://mise.run | sh && ~/.local/bin/mise use -g {provider}@{number}"
        ));
    }
    with_system_manager(provider, caller)
}

/// Whether `program` is on the caller's `PATH`.
pub fn is_installed(program: &str, caller: &Caller) -> bool {
    let Some(path) = caller.env.get("PATH") else {
        return false;
    };
    split_paths(path).any(|dir| dir.join(program).is_file())
}

/// The tool that `program` is a part of, such as `rust` for `cargo`.
pub fn provider_of(program: &str) -> &str {
    for (programs, provider) in PROVIDED_BY {
        if programs.split(' ').any(|known| known == program) {
            return provider;
        }
    }
    program
}

/// The `18.17` of `>=18.17 <21`. Only digits and dots get from a repository's file into a command.
pub fn first_number(version: &str) -> Option<&str> {
    let start = version.find(|c: char| c.is_ascii_digit())?;
    let digits = version[start..]
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    Some(digits.trim_end_matches('.'))
}

fn with_version_manager(tool: &str, number: Option<&str>, caller: &Caller) -> Option<String> {
    let has = |program| is_installed(program, caller);
    let command = match (tool, number) {
        (_, _) if MISE_TOOLS.contains(&tool) && has("mise") => {
            format!("mise use -g {tool}@{}", number.unwrap_or("latest"))
        }
        // nvm is a shell function, so it is never on the PATH.
        ("node", _) if caller.var("NVM_DIR").is_some() => format!("nvm install {}", number.unwrap_or("--lts")),
        ("node", _) if has("fnm") => format!("fnm install {}", number.unwrap_or("--lts")),
        ("node", _) if has("volta") => format!("volta install node@{}", number.unwrap_or("lts")),
        ("python", Some(number)) if has("pyenv") => format!("pyenv install {number}"),
        ("python", Some(number)) if has("uv") => format!("uv python install {number}"),
        ("ruby", Some(number)) if has("rbenv") => format!("rbenv install {number}"),
        ("rust", _) if has("rustup") => format!("rustup toolchain install {}", number.unwrap_or("stable")),
        ("rust", _) => "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh".to_owned(),
        _ => return None,
    };
    Some(command)
}

fn with_language_manager(tool: &str, pinned: Option<&str>, caller: &Caller) -> Option<String> {
    let has = |program| is_installed(program, caller);
    let with_version = |separator: &str| match pinned {
        Some(number) => format!("{tool}{separator}{number}"),
        None => tool.to_owned(),
    };
    if PYTHON_APPLICATIONS.contains(&tool) {
        let installer = if tool != "uv" && has("uv") {
            "uv tool install"
        } else if has("pipx") {
            "pipx install"
        } else {
            "python3 -m pip install --user"
        };
        return Some(format!("{installer} {}", with_version("==")));
    }

    // npm's registry has only Yarn 1. Corepack fetches the version that `packageManager` names.
    let is_modern_yarn = tool == "yarn" && pinned.is_some_and(|number| number.split('.').next() != Some("1"));
    let command = match tool {
        "yarn" if is_modern_yarn && has("corepack") => "corepack enable".to_owned(),
        "yarn" if is_modern_yarn => "npm install -g corepack && corepack enable".to_owned(),
        "yarn" | "pnpm" | "bun" => format!("npm install -g {}", with_version("@")),
        "bundler" if has("gem") => format!("gem install {}", with_version(":")),
        "bundler" => format!("{} && gem install bundler", for_tool("ruby", None, caller)?),
        "just" if has("cargo") && !has("brew") => "cargo install just".to_owned(),
        "task" if has("npm") && !has("brew") => "npm install -g @go-task/cli".to_owned(),
        "bazel" if has("npm") && !has("brew") => "npm install -g @bazel/bazelisk".to_owned(),
        _ => return None,
    };
    Some(command)
}

fn with_system_manager(tool: &str, caller: &Caller) -> Option<String> {
    let (_, packages) = SYSTEM_PACKAGES.iter().find(|(known, _)| *known == tool)?;
    for ((manager, command), package) in SYSTEM_MANAGERS.iter().zip(packages) {
        if !package.is_empty() && is_installed(manager, caller) {
            return Some(format!("{command} {package}"));
        }
    }
    let script = match tool {
        "deno" => "curl -fsSL https://deno.land/install.sh | sh",
        "dotnet" => "curl -fsSL https://dot.net/v1/dotnet-install.sh | bash",
        "mise" => "curl https://mise.run | sh",
        _ => return None,
    };
    Some(script.to_owned())
}
