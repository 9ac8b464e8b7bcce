//! Carries out an order, or says why it does not and what comes nearest.

use std::collections::HashSet;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_gate::{DispatchResult, TurnContext};
use devhelp_workspace::secrets::MASK;
use devhelp_workspace::tasks::Ranked;
use serde_json::json;

use super::decide::{Decision, decide};
use super::invocation::Invocation;
use super::order::{Order, is_listed};
use super::step::Step;
use super::{Action, answer, jobs, menu, new_call, setup, wording};
use crate::context::AgentContext;
use crate::tool::Tool;
use crate::tools::ask_user::{AskUser, MAX_OPTIONS};

const MAX_AUDITED_REQUEST_BYTES: usize = 300;
/// An order that starts with one of these, and that no task carries out, is a question.
const LOOKING_VERBS: &str = "show find list locate open search look point";

pub async fn carry_out(ctx: &AgentContext, request: &str, order: &Order) -> Result<Action> {
    let turn = &ctx.turn;
    match decide(&turn.env, &turn.workspace().relative_dir(), order) {
        Decision::Run(steps) => return Ok(run_steps(turn, &steps)),
        Decision::SetUp => return setup::start(ctx),
        Decision::Refuse(reason) => return Ok(Action::GiveUp(format!("{}\n", reason.trim_end()))),
        Decision::Choose(tied) if !tied.is_empty() => {
            audit_unmatched(turn, request)?;
            return Ok(offer(turn, "Several tasks fit", tied));
        }
        Decision::Choose(_) | Decision::NoMatch => {}
    }
    if order
        .whole
        .tokens
        .first()
        .is_some_and(|verb| is_listed(&verb.plain, LOOKING_VERBS))
    {
        return answer::answer(ctx, request).await;
    }
    if let Some(text) = jobs::nothing_stopped(turn, &order.whole) {
        return Ok(Action::GiveUp(text));
    }

    audit_unmatched(turn, request)?;
    let ranked = ctx.rank_tasks(&turn.env.index, request).await?;
    let nearest = nearest_tasks(&ranked, request);
    tracing::debug!(offered = nearest.len(), "no task is a clear match");
    if nearest.is_empty() {
        return Ok(Action::GiveUp(wording::nothing_fits(turn.env.catalog())));
    }
    let options = nearest.into_iter().map(Step::Task).collect();
    Ok(offer(turn, "No task is a clear match", options))
}

/// The calls run in order, up to the first that fails.
pub fn run_steps(turn: &TurnContext, steps: &[Step]) -> Action {
    let mut calls = Vec::new();
    for step in steps {
        if let Step::Task(invocation) = step
            && let Some(missing) = invocation.missing_parameter()
        {
            // Where it can, `run_task` asks for a declared task's parameters.
            if !turn.can_ask() || invocation.task.declared.is_none() {
                let explanation = wording::explain(invocation, turn.env.catalog());
                let name = &missing.name;
                return Action::GiveUp(format!("Nothing ran: the request gives no {name}.\n\n{explanation}"));
            }
        }
        let (tool, arguments) = step.call(&turn.workspace().root);
        calls.push(new_call(tool, arguments));
    }
    // A request is stored masked, and the mask must not reach a command in place of the secret.
    if calls.iter().any(|call| turn.mask(&call.arguments).contains(MASK)) {
        let text =
            "Nothing ran: a request cannot carry a secret. Use `devhelp exec -- PROGRAM ARG...` or `devhelp run`.\n";
        return Action::GiveUp(text.to_owned());
    }
    Action::Calls(calls)
}

/// A pick list on a terminal, and elsewhere the commands to run.
fn offer(turn: &TurnContext, finding: &str, mut options: Vec<Step>) -> Action {
    let left_out = options.len().saturating_sub(MAX_OPTIONS);
    options.truncate(MAX_OPTIONS);
    let more = match left_out {
        0 => String::new(),
        count => format!(" ({count} more: name the folder or the task)"),
    };
    if turn.can_ask() {
        return ask(&format!("{finding}{more}. Run one of these?"), &options);
    }
    let list: String = options.iter().map(wording::suggestion).collect();
    Action::GiveUp(format!("{finding}{more}, so nothing ran. The nearest:\n\n{list}"))
}

pub fn ask(question: &str, options: &[Step]) -> Action {
    let labels: Vec<String> = options.iter().map(menu::label).collect();
    Action::call(AskUser::NAME, json!({"question": question, "options": labels}))
}

/// Runs what the user picked from a list that `request` led to.
pub fn run_choice(turn: &TurnContext, request: &str, outcome: Option<&DispatchResult>) -> Action {
    if let Some(DispatchResult::Chosen {
        option: Some(label), ..
    }) = outcome
        && let Some(step) = menu::find_option(&turn.env, request, &turn.workspace().relative_dir(), label)
    {
        return run_steps(turn, &[step]);
    }
    Action::GiveUp("Nothing ran.\n".to_owned())
}

pub fn nearest_tasks<'a>(ranked: &[Ranked<'a>], request: &str) -> Vec<Invocation<'a>> {
    // A declared task often runs the same command as a discovered one.
    let mut seen_commands = HashSet::new();
    let mut nearest = Vec::new();
    for candidate in ranked {
        let task = candidate.task;
        let is_new = seen_commands.insert((&task.dir, &task.argv));
        if is_new && candidate.is_related() {
            nearest.push(Invocation::suggested(task, request));
        }
        if seen_commands.len() == MAX_OPTIONS {
            break;
        }
    }
    nearest
}

/// Records a request that no task matched, for `devhelp audit gaps`.
pub fn audit_unmatched(turn: &TurnContext, request: &str) -> Result<()> {
    if turn.options().dry_run {
        return Ok(());
    }
    let start = &request[..request.floor_char_boundary(MAX_AUDITED_REQUEST_BYTES)];
    turn.audit(AuditEvent::Unmatched, json!({"request": start}))
}
