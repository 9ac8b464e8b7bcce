//! The calls about sessions, their questions and jobs.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::Relay;
use devhelp_gate::PreApprovals;
use devhelp_proto::v1::*;
use devhelp_workspace::root::Workspace;
use futures_util::{Stream, StreamExt};
use tonic::{Status, Streaming};

use super::{Events, convert, events, or_all};
use crate::session::{self, Ownership, Preview, SessionChoice, TurnRequest};
use crate::state::Daemon;

pub async fn ask(daemon: &Arc<Daemon>, request: AskRequest) -> Result<Events> {
    let caller = convert::caller(request.caller)?;
    let relay = request
        .relayed
        .map(|call| Relay::new(&call.client, &call.tool, &call.arguments))
        .transpose()?;
    let ownership = Ownership::of_starter(&caller, relay.is_some());
    let options = TurnRequest {
        prompt: request.prompt,
        piped: request.context,
        session: session_choice(request.session, request.continue_latest),
        model: request.model,
        max_steps: request.max_steps,
        max_cost: request.max_cost,
        dry_run: request.dry_run,
        advance: PreApprovals {
            tasks: request.allow,
            changes: request.allow_changes,
            typed: None,
        },
        scratch: request.scratch,
        relay,
    };
    let turn = session::start(daemon, caller, options).await?;
    Ok(events(session::follow(
        daemon.clone(),
        turn.session.clone(),
        turn.first_seq,
        Some(&turn),
        ownership,
    )))
}

pub async fn describe(daemon: &Daemon, request: DescribeRequest) -> Result<DescribeReply> {
    let (caller, choice) = (
        convert::caller(request.caller)?,
        session_choice(request.session, request.continue_latest),
    );
    let Preview {
        workspace,
        sandbox,
        is_scratch: scratch,
        model,
        session,
        prompts,
    } = session::preview(daemon, caller, choice, request.model.as_deref(), request.scratch).await?;
    Ok(DescribeReply {
        workspace,
        sandbox,
        scratch,
        model,
        session: session.map(convert::session),
        prompts,
    })
}

fn session_choice(id: Option<String>, continue_latest: bool) -> SessionChoice {
    id.map_or(
        if continue_latest {
            SessionChoice::Latest
        } else {
            SessionChoice::New
        },
        SessionChoice::Named,
    )
}

pub async fn answer(daemon: &Arc<Daemon>, request: AnswerRequest) -> Result<AnswerReply> {
    let caller = request.caller.map(|caller| convert::caller(Some(caller))).transpose()?;
    let window = caller.as_ref().and_then(|caller| caller.window);
    let reply = devhelp_base::event::Reply {
        answer: convert::answer(&request.answer)?,
        reason: request.reason,
        window,
    };
    let session = session::answer(daemon, &request.question, reply, caller).await?;
    Ok(AnswerReply {
        accepted: session.is_some(),
        session: session.unwrap_or_default(),
    })
}

pub async fn cancel(daemon: &Daemon, CancelRequest { id, dir }: CancelRequest) -> Result<CancelReply> {
    if let Some(id) = id.clone().filter(|id| daemon.runs.cancel(id)) {
        return Ok(CancelReply { cancelled: true, id });
    }
    let id = session::find(&daemon.store, id.as_deref(), Path::new(&dir))?.id;
    Ok(CancelReply {
        cancelled: session::cancel(daemon, &id).await?,
        id,
    })
}

pub fn approvals(daemon: &Daemon) -> Result<ListApprovalsReply> {
    let approvals = daemon.store.all_pending()?.into_iter().map(|pending| Approval {
        question: Some(convert::question(pending.id.clone(), pending.question)),
        id: pending.id,
        session: pending.session,
        dir: pending.options.dir.to_string_lossy().into_owned(),
        asked: pending.asked_at,
    });
    Ok(ListApprovalsReply {
        approvals: approvals.collect(),
    })
}

pub fn list(daemon: &Daemon, ListSessionsRequest { limit, query }: ListSessionsRequest) -> Result<ListSessionsReply> {
    let sessions = match query.trim() {
        "" => daemon
            .store
            .sessions(or_all(limit))?
            .into_iter()
            .map(convert::session)
            .collect(),
        query => {
            let found = daemon.store.search(query, or_all(limit))?.into_iter();
            found
                .map(|(session, excerpt)| Session {
                    excerpt: Some(excerpt),
                    ..convert::session(session)
                })
                .collect()
        }
    };
    Ok(ListSessionsReply { sessions })
}

pub fn fork(daemon: &Daemon, ForkRequest { session, dir, id }: ForkRequest) -> Result<ForkReply> {
    let from = session::find(&daemon.store, session.as_deref(), Path::new(&dir))?.id;
    Ok(ForkReply {
        id: session::fork(daemon, &from, id)?,
    })
}

pub fn remove(daemon: &Daemon, RemoveRequest { sessions }: RemoveRequest) -> Result<RemoveReply> {
    // All are looked up first, so that a mistyped or busy one removes nothing.
    for id in &sessions {
        session::find(&daemon.store, Some(id), Path::new(""))?;
        daemon.turns.while_idle(id, || Ok(()))?;
    }
    sessions.iter().try_for_each(|id| session::remove(daemon, id))?;
    daemon.store.wipe_deleted()?;
    Ok(RemoveReply {})
}

pub fn job(daemon: &Daemon, JobRequest { id, dir, .. }: &JobRequest) -> Result<Arc<devhelp_gate::Job>> {
    let workspace = id
        .is_none()
        .then(|| Workspace::at(Path::new(dir)))
        .transpose()?
        .map(|workspace| workspace.key());
    Ok(daemon.gate.jobs().find(id.as_deref(), workspace.as_deref())?)
}

/// The first message names the dispatch.
pub async fn terminal(
    daemon: &Daemon,
    mut input: Streaming<TerminalInput>,
) -> Result<impl Stream<Item = Result<Output, Status>> + use<>> {
    let first = input.message().await?.unwrap_or_default();
    let (terminal, screen) = daemon.terminals.borrow(&first.dispatch)?;
    tokio::spawn(async move {
        let mut next = Some(first);
        while let Some(TerminalInput { keys, window, .. }) = next {
            window
                .iter()
                .for_each(|window| terminal.resize(window.rows as u16, window.columns as u16));
            terminal.type_keys(&keys).await?;
            next = input.message().await?;
        }
        anyhow::Ok(())
    });
    Ok(screen.map(|data| {
        Ok(Output {
            stream: "terminal".to_owned(),
            data,
        })
    }))
}
