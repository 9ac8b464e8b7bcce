//! Works out what a task starts, so that `bash scripts/x.sh`, `./scripts/x.sh` and `make x` can be told to be one thing.

use std::collections::HashMap;

use super::{Task, shell};

/// How often a command is unwrapped, as in `env sh -c "timeout 9 make"`.
const DEEPEST: usize = 16;

/// They change nothing that a task could be about.
const INERT: [&str; 20] = [
    "echo", "printf", "true", "false", ":", "set", "export", "exit", "test", "[", "[[", "shift", "fi", "done", "esac",
    "}", "for", "case", "local", "popd",
];
/// They run the rest of their line.
const PREFIXES: [&str; 23] = [
    "if",
    "elif",
    "then",
    "else",
    "while",
    "until",
    "do",
    "!",
    "{",
    "exec",
    "command",
    "time",
    "env",
    "xargs",
    "sudo",
    "nohup",
    "nice",
    "timeout",
    "npx",
    "bunx",
    "uvx",
    "cross-env",
    "--",
];
/// A tool, and its subcommand that runs the rest of the line.
const LAUNCHERS: [(&str, &str); 9] = [
    ("uv", "run"),
    ("poetry", "run"),
    ("pdm", "run"),
    ("pipenv", "run"),
    ("deno", "run"),
    ("bundle", "exec"),
    ("npm", "exec"),
    ("pnpm", "exec"),
    ("yarn", "exec"),
];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
const INTERPRETERS: [&str; 10] = [
    ".", "source", "python", "node", "tsx", "ts-node", "bun", "ruby", "perl", "php",
];
/// A runner's options that name the directory to work in.
const DIR_OPTIONS: [&str; 7] = ["-C", "--directory", "--prefix", "--dir", "--cwd", "--cd", "--workspace"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Callee {
    /// By its position in the catalog.
    Task(usize),
    /// A script that is no task, by its path from the workspace.
    File(String),
    Program {
        dir: String,
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: Callee,
    pub args: Vec<String>,
}

/// The tasks, by how a command would name them.
pub struct Callees {
    /// By runner, directory and name.
    named: HashMap<(String, String, String), usize>,
    scripts: HashMap<String, usize>,
    /// The target that a bare `make` builds, by directory.
    first_targets: HashMap<String, usize>,
}

/// Reads one task's commands.
struct Reader<'a> {
    tasks: &'a [Task],
    callees: &'a Callees,
    owner: &'a Task,
    dir: String,
    calls: Vec<Call>,
}

impl Callees {
    pub fn of(tasks: &[Task]) -> Self {
        let mut callees = Self {
            named: HashMap::new(),
            scripts: HashMap::new(),
            first_targets: HashMap::new(),
        };
        for (position, task) in tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| task.declared.is_none() && !task.is_standard)
        {
            if is_script(task) {
                callees.scripts.insert(task.file.clone(), position);
            }
            if task.runner == "make" {
                callees.first_targets.entry(task.dir.clone()).or_insert(position);
            }
            for name in task.aliases.iter().chain([&task.name]) {
                callees.named.insert(
                    (runner_of(task.runner).to_owned(), task.dir.clone(), name.clone()),
                    position,
                );
            }
        }
        callees
    }

    /// What `argv` starts, in the directory of `task`.
    pub fn in_argv(&self, tasks: &[Task], task: &Task, argv: &[String]) -> Vec<Call> {
        let mut reader = Reader {
            tasks,
            callees: self,
            owner: task,
            dir: task.dir.clone(),
            calls: Vec::new(),
        };
        reader.command(argv, 0);
        reader.calls
    }

    /// What `code`, which is part of `task`, starts.
    pub fn in_code(&self, tasks: &[Task], task: &Task, code: &str) -> Vec<Call> {
        let mut reader = Reader {
            tasks,
            callees: self,
            owner: task,
            dir: task.dir.clone(),
            calls: Vec::new(),
        };
        for line in shell::lines(code) {
            // These runners give each line a shell of its own.
            if ["make", "just", "task"].contains(&task.runner) && !code.starts_with("#!") {
                reader.dir = task.dir.clone();
            }
            reader.code(line.trim_start_matches(['@', '-', '+']), 0);
        }
        reader.calls
    }

    /// The tasks that its runner starts for it, such as a target's prerequisites.
    pub fn dependencies(&self, task: &Task) -> Vec<Call> {
        let found = task
            .calls
            .iter()
            .filter_map(|name| self.find(runner_of(task.runner), &task.dir, name));
        found
            .map(|position| Call {
                callee: Callee::Task(position),
                args: Vec::new(),
            })
            .collect()
    }

    /// Everything that a discovered task may start directly.
    pub fn all_of(&self, tasks: &[Task], task: &Task) -> Vec<Call> {
        let mut calls = self.in_code(tasks, task, &task.body);
        calls.extend(self.in_code(tasks, task, &task.expanded));
        calls.extend(self.dependencies(task));
        calls
    }

    fn find(&self, runner: &str, dir: &str, name: &str) -> Option<usize> {
        self.named
            .get(&(runner.to_owned(), dir.to_owned(), name.to_owned()))
            .copied()
    }
}

impl Reader<'_> {
    fn code(&mut self, code: &str, depth: usize) {
        for words in shell::lines(code).iter().flat_map(|line| shell::split(line)) {
            self.command(&words, depth);
        }
    }

    fn command(&mut self, words: &[String], depth: usize) {
        let Some((program, args)) = words.split_first() else {
            return;
        };
        if depth > DEEPEST {
            return;
        }
        if let Some((_, value)) = assignment(program) {
            if let Some(inner) = value.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')) {
                self.code(inner, depth + 1);
            }
            let rest = words
                .iter()
                .position(|word| assignment(word).is_none())
                .unwrap_or(words.len());
            return self.command(&words[rest..], depth + 1);
        }
        let name = program.rsplit('/').next().unwrap_or_default();
        let is_bare_or_system = !program.contains('/') || program.starts_with('/');
        if is_bare_or_system && INERT.contains(&name) {
            return;
        }
        if is_bare_or_system && PREFIXES.contains(&name) {
            return self.command(after_options(args), depth + 1);
        }
        if args.first().is_some_and(|first| LAUNCHERS.contains(&(name, first))) {
            return self.command(after_options(&args[1..]), depth + 1);
        }
        if program == "cd" || program == "pushd" {
            return self.enter(args.last().map_or("", String::as_str));
        }
        if self.runner(runner_of(name), args) || self.interpreter(name, args, depth) {
            return;
        }
        if program.contains('/') && !program.starts_with('/') {
            return self.script(program, args);
        }
        // As in `dotenv -- scripts/x.sh`. For git, what follows are only paths.
        if let Some(dashes) = args.iter().position(|word| word == "--")
            && name != "git"
            && args.get(dashes + 1).is_some_and(|next| self.is_startable(next))
        {
            return self.command(&args[dashes + 1..], depth + 1);
        }
        let callee = Callee::Program {
            dir: self.dir.clone(),
            name: name.to_owned(),
        };
        self.calls.push(Call {
            callee,
            args: args.to_vec(),
        });
    }

    fn is_startable(&self, word: &str) -> bool {
        let is_runner = ["make", "just", "task", "mise", "npm"].contains(&runner_of(word));
        is_runner || SHELLS.contains(&word) || word.contains('/')
    }

    fn enter(&mut self, path: &str) {
        self.dir = match after_variable(path) {
            // Scripts mostly go to their own folder, or from there to the root.
            Some(rest) if is_script(self.owner) && path.contains("dirname") => shell::resolve(self.own_folder(), rest),
            Some(rest) => shell::resolve(&self.owner.dir, rest),
            None => shell::resolve(&self.dir, path),
        };
    }

    fn own_folder(&self) -> &str {
        self.owner.file.rsplit_once('/').map_or(".", |(folder, _)| folder)
    }

    /// Returns whether the arguments name any of the runner's tasks.
    fn runner(&mut self, runner: &str, args: &[String]) -> bool {
        let mut dir = self.dir.clone();
        let mut operands = Vec::new();
        let mut rest = args.iter();
        while let Some(word) = rest.next() {
            let (option, value) = word
                .split_once('=')
                .map_or((&**word, None), |(option, value)| (option, Some(value)));
            if DIR_OPTIONS.contains(&option) {
                dir = shell::resolve(&dir, value.or_else(|| rest.next().map(String::as_str)).unwrap_or("."));
            } else if !word.starts_with('-') {
                operands.push(word.clone());
            }
        }
        let has_verb = operands
            .first()
            .is_some_and(|first| ["run", "run-script", "r"].contains(&first.as_str()));
        if has_verb && ["npm", "mise", "tox"].contains(&runner) {
            operands.remove(0);
        }
        let mut positions = Vec::new();
        let mut args = Vec::new();
        for (index, operand) in operands.into_iter().enumerate() {
            // For the others, what follows the first name is its arguments.
            let may_be_name = index == 0 || !["npm", "poe", "cargo"].contains(&runner);
            match self.callees.find(runner, &dir, &operand) {
                Some(position) if may_be_name => positions.push(position),
                _ => args.push(operand),
            }
        }
        if runner == "make" && positions.is_empty() && args.iter().all(|word| word.contains('=')) {
            positions.extend(self.callees.first_targets.get(&dir));
        }
        self.calls.extend(positions.iter().map(|position| Call {
            callee: Callee::Task(*position),
            args: args.clone(),
        }));
        !positions.is_empty()
    }

    /// Returns whether the program was given a script or code to run.
    fn interpreter(&mut self, name: &str, args: &[String], depth: usize) -> bool {
        let is_shell = SHELLS.contains(&name);
        let mut rest = args;
        while let [option, after @ ..] = rest
            && let Some(letters) = option.strip_prefix('-')
        {
            let has = |letter: char| is_shell && !letters.starts_with('-') && letters.contains(letter);
            if has('n') {
                return false;
            }
            if has('c') {
                let dir = self.dir.clone();
                self.code(after.first().map_or("", String::as_str), depth + 1);
                self.dir = dir;
                return true;
            }
            // As in `-o pipefail`.
            rest = if has('o') {
                after.get(1..).unwrap_or_default()
            } else {
                after
            };
        }
        let [path, args @ ..] = rest else { return false };
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || (c == '.' && name != "."));
        let is_known = is_shell || INTERPRETERS.contains(&family);
        let is_its_own = self.find_script(path).is_some_and(|position| {
            let shebang = self.tasks[position].body.lines().next().unwrap_or_default();
            shebang.starts_with("#!") && shebang.split(['/', ' ']).any(|word| word == name)
        });
        let is_file = is_shell || path.contains(['.', '/']);
        if !(is_its_own || is_known && is_file) {
            return false;
        }
        self.script(path, args);
        true
    }

    fn script(&mut self, path: &str, args: &[String]) {
        let callee = match self.find_script(path) {
            Some(position) => Callee::Task(position),
            None => Callee::File(shell::resolve(&self.dir, after_variable(path).unwrap_or(path))),
        };
        self.calls.push(Call {
            callee,
            args: args.to_vec(),
        });
    }

    fn find_script(&self, path: &str) -> Option<usize> {
        let find = |dir: &str, path: &str| self.callees.scripts.get(&shell::resolve(dir, path)).copied();
        match after_variable(path) {
            // A variable most likely stands for one of these.
            Some(rest) => [&*self.dir, self.own_folder(), "."]
                .into_iter()
                .find_map(|dir| find(dir, rest)),
            None => find(&self.dir, path),
        }
    }
}

fn is_script(task: &Task) -> bool {
    task.runner == "script" || (task.runner == "mise" && !task.file.ends_with(".toml"))
}

/// One name for the programs that run the same tasks.
fn runner_of(program: &str) -> &str {
    match program {
        "$(MAKE)" | "${MAKE}" | "gmake" => "make",
        "pnpm" | "yarn" | "bun" => "npm",
        "gradlew" => "gradle",
        other => other,
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=')
        .filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Skips a wrapper's own options, and numbers such as the one in `timeout 60`.
fn after_options(args: &[String]) -> &[String] {
    let is_own = |word: &&String| word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    &args[args.iter().take_while(is_own).count()..]
}

/// For a path that starts with a variable, the part after it.
fn after_variable(path: &str) -> Option<&str> {
    if !path.starts_with('$') && !path.starts_with("{{") {
        return None;
    }
    let after_brackets = path.rsplit([')', '}']).next().unwrap_or_default();
    Some(after_brackets.split_once('/').map_or("", |(_, rest)| rest))
}
