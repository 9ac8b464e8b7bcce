//! Normalises a command, so that `npx jest` and `./node_modules/.bin/jest` compare as equal.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Prefixes that only find and start the program that follows them.
const LAUNCHERS: [&[&str]; 12] = [
    &["env"],
    &["exec"],
    &["time"],
    &["npx"],
    &["pnpm", "exec"],
    &["bundle", "exec"],
    &["uv", "run"],
    &["poetry", "run"],
    &["pdm", "run"],
    &["pipenv", "run"],
    &["python", "-m"],
    &["python3", "-m"],
];
/// Variables that set up the tools, and do not choose what they run.
const SETTINGS: [&str; 12] = [
    "CC",
    "CGO_ENABLED",
    "CXX",
    "FORCE_COLOR",
    "LANG",
    "LC_ALL",
    "NO_COLOR",
    "PATH",
    "PYTHONPATH",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TMPDIR",
];
/// For these programs, `npm run test` and `npm test` are the same.
const PACKAGE_MANAGERS: [&str; 3] = ["npm", "pnpm", "yarn"];

/// One command, in a form that is the same for its usual spellings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    dir: PathBuf,
    words: Vec<String>,
}

impl Invocation {
    pub fn new(dir: &Path, argv: &[String]) -> Self {
        let (assignments, command) = strip_launchers(argv);
        let mut words: Vec<String> = command.iter().filter(|word| *word != "--").cloned().collect();
        if let Some(program) = words.first_mut() {
            *program = program_name(program).to_owned();
        }
        if let [program, subcommand, _, ..] = words.as_slice()
            && PACKAGE_MANAGERS.contains(&program.as_str())
            && subcommand == "run"
        {
            words.remove(1);
        }
        // A variable can select a part of a task just as an argument can, so it counts as one.
        let may_select = |assignment: &String| !SETTINGS.contains(&assignment.split('=').next().unwrap_or_default());
        words.extend(assignments.into_iter().filter(may_select));
        Self {
            dir: dir.to_owned(),
            words,
        }
    }

    /// The command `devhelp run TASK`.
    pub fn of_task_id(root: &Path, task_id: &str) -> Self {
        Self {
            dir: root.to_owned(),
            words: vec!["devhelp".to_owned(), "run".to_owned(), task_id.to_owned()],
        }
    }

    pub fn with_args(&self, args: &[String]) -> Self {
        Self {
            dir: self.dir.clone(),
            words: [self.words.as_slice(), args].concat(),
        }
    }

    /// The arguments that this command adds to `base`. Returns `None` if it is a different command.
    pub fn args_added_to(&self, base: &Self) -> Option<&[String]> {
        if self.dir != base.dir {
            return None;
        }
        self.words.strip_prefix(base.words.as_slice())
    }

    pub fn program(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }

    pub fn last_word(&self) -> Option<&str> {
        self.words.last().map(String::as_str)
    }
}

/// Returns the variable assignments before the real program, and the words from that program on.
fn strip_launchers(argv: &[String]) -> (Vec<String>, &[String]) {
    let mut assignments = Vec::new();
    let mut rest = argv;
    while let Some(first) = rest.first() {
        if let Some(launcher) = LAUNCHERS.into_iter().find(|launcher| is_launched_by(rest, launcher)) {
            rest = &rest[launcher.len()..];
        } else if first == "timeout" && rest.len() > 2 {
            rest = &rest[2..];
        } else if first.contains('=') && rest.len() > 1 {
            assignments.push(first.clone());
            rest = &rest[1..];
        } else {
            break;
        }
    }
    (assignments, rest)
}

fn is_launched_by(argv: &[String], launcher: &[&str]) -> bool {
    argv.len() > launcher.len() && argv[..launcher.len()] == *launcher
}

/// Drops the folder of an installed program, and the `./` of a local one.
fn program_name(path: &str) -> &str {
    match path.rsplit_once("/bin/").or(path.rsplit_once("/.bin/")) {
        Some((_, name)) => name,
        None => path.trim_start_matches("./"),
    }
}
