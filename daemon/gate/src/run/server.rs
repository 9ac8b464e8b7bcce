//! Detects that a confined command is a server, whose address nobody outside its sandbox could open.

use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::confinement::Confinement;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_sandbox::working_copy::Lifetime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::address::{Address, PortWatcher};
use super::connections::Connections;
use super::terminal::is_batch_work;
use crate::plan::Plan;
use crate::record::{Ask, Record};

/// How long the output must pause after an address. A test suite names addresses too, but goes on printing.
const QUIET_PERIOD: Duration = Duration::from_secs(2);
/// A server announces itself early, so only the start of the output is searched.
const MAX_SEARCHED_BYTES: u64 = 64 << 10;

/// Holds the first address that the output has named. Each chunk of output marks it as changed.
pub type AddressReceiver = watch::Receiver<Option<Address>>;

/// Searches a command's output for the address of a server.
pub struct AddressDetector(watch::Sender<Option<Address>>);

impl AddressDetector {
    pub fn new() -> (Self, AddressReceiver) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), receiver)
    }

    /// Call this with each chunk of output. `offset` is the number of bytes before the chunk.
    pub fn observe(&self, chunk: &[u8], offset: u64) {
        self.0.send_modify(|address| {
            if address.is_none() && offset < MAX_SEARCHED_BYTES {
                *address = Address::printed_in(chunk);
            }
        });
    }
}

/// Waits until the output is quiet, and has named an address or the command listens on one of `ports`.
/// Returns `None` if the output ends first.
pub async fn wait_for_idle_server(mut receiver: AddressReceiver, ports: Option<&PortWatcher>) -> Option<Address> {
    loop {
        while let Ok(change) = tokio::time::timeout(QUIET_PERIOD, receiver.changed()).await {
            change.ok()?;
        }
        let printed = receiver.borrow().clone();
        if let Some(address) = printed.or_else(|| ports?.open_address(None)) {
            return Some(address);
        }
    }
}

/// Watches a running command, and if it is a server that nobody can reach, offers to restart it as a job.
/// Returns its address if the user wants that.
pub async fn offer_restart_as_job(
    record: &Record<'_>,
    plan: &Plan,
    confinement: Confinement,
    receiver: AddressReceiver,
    ports: &PortWatcher,
    connections: &Connections<'_>,
    ended: &CancellationToken,
) -> Result<Option<Address>> {
    let ctx = record.ctx;
    let is_unreachable =
        ctx.sandbox.tier.rehearses() && ctx.sandbox.lifetime() == Lifetime::Command && !confinement.network;
    if !is_unreachable {
        return Ok(None);
    }
    // A test or a build may keep a server of its own for as long as it works.
    let ports = if is_batch_work(plan) { None } else { Some(ports) };
    let Some(address) = ended
        .run_until_cancelled(wait_for_idle_server(receiver, ports))
        .await
        .flatten()
    else {
        return Ok(None);
    };
    let _turn_to_ask = connections.asking.lock().await;
    // A client prints the address of its server too.
    if connections.is_outside(address.port) || ended.is_cancelled() {
        return Ok(None);
    }
    debug!("the command has an address and went quiet, so it seems to be a server");

    if !ctx.can_ask() {
        ctx.notice(format!(
            "It seems to be a server ({address}), which nobody can open in the sandbox. \
             `devhelp run TASK --background` starts it as a job."
        ))
        .await?;
        return Ok(None);
    }

    let ask = Ask {
        withdrawn_by: Some(ended.clone()),
        ..Ask::new(restart_question(plan, &address))
    };
    let reply = record.ask(ask).await?;
    Ok(if reply.is_no() { None } else { Some(address) })
}

fn restart_question(plan: &Plan, address: &Address) -> Question {
    let mut parts = plan.describe(None);
    parts.push(Part::field(
        Label::Why,
        format!("it seems to be a server ({address}), and in a rehearsal nobody can open that"),
    ));
    parts.push(Part::field(
        Label::Access,
        "as a job it runs read-only in the background, where this machine can reach it",
    ));
    Question::new(QuestionKind::RestartAsJob, parts)
}
