//! Resolves a request into exactly what would run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use devhelp_base::caller::{Caller, Environment};
use devhelp_base::event::Announcement;
use devhelp_proto::command::{Command, Dialect, Language, Mode};
use devhelp_sandbox::process::{Launch, ScriptFile};
use devhelp_sandbox::spec::RunDir;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Task, without_missing_wrapper};

use super::grants::{Grants, Scope};
use super::parked::Passed;
use super::record::Record;
use super::{Subject, inspection};
use crate::work::{Setting, Work};

pub struct Plan {
    /// The workspace as it was when this was resolved.
    pub index: Arc<WorkspaceIndex>,
    pub task: Option<Task>,
    /// The arguments given to the task.
    pub args: Vec<String>,
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Laid over the caller's environment; `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    pub stdin: Option<String>,
    pub script: Option<ScriptFile>,
    /// The script has no directory of its own choosing.
    script_is_anywhere: bool,
    /// Why a discovered task seems to reach outside the workspace.
    pub outward: Option<String>,
    pub only_looks: bool,
    pub timeout: Option<Duration>,
    /// The requests that must pass first.
    pub needs: Vec<Passed>,
    /// Changes when the task's definition or its scripts do.
    pub fingerprint: String,
}

impl Plan {
    /// The error is the reason for refusing. `id` names a temporary script.
    pub fn new(setting: &Setting, index: &Arc<WorkspaceIndex>, subject: &Subject, id: &str) -> Result<Self, String> {
        index.secret_files.as_ref().map_err(|problem| problem.0.clone())?;
        match subject {
            Subject::Task { task, args } => Self::for_task(setting, index, task, args),
            Subject::Command(command) => Self::for_command(setting, index, command, id),
        }
    }

    fn for_task(setting: &Setting, index: &Arc<WorkspaceIndex>, wanted: &str, args: &[String]) -> Result<Self, String> {
        let (workspace, catalog) = (setting.workspace(), &index.catalog);
        let task = catalog.find(wanted, &workspace.here())?;
        let values = task.bind(args)?;
        let dir = workspace
            .root
            .join(&task.dir)
            .canonicalize()
            .ok()
            .filter(|dir| dir.is_dir() && dir.starts_with(&workspace.root));
        let dir = dir.ok_or_else(|| {
            format!(
                "{}: `dir` of task {} is not a directory of the workspace",
                task.source(),
                task.id
            )
        })?;
        let needs = task.declared.iter().flat_map(|declared| &declared.needs).map(|need| {
            let needed = catalog
                .find(need, ".")
                .map_err(|why| format!("{}: in `needs`, {why}", task.source()))?;
            Ok((needed.id.clone(), needed.args_from(&values)))
        });
        let argv = task.argv_with(args, &values);
        let mut needs: Vec<Passed> = needs.collect::<Result<_, String>>()?;
        let mut outward = None;
        if task.declared.is_none() {
            let inherited = catalog.inherited(task, &argv)?;
            needs = inherited.needs;
            let like_other = inherited
                .asks_like
                .map(|other| format!("it runs the command of {other}, which asks first"));
            outward = catalog.looks_outward(task).or(like_other);
        }
        Ok(Self {
            needs,
            args: args.to_vec(),
            argv: if task.declared.is_some() {
                argv
            } else {
                without_missing_wrapper(argv, &dir, &setting.caller)
            },
            dir,
            env: task.env_with(&values),
            stdin: None,
            script: None,
            script_is_anywhere: false,
            index: index.clone(),
            outward,
            only_looks: false,
            timeout: task.declared.as_ref().and_then(|declared| declared.timeout),
            fingerprint: catalog.fingerprint(&workspace.root, task),
            task: Some(task.clone()),
        })
    }

    fn for_command(
        setting: &Setting,
        index: &Arc<WorkspaceIndex>,
        command: &Command,
        id: &str,
    ) -> Result<Self, String> {
        let directories = command
            .directories(&setting.workspace().dir)
            .map_err(|problem| problem.0)?;
        let script_is_anywhere = directories.script_dir.is_none();
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
        let (argv, script) = match &command.mode {
            Mode::Program { program, args } => ([std::slice::from_ref(program), args].concat(), None),
            Mode::Shell(shell) => (
                [words(shell_argv(shell.dialect)), vec![shell.script.clone()]].concat(),
                None,
            ),
            Mode::TempScript(script) => {
                let (interpreter, ending) = interpreter_of(script.language);
                let temporary = setting
                    .caller
                    .var("TMPDIR")
                    .map(PathBuf::from)
                    .filter(|dir| dir.is_absolute());
                let dir = directories.script_dir.or(temporary).unwrap_or("/tmp".into());
                let path = dir.join(format!("devhelp-{id}.{ending}"));
                let argv = [
                    words(interpreter),
                    vec![path.to_string_lossy().into_owned()],
                    script.args.clone(),
                ]
                .concat();
                (
                    argv,
                    Some(ScriptFile {
                        path,
                        content: script.content.clone(),
                        keep: script.keep,
                    }),
                )
            }
        };
        Ok(Self {
            task: None,
            args: Vec::new(),
            argv,
            dir: directories.cwd,
            env: command.env.clone(),
            stdin: command.stdin.clone(),
            script,
            script_is_anywhere,
            index: index.clone(),
            outward: None,
            only_looks: inspection::only_looks(command, index, &setting.caller),
            timeout: command.timeout_ms.map(Duration::from_millis),
            needs: Vec::new(),
            fingerprint: blake3::hash(&serde_json::to_vec(command).unwrap_or_default()).to_string(),
        })
    }

    pub fn task_id(&self) -> Option<&str> {
        self.task.as_ref().map(|task| task.id.as_str())
    }

    /// A command that a model composed. A discovered task with the model's arguments is one too.
    pub fn is_models_own(&self, work: &Work) -> bool {
        work.actor.composes()
            && self
                .task
                .as_ref()
                .is_none_or(|task| task.declared.is_none() && !self.args.is_empty())
    }

    /// `--yes`, or an `--allow` that no model can have turned to its own ends.
    pub fn yes_in_advance(&self, grants: &Grants, work: &Work, unseen_changes: bool) -> Option<&'static str> {
        let task = self.task_id().filter(|_| !unseen_changes && !self.is_models_own(work));
        let allowed = task.and_then(|task| grants.cover(&Scope::Task { task: task.to_owned() }, &self.fingerprint));
        allowed.or_else(|| grants.cover(&Scope::Typed, &self.fingerprint))
    }

    pub fn announcement(&self, record: &Record, confinement: &str) -> Announcement {
        Announcement {
            dispatch: record.id.clone(),
            task: self.task_id().map(str::to_owned),
            argv: self.argv.iter().map(|word| record.work.mask(word)).collect(),
            dir: record.work.workspace().relative(&self.dir),
            confinement: confinement.to_owned(),
            has_terminal: false,
        }
    }

    /// Where the script stays, if it is to. A confined run's temporary directory is gone, so it is written again.
    pub fn keep_script(&self, was_confined: bool) -> std::io::Result<Option<&PathBuf>> {
        let Some(script) = self.script.as_ref().filter(|script| script.keep) else {
            return Ok(None);
        };
        if was_confined
            && !script.path.starts_with(&self.index.root)
            && self.script_is_anywhere
            && !script.path.exists()
        {
            script.write()?;
        }
        Ok(Some(&script.path))
    }

    pub fn launch(&self, caller: &Caller, mut env: Environment, cell: Option<&RunDir>) -> Launch {
        let (mut argv, mut script) = (self.argv.clone(), self.script.clone());
        if let (Some(script), Some(cell)) = (script.as_mut().filter(|_| self.script_is_anywhere), cell) {
            let moved = cell.temp_dir().join(script.path.file_name().unwrap_or_default());
            argv.iter_mut()
                .filter(|word| script.path == **word)
                .for_each(|word| *word = moved.to_string_lossy().into_owned());
            script.path = moved;
        }
        env.insert("PWD".to_owned(), self.dir.clone().into());
        for (name, value) in &self.env {
            match value {
                Some(value) => env.insert(name.clone(), value.into()),
                None => env.remove(name),
            };
        }
        Launch {
            argv,
            dir: self.dir.clone(),
            env: env.into_iter().collect(),
            umask: caller.umask,
            rlimits: caller.rlimits.clone(),
            stdin: self.stdin.clone(),
            script,
            walls: None,
            terminal: None,
            watches_input: false,
        }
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

/// The interpreter's argv, and the ending that it expects of a file.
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
