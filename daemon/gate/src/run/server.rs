//! Detects that a confined command is a server, whose address nobody outside its sandbox could open.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::confinement::Confinement;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_sandbox::Tier;
use devhelp_sandbox::working_copy::Lifetime;
use memchr::memmem;
use regex::bytes::Regex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::plan::Plan;
use crate::record::{Ask, Record};

/// How long the output must pause after an address. A test suite names addresses too, but goes on printing.
const QUIET_PERIOD: Duration = Duration::from_secs(2);
/// A server announces itself early, so only the start of the output is searched.
const MAX_SEARCHED_BYTES: u64 = 64 << 10;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d{2,5}|[Ll]istening on (?:port |:)\d{2,5}")
        .expect("the pattern is valid")
});
/// Every match of [`ADDRESS`] contains one of these. Most output has none, and then the pattern is never compiled.
const ADDRESS_FRAGMENTS: [&str; 5] = ["localhost:", "0.1:", "0.0:", "]:", "istening on"];

/// Holds the first address that the output has named. From then on, each chunk of output marks it as changed.
pub type AddressReceiver = watch::Receiver<Option<String>>;

/// Searches a command's output for the address of a server.
pub struct AddressDetector(watch::Sender<Option<String>>);

impl AddressDetector {
    pub fn new() -> (Self, AddressReceiver) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), receiver)
    }

    /// Call this with each chunk of output. `offset` is the number of bytes before the chunk.
    pub fn observe(&self, chunk: &[u8], offset: u64) {
        let has_address = self.0.borrow().is_some();
        if has_address {
            // The empty change tells the receiver that the command is still printing.
            self.0.send_modify(|_| {});
        } else if offset < MAX_SEARCHED_BYTES
            && let Some(address) = find_address(chunk)
        {
            self.0.send_replace(Some(address));
        }
    }
}

fn find_address(output: &[u8]) -> Option<String> {
    let may_match = ADDRESS_FRAGMENTS
        .iter()
        .any(|fragment| memmem::find(output, fragment.as_bytes()).is_some());
    if !may_match {
        return None;
    }
    let address = ADDRESS.find(output)?;
    Some(String::from_utf8_lossy(address.as_bytes()).into_owned())
}

/// Waits until the output has named an address and then gone quiet. Returns `None` if the output ends first.
pub async fn wait_for_idle_server(mut receiver: AddressReceiver) -> Option<String> {
    receiver.wait_for(Option::is_some).await.ok()?;
    while let Ok(change) = tokio::time::timeout(QUIET_PERIOD, receiver.changed()).await {
        if change.is_err() {
            return None;
        }
    }
    receiver.borrow().clone()
}

/// Watches a running command, and if it is a server that nobody can reach, offers to restart it as a job.
/// Returns whether the user wants that.
pub async fn offer_restart_as_job(
    record: &Record<'_>,
    plan: &Plan,
    confinement: Confinement,
    receiver: AddressReceiver,
    ended: &CancellationToken,
) -> Result<bool> {
    let ctx = record.ctx;
    let is_unreachable =
        ctx.sandbox.tier == Tier::Rehearsal && ctx.sandbox.lifetime() == Lifetime::Command && !confinement.network;
    if !is_unreachable {
        return Ok(false);
    }
    let Some(address) = ended
        .run_until_cancelled(wait_for_idle_server(receiver))
        .await
        .flatten()
    else {
        return Ok(false);
    };
    debug!("the command named an address and went quiet, so it seems to be a server");

    if !ctx.can_ask() {
        ctx.notice(format!(
            "It seems to be a server ({address}), which nobody can open in the sandbox. \
             `devhelp run TASK --background` starts it as a job."
        ))
        .await?;
        return Ok(false);
    }

    let ask = Ask {
        withdrawn_by: Some(ended.clone()),
        ..Ask::new(restart_question(plan, &address))
    };
    let reply = record.ask(ask).await?;
    Ok(!reply.is_no())
}

fn restart_question(plan: &Plan, address: &str) -> Question {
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
