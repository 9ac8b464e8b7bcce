//! Tells when a run that passed has done all that a failed one set out to do, however each was started.

use std::path::{Path, PathBuf};

use devhelp_proto::text::command_line;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Access, Task};
use serde::{Deserialize, Serialize};

use super::shell::{self, change_dir};

/// These only find the program that follows them.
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
/// Any other option may select less.
const VERBOSITY: [&str; 5] = ["-v", "-vv", "--verbose", "-q", "--quiet"];

/// One command, in a form that is the same for its usual spellings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    dir: PathBuf,
    words: Vec<String>,
}

/// A task with its arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// Each of these runs all of the task.
    spellings: Vec<Invocation>,
    /// They select a part of the task.
    args: Vec<String>,
}

/// What a request stands for.
#[derive(Default)]
pub struct Scope {
    /// The task that has failed if the request has. Any other command is often just a look around.
    pub check: Option<Check>,
    /// What has passed if the request has.
    pub proven: Vec<Invocation>,
    /// What it also runs, with a result that it hides.
    pub unproven: Vec<Invocation>,
}

impl Scope {
    pub fn of_task(index: &WorkspaceIndex, task: &Task, args: &[String]) -> Self {
        let dir = change_dir(&index.root, &task.dir);
        let name = command_line(&[std::slice::from_ref(&task.id), args].concat());
        let by_name = |args: &[String]| {
            let words = ["devhelp", "run", &task.id].map(str::to_owned);
            Invocation {
                dir: index.root.clone(),
                words: [&words[..], args].concat(),
            }
        };
        let mut proven = vec![by_name(args)];
        let mut check = Check {
            name,
            spellings: vec![by_name(&[])],
            args: args.to_vec(),
        };
        let Some(declared) = &task.declared else {
            let whole = spellings(task, &dir);
            proven.extend(whole.iter().map(|spelling| spelling.with(args)));
            check.spellings.extend(whole);
            if args.is_empty() {
                proven.extend(
                    index
                        .catalog
                        .with_called(task)
                        .into_iter()
                        .flat_map(|part| parts(part, &dir)),
                );
            }
            return Self {
                check: Some(check),
                proven,
                unproven: Vec::new(),
            };
        };
        // `deploy ledger` is no part of `deploy`, but another thing to do.
        if declared.access == Access::Write || task.params.iter().any(|param| !param.choices.is_empty()) {
            check.spellings = proven.clone();
            check.args.clear();
        }
        let passes_args_in_env = !args.is_empty() && declared.env.values().any(|value| value.contains('{'));
        if !passes_args_in_env {
            let argv = task.argv_with(args, &task.bind(args).unwrap_or_default());
            if let [only] = &commands_of(&argv, &dir)[..] {
                check.spellings.push(Invocation::new(&only.dir, &only.words));
            }
            proven.extend(Self::of_command(index, &argv, &dir).proven);
        }
        Self {
            check: Some(check),
            proven,
            unproven: Vec::new(),
        }
    }

    pub fn of_command(index: &WorkspaceIndex, argv: &[String], dir: &Path) -> Self {
        let commands = commands_of(argv, dir);
        let mut scope = Self::default();
        for command in &commands {
            let invocation = Invocation::new(&command.dir, &command.words);
            if !command.decides {
                scope.unproven.push(invocation);
                continue;
            }
            if let Some(task) = discovered_task(index, &invocation) {
                let as_task = Self::of_task(index, task, &[]);
                scope.proven.extend(as_task.proven);
                if commands.len() == 1 {
                    scope.check = as_task.check;
                }
            }
            scope.proven.push(invocation);
        }
        scope
    }
}

impl Check {
    /// For a command that is known only by its text.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            spellings: Vec::new(),
            args: Vec::new(),
        }
    }

    pub fn is_covered_by(&self, passed: &[Invocation]) -> bool {
        let covers = |run: &Invocation, whole: &Invocation| {
            let Some(args) = run.words.strip_prefix(&whole.words[..]) else {
                return false;
            };
            // To make, these options mean that nothing is run.
            let has_verbosity = !self
                .spellings
                .iter()
                .any(|whole| whole.words.first().is_some_and(|word| word == "make"));
            run.dir == whole.dir && selects_all_of(args, &self.args, has_verbosity)
        };
        passed
            .iter()
            .any(|run| self.spellings.iter().any(|whole| covers(run, whole)))
    }
}

impl Invocation {
    fn new(dir: &Path, words: &[String]) -> Self {
        let mut rest = words;
        // A variable can select a part as well as an argument can, so it counts as one.
        let mut variables = Vec::new();
        while let Some(first) = rest.first() {
            let starts_with =
                |launcher: &&&[&str]| rest.len() > launcher.len() && rest[..launcher.len()] == ***launcher;
            if let Some(launcher) = LAUNCHERS.iter().find(starts_with) {
                rest = &rest[launcher.len()..];
            } else if first == "timeout" && rest.len() > 2 {
                rest = &rest[2..];
            } else if first.contains('=') && rest.len() > 1 {
                variables.push(first.clone());
                rest = &rest[1..];
            } else {
                break;
            }
        }
        let mut words: Vec<String> = rest.iter().filter(|word| *word != "--").cloned().collect();
        if let Some(program) = words.first_mut() {
            let installed = program.rsplit_once("/bin/").or(program.rsplit_once("/.bin/"));
            *program = installed
                .map_or(program.trim_start_matches("./"), |(_, name)| name)
                .to_owned();
        }
        if words.len() > 2 && ["npm", "pnpm", "yarn"].contains(&&*words[0]) && words[1] == "run" {
            words.remove(1);
        }
        words.extend(variables);
        Self {
            dir: dir.to_owned(),
            words,
        }
    }

    fn with(&self, args: &[String]) -> Self {
        Self {
            dir: self.dir.clone(),
            words: [&self.words[..], args].concat(),
        }
    }
}

/// Whether the arguments `wide` select everything that `narrow` do.
fn selects_all_of(wide: &[String], narrow: &[String], has_verbosity: bool) -> bool {
    let is_option = |word: &&String| word.starts_with('-');
    let is_harmless = |option: &String| narrow.contains(option) || (has_verbosity && VERBOSITY.contains(&&**option));
    if !wide.iter().filter(is_option).all(is_harmless) {
        return false;
    }
    let wide: Vec<&String> = wide.iter().filter(|word| !is_option(word)).collect();
    let narrow: Vec<&String> = narrow.iter().filter(|word| !is_option(word)).collect();
    if wide.is_empty() {
        return true;
    }
    let holds = |outer: &str, inner: &str| {
        let rest = inner.strip_prefix(outer.trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':']))
    };
    // One more word could be a filter as well as a further file.
    wide.len() <= narrow.len() && narrow.iter().all(|inner| wide.iter().any(|outer| holds(outer, inner)))
}

fn commands_of(argv: &[String], dir: &Path) -> Vec<shell::Command> {
    match argv {
        [program, flag, script] if ["sh", "bash"].contains(&&**program) && flag == "-c" => shell::commands(script, dir),
        _ => vec![shell::Command {
            dir: dir.to_owned(),
            words: argv.to_vec(),
            decides: true,
        }],
    }
}

fn discovered_task<'a>(index: &'a WorkspaceIndex, invocation: &Invocation) -> Option<&'a Task> {
    index.catalog.tasks.iter().find(|task| {
        // Rules out nearly every task without allocating.
        let may_be = task
            .argv
            .last()
            .zip(invocation.words.last())
            .is_some_and(|(own, word)| own.ends_with(&**word));
        may_be
            && task.declared.is_none()
            && Invocation::new(&change_dir(&index.root, &task.dir), &task.argv) == *invocation
    })
}

/// A discovered task's command, and its body if that is one command and all that it does.
fn spellings(task: &Task, dir: &Path) -> Vec<Invocation> {
    let mut spellings = vec![Invocation::new(dir, &task.argv)];
    if let [only] = &body(task, dir)[..]
        && task.calls.is_empty()
        && task.code().trim().lines().count() == 1
    {
        spellings.push(Invocation::new(&only.dir, &only.words));
    }
    spellings
}

/// What has passed when a discovered task has.
fn parts(task: &Task, dir: &Path) -> Vec<Invocation> {
    let deciding = body(task, dir).into_iter().filter(|command| command.decides);
    let mut parts: Vec<Invocation> = deciding
        .map(|command| Invocation::new(&command.dir, &command.words))
        .collect();
    parts.push(Invocation::new(dir, &task.argv));
    parts
}

fn body(task: &Task, dir: &Path) -> Vec<shell::Command> {
    if task.runner == "script" || task.code().starts_with("#!") {
        return Vec::new();
    }
    // Runners stop at the first line that fails, unless it starts with `-`.
    let code = task.code().replace("\\\n", " ");
    let lines = code.lines().map(|line| line.trim().trim_start_matches('@'));
    lines
        .filter(|line| !line.starts_with('-'))
        .flat_map(|line| shell::commands(line, dir))
        .collect()
}
