//! Resolves a request into exactly what would run.

mod describe;
mod read_only;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devhelp_proto::bad_input;
use devhelp_proto::command::{Command, Dialect, Language, Mode};
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::process::ScriptFile;
use devhelp_sandbox::working_copy::Invocation;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Declared, Task, is_server_command, starts_server, without_missing_wrapper};
use devhelp_workspace::words::{is_listed, words};

pub use self::describe::code_part;
use crate::context::Actor;
use crate::env::RequestEnv;
use crate::grants::{Grants, Scope};
use crate::request::{Subject, TaskCall};

pub struct Plan {
    /// The workspace as it was when the plan was made.
    pub index: Arc<WorkspaceIndex>,
    pub task: Option<Task>,
    /// The arguments that were given to the task, in the order of its parameters.
    pub args: Vec<String>,
    pub command: Invocation,
    /// Why a discovered task seems to have effects outside the workspace, if it does.
    pub external_effects: Option<String>,
    /// The command is known to write nothing.
    pub is_read_only: bool,
    pub timeout: Option<Duration>,
    /// The tasks that must pass first.
    pub needs: Vec<TaskCall>,
    /// A digest that changes when the task's definition or its scripts do.
    pub fingerprint: String,
}

impl Plan {
    /// The error is the reason for refusing the request. `id` goes into the name of a temporary script.
    pub fn new(env: &RequestEnv, index: &Arc<WorkspaceIndex>, subject: &Subject, id: &str) -> Result<Self, BadInput> {
        // Without the list of hidden files, no sandbox could hide them.
        if let Err(problem) = &index.secret_files {
            return Err(problem.clone());
        }
        match subject {
            Subject::Task(call) => Self::for_task(env, index, call),
            Subject::Command(command) => Self::for_command(env, index, command, id),
        }
    }

    fn for_task(env: &RequestEnv, index: &Arc<WorkspaceIndex>, call: &TaskCall) -> Result<Self, BadInput> {
        let workspace = env.workspace();
        let catalog = &index.catalog;
        let task = catalog.find(&call.task, &workspace.relative_dir()).map_err(BadInput)?;
        let args = task.args_in_order(&call.args).map_err(BadInput)?;
        let values = task.bind(&args).map_err(BadInput)?;
        let tree = &env.view.tree;
        let dir = match tree.canonicalize(&workspace.root.join(task.working_dir())) {
            Ok(dir) if tree.is_dir(&dir) && dir.starts_with(&workspace.root) => dir,
            _ => bad_input!(
                "{}: `dir` of task {} is not a directory of the workspace",
                task.source(),
                task.id
            ),
        };

        let mut argv = task.argv_with(&args, &values);
        let mut needs = Vec::new();
        let mut external_effects = None;
        let mut may_drop_wrapper = false;
        if let Some(declared) = &task.declared {
            for need in &declared.needs {
                let needed = catalog
                    .find(need, ".")
                    .map_err(|why| BadInput(format!("{}: in `needs`, {why}", task.source())))?;
                needs.push(TaskCall {
                    task: needed.id.clone(),
                    args: needed.args_from(&values),
                });
            }
        } else {
            needs.extend(catalog.needed_by(task).map(|needed| TaskCall {
                task: needed.id.clone(),
                args: Vec::new(),
            }));
            // A discovered task that runs a declared one's command is no way round that one's `needs` or question.
            let inherited = catalog.inherited(task, &argv).map_err(BadInput)?;
            needs.extend(inherited.needs.into_iter().map(|(task, args)| TaskCall { task, args }));
            let asks_like = inherited
                .asks_like
                .map(|other| format!("it runs the command of {other}, which asks first"));
            external_effects = catalog.external_effects_reason(task).or(asks_like);
            // In `pdm run test`, where pdm is the runner, `test` is a task and no program.
            may_drop_wrapper = argv.first().is_some_and(|program| program != task.runner);
            if may_drop_wrapper && !env.runs_elsewhere {
                argv = without_missing_wrapper(argv, &dir, &env.caller);
            }
        }

        Ok(Self {
            index: index.clone(),
            task: Some(task.clone()),
            args,
            command: Invocation {
                argv,
                dir,
                env: task.env_with(&values),
                is_discovered: task.declared.is_none(),
                may_drop_wrapper,
                ..Invocation::default()
            },
            external_effects,
            is_read_only: false,
            timeout: task.declared.as_ref().and_then(|declared| declared.timeout),
            needs,
            fingerprint: catalog.fingerprint_in(tree, &workspace.root, task),
        })
    }

    fn for_command(
        env: &RequestEnv,
        index: &Arc<WorkspaceIndex>,
        command: &Command,
        id: &str,
    ) -> Result<Self, BadInput> {
        let tree = &env.view.tree;
        let look_up = |path: &Path| Ok((tree.canonicalize(path)?, tree.is_dir(path)));
        let directories = command.directories_by(&env.workspace().dir, &look_up)?;
        let mut invocation = Invocation {
            dir: directories.cwd,
            env: command.env.clone(),
            stdin: command.stdin.clone(),
            script_is_movable: directories.script_dir.is_none(),
            ..Invocation::default()
        };
        let argv = &mut invocation.argv;
        match &command.mode {
            Mode::Program { program, args } => {
                argv.push(program.clone());
                argv.extend(args.iter().cloned());
            }
            Mode::Shell(shell) => {
                argv.extend(shell_argv(shell.dialect).iter().map(|word| word.to_string()));
                argv.push(shell.script.clone());
            }
            Mode::TempScript(script) => {
                let (interpreter, extension) = interpreter_of(script.language);
                let dir = directories.script_dir.unwrap_or_else(|| temp_dir(env));
                let path = dir.join(format!("devhelp-{id}.{extension}"));
                argv.extend(interpreter.iter().map(|word| word.to_string()));
                argv.push(path.to_string_lossy().into_owned());
                argv.extend(script.args.iter().cloned());
                invocation.script = Some(ScriptFile {
                    path,
                    content: script.content.clone(),
                    keep: script.keep,
                });
            }
        }

        Ok(Self {
            index: index.clone(),
            task: None,
            args: Vec::new(),
            command: invocation,
            external_effects: None,
            is_read_only: read_only::is_read_only(command, index, &env.caller),
            timeout: command.timeout_ms.map(Duration::from_millis),
            needs: Vec::new(),
            fingerprint: blake3::hash(&serde_json::to_vec(command).unwrap_or_default()).to_string(),
        })
    }

    pub fn task_id(&self) -> Option<&str> {
        self.task.as_ref().map(|task| task.id.as_str())
    }

    /// Whether the task is declared to run as a job.
    pub fn is_background_task(&self) -> bool {
        self.declared().is_some_and(|declared| declared.background)
    }

    /// Whether the task is a discovered one that installs the project's dependencies.
    pub fn is_install_task(&self) -> bool {
        self.task
            .as_ref()
            .is_some_and(|task| task.declared.is_none() && task.installs)
    }

    /// What `devhelp.toml` says of the task, if it is declared there.
    pub fn declared(&self) -> Option<&Declared> {
        self.task.as_ref()?.declared.as_ref()
    }

    /// Whether the task is a discovered one that does nothing but start a well-known development server.
    pub fn is_known_server(&self) -> bool {
        let Some(task) = self.task.as_ref().filter(|task| task.declared.is_none()) else {
            return false;
        };
        let wants_help = self
            .args
            .iter()
            .any(|arg| ["-h", "--help", "--version"].contains(&arg.as_str()));
        let code = if task.is_standard {
            task.argv.join(" ")
        } else {
            task.code().to_owned()
        };
        !wants_help && task.calls.is_empty() && is_server_command(&code)
    }

    /// Whether the command's name or text suggests a server. Unlike [`Self::is_known_server`], this is only a guess.
    pub fn seems_to_serve(&self) -> bool {
        let is_server_task =
            |task: &Task| is_listed(task.base_name(), "dev run serve server start") || starts_server(task.code());
        self.task.as_ref().is_some_and(is_server_task) || starts_server(&self.command.argv.join(" "))
    }

    /// Whether the arguments seem only to pick tests or set options: they hold no code, and name no other task.
    pub fn args_only_select(&self) -> bool {
        const RUNNING_WORDS: &str = "eval exec execute toolexec command shell script require import loader config";
        let only_selects = |arg: &String| {
            let is_option = arg.starts_with('-');
            let name = arg.split('=').next().unwrap_or_default();
            let is_plain = arg.chars().all(|c| c.is_alphanumeric() || " -_./:,[]@=".contains(c));
            // `NAME=value` can replace a program that the task runs.
            let sets_variable = !is_option && arg.contains('=');
            let runs_something = is_option && words(name).iter().any(|word| is_listed(word, RUNNING_WORDS));
            let names_task = self.index.catalog.tasks.iter().any(|task| task.name == *arg);
            is_plain && !sets_variable && !runs_something && !names_task
        };
        self.args.iter().all(only_selects)
    }

    /// Whether a model wrote the command. A discovered task with a model's arguments counts, since they can be code.
    pub fn is_model_authored(&self, actor: &Actor) -> bool {
        match &self.task {
            _ if !actor.is_llm() => false,
            Some(task) => task.declared.is_none() && !self.args.is_empty(),
            None => true,
        }
    }

    /// The flag that said yes to this plan in advance, if one did.
    ///
    /// `--allow` names a task as the repository defines it, so it does not count where a model may have changed that.
    pub fn approved_by_flag(&self, grants: &Grants, actor: &Actor, has_unseen_changes: bool) -> Option<Approver> {
        if let Some(task) = self.task_id()
            && !has_unseen_changes
            && !self.is_model_authored(actor)
            && let Some(approver) = grants.approver(&Scope::Task { task: task.to_owned() }, &self.fingerprint)
        {
            return Some(approver);
        }
        grants.approver(&Scope::Typed, &self.fingerprint)
    }
}

fn temp_dir(env: &RequestEnv) -> PathBuf {
    match env.caller.var("TMPDIR").map(PathBuf::from) {
        Some(dir) if dir.is_absolute() => dir,
        _ => PathBuf::from("/tmp"),
    }
}

fn shell_argv(dialect: Dialect) -> &'static [&'static str] {
    match dialect {
        Dialect::Bash => &["bash", "-c"],
        Dialect::Sh => &["sh", "-c"],
        Dialect::Pwsh => &["pwsh", "-NoProfile", "-NonInteractive", "-Command"],
        Dialect::Powershell => &["powershell", "-NoProfile", "-NonInteractive", "-Command"],
        Dialect::Cmd => &["cmd", "/d", "/s", "/c"],
    }
}

/// The interpreter's argv, and the extension that it expects of a file.
fn interpreter_of(language: Language) -> (&'static [&'static str], &'static str) {
    match language {
        Language::Bash => (&["bash"], "sh"),
        Language::Sh => (&["sh"], "sh"),
        Language::Python => (&["python3"], "py"),
        Language::Node => (&["node"], "js"),
        Language::Powershell => (&["pwsh", "-NoProfile", "-NonInteractive", "-File"], "ps1"),
        Language::Cmd => (&["cmd", "/d", "/c"], "cmd"),
    }
}
