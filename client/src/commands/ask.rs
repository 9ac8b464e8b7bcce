//! One turn.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{AskRequest, Caller};
use devhelp_proto::{bad_input, exit, limits};

use super::{Invocation, converse};
use crate::cli::{Sandbox, Turn};
use crate::follow::Follower;
use crate::render::{self, Layout};
use crate::terminal::Terminal;
use crate::{piped, screen};

pub async fn ask(invocation: &mut Invocation, mut turn: Turn) -> Result<u8> {
    if let Some(dir) = leading_directory(&invocation.dir()?, &turn.words) {
        invocation.global.dir = Some(dir);
        turn.words.remove(0);
    }
    let waits_for_input = turn.words.pop_if(|last| last == "-").is_some();
    if turn.words.is_empty() && !waits_for_input {
        if !turn.detach && !invocation.global.json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
        {
            return converse::converse(invocation, turn).await;
        }
        bad_input!("say what you want, as in `devhelp \"run the tests\"`. `devhelp --help` lists the commands");
    }
    let (mut prompt, mut context) = (turn.words.join(" "), piped::read(waits_for_input)?);
    if prompt.is_empty() {
        prompt = std::mem::take(&mut context);
    }
    let terminal = Terminal::find();
    let request = request(invocation, &turn, terminal.as_ref(), prompt, context)?;
    let mut client = invocation.client().await?;
    if turn.detach {
        let first = client
            .ask(request)
            .await?
            .into_inner()
            .message()
            .await?
            .unwrap_or_default();
        match &first.kind {
            Some(Kind::Started(_)) if invocation.global.json => screen::json_line(&first)?,
            Some(Kind::Started(started)) => screen::out(format!("{}\n", started.id))?,
            Some(Kind::Finished(finished)) => anyhow::bail!("{}", finished.message),
            _ => anyhow::bail!("the turn did not start"),
        }
        return Ok(exit::DONE);
    }
    let mut renderer = render::choose(invocation.global.json, Layout::Turn);
    Follower::new(&invocation.home, &client, terminal, &mut *renderer)
        .follow(client.ask(request))
        .await
}

pub fn request(
    invocation: &Invocation,
    turn: &Turn,
    terminal: Option<&Terminal>,
    prompt: String,
    context: String,
) -> Result<AskRequest> {
    limits::check_prompt(prompt.len() + context.len())?;
    let shows_output = std::io::stderr().is_terminal() && !invocation.global.json;
    let caller = invocation.caller(
        terminal
            .filter(|_| !turn.detach)
            .map(|terminal| terminal.window(shows_output)),
    )?;
    Ok(AskRequest {
        // A detached turn's questions wait for someone to come.
        caller: caller.map(|caller| Caller {
            interactive: caller.interactive || turn.detach,
            ..caller
        }),
        prompt,
        context,
        session: turn.session.clone(),
        continue_latest: turn.resume,
        model: turn.model.clone(),
        max_steps: turn.max_steps,
        max_cost: turn.max_cost,
        dry_run: invocation.global.dry_run,
        allow: turn.allow.tasks.clone(),
        allow_changes: turn.allow.changes,
        scratch: turn.sandbox.map(|sandbox| sandbox == Sandbox::Scratch),
        relayed: None,
    })
}

/// `devhelp test the parser` is a prompt even where `test/` exists; `devhelp api "run the tests"` is not.
fn leading_directory(base: &Path, words: &[String]) -> Option<std::path::PathBuf> {
    let [first, next, ..] = words else { return None };
    let looks_like_path = first.contains('/') || first == "." || first == "..";
    Some(base.join(first)).filter(|dir| !first.is_empty() && (looks_like_path || next.contains(' ')) && dir.is_dir())
}
