//! The calls that start, follow and cancel turns and direct runs.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::Relay;
use devhelp_base::config::ReviewMode;
use devhelp_gate::PreApprovals;
use devhelp_proto::v1::Review;
use devhelp_proto::v1::{
    AskRequest, CancelReply, CancelRequest, DescribeReply, DescribeRequest, Event, FollowRequest, RunRequest,
    TellReply, TellRequest,
};
use devhelp_proto::{bad_input, limits};

use super::convert;
use super::reply::{ReplyStream, blocking, event_stream};
use crate::run::{self, Action};
use crate::session::{self, Ownership, Preview, SandboxWish, SessionChoice, TurnRequest};
use crate::state::Daemon;
use crate::store::SessionRow;

pub async fn ask(daemon: &Arc<Daemon>, request: AskRequest) -> Result<ReplyStream<Event>> {
    let review = match request.review() {
        Review::Unspecified => None,
        Review::Turn => Some(ReviewMode::Turn),
        Review::Step => Some(ReviewMode::Step),
    };
    let caller = convert::caller(request.caller)?;
    let relay = match request.relayed {
        Some(call) => Some(Relay::new(&call.client, &call.tool, &call.arguments)?),
        None => None,
    };
    let ownership = Ownership::of_starter(&caller, relay.is_some());
    let turn_request = TurnRequest {
        prompt: request.prompt,
        piped: request.context,
        session: session_choice(request.session, request.continue_latest),
        model: request.model,
        max_steps: request.max_steps,
        max_cost: request.max_cost,
        dry_run: request.dry_run,
        pre_approvals: PreApprovals {
            tasks: request.allow,
            changes: request.allow_changes,
            hosts: request.allow_hosts,
            typed: None,
            setup: request.allow_setup,
        },
        review,
        plan: request.plan,
        effort: request.effort,
        compact: request.compact,
        sandbox: SandboxWish {
            scratch: request.scratch,
            engine: request.engine,
        },
        relay,
    };

    let turn = session::start(daemon, caller, turn_request).await?;
    let events = session::follow(
        daemon.clone(),
        turn.session.clone(),
        turn.first_seq,
        Some(&turn),
        ownership,
    );
    Ok(event_stream("Ask", events))
}

pub async fn tell(daemon: &Arc<Daemon>, request: TellRequest) -> Result<TellReply> {
    limits::check_prompt(request.text.len())?;
    if request.text.trim().is_empty() {
        bad_input!("the message is empty");
    }
    let session = find_session(daemon, Some(request.session), String::new()).await?;
    let accepted = match daemon.turns.get(&session.id) {
        Some(turn) => blocking(daemon, move |_| turn.tell(request.text)).await?,
        None => false,
    };
    Ok(TellReply { accepted })
}

pub async fn describe(daemon: &Daemon, request: DescribeRequest) -> Result<DescribeReply> {
    let caller = convert::caller(request.caller)?;
    let choice = session_choice(request.session, request.continue_latest);
    let wish = SandboxWish {
        scratch: request.scratch,
        engine: request.engine,
    };
    let Preview {
        workspace,
        sandbox,
        is_scratch,
        engine,
        model,
        session,
        prompts,
    } = session::preview(daemon, caller, choice, request.model.as_deref(), wish).await?;
    Ok(DescribeReply {
        workspace,
        sandbox,
        scratch: is_scratch,
        engine,
        model_kind: convert::model_kind(&model).into(),
        model,
        session: session.map(convert::session),
        prompts,
    })
}

pub async fn follow(daemon: &Arc<Daemon>, request: FollowRequest) -> Result<ReplyStream<Event>> {
    let session = find_session(daemon, request.session, request.dir).await?;
    let turn = if request.replay_only {
        None
    } else {
        daemon.turns.get(&session.id)
    };
    let first_seq = request.from.unwrap_or(session.turn_start).max(1);
    let events = session::follow(daemon.clone(), session.id, first_seq, turn.as_deref(), Ownership::None);
    Ok(event_stream("Follow", events))
}

pub async fn run(daemon: &Arc<Daemon>, request: RunRequest) -> Result<ReplyStream<Event>> {
    let action = convert::action(request.subject, request.escalate, request.background)?;
    let approved_subject = match &action {
        Action::Dispatch(dispatch) if request.yes => Some(dispatch.subject.clone()),
        _ => None,
    };
    let pre_approvals = PreApprovals {
        tasks: request.allow,
        changes: request.allow_changes,
        hosts: request.allow_hosts,
        typed: approved_subject,
        setup: false,
    };
    let caller = convert::caller(request.caller)?;
    let events = run::start(
        daemon.clone(),
        caller,
        action,
        pre_approvals,
        request.dry_run,
        request.engine,
    )
    .await?;
    Ok(event_stream("Run", events))
}

/// The request's id can name a direct run or a session.
pub async fn cancel(daemon: &Arc<Daemon>, request: CancelRequest) -> Result<CancelReply> {
    if let Some(id) = &request.id
        && daemon.runs.cancel(id)
    {
        return Ok(CancelReply {
            cancelled: true,
            id: id.clone(),
        });
    }
    let id = find_session(daemon, request.id, request.dir).await?.id;
    let cancelled = session::cancel(daemon, &id).await?;
    Ok(CancelReply { cancelled, id })
}

async fn find_session(daemon: &Arc<Daemon>, id: Option<String>, dir: String) -> Result<SessionRow> {
    blocking(daemon, move |daemon| {
        session::find(&daemon.store, id.as_deref(), Path::new(&dir))
    })
    .await
}

fn session_choice(id: Option<String>, continue_latest: bool) -> SessionChoice {
    match id {
        Some(id) => SessionChoice::Named(id),
        None if continue_latest => SessionChoice::Latest,
        None => SessionChoice::New,
    }
}
