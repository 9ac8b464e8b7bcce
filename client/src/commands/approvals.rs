//! `approvals`, `approve` and `deny`.

use anyhow::{Result, bail};
use devhelp_proto::exit;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{AnswerRequest, Approval, ListApprovalsRequest};

use super::Invocation;
use crate::screen::Look;
use crate::{render, screen, table};

pub async fn list(invocation: &Invocation) -> Result<u8> {
    let approvals = invocation
        .client()
        .await?
        .list_approvals(ListApprovalsRequest {})
        .await?
        .into_inner()
        .approvals;
    if invocation.global.json {
        screen::json_line(&approvals)?;
    } else if approvals.is_empty() {
        screen::note("No question is waiting.");
    } else {
        screen::out(approvals.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(exit::DONE)
}

fn describe(
    Approval {
        id,
        session,
        dir,
        asked,
        question,
    }: &Approval,
) -> String {
    let question = question.clone().unwrap_or_default();
    let heading = format!("{id}  session {session}, in {dir}, since {}", table::local_time(asked));
    let option = if question.options.is_empty() { "" } else { " --option N" };
    let prompt = format!(
        "{} `devhelp approve {id}{option}` or `devhelp deny {id}`",
        question.prompt
    );
    format!(
        "{}\n{}{}\n",
        visible(&heading),
        render::question_lines(&question, Look::of(&std::io::stdout())),
        visible(&prompt)
    )
}

pub async fn settle(invocation: &Invocation, id: String, answer: String, reason: Option<String>) -> Result<u8> {
    let mut client = invocation.client().await?;
    let waiting = client
        .list_approvals(ListApprovalsRequest {})
        .await?
        .into_inner()
        .approvals;
    let found = waiting
        .into_iter()
        .find(|approval| approval.id == id || approval.session == id);
    let Some(question) = found.and_then(|approval| approval.question) else {
        bail!("question {id} is already settled, or was never asked. `devhelp approvals` lists those that wait");
    };
    // The daemon would take an answer that is not on offer for a no.
    match answer.parse::<usize>() {
        Ok(option) if option > question.options.len() => {
            devhelp_proto::bad_input!("that question has no option {option}")
        }
        Err(_) if answer != "no" && !question.options.is_empty() => {
            devhelp_proto::bad_input!("that question is a choice. Add `--option N`")
        }
        Err(_) if answer == "always" && question.always.is_none() => {
            devhelp_proto::bad_input!("a yes to that question cannot be remembered")
        }
        _ => {}
    }
    let verb = if answer == "no" { "Denied" } else { "Approved" };
    let request = AnswerRequest {
        question: question.id,
        answer,
        reason,
        caller: invocation.caller(None)?,
    };
    match client.answer(request).await?.into_inner() {
        reply if !reply.accepted => bail!("question {id} is already settled"),
        reply if invocation.global.json => screen::json_line(&reply)?,
        reply => screen::out(format!(
            "{verb}. Follow the turn with `devhelp attach {}`.\n",
            visible(&reply.session)
        ))?,
    }
    Ok(exit::DONE)
}
