//! Puts a question to the person behind the client. Nothing that a model writes is read as an answer.

use anyhow::Result;
use devhelp_client::question_lines;
use devhelp_proto::text::visible;
use devhelp_proto::v1::Question;
use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
    InputRequiredResult, ProtocolVersion, ServerRequest,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::server::Context;

/// How a client can show its user a form.
#[derive(Clone, Copy)]
pub enum Way {
    None,
    /// The server sends a request of its own.
    ByRequest,
    /// The call's result asks for it, and the client calls again.
    InResult,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub approve: bool,
    pub reason: Option<String>,
}

impl Way {
    pub fn of(context: &Context) -> Self {
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        // A client that names no mode has forms.
        match elicitation.filter(|modes| modes.form.is_some() || modes.url.is_none()) {
            None => Self::None,
            Some(_) if context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) => Self::InResult,
            Some(_) => Self::ByRequest,
        }
    }
}

pub fn wording(question: &Question) -> String {
    format!("{}{}", question_lines(question), visible(&question.prompt))
}

/// `None` if the form was not shown, or was closed with no answer.
pub async fn ask(context: &Context, question: &Question) -> Option<Answer> {
    match context
        .peer
        .send_request(ServerRequest::ElicitRequest(form(question).ok()?))
        .await
        .ok()?
    {
        ClientResult::ElicitResult(result) => answer_of(result),
        _ => None,
    }
}

pub fn input_required(question: &Question) -> Result<InputRequiredResult> {
    let requests = [(question.id.clone(), InputRequest::Elicitation(form(question)?))];
    Ok(InputRequiredResult::new(
        Some(requests.into()),
        Some(question.id.clone()),
    ))
}

pub fn answer_in(response: Value) -> Option<Answer> {
    answer_of(serde_json::from_value(response).ok()?)
}

fn answer_of(result: ElicitResult) -> Option<Answer> {
    let answer: Answer = match result.action {
        // Some clients accept every form unseen, so only a ticked box is a yes.
        ElicitationAction::Accept => serde_json::from_value(result.content.unwrap_or_default()).unwrap_or_default(),
        ElicitationAction::Decline => Answer::default(),
        _ => return None,
    };
    Some(Answer {
        reason: answer
            .reason
            .filter(|reason| !answer.approve && !reason.trim().is_empty()),
        ..answer
    })
}

fn form(question: &Question) -> Result<ElicitRequest> {
    let requested_schema = serde_json::from_value(json!({
        "type": "object",
        "required": ["approve"],
        "properties": {
            "approve": {"type": "boolean", "title": visible(&question.prompt), "default": false},
            "reason": {"type": "string", "title": "If not, why?"},
        },
    }))?;
    let message = format!("devhelp asks:\n{}", wording(question));
    Ok(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
}
