//! Relays a tool call to the daemon, which runs it through the gate as the only turn of a new session.

use std::convert::Infallible;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use devhelp_client::connect::Client;
use devhelp_client::queries;
use devhelp_proto::question;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{
    AnswerRequest, AskRequest, CancelRequest, Event, Finished, FollowRequest, ModelKind, Question, RelayedCall, Started,
};
use rmcp::model::{CallToolResponse, InputResponses, ProgressNotificationParam};
use serde_json::Value;
use tonic::Streaming;

use crate::elicitation::{self, Answer, FormSupport};
use crate::server::{Context, Server, error_response, success_response};

/// MCP clients give up on a call that reports no progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub struct Call<'a> {
    pub server: &'a Server,
    pub client: Client,
    pub context: &'a Context,
}

/// Where to resume reading a session's events once its question is answered.
pub struct ResumePoint {
    session: String,
    next_seq: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The call started the run. It asks the run's questions, and cancelling the call cancels the run.
    Owner,
    /// The call only waits for the run's result.
    Observer,
}

impl Call<'_> {
    pub async fn relay(mut self, tool: &str, arguments: &Value) -> Result<CallToolResponse> {
        let client_name = match self.context.client_info() {
            Some(client) => client.name,
            None => "unknown".to_owned(),
        };
        let request = AskRequest {
            caller: Some(self.server.caller.clone()),
            relayed: Some(RelayedCall {
                client: client_name,
                tool: tool.to_owned(),
                arguments: arguments.to_string(),
            }),
            ..Default::default()
        };
        let mut events = self.client.ask(request).await?.into_inner();
        match events.message().await?.and_then(|event| event.kind) {
            Some(Kind::Started(started)) => self.follow(&started.id, events, Role::Owner).await,
            Some(Kind::Finished(finished)) => bail!("{}", finished.message),
            _ => bail!("the run did not start"),
        }
    }

    /// Continues a paused call, which the MCP client has repeated with its user's answer.
    pub async fn resume(mut self, question_id: &str, responses: Option<InputResponses>) -> Result<CallToolResponse> {
        let ResumePoint { session, next_seq } = self
            .server
            .take_paused_call(question_id)
            .context("that question was not put through this connection, or is settled")?;
        let Some(answer) = elicitation::answer_from_responses(responses, question_id) else {
            return Ok(error_response(waiting_instructions(&session, question_id)));
        };
        self.send_answer(question_id, answer).await?;

        let request = FollowRequest {
            session: Some(session.clone()),
            from: Some(next_seq),
            ..Default::default()
        };
        let events = self.client.follow(request).await?.into_inner();
        self.follow(&session, events, Role::Owner).await
    }

    pub async fn fetch_result(mut self, run_id: &str) -> Result<CallToolResponse> {
        let request = FollowRequest {
            session: Some(run_id.to_owned()),
            ..Default::default()
        };
        let mut events = self.client.follow(request).await?.into_inner();
        let may_read = match events.message().await?.and_then(|event| event.kind) {
            Some(Kind::Started(started)) => self.may_read(&started),
            _ => false,
        };
        ensure!(may_read, "{run_id} is not an id that run_task gave in this repository");
        self.follow(run_id, events, Role::Observer).await
    }

    /// An agent may not read the user's own sessions, or those of another repository.
    fn may_read(&self, session: &Started) -> bool {
        let is_relayed = session.model_kind() == ModelKind::Agent;
        is_relayed && Path::new(&self.server.caller.dir).starts_with(&session.workspace)
    }

    /// Reads events until there is a response or the MCP client cancels the call.
    async fn follow(&mut self, session: &str, events: Streaming<Event>, role: Role) -> Result<CallToolResponse> {
        let context = self.context;
        tokio::select! {
            response = self.read_events(session, events, role) => return response,
            () = context.ct.cancelled() => {}
            _ = report_progress(context) => {}
        }

        // A closed connection also cancels the call, but leaves the run going.
        if role == Role::Owner && !context.peer.is_transport_closed() {
            let request = CancelRequest {
                id: Some(session.to_owned()),
                ..Default::default()
            };
            self.client.cancel(request).await?;
        }
        bail!("the call was cancelled")
    }

    async fn read_events(
        &mut self,
        session: &str,
        mut events: Streaming<Event>,
        role: Role,
    ) -> Result<CallToolResponse> {
        let forms = match role {
            Role::Owner => FormSupport::of(self.context),
            Role::Observer => FormSupport::Unsupported,
        };
        let mut result_text = None;
        let mut next_event = events.message().await?;
        loop {
            let event = next_event.context("the daemon stopped before the end")?;
            match event.kind {
                Some(Kind::Question(question))
                    if queries::is_question_pending(&mut self.client, &question.id).await? =>
                {
                    match forms {
                        FormSupport::Unsupported => return Ok(waiting_response(session, &question)),
                        FormSupport::InputRequired => return self.pause(session, event.seq + 1, &question),
                        FormSupport::ServerRequest => {}
                    }
                    tokio::select! {
                        answer = elicitation::ask(self.context, &question) => match answer {
                            Some(answer) => self.send_answer(&question.id, answer).await?,
                            None => return Ok(waiting_response(session, &question)),
                        },
                        // Another event means that the question was answered elsewhere.
                        event = events.message() => {
                            next_event = event?;
                            continue;
                        }
                    }
                }
                Some(Kind::Result(result)) => result_text = Some(result.text),
                Some(Kind::Finished(finished)) => return Ok(final_response(&finished, result_text)),
                _ => {}
            }
            next_event = events.message().await?;
        }
    }

    /// Ends this call with a request for the user's answer. [`Self::resume`] handles the call that brings the answer.
    fn pause(&self, session: &str, next_seq: u64, question: &Question) -> Result<CallToolResponse> {
        let resume_point = ResumePoint {
            session: session.to_owned(),
            next_seq,
        };
        self.server.pause_call(question.id.clone(), resume_point);
        Ok(elicitation::input_required(question)?.into())
    }

    async fn send_answer(&mut self, question_id: &str, answer: Answer) -> Result<()> {
        let typed_answer = if answer.approve {
            question::Answer::Yes
        } else {
            question::Answer::No
        };
        let request = AnswerRequest {
            question: question_id.to_owned(),
            typed_answer: Some(typed_answer.into()),
            reason: answer.reason,
            caller: Some(self.server.caller.clone()),
            ..Default::default()
        };
        self.client.answer(request).await?;
        Ok(())
    }
}

/// Sends progress notifications if the MCP client asked for them. Never returns.
async fn report_progress(context: &Context) -> Infallible {
    let start = Instant::now();
    while let Some(token) = context.meta.get_progress_token() {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let progress = ProgressNotificationParam::new(token, start.elapsed().as_secs_f64());
        let _ = context.peer.notify_progress(progress).await;
    }
    std::future::pending().await
}

fn final_response(finished: &Finished, result_text: Option<String>) -> CallToolResponse {
    let text = result_text.unwrap_or_else(|| format!("The run ended: {}. {}", finished.status, finished.message));
    if finished.exit_code == 0 {
        success_response(text)
    } else {
        error_response(text)
    }
}

fn waiting_response(session: &str, question: &Question) -> CallToolResponse {
    let instructions = waiting_instructions(session, &question.id);
    error_response(format!("{instructions}\n\n{}", elicitation::question_text(question)))
}

fn waiting_instructions(session: &str, question_id: &str) -> String {
    format!(
        "Not done: this waits for the user's own answer. Do not answer it, and do not try another way. Tell the user \
        to run `devhelp approve {question_id}` or `devhelp deny {question_id}` in a terminal. Then call task_result with \
        run \"{session}\"."
    )
}
