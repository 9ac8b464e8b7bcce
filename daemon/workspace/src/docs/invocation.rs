//! Reduces a command to the tool that it runs and that tool's arguments, so that two spellings of it compare equal.

use crate::shell;

/// Words that come before a program without changing which program runs.
const PREFIXES: &str = "sudo env time exec command nice xvfb-run npx bunx pnpx uvx if then else do ! {";
/// A program and a subcommand that run the next word in the project's environment.
const LAUNCHERS: [(&str, &str); 12] = [
    ("uv", "run"),
    ("poetry", "run"),
    ("pipenv", "run"),
    ("pdm", "run"),
    ("rye", "run"),
    ("pipx", "run"),
    ("bundle", "exec"),
    ("composer", "exec"),
    ("npm", "exec"),
    ("pnpm", "exec"),
    ("pnpm", "dlx"),
    ("yarn", "exec"),
];
/// The options of launchers and prefixes whose value is the next word.
const OPTIONS_WITH_VALUE: &str =
    "--with --with-requirements --group --only-group --extra --python --package --project --directory --from -p";
const INTERPRETERS: [&str; 8] = ["sh", "bash", "zsh", "python", "node", "ruby", "php", "perl"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// The tool's usual name: `pytest` for `uv run python -m pytest`, `gradle` for `./gradlew`, and `npm` for any
    /// package manager of Node.js. For a script, it is the file's name.
    pub program: String,
    /// The tool as it is written, without a leading `./`.
    pub path: String,
    /// The arguments, without the `run` that npm and mise take before a task's name.
    pub arguments: Vec<String>,
}

impl Invocation {
    /// The invocation of each simple command in shell text.
    pub fn all_in(text: &str) -> Vec<Self> {
        let commands = shell::parse(text).commands;
        commands.iter().filter_map(|command| Self::of(&command.words)).collect()
    }

    /// Returns `None` if the words name no program.
    pub fn of(argv: &[String]) -> Option<Self> {
        let (path, arguments) = without_launchers(argv).split_first()?;
        let mut arguments = arguments.to_vec();
        let mut program = usual_name(path);
        match program {
            "docker-compose" => {
                program = "docker";
                arguments.insert(0, "compose".to_owned());
            }
            "dotnet" => {
                for word in &mut arguments {
                    *word = word.trim_start_matches("./").to_owned();
                }
            }
            "npm" | "mise" => {
                let run = arguments
                    .iter()
                    .position(|word| matches!(word.as_str(), "run" | "run-script" | "r"));
                if let Some(position) = run {
                    arguments.remove(position);
                } else if program == "npm" {
                    spell_out_npm_subcommand(&mut arguments);
                }
            }
            _ => {}
        }
        Some(Self {
            program: program.to_owned(),
            path: path.trim_start_matches("./").to_owned(),
            arguments,
        })
    }

    /// The arguments that are not options. The value of an option is among them.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let words = self.arguments.iter().map(String::as_str);
        words.filter(|word| !word.starts_with(['-', '+']) && !is_assignment(word))
    }
}

/// Whether a word is `NAME=value`.
pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn without_launchers(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let second = rest.first().map_or("", String::as_str);
        let name = usual_name(first);
        let runs_module = name == "python" && second == "-m";
        let runs_file = INTERPRETERS.contains(&name) && !second.is_empty() && !second.starts_with('-');
        words = if runs_module || LAUNCHERS.contains(&(first.as_str(), second)) {
            without_options(&rest[1..])
        } else if runs_file || is_assignment(first) || PREFIXES.split(' ').any(|prefix| prefix == first) {
            without_options(rest)
        } else {
            break;
        };
    }
    words
}

fn without_options(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words
        && first.starts_with('-')
    {
        let has_value = OPTIONS_WITH_VALUE.split(' ').any(|option| option == first);
        words = rest.get(usize::from(has_value)..).unwrap_or_default();
    }
    words
}

/// Docs often name another package manager or wrapper than the one in use.
fn usual_name(path: &str) -> &str {
    match path.rsplit('/').next().unwrap_or(path) {
        "pnpm" | "yarn" | "bun" => "npm",
        "gradlew" => "gradle",
        "mvnw" => "mvn",
        "gmake" => "make",
        "bazelisk" => "bazel",
        "py.test" => "pytest",
        "pip3" => "pip",
        "pre_commit" => "pre-commit",
        name if name.starts_with("python3") => "python",
        name => name,
    }
}

fn spell_out_npm_subcommand(arguments: &mut Vec<String>) {
    match arguments.first().map(String::as_str) {
        // Yarn alone installs.
        None => arguments.push("install".to_owned()),
        Some("ci" | "i") => arguments[0] = "install".to_owned(),
        Some("t") => arguments[0] = "test".to_owned(),
        Some(_) => {}
    }
}
