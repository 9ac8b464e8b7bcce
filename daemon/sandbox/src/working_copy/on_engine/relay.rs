//! Starts a command on an engine, and relays its output, its ports and a cancel until it has ended.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::Stream;
use devhelp_base::outcome::Outcome;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::engine::{Forwarder, Link};
use crate::process::{OutputSink, ProcessTree, RemotePorts};
use crate::remote::channels::Channel;
use crate::remote::protocol::{self, Request, Run, RunEvent};

/// After a cancel, the other side has this long to say that the command has ended. The client waits a little longer.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Ended {
    pub outcome: Outcome,
    /// The command's changes follow on this.
    pub channel: Channel,
}

/// The inner error is the link's, and the outer one the `output`'s.
pub async fn run(
    link: &Arc<Link>,
    run: Run,
    cancel: &CancellationToken,
    output: &mut dyn OutputSink,
) -> Result<io::Result<Ended>> {
    let mut forwarder = run.job.is_some().then(|| Forwarder::new(link.clone()));
    let channel = match link.request(&Request::Run(Box::new(run))).await {
        Ok(channel) => channel,
        Err(error) => return Ok(Err(error)),
    };
    let ports = RemotePorts::default();
    output.started(ProcessTree::Remote(ports.clone()));
    let (mut events, mut to_remote) = tokio::io::split(channel);
    let stopping = async {
        cancel.cancelled().await;
        let _ = to_remote.write_u8(0).await;
        tokio::time::sleep(CANCEL_TIMEOUT).await;
    };
    let relaying = async {
        loop {
            match protocol::receive(&mut events).await {
                Ok(RunEvent::Output(Stream::Stdout, bytes)) => output.write(Stream::Stdout, &bytes).await?,
                Ok(RunEvent::Output(_, bytes)) => output.write(Stream::Stderr, &bytes).await?,
                Ok(RunEvent::Ports(mut open)) => {
                    if let Some(forwarder) = &mut forwarder {
                        for note in forwarder.follow(&open).await {
                            let line = format!("[devhelp: {note}]\n");
                            output.write(Stream::Stderr, line.as_bytes()).await?;
                        }
                        open = forwarder.local_ports();
                    }
                    *ports.lock() = open;
                }
                Ok(RunEvent::Ended(outcome)) => return anyhow::Ok(Ok(outcome)),
                Err(error) => return Ok(Err(error)),
            }
        }
    };
    let ended = tokio::select! {
        ended = relaying => ended?,
        () = stopping => Err(io::Error::other("it did not answer a cancel")),
    };
    ports.lock().clear();
    Ok(ended.map(|outcome| Ended {
        outcome,
        channel: events.unsplit(to_remote),
    }))
}
