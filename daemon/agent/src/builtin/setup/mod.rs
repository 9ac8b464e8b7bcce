//! `devhelp setup`: works out the steps from a fresh clone to passing tests, and runs them after one yes.
//!
//! `plan` puts the steps in order, and the modules beside it each find one kind. `run` takes them through the gate.

mod address;
mod builds;
mod database;
mod database_names;
mod django;
mod hazards;
mod hints;
mod node_tests;
mod outward;
mod pip;
mod plan;
mod projects;
mod python;
mod python_tests;
mod remote;
mod requirements;
mod run;
mod services;
mod step;
mod summary;
mod team;
mod test_options;
mod test_run;
mod tools;
mod version;

use anyhow::Result;
use devhelp_gate::{Actor, DispatchResult};
use devhelp_proto::bad_input;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub(super) use self::plan::env_example;
pub(super) use self::projects::{Ecosystem, Repository, is_named};
pub(super) use self::test_options::test_options;
pub(super) use self::tools::describe_wish;
pub(super) use self::version::satisfies;
use super::Action;
use crate::context::AgentContext;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

/// The whole setup is one call, so that the limit on a turn's steps does not count its commands.
pub struct Setup;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {}

impl Tool for Setup {
    const NAME: &str = "setup";
    const DESCRIPTION: &str = "Get from a fresh clone to passing tests.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, _: Arguments) -> Result<ToolResult> {
        if *ctx.turn.actor() != Actor::Builtin {
            bad_input!("you have no tool `setup`. Tell the user to run `devhelp setup`");
        }
        run::run(ctx.turn, &ctx.call.id).await
    }
}

pub(super) fn start(ctx: &AgentContext) -> Result<Action> {
    // While `devhelp.toml` is broken, nothing may run.
    ctx.turn.env.catalog().rules()?;
    Ok(Action::call(Setup::NAME, json!({})))
}

/// Ends the turn with the call's summary. After a no, the turn's score gives the exit code.
pub(super) fn finish(summary: &str, is_error: bool, outcome: Option<&DispatchResult>) -> Action {
    let was_denied = outcome.is_some_and(|outcome| outcome.denial().is_some());
    let text = format!("{}\n", summary.trim_end());
    if is_error && !was_denied {
        Action::GiveUp(text)
    } else {
        Action::Answer(text)
    }
}
