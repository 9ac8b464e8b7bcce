//! Works out which task a request stands for, and which commands must have passed if the request did.

use std::path::Path;

use devhelp_proto::text::command_line;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::shell::logical_lines;
use devhelp_workspace::tasks::{Access, Task};

use super::check::Check;
use super::invocation::Invocation;
use super::shell::{self, Command, change_dir};

/// What the result of one request to run something tells about the workspace's tasks.
#[derive(Default)]
pub struct Scope {
    /// The task that has failed if the request fails. A command that is not a task has none, since it often only
    /// explores, and its failure does not fail the turn.
    pub check: Option<Check>,
    /// The commands that have passed if the request passes.
    pub proven: Vec<Invocation>,
    /// The commands that the request also runs, but whose exit code it hides.
    pub unproven: Vec<Invocation>,
}

impl Scope {
    pub fn of_task(index: &WorkspaceIndex, task: &Task, args: &[String]) -> Self {
        let dir = change_dir(&index.root, &task.dir);
        let by_id = Invocation::of_task_id(&index.root, &task.id);
        let mut proven = vec![by_id.with_args(args)];
        let mut check = Check {
            name: command_line(&[std::slice::from_ref(&task.id), args].concat()),
            spellings: vec![by_id],
            args: args.to_vec(),
        };

        if let Some(declared) = &task.declared {
            // `deploy ledger` is not a part of `deploy`, but a different thing to do.
            let has_choices = task.params.iter().any(|param| !param.choices.is_empty());
            if declared.access == Access::Write || has_choices {
                check.spellings = proven.clone();
                check.args.clear();
            }

            let passes_args_in_env = !args.is_empty() && declared.env.values().any(|value| value.contains('{'));
            if !passes_args_in_env {
                let argv = task.argv_with(args, &task.bind(args).unwrap_or_default());
                if let [only_command] = commands_of(&argv, &dir).as_slice() {
                    check.spellings.push(invocation_of(only_command));
                }
                proven.extend(Self::of_command(index, &argv, &dir).proven);
            }
        } else {
            for spelling in spellings_of(task, &dir) {
                proven.push(spelling.with_args(args));
                check.spellings.push(spelling);
            }
            if args.is_empty() {
                for called_task in index.catalog.task_and_callees(task) {
                    proven.extend(proven_by(called_task, &dir));
                }
            }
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
            let invocation = invocation_of(command);
            if !command.fails_script {
                scope.unproven.push(invocation);
                continue;
            }
            if let Some(task) = find_discovered_task(index, &invocation) {
                let task_scope = Self::of_task(index, task, &[]);
                scope.proven.extend(task_scope.proven);
                if commands.len() == 1 {
                    scope.check = task_scope.check;
                }
            }
            scope.proven.push(invocation);
        }
        scope
    }
}

fn invocation_of(command: &Command) -> Invocation {
    Invocation::new(&command.dir, &command.words)
}

/// The commands in the script of an `sh -c`, or else `argv` itself.
fn commands_of(argv: &[String], dir: &Path) -> Vec<Command> {
    if let [program, flag, script] = argv
        && (program == "sh" || program == "bash")
        && flag == "-c"
    {
        return shell::commands(script, dir);
    }
    vec![Command {
        dir: dir.to_owned(),
        words: argv.to_vec(),
        fails_script: true,
    }]
}

fn find_discovered_task<'a>(index: &'a WorkspaceIndex, invocation: &Invocation) -> Option<&'a Task> {
    let last_word = invocation.last_word()?;
    index.catalog.tasks.iter().find(|task| {
        // This test rules out nearly every task without allocating.
        let ends_alike = task.argv.last().is_some_and(|word| word.ends_with(last_word));
        if !ends_alike || task.declared.is_some() {
            return false;
        }
        let dir = change_dir(&index.root, &task.dir);
        Invocation::new(&dir, &task.argv) == *invocation
    })
}

/// The commands that run all of a discovered task: its own, and its recipe if that is a single command.
fn spellings_of(task: &Task, dir: &Path) -> Vec<Invocation> {
    let mut spellings = vec![Invocation::new(dir, &task.argv)];
    if let [only_command] = recipe_commands(task, dir).as_slice()
        && task.calls.is_empty()
        && task.code().trim().lines().count() == 1
    {
        spellings.push(invocation_of(only_command));
    }
    spellings
}

/// The commands that have passed when a discovered task has.
fn proven_by(task: &Task, dir: &Path) -> Vec<Invocation> {
    let mut proven: Vec<Invocation> = recipe_commands(task, dir)
        .iter()
        .filter(|command| command.fails_script)
        .map(invocation_of)
        .collect();
    proven.push(Invocation::new(dir, &task.argv));
    proven
}

fn recipe_commands(task: &Task, dir: &Path) -> Vec<Command> {
    if task.runner == "script" || task.code().starts_with("#!") {
        return Vec::new();
    }
    let mut commands = Vec::new();
    for line in logical_lines(task.code()) {
        let line = line.trim_start_matches('@');
        // A task runner stops at the first line that fails, unless that line starts with `-`.
        if !line.starts_with('-') {
            commands.extend(shell::commands(line, dir));
        }
    }
    commands
}
