//! `approvals`, `approve` and `deny`.

use anyhow::{Result, bail};
use devhelp_proto::question::Answer;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{AnswerRequest, Approval, Question, QuestionKind};
use devhelp_proto::{bad_input, exit};

use super::Invocation;
use crate::connect::Client;
use crate::render::words;
use crate::screen::Capabilities;
use crate::{queries, render, screen, table};

pub async fn list(invocation: &Invocation) -> Result<u8> {
    let mut client = invocation.connect().await?;
    let approvals = queries::pending_approvals(&mut client).await?;
    if invocation.global.json {
        screen::json_line(&approvals)?;
    } else if approvals.is_empty() {
        screen::note("No question is waiting.");
    } else {
        let blocks: Vec<String> = approvals.into_iter().map(format_approval).collect();
        screen::out(blocks.join("\n"))?;
    }
    Ok(exit::DONE)
}

fn format_approval(approval: Approval) -> String {
    let id = approval.id;
    let since = table::local_time(&approval.asked);
    let heading = format!("{id}  session {}, in {}, since {since}", approval.session, approval.dir);

    let question = approval.question.unwrap_or_default();
    let body = render::question_lines(&question, Capabilities::of(&std::io::stdout()));
    let option_flag = match question.kind() {
        QuestionKind::Value => " --value TEXT",
        _ if question.options.is_empty() => "",
        _ => " --option N",
    };
    let prompt = format!(
        "{} `devhelp approve {id}{option_flag}` or `devhelp deny {id}`",
        words::prompt(&question)
    );
    format!("{}\n{body}{}\n", visible(&heading), visible(&prompt))
}

pub async fn answer(invocation: &Invocation, id: &str, answer: Answer, mut reason: Option<String>) -> Result<u8> {
    let mut client = invocation.connect().await?;
    let question = find_question(&mut client, id).await?;
    check_is_offered(answer, &question)?;
    // Here a reason would be taken for the value.
    if question.kind() == QuestionKind::Value {
        reason = None;
    }
    let verb = if answer == Answer::No { "Denied" } else { "Approved" };
    send(invocation, &mut client, question, (answer, reason), verb).await
}

pub async fn give_value(invocation: &Invocation, id: &str, value: String) -> Result<u8> {
    let mut client = invocation.connect().await?;
    let question = find_question(&mut client, id).await?;
    if question.kind() != QuestionKind::Value {
        bad_input!("that question asks for no value");
    }
    send(invocation, &mut client, question, (Answer::No, Some(value)), "Answered").await
}

/// `id` names either a question or the session that it waits in.
async fn find_question(client: &mut Client, id: &str) -> Result<Question> {
    let approvals = queries::pending_approvals(client).await?;
    let approval = approvals
        .into_iter()
        .find(|approval| approval.id == id || approval.session == id);
    let Some(question) = approval.and_then(|approval| approval.question) else {
        bail!("question {id} is already settled, or was never asked. `devhelp approvals` lists those that wait");
    };
    Ok(question)
}

/// `verb` tells the user what was done.
async fn send(
    invocation: &Invocation,
    client: &mut Client,
    question: Question,
    (answer, reason): (Answer, Option<String>),
    verb: &str,
) -> Result<u8> {
    let request = AnswerRequest {
        question: question.id.clone(),
        typed_answer: Some(answer.into()),
        reason,
        caller: Some(invocation.caller()?),
        ..Default::default()
    };
    let reply = client.answer(request).await?.into_inner();
    if !reply.accepted {
        bail!("question {} is already settled", question.id);
    }

    if invocation.global.json {
        screen::json_line(&reply)?;
    } else {
        let session = visible(&reply.session);
        screen::out(format!("{verb}. Follow the turn with `devhelp attach {session}`.\n"))?;
    }
    Ok(exit::DONE)
}

/// The daemon treats an answer that the question does not offer as a no, so such an answer is refused here.
fn check_is_offered(answer: Answer, question: &Question) -> Result<()> {
    match answer {
        Answer::Option(number) if number > question.options.len() => {
            bad_input!("that question has no option {number}")
        }
        Answer::Yes | Answer::Always if !question.options.is_empty() => {
            bad_input!("that question is a choice. Add `--option N`")
        }
        Answer::Yes | Answer::Always if question.kind() == QuestionKind::Value => {
            bad_input!("that question asks for a value. Add `--value TEXT`")
        }
        Answer::Always if question.always.is_none() => bad_input!("a yes to that question cannot be remembered"),
        _ => Ok(()),
    }
}
