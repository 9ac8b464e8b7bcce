//! Withholds secrets from a command that is about to run, and afterwards says where that mattered.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use devhelp_sandbox::Tier;
use devhelp_sandbox::process::Launch;
use devhelp_sandbox::spec::SandboxInputs;
use devhelp_sandbox::spec::spread::Spread;
use devhelp_sandbox::spec::withheld::{self, Withheld};
use devhelp_sandbox::working_copy::{Invocation, WorkingCopy};
use devhelp_workspace::changes::listed;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets;
use devhelp_workspace::secrets::{PLACEHOLDER, is_dotenv, used_by_code};
use devhelp_workspace::tasks::FILE;

use super::append_note;
use crate::context::TurnContext;
use crate::plan::Plan;
use crate::result::ChangeOutcome;

/// What servers and their clients say of a wrong login, in lower case.
const LOGIN_FAILED: [&str; 14] = [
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

/// The plan's command, with what is to be withheld from it.
pub async fn before_run(ctx: &TurnContext, plan: &Plan) -> Invocation {
    let text = command_text(plan);
    // A direct run's output goes to the user as it is, so only a session's needs the secrets of old commits masked.
    if ctx.session().is_some() && ctx.sandbox.tier != Tier::Ask {
        let git = OnRealTree {
            ctx,
            index: &plan.index,
        };
        secrets::learn_history(ctx.env.masker(), &git, &plan.index, &text, &plan.command.dir).await;
    }
    let mut command = plan.command.clone();
    command.git_ignores_stand_ins = !only_asks_git(&text);
    if plan.task.is_none() && ctx.actor.is_llm() {
        command.hides_files_named_in = Some(text);
    }
    command
}

/// Should it add a stand-in all the same, nothing of the run is kept.
fn only_asks_git(command: &str) -> bool {
    let mentions_any = |words: &[&str]| words.iter().any(|word| mentions(command, word));
    mentions(command, "git")
        && mentions_any(&["status", "check-ignore", "ls-files"])
        && !mentions_any(&["add", "stash", "clean"])
}

/// Tells the user what withholding did to this run, if anything, and adds that to the `output` for the model.
/// It is a failure if a change of the run cannot be kept for that reason.
pub async fn after_run(
    ctx: &TurnContext,
    plan: &Plan,
    launch: &Launch,
    copy: &mut dyn WorkingCopy,
    outcome: &Outcome,
    output: &mut String,
) -> Result<ChangeOutcome> {
    let stand_ins = tokio::task::block_in_place(|| copy.check_stand_ins(launch, &plan.index));
    if stand_ins.discarded_changes {
        return Ok(ChangeOutcome::Failed(
            "Nothing of this run is kept: it put the stand-in for a .env file into git. \
             Leave that file out, or run it with `--escalate unconfined`."
                .to_owned(),
        ));
    }

    let mut notes = Vec::new();
    if !outcome.cancelled {
        notes.extend(tokio::task::block_in_place(|| {
            Diagnosis::of(plan).what_it_missed(launch, output, !outcome.passed())
        }));
    }
    notes.extend(where_placeholders_went(&stand_ins.spread, plan));
    if let Some(spec) = &launch.spec {
        let command = command_text(plan);
        let unignored: Vec<PathBuf> = withheld::unignored_stand_ins(&plan.index, spec)
            .into_iter()
            .cloned()
            .collect();
        if !unignored.is_empty() && mentions(&command, "git") && !only_asks_git(&command) {
            notes.push(format!(
                "Git left out {} in this run, but does not ignore it.",
                paths(&unignored, &plan.index)
            ));
        }
    }
    for note in notes {
        append_note(output, &note);
        ctx.notice(note).await?;
    }

    if outcome.passed() && !stand_ins.dropped_edits.is_empty() {
        return Ok(ChangeOutcome::Failed(format!(
            "Its change to {} is not kept. Edit that yourself, or run it with `--escalate unconfined`.",
            paths(&stand_ins.dropped_edits, &plan.index)
        )));
    }
    Ok(ChangeOutcome::Nothing)
}

fn command_text(plan: &Plan) -> String {
    let mut parts: Vec<&str> = plan.command.argv.iter().map(String::as_str).collect();
    parts.extend(plan.command.script.as_ref().map(|script| script.content.as_str()));
    parts.extend(plan.command.stdin.as_deref());
    parts.extend(plan.task.as_ref().map(|task| task.code()));
    parts.join(" ")
}

/// As much of a plan as it takes to explain a failure, also that of a job long after its turn.
pub struct Diagnosis {
    index: Arc<WorkspaceIndex>,
    command: String,
    dir: PathBuf,
    is_task: bool,
}

impl Diagnosis {
    pub fn of(plan: &Plan) -> Self {
        Self {
            index: plan.index.clone(),
            command: command_text(plan),
            dir: plan.command.dir.clone(),
            is_task: plan.task.is_some(),
        }
    }

    /// Something is withheld from nearly every command, so this names only what there is reason to suspect.
    pub fn what_it_missed(&self, launch: &Launch, output: &str, has_failed: bool) -> Option<String> {
        let Self {
            index,
            command,
            dir,
            is_task,
        } = self;
        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Withheld {
            mut variables,
            mut stand_ins,
            mut files,
        } = Withheld::from(launch, index);
        if !has_failed {
            // A pipeline passes although its first part found no file.
            files.retain(|file| mentions(command, &name_of(file)) && mentions(output, &name_of(file)));
            return self.sentence(&[], &[], &files);
        }
        let is_named = |name: &str| mentions(output, name) || mentions(command, name);
        let lower_case = output.to_lowercase();
        let login_failed = output.contains(PLACEHOLDER) || LOGIN_FAILED.iter().any(|sign| lower_case.contains(sign));
        let has_other_cause = ["read-only", "readonly"].iter().any(|sign| lower_case.contains(sign));
        let is_projects_code = !has_other_cause && !is_style_check(command) && (*is_task || runs_script(command, dir));

        // With no sign in the output, a secret can still be the cause if the project's code uses it.
        let mut used: Vec<String> = Vec::new();
        if is_projects_code || login_failed {
            let in_stand_ins = stand_ins.iter().flat_map(|(_, names)| names);
            let names: Vec<&String> = variables.iter().chain(in_stand_ins).collect();
            used = used_by_code(index, &names);
        }
        let is_suspect = |name: &String| is_named(name) || used.contains(name);
        let has_suspect = variables
            .iter()
            .chain(stand_ins.iter().flat_map(|(_, names)| names))
            .any(is_suspect);
        if has_suspect || !login_failed {
            variables.retain(is_suspect);
            stand_ins.retain(|(file, names)| is_named(&name_of(file)) || names.iter().any(is_suspect));
        }
        // Most loaders pass over a `.env` that they cannot read without a word.
        files.retain(|file| is_named(&name_of(file)) || (is_dotenv(file) && (is_projects_code || login_failed)));
        let stand_ins: Vec<PathBuf> = stand_ins.into_iter().map(|(file, _)| file).collect();
        self.sentence(&variables, &stand_ins, &files)
    }

    fn sentence(&self, variables: &[String], stand_ins: &[PathBuf], files: &[PathBuf]) -> Option<String> {
        let index = &self.index;
        let mut parts = Vec::new();
        if !variables.is_empty() {
            parts.push(format!("{} had a placeholder", listed(variables)));
        }
        if !stand_ins.is_empty() {
            parts.push(format!("{} had placeholders for its secrets", paths(stand_ins, index)));
        }
        if !files.is_empty() {
            parts.push(format!("{} could not be read", paths(files, index)));
        }
        if parts.is_empty() {
            return None;
        }
        let mut ways = Vec::new();
        if stand_ins.iter().chain(files).any(|file| is_dotenv(file)) {
            let way = if self.is_task {
                "A task reads .env files unless a model chose its arguments or has changed the workspace unasked. \
             After such a change, say yes on a terminal."
            } else {
                "The repository's own tasks read .env files."
            };
            ways.push(way.to_owned());
        }
        if !variables.is_empty() || files.iter().any(|file| !is_dotenv(file)) {
            ways.push(format!("A task gets what its `secrets` in {FILE} name."));
        }
        Some(format!(
            "Withheld from this run: {}. {}",
            parts.join("; "),
            ways.join(" ")
        ))
    }
}

/// A formatter or a linter reads code, and does not run it.
fn is_style_check(command: &str) -> bool {
    let is_checker =
        |word: &str| word.ends_with("lint") || word.ends_with("fmt") || ["format", "prettier"].contains(&word);
    let words = || command.split(|c: char| !c.is_alphanumeric() && c != '-');
    words().any(is_checker) && !words().any(|word| word.contains("test"))
}

/// Whether it runs a file of the project, and does not only hand one to a tool.
fn runs_script(command: &str, dir: &Path) -> bool {
    const RUNNERS: &str = "-c && ; | bash bun deno exec node perl php pytest python run ruby sh ts-node tsx zsh";
    let mut is_run = true;
    for word in command.split_whitespace() {
        if is_run && !word.contains("node_modules/") && is_program(&dir.join(word)) {
            return true;
        }
        let program = word
            .rsplit('/')
            .next()
            .unwrap_or(word)
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_option = word.starts_with('-') || word.contains('=');
        is_run = RUNNERS.split(' ').any(|runner| runner == program) || word.ends_with(';') || (is_run && is_option);
    }
    false
}

fn is_program(path: &Path) -> bool {
    const SCRIPTS: [&str; 10] = ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "php", "pl", "go"];
    let is_script = SCRIPTS
        .iter()
        .any(|known| path.extension().is_some_and(|extension| extension == *known));
    path.metadata()
        .is_ok_and(|file| file.is_file() && (is_script || file.permissions().mode() & 0o111 != 0))
}

/// As a word of its own: `process.env` does not mention `.env`.
fn mentions(text: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |at: usize| !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word);
    text.match_indices(name).any(|(at, _)| is_whole(at))
}

fn where_placeholders_went(spread: &Spread, plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    if spread.is_in_git {
        notes.push("What this run put into git is the stand-in for a .env file, without its secrets.".to_owned());
    } else if spread.has_placeholder_in_git {
        notes.push(format!(
            "`{PLACEHOLDER}` stands where a secret would in what this run put into git."
        ));
    }
    if !spread.copies.is_empty() {
        let copies = paths(&spread.copies, &plan.index);
        notes.push(format!(
            "Not kept: {copies}, a copy of the stand-in for a .env file, without its secrets."
        ));
    }
    if !spread.with_placeholder.is_empty() {
        let files = paths(&spread.with_placeholder, &plan.index);
        notes.push(format!("`{PLACEHOLDER}` stands where a secret would in {files}."));
    }
    notes
}

fn paths(paths: &[PathBuf], index: &WorkspaceIndex) -> String {
    let name = |path: &PathBuf| {
        path.strip_prefix(&index.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    listed(&paths.iter().map(name).collect::<Vec<_>>())
}

/// Runs devhelp's own questions to git, confined, on the real workspace.
struct OnRealTree<'a> {
    ctx: &'a TurnContext,
    index: &'a devhelp_workspace::index::WorkspaceIndex,
}

impl secrets::RunConfined for OnRealTree<'_> {
    async fn run(&self, argv: Vec<String>, stdin: String) -> Result<Vec<u8>> {
        let inputs = SandboxInputs {
            index: self.index,
            ..self.ctx.env.sandbox_inputs()
        };
        self.ctx.sandbox.capture(&inputs, argv, Some(stdin)).await
    }
}
