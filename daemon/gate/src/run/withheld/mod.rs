//! Withholds secrets from a command that is about to run, and afterwards says where that mattered.

mod command_text;
mod diagnosis;

use std::path::PathBuf;

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use devhelp_sandbox::Tier;
use devhelp_sandbox::process::Launch;
use devhelp_sandbox::spec::SandboxInputs;
use devhelp_sandbox::spec::placeholder_leaks::PlaceholderLeaks;
use devhelp_sandbox::spec::withheld::{Withheld, unignored_stand_ins};
use devhelp_sandbox::working_copy::{Invocation, WorkingCopy};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::{self, PLACEHOLDER, is_dotenv};
use tokio::task::block_in_place;

use self::command_text::CommandText;
pub use self::diagnosis::Diagnosis;
use self::diagnosis::list_paths;
use super::append_note;
use crate::context::TurnContext;
use crate::plan::Plan;
use crate::result::ChangeOutcome;

/// Returns the plan's command, with the settings that withhold secrets from it.
pub async fn before_run(ctx: &TurnContext, plan: &Plan) -> Invocation {
    let text = CommandText::of(plan);
    // A direct run's output goes to the user as it is, so only a session needs the secrets of old commits masked.
    if ctx.session().is_some() && ctx.sandbox.local_tier() != Tier::Ask {
        let git = ConfinedGit {
            ctx,
            index: &plan.index,
        };
        secrets::learn_history(ctx.env.masker(), &git, &plan.index, text.as_str(), &plan.command.dir).await;
    }

    let mut command = plan.command.clone();
    // A query gets git's true answer. Should the command add a stand-in all the same, nothing of the run is kept.
    command.git_ignores_stand_ins = !text.only_queries_git();
    if plan.task.is_none() && ctx.actor.is_llm() {
        command.hides_files_named_in = Some(text.into_string());
    }
    command
}

/// Tells the user what withholding did to this run, if anything, and adds that to the `output` for the model.
///
/// Returns [`ChangeOutcome::Failed`] if a change of the run cannot be kept because it involves a stand-in.
pub async fn after_run(
    ctx: &TurnContext,
    plan: &Plan,
    launch: &Launch,
    copy: &mut dyn WorkingCopy,
    outcome: &Outcome,
    output: &mut String,
) -> Result<ChangeOutcome> {
    let stand_ins = block_in_place(|| copy.check_stand_ins(launch, &plan.index));
    if stand_ins.discarded_changes {
        return Ok(ChangeOutcome::Failed(
            "Nothing of this run is kept: it put the stand-in for a .env file into git. \
             Leave that file out, or run it with `--escalate unconfined`."
                .to_owned(),
        ));
    }

    let mut notes = Vec::new();
    if !outcome.cancelled {
        let diagnosis = Diagnosis::of(ctx, plan);
        let has_failed = !outcome.passed();
        notes.extend(block_in_place(|| {
            diagnosis.describe_missed_secrets(launch, output, has_failed)
        }));
        let may_get_dotenv = plan.task.is_some() && ctx.can_ask() && ctx.sandbox.engine().is_none();
        let was_kept_from_model = plan.is_model_authored(&ctx.actor) || ctx.has_unseen_draft()?;
        let lacked_dotenv = Withheld::from(launch, &plan.index)
            .stand_ins
            .iter()
            .any(|(file, _)| is_dotenv(file));
        if has_failed && !notes.is_empty() && may_get_dotenv && lacked_dotenv && was_kept_from_model {
            ctx.progress.set_wants_dotenv(true);
            append_note(
                output,
                "If it needs the real .env, run it again. The user is then asked.",
            );
        }
    }
    notes.extend(placeholder_notes(&stand_ins.placeholder_leaks, &plan.index));
    notes.extend(unignored_stand_ins_note(plan, launch));
    for note in notes {
        append_note(output, &note);
        ctx.notice(note).await?;
    }

    if outcome.passed() && !stand_ins.dropped_edits.is_empty() {
        return Ok(ChangeOutcome::Failed(format!(
            "Its change to {} is not kept. Edit that yourself, or run it with `--escalate unconfined`.",
            list_paths(&stand_ins.dropped_edits, &plan.index)
        )));
    }
    Ok(ChangeOutcome::Nothing)
}

/// Says where the run copied a stand-in or a placeholder to.
fn placeholder_notes(placeholder_leaks: &PlaceholderLeaks, index: &WorkspaceIndex) -> Vec<String> {
    let mut notes = Vec::new();
    if placeholder_leaks.is_in_git {
        notes.push("What this run put into git is the stand-in for a .env file, without its secrets.".to_owned());
    } else if placeholder_leaks.has_placeholder_in_git {
        notes.push(format!(
            "`{PLACEHOLDER}` stands where a secret would in what this run put into git."
        ));
    }
    if !placeholder_leaks.copies.is_empty() {
        let copies = list_paths(&placeholder_leaks.copies, index);
        notes.push(format!(
            "Not kept: {copies}, a copy of the stand-in for a .env file, without its secrets."
        ));
    }
    if !placeholder_leaks.with_placeholder.is_empty() {
        let files = list_paths(&placeholder_leaks.with_placeholder, index);
        notes.push(format!("`{PLACEHOLDER}` stands where a secret would in {files}."));
    }
    notes
}

/// Warns of the files that git ignored only in the sandbox, since the same command outside it would include them.
fn unignored_stand_ins_note(plan: &Plan, launch: &Launch) -> Option<String> {
    let spec = launch.spec.as_ref()?;
    let text = CommandText::of(plan);
    if !text.mentions("git") || text.only_queries_git() {
        return None;
    }
    let files: Vec<PathBuf> = unignored_stand_ins(&plan.index, spec).into_iter().cloned().collect();
    if files.is_empty() {
        return None;
    }
    Some(format!(
        "Git left out {} in this run, but does not ignore it.",
        list_paths(&files, &plan.index)
    ))
}

/// Runs devhelp's own git commands on the real workspace, in the sandbox.
struct ConfinedGit<'a> {
    ctx: &'a TurnContext,
    index: &'a WorkspaceIndex,
}

impl secrets::RunConfined for ConfinedGit<'_> {
    async fn run(&self, argv: Vec<String>, stdin: String) -> Result<Vec<u8>> {
        let inputs = SandboxInputs {
            index: self.index,
            ..self.ctx.env.sandbox_inputs()
        };
        self.ctx.sandbox.capture(&inputs, argv, Some(stdin)).await
    }
}
