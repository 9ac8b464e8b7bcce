//! Works out which withheld secrets a command may have needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_sandbox::process::Launch;
use devhelp_sandbox::spec::withheld::Withheld;
use devhelp_workspace::changes::listed;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::{PLACEHOLDER, is_dotenv, used_by_code};
use devhelp_workspace::tasks;

use super::command_text::{CommandText, contains_word};
use crate::context::TurnContext;
use crate::plan::Plan;

/// What servers and their clients say of a wrong login, in lower case.
const LOGIN_ERRORS: [&str; 14] = [
    "unauthori",
    "unauthenticated",
    "authentication fail",
    "authentication error",
    "to authenticate",
    "access denied",
    "login fail",
    "403 forbidden",
    "bad credentials",
    "invalid credentials",
    "invalid password",
    "wrong password",
    "invalid token",
    "api key",
];

/// The parts of a plan that it takes to explain a failure. A job keeps them long after its turn has ended.
pub struct Diagnosis {
    index: Arc<WorkspaceIndex>,
    command: CommandText,
    dir: PathBuf,
    is_task: bool,
    is_on_engine: bool,
}

/// The withheld things that may have mattered to a run.
#[derive(Default)]
struct Suspects {
    variables: Vec<String>,
    stand_ins: Vec<PathBuf>,
    hidden_files: Vec<PathBuf>,
}

impl Diagnosis {
    pub fn of(ctx: &TurnContext, plan: &Plan) -> Self {
        Self {
            is_on_engine: ctx.engine().is_some(),
            index: plan.index.clone(),
            command: CommandText::of(plan),
            dir: plan.command.dir.clone(),
            is_task: plan.task.is_some(),
        }
    }

    /// Returns a note on what the command may have missed. Something is withheld from nearly every command, so the
    /// note names only what there is reason to suspect.
    pub fn describe_missed_secrets(&self, launch: &Launch, output: &str, has_failed: bool) -> Option<String> {
        let withheld = Withheld::from(launch, &self.index);
        let suspects = if has_failed {
            self.suspects_after_failure(withheld, output)
        } else {
            self.suspects_after_success(withheld, output)
        };
        self.describe(&suspects)
    }

    /// A pipeline passes even if its first command could not read a file.
    fn suspects_after_success(&self, withheld: Withheld, output: &str) -> Suspects {
        let mut hidden_files = withheld.files;
        hidden_files.retain(|file| {
            let name = file_name(file);
            self.command.mentions(&name) && contains_word(output, &name)
        });
        Suspects {
            hidden_files,
            ..Suspects::default()
        }
    }

    fn suspects_after_failure(&self, mut withheld: Withheld, output: &str) -> Suspects {
        let lowercase = output.to_lowercase();
        let login_failed = output.contains(PLACEHOLDER) || LOGIN_ERRORS.iter().any(|error| lowercase.contains(error));
        let has_other_cause = lowercase.contains("read-only") || lowercase.contains("readonly");
        let may_need_secrets = login_failed || (!has_other_cause && self.runs_project_code());

        // Even with no sign in the output, a secret can be the cause if the project's code uses it.
        let secret_names = secret_names(&withheld);
        let used_names = if may_need_secrets {
            used_by_code(&self.index, &secret_names)
        } else {
            Vec::new()
        };
        let is_mentioned = |name: &str| contains_word(output, name) || self.command.mentions(name);
        let is_suspect = |name: &String| is_mentioned(name) || used_names.contains(name);

        // If a login failed and no secret stands out, any of them may be the cause.
        let suspects_all = login_failed && !secret_names.into_iter().any(is_suspect);
        if !suspects_all {
            withheld.variables.retain(is_suspect);
            withheld
                .stand_ins
                .retain(|(file, names)| is_mentioned(&file_name(file)) || names.iter().any(is_suspect));
        }
        // Most loaders silently skip a `.env` that they cannot read.
        withheld
            .files
            .retain(|file| is_mentioned(&file_name(file)) || (is_dotenv(file) && may_need_secrets));

        Suspects {
            variables: withheld.variables,
            stand_ins: withheld.stand_ins.into_iter().map(|(file, _)| file).collect(),
            hidden_files: withheld.files,
        }
    }

    fn runs_project_code(&self) -> bool {
        !self.command.is_style_check() && (self.is_task || self.command.runs_project_script(&self.dir))
    }

    fn describe(&self, suspects: &Suspects) -> Option<String> {
        let mut findings = Vec::new();
        if !suspects.variables.is_empty() {
            findings.push(format!("{} had a placeholder", listed(&suspects.variables)));
        }
        if !suspects.stand_ins.is_empty() {
            let files = list_paths(&suspects.stand_ins, &self.index);
            findings.push(format!("{files} had placeholders for its secrets"));
        }
        if !suspects.hidden_files.is_empty() {
            let files = list_paths(&suspects.hidden_files, &self.index);
            findings.push(format!("{files} could not be read"));
        }
        if findings.is_empty() {
            return None;
        }
        Some(format!(
            "Withheld from this run: {}. {}",
            findings.join("; "),
            self.remedies(suspects).join(" ")
        ))
    }

    /// Sentences that say how a command can get the secrets in `suspects`.
    fn remedies(&self, suspects: &Suspects) -> Vec<String> {
        let mut remedies = Vec::new();
        let mut files = suspects.stand_ins.iter().chain(&suspects.hidden_files);
        if files.any(|file| is_dotenv(file)) {
            let remedy = if self.is_on_engine {
                "A .env file goes to an engine only for a task that names it in its `secrets`."
            } else if self.is_task {
                "A task reads .env files unless a model chose its arguments or has changed the workspace unasked. \
                 After such a change, say yes on a terminal."
            } else {
                "The repository's own tasks read .env files."
            };
            remedies.push(remedy.to_owned());
        }
        if !suspects.variables.is_empty() || suspects.hidden_files.iter().any(|file| !is_dotenv(file)) {
            remedies.push(format!("A task gets what its `secrets` in {} name.", tasks::TASK_FILE));
        }
        remedies
    }
}

/// The names of the withheld variables, both in the environment and in stand-ins.
fn secret_names(withheld: &Withheld) -> Vec<&String> {
    let in_stand_ins = withheld.stand_ins.iter().flat_map(|(_, names)| names);
    withheld.variables.iter().chain(in_stand_ins).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists `paths` for a message, relative to the workspace if they are inside it.
pub fn list_paths(paths: &[PathBuf], index: &WorkspaceIndex) -> String {
    let names: Vec<String> = paths
        .iter()
        .map(|path| path.strip_prefix(&index.root).unwrap_or(path))
        .map(|path| path.to_string_lossy().into_owned())
        .collect();
    listed(&names)
}
