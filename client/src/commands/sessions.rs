//! `sessions`, `attach` and `cancel`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{grouped, visible};
use devhelp_proto::v1::{CancelRequest, FollowRequest, ListSessionsRequest, Session};

use super::Invocation;
use crate::cli::Page;
use crate::follow::Follower;
use crate::render::{self, Layout};
use crate::terminal::Terminal;
use crate::{screen, table};

pub async fn list(invocation: &Invocation, page: &Page) -> Result<u8> {
    let request = ListSessionsRequest { limit: invocation.limit(page) };
    let sessions = invocation.client().await?.list_sessions(request).await?.into_inner().sessions;
    if invocation.global.json {
        screen::json_line(&sessions)?;
    } else if sessions.is_empty() {
        screen::note("No sessions yet.");
    } else {
        let heading = ["ID", "STATE", "UPDATED", "TOKENS", "DIRECTORY", "TITLE"].map(str::to_owned);
        screen::out(table::format(std::iter::once(heading).chain(sessions.iter().cloned().map(row))))?;
        invocation.note_if_cut(page, sessions.len());
    }
    Ok(exit::DONE)
}

fn row(session: Session) -> [String; 6] {
    let tokens = grouped(session.input_tokens + session.output_tokens);
    let ending = session.ending.filter(|ending| ending != "done");
    let state = ending.map_or(session.state, |ending| ending.replace('_', " "));
    [session.id, state, table::local_time(&session.updated), tokens, session.dir, session.title]
}

pub async fn show(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = FollowRequest { session: id, dir: invocation.dir_text()?, from: Some(1), replay_only: true };
    let mut events = invocation.client().await?.follow(request).await?.into_inner();
    let mut renderer = render::choose(invocation.global.json, Layout::Replay);
    while let Some(event) = events.message().await? {
        renderer.show(&event, false)?;
    }
    Ok(exit::DONE)
}

pub async fn attach(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = FollowRequest { session: id, dir: invocation.dir_text()?, from: None, replay_only: false };
    let mut client = invocation.client().await?;
    let mut renderer = render::choose(invocation.global.json, Layout::Turn);
    Follower { is_owner: false, ..invocation.follower(&client, Terminal::find(), &mut *renderer) }
        .follow(client.follow(request))
        .await
}

pub async fn cancel(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = CancelRequest { id, dir: invocation.dir_text()? };
    let mut client = invocation.client().await?;
    let reply = client.cancel(request).await?.into_inner();
    let what = if reply.cancelled { "Cancelled" } else { "Nothing is running in" };
    screen::out(format!("{what} session {}.\n", visible(&reply.id)))?;
    Ok(exit::DONE)
}
