//! Resolves each command of a task to the task, script or program that it starts.

use super::{Call, Callee, CalleeIndex, canonical_runner, is_script};
use crate::shell;
use crate::tasks::Task;
use crate::tasks::paths::{after_variable, resolve};

/// How many times a command is unwrapped, as `env sh -c "timeout 9 make"` is three times.
const MAX_WRAPPER_DEPTH: usize = 16;

/// Builtins and keywords that change nothing that a task could be about.
const INERT_WORDS: [&str; 20] = [
    "echo", "printf", "true", "false", ":", "set", "export", "exit", "test", "[", "[[", "shift", "fi", "done", "esac",
    "}", "for", "case", "local", "popd",
];
/// Keywords and programs that run the rest of their line as a command.
const COMMAND_PREFIXES: [&str; 23] = [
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

pub struct Resolver<'a> {
    tasks: &'a [Task],
    index: &'a CalleeIndex,
    /// The task whose commands are being read.
    caller: &'a Task,
    /// The working directory, which follows each `cd`.
    dir: String,
    calls: Vec<Call>,
}

impl<'a> Resolver<'a> {
    pub fn new(tasks: &'a [Task], index: &'a CalleeIndex, caller: &'a Task) -> Self {
        Self {
            tasks,
            index,
            caller,
            dir: caller.dir.clone(),
            calls: Vec::new(),
        }
    }

    pub fn resolve_argv(mut self, argv: &[String]) -> Vec<Call> {
        self.read_command(argv, 0);
        self.calls
    }

    pub fn resolve_body(mut self, body: &str) -> Vec<Call> {
        let has_shell_per_line = ["make", "just", "task"].contains(&self.caller.runner) && !body.starts_with("#!");
        for line in shell::logical_lines(body) {
            if has_shell_per_line {
                self.dir = self.caller.dir.clone();
            }
            self.read_code(shell::strip_recipe_prefix(&line), 0);
        }
        self.calls
    }

    fn read_code(&mut self, code: &str, depth: usize) {
        for line in shell::logical_lines(code) {
            for command in shell::parse(&line).commands {
                let mut words = command.words;
                words.retain(|word| !word.is_empty());
                self.read_command(&words, depth);
            }
        }
    }

    fn read_command(&mut self, words: &[String], depth: usize) {
        let Some((program, args)) = words.split_first() else {
            return;
        };
        if depth > MAX_WRAPPER_DEPTH {
            return;
        }
        if let Some(value) = assigned_value(program) {
            if let Some(substituted) = value.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')) {
                self.read_code(substituted, depth + 1);
            }
            let assignments = words.iter().take_while(|word| assigned_value(word).is_some()).count();
            return self.read_command(&words[assignments..], depth + 1);
        }

        let name = program.rsplit('/').next().unwrap_or_default();
        let is_relative_path = program.contains('/') && !program.starts_with('/');
        if !is_relative_path && INERT_WORDS.contains(&name) {
            return;
        }
        if !is_relative_path && COMMAND_PREFIXES.contains(&name) {
            return self.read_command(after_options(args), depth + 1);
        }
        if args
            .first()
            .is_some_and(|subcommand| LAUNCHERS.contains(&(name, subcommand)))
        {
            return self.read_command(after_options(&args[1..]), depth + 1);
        }
        if program == "cd" || program == "pushd" {
            return self.change_dir(args.last().map_or("", String::as_str));
        }

        let task_calls = self.runner_calls(canonical_runner(name), args);
        if !task_calls.is_empty() {
            return self.calls.extend(task_calls);
        }
        match self.interpreter_input(name, args) {
            Some(InterpreterInput::Code(code)) => self.read_in_subshell(code, depth + 1),
            Some(InterpreterInput::Script { path, args }) => self.add_script_call(path, args),
            None if is_relative_path => self.add_script_call(program, args),
            None => self.read_program(name, args, depth),
        }
    }

    fn read_in_subshell(&mut self, code: &str, depth: usize) {
        let outer_dir = self.dir.clone();
        self.read_code(code, depth);
        self.dir = outer_dir;
    }

    fn read_program(&mut self, name: &str, args: &[String], depth: usize) {
        // A command can follow `--`, as in `dotenv -- scripts/x.sh`. For git, only paths follow.
        if name != "git"
            && let Some(dashes) = args.iter().position(|word| word == "--")
            && args.get(dashes + 1).is_some_and(|next| may_start_task(next))
        {
            return self.read_command(&args[dashes + 1..], depth + 1);
        }
        self.calls.push(Call {
            callee: Callee::Program {
                dir: self.dir.clone(),
                name: name.to_owned(),
            },
            args: args.to_vec(),
        });
    }

    fn change_dir(&mut self, path: &str) {
        self.dir = match after_variable(path) {
            // Scripts mostly go to their own folder, or from there to the root.
            Some(rest) if is_script(self.caller) && path.contains("dirname") => resolve(self.caller_folder(), rest),
            Some(rest) => resolve(&self.caller.dir, rest),
            None => resolve(&self.dir, path),
        };
    }

    /// The folder of the file that defines the calling task.
    fn caller_folder(&self) -> &str {
        self.caller.file.rsplit_once('/').map_or(".", |(folder, _)| folder)
    }

    /// A call for each task of `runner` that `args` name.
    fn runner_calls(&self, runner: &str, args: &[String]) -> Vec<Call> {
        let (dir, mut operands) = dir_and_operands(&self.dir, args);
        let starts_with_run = matches!(operands.first(), Some(&("run" | "run-script" | "r")));
        if starts_with_run && ["npm", "mise", "tox"].contains(&runner) {
            operands.remove(0);
        }

        // For these runners, whatever follows the first name is that task's arguments.
        let runs_one_task = ["npm", "poe", "cargo"].contains(&runner);
        let mut positions = Vec::new();
        let mut task_args = Vec::new();
        for (number, operand) in operands.into_iter().enumerate() {
            match self.index.find(runner, &dir, operand) {
                Some(position) if number == 0 || !runs_one_task => positions.push(position),
                _ => task_args.push(operand.to_owned()),
            }
        }
        if runner == "make" && positions.is_empty() && task_args.iter().all(|word| word.contains('=')) {
            positions.extend(self.index.default_make_targets.get(&dir));
        }

        positions
            .into_iter()
            .map(|position| Call {
                callee: Callee::Task(position),
                args: task_args.clone(),
            })
            .collect()
    }

    /// What `program` is given to run, if it is a shell or an interpreter.
    fn interpreter_input<'w>(&self, program: &str, args: &'w [String]) -> Option<InterpreterInput<'w>> {
        let is_shell = SHELLS.contains(&program);
        let mut rest = args;
        while let [option, after @ ..] = rest
            && let Some(letters) = option.strip_prefix('-')
        {
            rest = after;
            if !is_shell || letters.starts_with('-') {
                continue;
            }
            // With `-n`, a shell only checks the syntax.
            if letters.contains('n') {
                return None;
            }
            if letters.contains('c') {
                return Some(InterpreterInput::Code(after.first().map_or("", String::as_str)));
            }
            // `-o` takes a value, as in `-o pipefail`.
            if letters.contains('o') {
                rest = after.get(1..).unwrap_or_default();
            }
        }

        let (path, args) = rest.split_first()?;
        let runs_file =
            is_shell || (is_interpreter(program) && path.contains(['.', '/'])) || self.has_shebang_for(path, program);
        runs_file.then_some(InterpreterInput::Script { path, args })
    }

    fn has_shebang_for(&self, script_path: &str, program: &str) -> bool {
        let Some(position) = self.find_script(script_path) else {
            return false;
        };
        let first_line = self.tasks[position].body.lines().next().unwrap_or_default();
        first_line.starts_with("#!") && first_line.split(['/', ' ']).any(|word| word == program)
    }

    fn add_script_call(&mut self, path: &str, args: &[String]) {
        let callee = match self.find_script(path) {
            Some(position) => Callee::Task(position),
            None => Callee::File(resolve(&self.dir, after_variable(path).unwrap_or(path))),
        };
        self.calls.push(Call {
            callee,
            args: args.to_vec(),
        });
    }

    fn find_script(&self, path: &str) -> Option<usize> {
        let find_from = |dir: &str, path: &str| self.index.by_script_path.get(&resolve(dir, path)).copied();
        match after_variable(path) {
            // The variable most likely stands for one of these directories.
            Some(rest) => [self.dir.as_str(), self.caller_folder(), "."]
                .into_iter()
                .find_map(|dir| find_from(dir, rest)),
            None => find_from(&self.dir, path),
        }
    }
}

enum InterpreterInput<'a> {
    /// The argument of `sh -c`.
    Code(&'a str),
    Script {
        path: &'a str,
        args: &'a [String],
    },
}

/// The directory in which a runner that starts in `start_dir` works, and its arguments that are not options.
fn dir_and_operands<'a>(start_dir: &str, args: &'a [String]) -> (String, Vec<&'a str>) {
    let mut dir = start_dir.to_owned();
    let mut operands = Vec::new();
    let mut words = args.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if DIR_OPTIONS.contains(&word) {
            dir = resolve(&dir, words.next().unwrap_or("."));
        } else if let Some((option, value)) = word.split_once('=')
            && DIR_OPTIONS.contains(&option)
        {
            dir = resolve(&dir, value);
        } else if !word.starts_with('-') {
            operands.push(word);
        }
    }
    (dir, operands)
}

/// A version may follow the name, as in `python3.12`.
fn is_interpreter(program: &str) -> bool {
    let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.contains(&program) || INTERPRETERS.contains(&without_version)
}

fn may_start_task(word: &str) -> bool {
    let is_runner = ["make", "just", "task", "mise", "npm"].contains(&canonical_runner(word));
    is_runner || SHELLS.contains(&word) || word.contains('/')
}

/// The value in a word of the form `NAME=value`.
fn assigned_value(word: &str) -> Option<&str> {
    let (name, value) = word.split_once('=')?;
    let is_variable_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_variable_name.then_some(value)
}

/// Skips a wrapper's own options, and numbers such as the one in `timeout 60`.
fn after_options(args: &[String]) -> &[String] {
    let is_option = |word: &&String| word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    &args[args.iter().take_while(is_option).count()..]
}
