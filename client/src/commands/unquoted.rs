//! `devhelp run the tests`: a prompt whose first word happens to name a subcommand.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{quote, visible};
use devhelp_proto::v1::Question;

use super::{Invocation, ask};
use crate::cli::UnquotedPrompt;
use crate::terminal::{Input, Terminal};
use crate::{queries, render, screen};

/// Runs the words as a prompt if the user confirms that, and otherwise explains how to quote a prompt.
pub async fn offer_as_prompt(unquoted: UnquotedPrompt) -> Result<u8> {
    let UnquotedPrompt { global, turn } = unquoted;
    let prompt = turn.words.join(" ");
    if !global.json && user_confirms(&prompt).await? {
        return ask::ask(&mut Invocation::new(global)?, turn).await;
    }

    let command = visible(&turn.words[0]);
    screen::note(&format!(
        "devhelp: `{command}` is a command, and `devhelp {command} --help` says what it takes. \
        If you meant a prompt, put it in quotes: devhelp {}",
        quote(&prompt)
    ));
    Ok(exit::BAD_INPUT)
}

/// `run` accepts any words, so only the daemon's refusal reveals that they may be a prompt.
pub async fn offer_after_refused_run(invocation: &Invocation, task: &str) -> Result<u8> {
    if invocation.global.json || !task.chars().all(char::is_alphabetic) {
        return Ok(exit::BAD_INPUT);
    }
    let Some(unquoted) = UnquotedPrompt::from_arguments() else {
        return Ok(exit::BAD_INPUT);
    };

    let mut client = invocation.connect().await?;
    let tasks = queries::tasks(&mut client, &invocation.dir()?).await?;
    if tasks.iter().any(|known| known.name == task) {
        return Ok(exit::BAD_INPUT);
    }
    offer_as_prompt(unquoted).await
}

async fn user_confirms(prompt: &str) -> Result<bool> {
    let Some(mut terminal) = Terminal::open() else {
        return Ok(false);
    };
    let question = Question {
        prompt: format!("Take \"{prompt}\" as a prompt?"),
        ..Default::default()
    };
    terminal.prompt(&render::prompt(&question, terminal.capabilities()))?;
    let Input::Bytes(line) = terminal.read_line().await else {
        return Ok(false);
    };
    Ok(matches!(line.to_ascii_lowercase().trim_ascii(), b"y" | b"yes"))
}
