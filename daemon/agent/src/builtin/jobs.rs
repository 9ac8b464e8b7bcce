//! Requests about a running job: "stop the server", "restart it", "show its logs" and "is it running?".

use std::sync::Arc;

use devhelp_gate::{Job, TurnContext};
use devhelp_llm::Call;
use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::tasks::vocabulary;
use serde_json::json;

use super::order::{self, Clause, Order, is_listed, tokenize};
use super::{Action, new_call};
use crate::tool::Tool;
use crate::tools::job::Job as JobTool;
use crate::tools::run_task::RunTask;

/// These say what to do with a job, or mean any job.
const GENERAL_CONCEPTS: &str = "stop restart logs status show serve server output";

/// Returns `None` if no running job is meant. A task such as `make stop` may be.
pub fn handle(turn: &TurnContext, request: &str) -> Option<Action> {
    let without_reason = request.split(" because ").next().unwrap_or(request);
    let is_clear = |order: &Order| !order.is_hedged && !order.is_tentative && !order.whole.has_settings();
    let clause = match Order::read(without_reason) {
        Some(order) if order.clauses.len() == 1 && is_clear(&order) => order.whole,
        None if asks_if_running(request) => {
            let jobs = jobs_named_by(turn, &order::subject_of(request));
            return (!jobs.is_empty()).then(|| Action::Answer(format!("It is running:\n\n{}", list("logs", &jobs))));
        }
        _ => return None,
    };
    // "Stop showing the logs" is no order to stop the job.
    let actions = Vec::from_iter(
        ["stop", "restart", "logs"]
            .into_iter()
            .filter(|action| clause.has(action)),
    );
    let [action] = actions[..] else {
        return None;
    };
    if action == "stop" && is_about_output(&clause) {
        return None;
    }
    let jobs = jobs_named_by(turn, &clause);

    match (action, &jobs[..]) {
        (_, []) => None,
        ("logs", [job]) => Some(Action::Calls(vec![job_call(job, "read")])),
        ("restart", [job]) => Some(restart(turn, job)),
        ("stop", _) if jobs.len() == 1 || clause.has("all") => {
            Some(Action::Calls(jobs.iter().map(|job| job_call(job, "stop")).collect()))
        }
        _ => {
            let list = list(if action == "logs" { "logs" } else { "stop" }, &jobs);
            Some(Action::GiveUp(format!("Several jobs are running. Name one:\n\n{list}")))
        }
    }
}

/// The reply to an order to stop "it" or "the server" that stopped nothing. `None` for any other order.
pub fn nothing_stopped(turn: &TurnContext, clause: &Clause) -> Option<String> {
    if !clause.has("stop") || is_about_output(clause) || clause.has_settings() || names_in(clause).next().is_some() {
        return None;
    }
    let jobs = jobs_named_by(turn, clause);
    Some(if jobs.is_empty() {
        "No job of devhelp's is running here, so nothing was stopped.\n".to_owned()
    } else {
        format!("Nothing was stopped. To stop a job:\n\n{}", list("stop", &jobs))
    })
}

fn is_about_output(clause: &Clause) -> bool {
    clause.has("logs") || clause.tokens.iter().any(|token| token.is("showing printing output"))
}

fn asks_if_running(request: &str) -> bool {
    let tokens = tokenize(request);
    tokens.first().is_some_and(|first| first.is("is")) && tokens.last().is_some_and(|last| last.is("running up"))
}

fn names_in(clause: &Clause) -> impl Iterator<Item = &String> {
    let concepts = clause.actions().chain(clause.things()).map(|word| &word.concept);
    concepts.filter(|concept| !is_listed(concept, GENERAL_CONCEPTS))
}

fn jobs_named_by(turn: &TurnContext, clause: &Clause) -> Vec<Arc<Job>> {
    let mut jobs = turn.gate().jobs().all();
    jobs.retain(|job| {
        let concepts = vocabulary::concepts(&format!("{} {}", job.command, job.id));
        let is_named = names_in(clause).all(|concept| concepts.contains(concept));
        job.workspace == turn.workspace().key() && job.outcome().is_none() && is_named
    });
    jobs
}

/// A job keeps only its command as text, so it can be started again only if that is exactly one task's.
fn restart(turn: &TurnContext, job: &Job) -> Action {
    let tasks = turn.env.catalog().tasks.iter();
    let tasks = Vec::from_iter(tasks.filter(|task| command_line(&task.argv) == job.command));
    let [task] = tasks[..] else {
        let command = visible(&job.command);
        return Action::GiveUp(format!(
            "Nothing was stopped. To restart `{command}`, say \"stop it\", and start it as before.\n"
        ));
    };
    let own_engine = task.declared.as_ref().and_then(|declared| declared.engine.as_ref());
    let jobs_engine = job.engine().map(|engine| &engine.name);
    if !job.shares_engine_with(turn) && (turn.engine().is_some() || own_engine != jobs_engine) {
        let sandbox = visible(jobs_engine.map_or("local", String::as_str));
        return Action::GiveUp(format!(
            "Nothing was stopped. It runs elsewhere, so add `--sandbox {sandbox}`.\n"
        ));
    }
    let start = new_call(RunTask::NAME, json!({"task": task.id, "background": true}));
    Action::Calls(vec![job_call(job, "stop"), start])
}

fn job_call(job: &Job, action: &str) -> Call {
    new_call(JobTool::NAME, json!({"id": job.id, "action": action}))
}

fn list(subcommand: &str, jobs: &[Arc<Job>]) -> String {
    let line = |job: &Arc<Job>| {
        format!(
            "    devhelp jobs {subcommand} {}  ({})\n",
            job.id,
            visible(&job.command)
        )
    };
    jobs.iter().map(line).collect()
}
