//! Asks the MCP client's user a question, with a form. Nothing that a model writes is ever read as an answer.

use anyhow::Result;
use devhelp_client::{question_lines, question_prompt};
use devhelp_proto::text::visible;
use devhelp_proto::v1::Question;
use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
    InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
};
use serde::Deserialize;
use serde_json::json;

use crate::server::Context;

/// How the MCP client can show its user a form.
#[derive(Clone, Copy)]
pub enum FormSupport {
    Unsupported,
    /// The server sends an elicitation request while the tool call is open.
    ServerRequest,
    /// The tool call returns a request for input, and the client calls again with the answer.
    InputRequired,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub approve: bool,
    pub reason: Option<String>,
}

impl FormSupport {
    pub fn of(context: &Context) -> Self {
        let Some(modes) = context.client_capabilities().and_then(|client| client.elicitation) else {
            return Self::Unsupported;
        };
        // A client that names no mode supports forms.
        let supports_only_urls = modes.form.is_none() && modes.url.is_some();
        if supports_only_urls {
            Self::Unsupported
        } else if context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) {
            Self::InputRequired
        } else {
            Self::ServerRequest
        }
    }
}

pub fn question_text(question: &Question) -> String {
    format!("{}{}", question_lines(question), visible(question_prompt(question)))
}

/// Returns `None` if the form was not shown, or was closed without an answer.
pub async fn ask(context: &Context, question: &Question) -> Option<Answer> {
    let request = ServerRequest::ElicitRequest(form(question).ok()?);
    match context.peer.send_request(request).await {
        Ok(ClientResult::ElicitResult(result)) => answer_from_result(result),
        _ => None,
    }
}

pub fn input_required(question: &Question) -> Result<InputRequiredResult> {
    let requests = [(question.id.clone(), InputRequest::Elicitation(form(question)?))];
    let request_state = question.id.clone();
    Ok(InputRequiredResult::new(Some(requests.into()), Some(request_state)))
}

/// Extracts the answer from a call that follows [`input_required`].
pub fn answer_from_responses(responses: Option<InputResponses>, question_id: &str) -> Option<Answer> {
    let response = responses?.remove(question_id)?;
    answer_from_result(serde_json::from_value(response).ok()?)
}

fn answer_from_result(result: ElicitResult) -> Option<Answer> {
    let mut answer: Answer = match result.action {
        // Some clients accept every form without showing it, so only a ticked box counts as a yes.
        ElicitationAction::Accept => serde_json::from_value(result.content.unwrap_or_default()).unwrap_or_default(),
        ElicitationAction::Decline => Answer::default(),
        _ => return None,
    };
    let reason_is_blank = answer.reason.as_ref().is_some_and(|reason| reason.trim().is_empty());
    if answer.approve || reason_is_blank {
        answer.reason = None;
    }
    Some(answer)
}

fn form(question: &Question) -> Result<ElicitRequest> {
    let requested_schema = serde_json::from_value(json!({
        "type": "object",
        "required": ["approve"],
        "properties": {
            "approve": {"type": "boolean", "title": visible(question_prompt(question)), "default": false},
            "reason": {"type": "string", "title": "If not, why?"},
        },
    }))?;
    let message = format!("devhelp asks:\n{}", question_text(question));
    Ok(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
}
