//! `run` and `argv`: one task or command, with no model.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::Result;
use devhelp_proto::command::Command;
use devhelp_proto::limits::{COMMAND_BYTES, MIB};
use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{RunRequest, TaskCall};
use devhelp_proto::{bad_input, exit};

use super::{Invocation, unquoted};
use crate::cli::Consent;
use crate::follow::Follower;
use crate::render::{self, Captured, Human, Layout, Renderer};
use crate::terminal::Terminal;
use crate::{piped, screen};

pub async fn task(invocation: &Invocation, task: String, args: Vec<String>, consent: Consent) -> Result<u8> {
    if piped::is_waiting() {
        screen::note("A task gets no piped input. To pass some, use `stdin` with `devhelp argv run`.");
    }
    let mut renderer = render::choose(invocation.global.json, Layout::Run);
    let call = Subject::Task(TaskCall {
        task: task.clone(),
        args,
    });
    match run(invocation, call, consent, &mut *renderer).await? {
        (_, status) if status == "bad_input" => unquoted::after_refusal(invocation, &task).await,
        (code, _) => Ok(code),
    }
}

pub async fn command(invocation: &Invocation, file: &Path, consent: Consent) -> Result<u8> {
    let subject = Subject::Command(read_command(file)?.into());
    let mut renderer: Box<dyn Renderer> = match invocation.global.json {
        true if !invocation.global.dry_run && !consent.background => Box::new(Captured::default()),
        true => Box::new(render::JsonLines::default()),
        false => Box::new(Human::new(Layout::Run)),
    };
    Ok(run(invocation, subject, consent, &mut *renderer).await?.0)
}

pub fn preview(invocation: &Invocation, file: &Path) -> Result<u8> {
    let command = read_command(file)?;
    screen::out(command.preview(&command.directories(&invocation.dir()?)?))?;
    Ok(exit::DONE)
}

/// Returns the exit code, and the status that tells a refusal from a command with the same code.
pub async fn run(
    invocation: &Invocation,
    subject: Subject,
    consent: Consent,
    renderer: &mut dyn Renderer,
) -> Result<(u8, String)> {
    let terminal = Terminal::find();
    let shows_output = std::io::stdout().is_terminal() && std::io::stderr().is_terminal() && !invocation.global.json;
    let caller = invocation.caller(terminal.as_ref().map(|terminal| terminal.window(shows_output)))?;
    let (
        Consent {
            yes,
            background,
            escalate,
            allow,
        },
        dry_run,
    ) = (consent, invocation.global.dry_run);
    let request = RunRequest {
        caller,
        subject: Some(subject),
        yes,
        background,
        escalate,
        dry_run,
        allow: allow.tasks,
        allow_changes: allow.changes,
    };
    let mut client = invocation.client().await?;
    let mut follower = Follower::new(&invocation.home, &client, terminal, renderer);
    Ok((follower.follow(client.run(request)).await?, follower.status))
}

fn read_command(file: &Path) -> Result<Command> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(COMMAND_BYTES as u64 + 1).read_to_end(&mut bytes);
    let read = if file == "-" {
        read(&mut std::io::stdin())
    } else {
        File::open(file).and_then(|mut file| read(&mut file))
    };
    match read {
        Err(error) => bad_input!("cannot read {}: {error}", file.display()),
        Ok(length) if length > COMMAND_BYTES => {
            bad_input!(
                "the command is over the limit of {} MiB. Keep large input in a file of its own",
                COMMAND_BYTES / MIB
            )
        }
        Ok(_) => match String::from_utf8(bytes) {
            Ok(json) => Ok(Command::parse(&json)?),
            Err(_) => bad_input!("{} is not UTF-8 text. Save it as UTF-8", file.display()),
        },
    }
}
