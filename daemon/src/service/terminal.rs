//! The `Terminal` call, which relays keys to a command's pseudo-terminal and its output back.

use anyhow::Result;
use devhelp_proto::v1::{Output, OutputStream, TerminalInput};
use futures_util::StreamExt;
use tonic::Streaming;

use super::reply::ReplyStream;
use crate::state::Daemon;

/// The first message of `input` names the dispatch.
pub async fn attach(daemon: &Daemon, mut input: Streaming<TerminalInput>) -> Result<ReplyStream<Output>> {
    let first = input.message().await?.unwrap_or_default();
    let (terminal, screen) = daemon.terminals.attach(&first.dispatch)?;

    tokio::spawn(async move {
        let mut next = Some(first);
        while let Some(message) = next {
            if let Some(window) = message.window {
                terminal.resize(window.rows as u16, window.columns as u16);
            }
            terminal.type_keys(&message.keys).await?;
            next = input.message().await?;
        }
        anyhow::Ok(())
    });
    Ok(screen.map(|data| Ok(Output::new(OutputStream::Terminal, data))).boxed())
}
