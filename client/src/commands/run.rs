//! `run`, `exec` and `argv`: one task or command, with no model.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use devhelp_proto::command::Command;
use devhelp_proto::limits::{MAX_COMMAND_BYTES, MIB};
use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{EndingStatus, RunRequest, TaskCall};
use devhelp_proto::{bad_input, exit};
use serde_json::json;

use super::{Invocation, unquoted};
use crate::cli::RunOptions;
use crate::follow::Follower;
use crate::render::{JsonResult, Layout, Renderer};
use crate::terminal::Terminal;
use crate::{piped_input, screen};

pub struct RunOutcome {
    pub exit_code: u8,
    /// Distinguishes a refusal from a command that exits with the same code.
    status: EndingStatus,
}

pub async fn task(invocation: &Invocation, task: String, args: Vec<String>, options: RunOptions) -> Result<u8> {
    note_unused_input("task");
    let mut renderer = invocation.renderer(Layout::Run);
    let subject = Subject::Task(TaskCall {
        task: task.clone(),
        args,
    });
    let outcome = execute(invocation, subject, options, &mut *renderer).await?;
    if outcome.status == EndingStatus::BadInput {
        return unquoted::offer_after_refused_run(invocation, &task).await;
    }
    Ok(outcome.exit_code)
}

pub async fn program(invocation: &Invocation, argv: Vec<String>, options: RunOptions) -> Result<u8> {
    let Some((program, args)) = argv.split_first() else {
        bad_input!("name a program, as in `devhelp exec -- git status`");
    };
    note_unused_input("command");
    let command = Command::from_value(json!({"program": program, "args": args}))?;
    run_command(invocation, command, options).await
}

pub async fn command(invocation: &Invocation, file: &Path, options: RunOptions) -> Result<u8> {
    run_command(invocation, read_command(file)?, options).await
}

async fn run_command(invocation: &Invocation, command: Command, options: RunOptions) -> Result<u8> {
    let subject = Subject::Command(command.into());
    let runs_to_completion = !invocation.global.dry_run && !options.background;
    let mut renderer = if invocation.global.json && runs_to_completion {
        Box::new(JsonResult::default())
    } else {
        invocation.renderer(Layout::Run)
    };
    let outcome = execute(invocation, subject, options, &mut *renderer).await?;
    Ok(outcome.exit_code)
}

pub fn preview(invocation: &Invocation, file: &Path) -> Result<u8> {
    let command = read_command(file)?;
    let directories = command.directories(&invocation.dir()?)?;
    screen::out(command.preview(&directories))?;
    Ok(exit::DONE)
}

/// Has the daemon run `subject`, and follows the run to its end.
pub async fn execute(
    invocation: &Invocation,
    subject: Subject,
    options: RunOptions,
    renderer: &mut dyn Renderer,
) -> Result<RunOutcome> {
    let terminal = Terminal::open();
    let request = RunRequest {
        caller: Some(invocation.interactive_caller(terminal.as_ref(), Layout::Run)?),
        subject: Some(subject),
        yes: options.yes,
        background: options.background,
        escalate: options.escalate,
        engine: options.sandbox.engine,
        dry_run: invocation.global.dry_run,
        allow: options.allow.tasks,
        allow_hosts: options.allow.hosts,
        allow_changes: options.allow.changes,
    };
    let mut client = invocation.connect().await?;
    let mut follower = Follower::new(&invocation.home, &client, terminal, renderer);
    let exit_code = follower.follow(client.run(request)).await?;
    Ok(RunOutcome {
        exit_code,
        status: follower.final_status,
    })
}

fn note_unused_input(receiver: &str) {
    if piped_input::is_expected() {
        screen::note(&format!(
            "A {receiver} gets no piped input. Put the pipe inside it: `devhelp exec -- sh -c 'echo hi | cat'`."
        ));
    }
}

fn read_command(file: &Path) -> Result<Command> {
    let bytes = match read_up_to(file, MAX_COMMAND_BYTES as u64 + 1) {
        Ok(bytes) => bytes,
        Err(error) => bad_input!("cannot read {}: {error}", file.display()),
    };
    if bytes.len() > MAX_COMMAND_BYTES {
        let limit = MAX_COMMAND_BYTES / MIB;
        bad_input!("the command is over the limit of {limit} MiB. Keep large input in a file of its own");
    }
    let Ok(json) = String::from_utf8(bytes) else {
        bad_input!("{} is not UTF-8 text. Save it as UTF-8", file.display());
    };
    Ok(Command::parse(&json)?)
}

/// The file name `-` stands for stdin.
fn read_up_to(file: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file == "-" {
        io::stdin().take(max_bytes).read_to_end(&mut bytes)?;
    } else {
        File::open(file)?.take(max_bytes).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
