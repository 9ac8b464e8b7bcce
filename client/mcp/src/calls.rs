//! A call that goes through the gate, as a turn of a session of its own.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use devhelp_client::connect::Client;
use devhelp_proto::RELAY_PREFIX;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{
    AnswerRequest, AskRequest, CancelRequest, Event, FollowRequest, ListApprovalsRequest, Question, RelayedCall,
};
use rmcp::model::{CallToolResponse, InputResponses, ProgressNotificationParam};
use serde_json::Value;
use tonic::Streaming;

use crate::person::{self, Way};
use crate::server::{Context, Server, text};

/// Clients give up on a call that shows no progress.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub struct Call<'a> {
    pub server: &'a Server,
    pub client: Client,
    pub context: &'a Context,
}

/// Where to go on from once a question is answered.
pub struct Pause {
    session: String,
    from: u64,
}

impl Call<'_> {
    pub async fn relay(mut self, tool: &str, arguments: &Value) -> Result<CallToolResponse> {
        let client = self
            .context
            .client_info()
            .map_or("unknown".to_owned(), |client| client.name);
        let relayed = Some(RelayedCall {
            client,
            tool: tool.to_owned(),
            arguments: arguments.to_string(),
        });
        let request = AskRequest {
            caller: Some(self.server.caller.clone()),
            relayed,
            ..Default::default()
        };
        let mut events = self.client.ask(request).await?.into_inner();
        match events.message().await?.and_then(|event| event.kind) {
            Some(Kind::Started(started)) => self.follow(&started.id, events, true).await,
            Some(Kind::Finished(finished)) => bail!("{}", finished.message),
            _ => bail!("the run did not start"),
        }
    }

    /// The client calls again, with what its user said.
    pub async fn resume(mut self, question: &str, responses: Option<InputResponses>) -> Result<CallToolResponse> {
        let pause = self
            .server
            .paused
            .lock()
            .ok()
            .and_then(|mut paused| paused.remove(question));
        let Pause { session, from } =
            pause.context("that question was not put through this connection, or is settled")?;
        match responses.and_then(|mut responses| person::answer_in(responses.remove(question)?)) {
            Some(answer) => self.answer(question, answer).await?,
            None => return Ok(still_waiting(&session, question)),
        }
        let request = FollowRequest {
            session: Some(session.clone()),
            from: Some(from),
            ..Default::default()
        };
        let events = self.client.follow(request).await?.into_inner();
        self.follow(&session, events, true).await
    }

    pub async fn result(mut self, run: String) -> Result<CallToolResponse> {
        let request = FollowRequest {
            session: Some(run.clone()),
            ..Default::default()
        };
        let mut events = self.client.follow(request).await?.into_inner();
        // The user's own sessions, and other repositories', are not this agent's to read.
        let is_ours = matches!(
            events.message().await?.and_then(|event| event.kind),
            Some(Kind::Started(started))
                if started.model.starts_with(RELAY_PREFIX) && std::path::Path::new(&self.server.caller.dir).starts_with(&started.workspace)
        );
        anyhow::ensure!(is_ours, "{run} is not an id that run_task gave in this repository");
        self.follow(&run, events, false).await
    }

    /// Only the call that `owns` the run asks, and ends the run if it is cancelled.
    async fn follow(&mut self, session: &str, events: Streaming<Event>, owns: bool) -> Result<CallToolResponse> {
        let (context, started) = (self.context, Instant::now());
        let report_progress = async {
            while let Some(token) = context.meta.get_progress_token() {
                tokio::time::sleep(PROGRESS_EVERY).await;
                let progress = ProgressNotificationParam::new(token, started.elapsed().as_secs_f64());
                let _ = context.peer.notify_progress(progress).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            response = self.read(session, events, owns) => return response,
            () = context.ct.cancelled() => {}
            () = report_progress => {}
        }
        if owns && !context.peer.is_transport_closed() {
            self.client
                .cancel(CancelRequest {
                    id: Some(session.to_owned()),
                    ..Default::default()
                })
                .await?;
        }
        bail!("the call was cancelled")
    }

    async fn read(&mut self, session: &str, mut events: Streaming<Event>, may_ask: bool) -> Result<CallToolResponse> {
        let (way, mut result) = (if may_ask { Way::of(self.context) } else { Way::None }, None);
        let mut next = events.message().await?;
        loop {
            let event = next.context("the daemon stopped before the end")?;
            match event.kind {
                Some(Kind::Question(question)) if self.waits(&question).await? => match way {
                    Way::None => return Ok(waiting(session, &question)),
                    Way::InResult => {
                        let pause = Pause {
                            session: session.to_owned(),
                            from: event.seq + 1,
                        };
                        self.server
                            .paused
                            .lock()
                            .ok()
                            .map(|mut paused| paused.insert(question.id.clone(), pause));
                        return Ok(person::input_required(&question)?.into());
                    }
                    Way::ByRequest => tokio::select! {
                        answer = person::ask(self.context, &question) => match answer {
                            Some(answer) => self.answer(&question.id, answer).await?,
                            None => return Ok(waiting(session, &question)),
                        },
                        // It was settled elsewhere.
                        event = events.message() => {
                            next = event?;
                            continue;
                        }
                    },
                },
                Some(Kind::Result(said)) => result = Some(said.text),
                Some(Kind::Finished(finished)) => {
                    let ending = || format!("The run ended: {}. {}", finished.status, finished.message);
                    return Ok(text(result.unwrap_or_else(ending), finished.exit_code != 0));
                }
                _ => {}
            }
            next = events.message().await?;
        }
    }

    async fn waits(&mut self, question: &Question) -> Result<bool> {
        let waiting = self
            .client
            .list_approvals(ListApprovalsRequest {})
            .await?
            .into_inner()
            .approvals;
        Ok(waiting.iter().any(|approval| approval.id == question.id))
    }

    async fn answer(&mut self, question: &str, person::Answer { approve, reason }: person::Answer) -> Result<()> {
        let (answer, caller) = (
            if approve { "yes" } else { "no" }.to_owned(),
            Some(self.server.caller.clone()),
        );
        self.client
            .answer(AnswerRequest {
                question: question.to_owned(),
                answer,
                reason,
                caller,
            })
            .await?;
        Ok(())
    }
}

fn waiting(session: &str, question: &Question) -> CallToolResponse {
    text(
        format!(
            "{}\n\n{}",
            how_to_go_on(session, &question.id),
            person::wording(question)
        ),
        true,
    )
}

fn still_waiting(session: &str, question: &str) -> CallToolResponse {
    text(how_to_go_on(session, question), true)
}

fn how_to_go_on(session: &str, question: &str) -> String {
    format!(
        "Not done: this waits for the user's own answer. Do not answer it, and do not try another way. Tell the user \
        to run `devhelp approve {question}` or `devhelp deny {question}` in a terminal. Then call task_result with \
        run \"{session}\"."
    )
}
