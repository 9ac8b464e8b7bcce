//! `devhelp run the tests`: a prompt whose first word happens to name a subcommand.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::text::{quote, visible};
use devhelp_proto::v1::Question;

use super::{Invocation, ask};
use crate::cli::Unquoted;
use crate::terminal::{Keys, Terminal};
use crate::{completion, render, screen};

pub async fn offer_as_prompt(Unquoted { global, turn }: Unquoted) -> Result<u8> {
    let (command, prompt) = (visible(&turn.words[0]).into_owned(), turn.words.join(" "));
    if let Some(mut terminal) = Terminal::find().filter(|_| !global.json) {
        let question = Question {
            prompt: format!("Take \"{prompt}\" as a prompt?"),
            ..Default::default()
        };
        terminal.prompt(&render::prompt(&question, terminal.look()))?;
        let line = if let Keys::Typed(line) = terminal.line().await {
            line
        } else {
            Vec::new()
        };
        if [&b"y"[..], b"yes"].contains(&line.to_ascii_lowercase().trim_ascii()) {
            drop(terminal);
            return ask::ask(
                &mut Invocation {
                    home: Home::locate()?,
                    global,
                },
                turn,
            )
            .await;
        }
    }
    screen::note(&format!(
        "devhelp: `{command}` is a command, and `devhelp {command} --help` says what it takes. \
        If you meant a prompt, put it in quotes: devhelp {}",
        quote(&prompt)
    ));
    Ok(exit::BAD_INPUT)
}

/// `run` takes any words, so only the daemon's refusal shows that they name no task.
pub async fn after_refusal(invocation: &Invocation, task: &str) -> Result<u8> {
    let Some(unquoted) = Unquoted::read().filter(|_| task.chars().all(char::is_alphabetic) && !invocation.global.json)
    else {
        return Ok(exit::BAD_INPUT);
    };
    let tasks = completion::tasks(&mut invocation.client().await?, &invocation.dir()?).await?;
    if tasks.iter().any(|known| known.name == task) {
        Ok(exit::BAD_INPUT)
    } else {
        offer_as_prompt(unquoted).await
    }
}
