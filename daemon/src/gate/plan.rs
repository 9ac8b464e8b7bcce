//! Resolves a request into exactly what would run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use devhelp_proto::command::{Command, Dialect, Language, Mode};

use super::Subject;
use crate::caller::Caller;
use crate::process::{Launch, ScriptFile};
use crate::tasks::{Catalog, Task};
use crate::work::Setting;

/// A command has no terminal, so nothing may wait for a pager, an editor or a password.
const UNATTENDED: [(&str, &str); 7] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub struct Plan {
    pub task: Option<Task>,
    /// The arguments given to the task.
    pub args: Vec<String>,
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Laid over the caller's environment; `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    pub stdin: Option<String>,
    pub script: Option<ScriptFile>,
    pub timeout: Option<Duration>,
    /// The requests that must pass first.
    pub needs: Vec<Subject>,
    /// Changes when the task's definition or its scripts do.
    pub fingerprint: String,
}

impl Plan {
    /// The error is the reason for refusing. `id` names a temporary script.
    pub fn new(setting: &Setting, catalog: &Catalog, subject: &Subject, id: &str) -> Result<Self, String> {
        match subject {
            Subject::Task { task, args } => Self::for_task(setting, catalog, task, args),
            Subject::Command(command) => Self::for_command(setting, command, id),
        }
    }

    fn for_task(setting: &Setting, catalog: &Catalog, wanted: &str, args: &[String]) -> Result<Self, String> {
        let workspace = setting.workspace();
        catalog.rules().map_err(|problem| problem.0)?;
        let task = catalog.find(wanted, &workspace.here())?;
        let values = task.bind(args)?;
        let dir = workspace
            .root
            .join(&task.dir)
            .canonicalize()
            .ok()
            .filter(|dir| dir.is_dir() && dir.starts_with(&workspace.root));
        let dir = dir.ok_or_else(|| {
            format!("{}: `dir` of task {} is not a directory of the workspace", task.source(), task.id)
        })?;
        let needs = task.declared.iter().flat_map(|declared| &declared.needs).map(|need| {
            let needed = catalog.find(need, ".").map_err(|why| format!("{}: in `needs`, {why}", task.source()))?;
            Ok(Subject::Task { task: needed.id.clone(), args: needed.args_from(&values) })
        });
        Ok(Self {
            needs: needs.collect::<Result<_, String>>()?,
            args: args.to_vec(),
            argv: task.argv_with(args, &values),
            dir,
            env: task.env_with(&values),
            stdin: None,
            script: None,
            timeout: task.declared.as_ref().and_then(|declared| declared.timeout),
            fingerprint: catalog.fingerprint(&workspace.root, task),
            task: Some(task.clone()),
        })
    }

    fn for_command(setting: &Setting, command: &Command, id: &str) -> Result<Self, String> {
        let directories = command.directories(&setting.workspace().dir).map_err(|problem| problem.0)?;
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
        let (argv, script) = match &command.mode {
            Mode::Program { program, args } => ([std::slice::from_ref(program), args].concat(), None),
            Mode::Shell(shell) => ([words(shell_argv(shell.dialect)), vec![shell.script.clone()]].concat(), None),
            Mode::TempScript(script) => {
                let (interpreter, ending) = interpreter_of(script.language);
                let temporary = setting.caller.var("TMPDIR").map(PathBuf::from).filter(|dir| dir.is_absolute());
                let dir = directories.script_dir.or(temporary).unwrap_or("/tmp".into());
                let path = dir.join(format!("devhelp-{id}.{ending}"));
                let argv =
                    [words(interpreter), vec![path.to_string_lossy().into_owned()], script.args.clone()].concat();
                (argv, Some(ScriptFile { path, content: script.content.clone(), keep: script.keep }))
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
            timeout: command.timeout_ms.map(Duration::from_millis),
            needs: Vec::new(),
            fingerprint: blake3::hash(&serde_json::to_vec(command).unwrap_or_default()).to_string(),
        })
    }

    pub fn task_id(&self) -> Option<&str> {
        self.task.as_ref().map(|task| task.id.as_str())
    }

    pub fn launch(&self, caller: &Caller) -> Launch {
        let mut env = caller.env.clone();
        env.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.into())));
        env.insert("PWD".to_owned(), self.dir.clone().into());
        for (name, value) in &self.env {
            match value {
                Some(value) => env.insert(name.clone(), value.into()),
                None => env.remove(name),
            };
        }
        Launch {
            argv: self.argv.clone(),
            dir: self.dir.clone(),
            env: env.into_iter().collect(),
            umask: caller.umask,
            stdin: self.stdin.clone(),
            script: self.script.clone(),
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
