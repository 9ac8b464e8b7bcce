//! Going back to an earlier session: picking one, and seeing where it left off.

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::text::visible;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{FollowRequest, ListSessionsRequest};

use super::print_hint;
use crate::commands::Invocation;
use crate::line_editor::LineEditor;
use crate::render::{self, STRONG};
use crate::screen::{self, Capabilities};
use crate::{table, wrap};

const MAX_SESSIONS: usize = 15;
const MAX_PROMPT_LINES: usize = 5;

/// `query` is a session's id, or words that a session holds. Returns `None` if the user picks none.
pub async fn pick(
    invocation: &Invocation,
    editor: &mut LineEditor,
    workspace: &str,
    query: &str,
) -> Result<Option<String>> {
    let mut client = invocation.connect().await?;
    let mut list = async |query: &str| -> Result<_> {
        let request = ListSessionsRequest {
            limit: 0,
            query: query.to_owned(),
        };
        let mut sessions = client.list_sessions(request).await?.into_inner().sessions;
        sessions.retain(|session| session.dir == workspace);
        Ok(sessions)
    };
    let mut sessions = list("").await?;
    if sessions.iter().any(|session| session.id == query) {
        return Ok(Some(query.to_owned()));
    }
    if !query.is_empty() {
        sessions = list(query).await?;
    }
    if sessions.is_empty() {
        bad_input!("this repository has no such session. `devhelp sessions` lists all");
    }

    sessions.truncate(MAX_SESSIONS);
    let rows = sessions.iter().zip(1..).map(|(session, number)| {
        let waits = if session.has_draft { "(draft waits) " } else { "" };
        [
            format!("{number}."),
            table::local_time(&session.updated),
            format!("{waits}{}", session.title),
        ]
    });
    screen::out(table::format(rows))?;
    let answer = editor.read_answer(&format!("Which one? [1-{}, or Enter for none] ", sessions.len()))?;
    if answer.is_empty() {
        return Ok(None);
    }
    match answer
        .parse()
        .ok()
        .and_then(|number: usize| sessions.get(number.checked_sub(1)?))
    {
        Some(session) => Ok(Some(session.id.clone())),
        None => bad_input!("{answer} is not one of the numbers"),
    }
}

/// Shows the session's last prompt, and the last thing that the model said to it.
pub async fn show_last_exchange(invocation: &Invocation, session: &str) -> Result<()> {
    let request = FollowRequest {
        session: Some(session.to_owned()),
        replay_only: true,
        ..Default::default()
    };
    let mut events = invocation.connect().await?.follow(request).await?.into_inner();
    let (mut prompt, mut reply, mut closing) = (String::new(), String::new(), String::new());
    let mut is_reply_whole = false;
    while let Some(event) = events.message().await? {
        match event.kind {
            Some(Kind::Started(started)) => prompt = started.prompt,
            Some(Kind::Text(text)) if std::mem::take(&mut is_reply_whole) => reply = text.text,
            Some(Kind::Text(text)) => reply += &text.text,
            Some(Kind::Step(_)) => is_reply_whole = true,
            Some(Kind::Finished(finished)) => closing = finished.message,
            _ => {}
        }
    }

    let display = Capabilities::of(&std::io::stdout());
    let mut text = String::new();
    for line in prompt.lines().take(MAX_PROMPT_LINES) {
        let line = format!("> {}", visible(line));
        text += &format!(
            "\n{}",
            display.styled(&wrap::sentence(&line, "  ", display.columns), STRONG)
        );
    }
    screen::out(format!("{text}\n{}\n", render::markdown(&reply, display).trim_end()))?;
    closing.lines().for_each(print_hint);
    Ok(())
}
