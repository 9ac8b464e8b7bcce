//! `sessions`, `attach` and `cancel`.

use anyhow::Result;
use devhelp_proto::text::{count, dollars, grouped, visible};
use devhelp_proto::v1::{
    CancelRequest, EndingStatus, FollowRequest, ForkRequest, ListSessionsRequest, RemoveRequest, Session, SessionState,
};
use devhelp_proto::{bad_input, exit};

use super::Invocation;
use crate::cli::{PageOptions, SessionsCommand};
use crate::follow::Follower;
use crate::render::{JsonArray, Layout, Markdown, QuestionDisplay, Renderer, words};
use crate::terminal::Terminal;
use crate::{screen, table};

/// A narrower window gets a compact listing.
const MIN_FULL_TABLE_COLUMNS: usize = 130;

pub async fn run(invocation: &Invocation, action: Option<SessionsCommand>, page: &PageOptions) -> Result<u8> {
    match action {
        None => list(invocation, page, String::new()).await?,
        Some(SessionsCommand::Search { words }) => {
            let query = words.join(" ");
            if query.trim().is_empty() {
                bad_input!("give a word to search for");
            }
            list(invocation, page, query).await?;
        }
        Some(SessionsCommand::Show { id }) => replay(invocation, id, &mut *invocation.renderer(Layout::Replay)).await?,
        Some(SessionsCommand::Export { id, format }) => export(invocation, id, &format).await?,
        Some(SessionsCommand::Fork { id, new_id }) => fork(invocation, id, new_id).await?,
        Some(SessionsCommand::Rm { ids }) => remove(invocation, ids).await?,
    }
    Ok(exit::DONE)
}

async fn list(invocation: &Invocation, page: &PageOptions, query: String) -> Result<()> {
    let empty_message = if query.is_empty() {
        "No sessions yet."
    } else {
        "No session matches."
    };
    let request = ListSessionsRequest {
        limit: invocation.row_limit(page),
        query,
    };
    let mut client = invocation.connect().await?;
    let sessions = client.list_sessions(request).await?.into_inner().sessions;

    if invocation.global.json {
        screen::json_line(&sessions)?;
    } else if sessions.is_empty() {
        screen::note(empty_message);
    } else {
        screen::out(format_table(&sessions))?;
        invocation.note_if_truncated(page, sessions.len());
    }
    Ok(())
}

fn format_table(sessions: &[Session]) -> String {
    let is_narrow = screen::columns(std::io::stdout()).is_some_and(|columns| columns < MIN_FULL_TABLE_COLUMNS);
    if is_narrow {
        return table::format(sessions.iter().map(compact_row));
    }
    let heading = [
        "ID",
        "STATE",
        "UPDATED",
        "TOKENS",
        "CACHED",
        "COST",
        "DIRECTORY",
        "TITLE",
    ];
    table::format_with_heading(heading, sessions.iter().map(full_row))
}

fn full_row(session: &Session) -> [String; 8] {
    [
        session.id.clone(),
        state_label(session),
        table::local_time(&session.updated),
        grouped(session.input_tokens + session.output_tokens),
        format!("{}%", cached_percent(session)),
        session.cost.map_or("-".to_owned(), dollars),
        session.dir.clone(),
        title_with_engine(session),
    ]
}

fn compact_row(session: &Session) -> [String; 4] {
    let mut summary = format!("{} · {}", title_with_engine(session), session.dir);
    let tokens = session.input_tokens + session.output_tokens;
    if tokens > 0 {
        summary += &format!(" · {} tokens, {}% cached", grouped(tokens), cached_percent(session));
        if let Some(cost) = session.cost {
            summary += &format!(", {}", dollars(cost));
        }
    }
    [
        session.id.clone(),
        state_label(session),
        table::local_time(&session.updated),
        summary,
    ]
}

fn title_with_engine(session: &Session) -> String {
    match session.engine.as_deref() {
        None | Some("local") => title_with_excerpt(session),
        Some(engine) => format!("{} (on {engine})", title_with_excerpt(session)),
    }
}

/// A finished session is labelled with how its last turn ended.
fn state_label(session: &Session) -> String {
    let label = match session.typed_state() {
        SessionState::Running => "running",
        SessionState::Waiting => "waiting",
        SessionState::Done if session.typed_ending() == EndingStatus::Unspecified => "done",
        SessionState::Done => words::ending(session.typed_ending()),
        SessionState::Unspecified => &session.state,
    };
    if session.has_draft && session.typed_state() == SessionState::Done {
        return "draft waits".to_owned();
    }
    label.to_owned()
}

fn cached_percent(session: &Session) -> u64 {
    session.cached_tokens * 100 / session.input_tokens.max(1)
}

fn title_with_excerpt(session: &Session) -> String {
    match &session.excerpt {
        Some(excerpt) => format!("{} · {excerpt}", session.title),
        None => session.title.clone(),
    }
}

async fn export(invocation: &Invocation, id: Option<String>, format: &str) -> Result<()> {
    if format == "json" || invocation.global.json {
        let mut array = JsonArray::default();
        replay(invocation, id, &mut array).await?;
        return array.close();
    }
    replay(invocation, id, &mut Markdown::default()).await
}

async fn fork(invocation: &Invocation, id: Option<String>, new_id: Option<String>) -> Result<()> {
    let request = ForkRequest {
        session: id,
        dir: invocation.dir_string()?,
        id: new_id,
    };
    let mut client = invocation.connect().await?;
    let forked = client.fork(request).await?.into_inner();
    if invocation.global.json {
        return screen::json_line(&forked);
    }
    screen::out(format!("{}\n", forked.id))?;
    Ok(())
}

async fn remove(invocation: &Invocation, mut ids: Vec<String>) -> Result<()> {
    ids.sort();
    ids.dedup();
    let removed = count(ids.len() as u64, "session");
    let mut client = invocation.connect().await?;
    client.remove(RemoveRequest { sessions: ids }).await?;
    screen::note(&format!("Removed {removed}."));
    Ok(())
}

async fn replay(invocation: &Invocation, id: Option<String>, renderer: &mut dyn Renderer) -> Result<()> {
    let request = FollowRequest {
        session: id,
        dir: invocation.dir_string()?,
        from: Some(1),
        replay_only: true,
    };
    let mut client = invocation.connect().await?;
    let mut events = client.follow(request).await?.into_inner();
    while let Some(event) = events.message().await? {
        renderer.show(&event, QuestionDisplay::InOutput)?;
    }
    Ok(())
}

pub async fn attach(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = FollowRequest {
        session: id,
        dir: invocation.dir_string()?,
        from: None,
        replay_only: false,
    };
    let mut client = invocation.connect().await?;
    let mut renderer = invocation.renderer(Layout::Turn);
    let terminal = Terminal::open();
    let caller = invocation.interactive_caller(terminal.as_ref(), Layout::Turn)?;
    let mut follower = Follower::new(&invocation.home, &client, terminal, &mut *renderer);
    follower.attached_caller = Some(caller);
    follower.follow(client.follow(request)).await
}

pub async fn cancel(invocation: &Invocation, id: Option<String>) -> Result<u8> {
    let request = CancelRequest {
        id,
        dir: invocation.dir_string()?,
    };
    let mut client = invocation.connect_to_any_revision().await?;
    let reply = client.cancel(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
    } else if reply.cancelled {
        screen::out(format!("Cancelled session {}.\n", visible(&reply.id)))?;
    } else {
        screen::out(format!("Nothing is running in session {}.\n", visible(&reply.id)))?;
    }
    Ok(exit::DONE)
}
