//! `setup`: a turn of the builtin model that gets a fresh clone to passing tests.

use anyhow::Result;
use devhelp_proto::SETUP_PROMPT;

use super::{Invocation, ask};
use crate::cli::TurnOptions;
use crate::follow::Follower;
use crate::render::Layout;
use crate::terminal::Terminal;

pub async fn run(invocation: &Invocation, yes: bool, sandbox: Option<String>) -> Result<u8> {
    let turn = TurnOptions {
        model: Some("builtin".to_owned()),
        sandbox,
        ..TurnOptions::default()
    };
    let terminal = Terminal::open();
    let prompt = SETUP_PROMPT.to_owned();
    let mut request = ask::build_request(invocation, &turn, terminal.as_ref(), prompt, String::new())?;
    request.allow_setup = yes;

    let mut client = invocation.connect().await?;
    let mut renderer = invocation.renderer(Layout::Turn);
    let mut follower = Follower::new(&invocation.home, &client, terminal, &mut *renderer);
    follower.follow(client.ask(request)).await
}
