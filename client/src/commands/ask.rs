//! `ask`, the default command: sends one prompt and follows the turn.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{self, AskRequest};
use devhelp_proto::{bad_input, exit, limits};

use super::{Invocation, conversation};
use crate::cli::{Review, TurnOptions};
use crate::connect::Client;
use crate::follow::Follower;
use crate::piped_input::{self, Wait};
use crate::render::Layout;
use crate::screen;
use crate::terminal::Terminal;

/// What piped input with no prompt asks.
const PROMPT_FOR_LOG: &str = "Why did this fail?";

pub async fn ask(invocation: &mut Invocation, mut turn: TurnOptions) -> Result<u8> {
    if let Some(dir) = leading_directory(&invocation.dir()?, &turn.words) {
        invocation.global.dir = Some(dir);
        turn.words.remove(0);
    }

    // A final `-` says that piped input is coming.
    let ends_with_dash = turn.words.pop_if(|last| last == "-").is_some();
    let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal();
    if turn.words.is_empty() && !ends_with_dash && is_interactive && !turn.detach && !invocation.global.json {
        return conversation::run(invocation, turn).await;
    }

    let mut prompt = turn.words.join(" ");
    let mut context = piped_input::read(if ends_with_dash || piped_input::is_typed_pipeline() {
        Wait::UntilEnd
    } else {
        Wait::WithTimeout
    })?;
    if turn.words.is_empty() && !ends_with_dash {
        if context.trim().is_empty() {
            bad_input!("say what you want, as in `devhelp \"run the tests\"`. `devhelp --help` lists the commands");
        }
        prompt = PROMPT_FOR_LOG.to_owned();
    } else if prompt.is_empty() {
        prompt = std::mem::take(&mut context);
    }

    let terminal = Terminal::open();
    let request = build_request(invocation, &turn, terminal.as_ref(), prompt, context)?;
    let mut client = invocation.connect().await?;
    if turn.detach {
        return start_detached(invocation, &mut client, request).await;
    }
    let mut renderer = invocation.renderer(Layout::Turn);
    let mut follower = Follower::new(&invocation.home, &client, terminal, &mut *renderer);
    follower.follow(client.ask(request)).await
}

/// Starts the turn and prints its session's id, without waiting for the turn to end.
async fn start_detached(invocation: &Invocation, client: &mut Client, request: AskRequest) -> Result<u8> {
    let mut events = client.ask(request).await?.into_inner();
    let first_event = events.message().await?.unwrap_or_default();
    match &first_event.kind {
        Some(Kind::Started(_)) if invocation.global.json => screen::json_line(&first_event)?,
        Some(Kind::Started(started)) => screen::out(format!("{}\n", started.id))?,
        Some(Kind::Finished(finished)) => bail!("{}", finished.message),
        _ => bail!("the turn did not start"),
    }
    Ok(exit::DONE)
}

pub fn build_request(
    invocation: &Invocation,
    turn: &TurnOptions,
    terminal: Option<&Terminal>,
    prompt: String,
    context: String,
) -> Result<AskRequest> {
    limits::check_prompt(prompt.len() + context.len())?;
    let caller = if turn.detach {
        // A detached turn has no terminal, but its questions must wait for an answer rather than be refused.
        let mut caller = invocation.caller()?;
        caller.interactive = true;
        caller
    } else {
        invocation.interactive_caller(terminal, Layout::Turn)?
    };
    Ok(AskRequest {
        caller: Some(caller),
        prompt,
        context,
        session: turn.session.clone(),
        continue_latest: turn.resume,
        model: turn.model.clone(),
        max_steps: turn.max_steps,
        max_cost: turn.max_cost,
        dry_run: invocation.global.dry_run,
        allow: turn.allow.tasks.clone(),
        allow_hosts: turn.allow.hosts.clone(),
        allow_changes: turn.allow.changes,
        scratch: turn.wants_scratch(),
        engine: turn.engine(),
        review: match turn.review {
            None => v1::Review::Unspecified,
            Some(Review::Turn) => v1::Review::Turn,
            Some(Review::Step) => v1::Review::Step,
        }
        .into(),
        plan: turn.plan,
        effort: turn.effort.clone(),
        compact: false,
        relayed: None,
        allow_setup: false,
    })
}

/// Returns the directory that the first word names, if the word is meant as one. `devhelp api "run the tests"` runs in
/// `api/`, but all of `devhelp test the parser` is a prompt even where `test/` exists.
fn leading_directory(base: &Path, words: &[String]) -> Option<PathBuf> {
    let [first, second, ..] = words else { return None };
    let looks_like_path = first.contains('/') || first == "." || first == "..";
    let precedes_quoted_prompt = second.contains(' ');
    if first.is_empty() || !(looks_like_path || precedes_quoted_prompt) {
        return None;
    }
    let dir = base.join(first);
    if dir.is_dir() { Some(dir) } else { None }
}
