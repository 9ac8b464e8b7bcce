//! Runs the shell's last failed command again, only to see what it prints.
//!
//! A replay is an ordinary dispatch with three differences. It is never offered more access, its changes are dropped
//! without a review, and it does not count towards the turn's exit code.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::ShellFailure;
use devhelp_proto::command::{Command, Mode};
use devhelp_sandbox::Tier;
use devhelp_sandbox::working_copy::Lifetime;

use super::{Failure, of_latest_command};
use crate::context::TurnContext;
use crate::dispatch::dispatch;
use crate::request::{Request, Subject};
use crate::result::DispatchResult;

const TIMEOUT_MS: u64 = 120_000;

pub enum Replay {
    Failed(Arc<Failure>),
    /// It named this address and then went quiet, as a server does, and so was stopped.
    Idled {
        address: String,
        output: String,
    },
    /// It passed, was interrupted or did not run.
    Other(DispatchResult),
}

/// With no sandbox the command would take effect, and a scratch session would keep its changes.
pub fn can_replay(ctx: &TurnContext) -> bool {
    ctx.sandbox.tier != Tier::Ask && ctx.sandbox.lifetime() == Lifetime::Command
}

pub async fn replay(ctx: &TurnContext, call: &str, failure: &ShellFailure) -> Result<Replay> {
    if !can_replay(ctx) {
        let reason = "a command is run again only where its changes can be dropped";
        return Ok(Replay::Other(DispatchResult::Refused(reason.to_owned())));
    }
    let request = Request {
        call: Some(call.to_owned()),
        ..Request::new(Subject::Command(command_for(failure)))
    };
    let ctx = ctx.for_replay();
    let result = dispatch(&ctx, &request).await?;

    if let Some(failure) = of_latest_command(&ctx) {
        return Ok(Replay::Failed(failure));
    }
    let address = ctx.replay.and_then(|replay| replay.idle_address.get().cloned());
    Ok(match (result, address) {
        (DispatchResult::Ran(report), Some(address)) => Replay::Idled {
            address,
            output: report.output,
        },
        (result, _) => Replay::Other(result),
    })
}

fn command_for(failure: &ShellFailure) -> Command {
    let mut args = Vec::new();
    // Otherwise fish first sets itself up in the sandbox's empty home.
    if failure.shell == "fish" {
        args.push("--no-config".to_owned());
    }
    args.extend(["-c".to_owned(), failure.command.clone()]);
    Command {
        mode: Mode::Program {
            program: failure.shell.clone(),
            args,
        },
        cwd: Some(failure.dir.to_string_lossy().into_owned()),
        env: Default::default(),
        stdin: None,
        timeout_ms: Some(TIMEOUT_MS),
    }
}
