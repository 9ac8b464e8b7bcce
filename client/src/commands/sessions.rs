//! `sessions`, `attach` and `cancel`.

use std::io::IsTerminal;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{count, dollars, grouped, visible};
use devhelp_proto::v1::{CancelRequest, FollowRequest, ForkRequest, ListSessionsRequest, RemoveRequest, Session};

use super::Invocation;
use crate::cli::{Page, Sessions};
use crate::follow::Follower;
use crate::render::{self, JsonArray, Layout, Markdown, Renderer};
use crate::terminal::Terminal;
use crate::{screen, table};

const ROOM_FOR_COLUMNS: usize = 130;

pub async fn manage(invocation: &Invocation, action: Option<Sessions>, page: &Page) -> Result<u8> {
    match action {
        None => list(invocation, page, String::new()).await?,
        Some(Sessions::Search { words }) if words.concat().trim().is_empty() => {
            devhelp_proto::bad_input!("give a word to search for")
        }
        Some(Sessions::Search { words }) => list(invocation, page, words.join(" ")).await?,
        Some(Sessions::Show { id }) => {
            replay(
                invocation,
                id,
                &mut *render::choose(invocation.global.json, Layout::Replay),
            )
            .await?
        }
        Some(Sessions::Export { id, format }) if format == "json" || invocation.global.json => {
            let mut array = JsonArray::default();
            replay(invocation, id, &mut array).await.and_then(|()| array.close())?;
        }
        Some(Sessions::Export { id, .. }) => replay(invocation, id, &mut Markdown::default()).await?,
        Some(Sessions::Fork { id, new_id }) => {
            let request = ForkRequest {
                session: id,
                dir: invocation.dir_text()?,
                id: new_id,
            };
            let forked = invocation.client().await?.fork(request).await?.into_inner();
            if invocation.global.json {
                screen::json_line(&forked)?
            } else {
                screen::out(format!("{}\n", forked.id))?
            }
        }
        Some(Sessions::Rm { mut ids }) => {
            ids.sort();
            ids.dedup();
            let removed = count(ids.len() as u64, "session");
            invocation
                .client()
                .await?
                .remove(RemoveRequest { sessions: ids })
                .await?;
            screen::note(&format!("Removed {removed}."));
        }
    }
    Ok(exit::DONE)
}

async fn list(invocation: &Invocation, page: &Page, query: String) -> Result<()> {
    let nothing = if query.is_empty() {
        "No sessions yet."
    } else {
        "No session matches."
    };
    let request = ListSessionsRequest {
        limit: invocation.limit(page),
        query,
    };
    let sessions = invocation
        .client()
        .await?
        .list_sessions(request)
        .await?
        .into_inner()
        .sessions;
    if invocation.global.json {
        screen::json_line(&sessions)?;
    } else if sessions.is_empty() {
        screen::note(nothing);
    } else {
        let heading = [
            "ID",
            "STATE",
            "UPDATED",
            "TOKENS",
            "CACHED",
            "COST",
            "DIRECTORY",
            "TITLE",
        ]
        .map(str::to_owned);
        let rows = sessions.iter().cloned().map(row);
        screen::out(match screen::columns(std::io::stdout()) {
            Some(..ROOM_FOR_COLUMNS) => table::format(rows.map(narrow_row)),
            _ => table::format(std::iter::once(heading).chain(rows)),
        })?;
        invocation.note_if_cut(page, sessions.len());
    }
    Ok(())
}

fn row(session: Session) -> [String; 8] {
    let tokens = grouped(session.input_tokens + session.output_tokens);
    let ending = session
        .ending
        .filter(|ending| ending != "done" && session.state == "done");
    let state = ending.map_or(session.state, |ending| ending.replace('_', " "));
    [
        session.id,
        state,
        table::local_time(&session.updated),
        tokens,
        format!("{}%", session.cached_tokens * 100 / session.input_tokens.max(1)),
        session.cost.map_or("-".to_owned(), dollars),
        session.dir,
        session.excerpt.map_or(session.title.clone(), |excerpt| {
            format!("{} · {excerpt}", session.title)
        }),
    ]
}

fn narrow_row([id, state, updated, tokens, cached, cost, dir, title]: [String; 8]) -> [String; 4] {
    let cost = if cost == "-" {
        String::new()
    } else {
        format!(", {cost}")
    };
    let used = if tokens == "0" {
        String::new()
    } else {
        format!(" · {tokens} tokens, {cached} cached{cost}")
    };
    [id, state, updated, format!("{title} · {dir}{used}")]
}

async fn replay(invocation: &Invocation, id: Option<String>, renderer: &mut dyn Renderer) -> Result<()> {
    let request = FollowRequest {
        session: id,
        dir: invocation.dir_text()?,
        from: Some(1),
        replay_only: true,
    };
    let mut events = invocation.client().await?.follow(request).await?.into_inner();
    while let Some(event) = events.message().await? {
        renderer.show(&event, false)?;
    }
    Ok(())
}

pub async fn attach(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = FollowRequest {
        session: id,
        dir: invocation.dir_text()?,
        from: None,
        replay_only: false,
    };
    let mut client = invocation.client().await?;
    let mut renderer = render::choose(invocation.global.json, Layout::Turn);
    let (terminal, shows_output) = (
        Terminal::find(),
        std::io::stderr().is_terminal() && !invocation.global.json,
    );
    let caller = invocation.caller(terminal.as_ref().map(|terminal| terminal.window(shows_output)))?;
    let mut follower = Follower::new(&invocation.home, &client, terminal, &mut *renderer);
    follower.visitor = caller;
    follower.follow(client.follow(request)).await
}

pub async fn cancel(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = CancelRequest {
        id,
        dir: invocation.dir_text()?,
    };
    let mut client = invocation.client().await?;
    let reply = client.cancel(request).await?.into_inner();
    if invocation.global.json {
        return screen::json_line(&reply).map(|()| exit::DONE);
    }
    let what = if reply.cancelled {
        "Cancelled"
    } else {
        "Nothing is running in"
    };
    screen::out(format!("{what} session {}.\n", visible(&reply.id)))?;
    Ok(exit::DONE)
}
