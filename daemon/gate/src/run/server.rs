//! Notices that a confined command is a server, whose address nobody outside its sandbox could open.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::confinement::Confinement;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_sandbox::Tier;
use devhelp_sandbox::working_copy::Lifetime;
use regex::bytes::Regex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::plan::Plan;
use crate::record::{Ask, Record};

/// A test suite names addresses too, but goes on printing.
const QUIET: Duration = Duration::from_secs(2);
/// A server announces itself early.
pub const SEARCHED_BYTES: u64 = 64 << 10;

/// The address that the output has named, if any. It is sent again with each piece of output.
pub type Sighting = watch::Receiver<Option<String>>;

pub fn address_in(output: &[u8]) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d{2,5}|[Ll]istening on (?:port |:)\d{2,5}")
            .expect("it is valid")
    });
    // Most output has none of these, and then the pattern is never even compiled.
    let may_hold = ["localhost:", "0.1:", "0.0:", "]:", "istening on"]
        .iter()
        .any(|mark| memchr::memmem::find(output, mark.as_bytes()).is_some());
    may_hold
        .then(|| ADDRESS.find(output))
        .flatten()
        .map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned())
}

/// Resolves once an address has been named and the output has then gone quiet.
async fn settled(mut sighting: Sighting) -> Option<String> {
    sighting.wait_for(Option::is_some).await.ok()?;
    while let Ok(changed) = tokio::time::timeout(QUIET, sighting.changed()).await {
        changed.ok()?;
    }
    sighting.borrow().clone()
}

/// Watches a running command, and if it is a server that nobody can reach, offers to restart it as a job.
/// Returns whether the user wants that.
pub async fn offer_restart_as_job(
    record: &Record<'_>,
    plan: &Plan,
    confinement: Confinement,
    sighting: Sighting,
    ended: &CancellationToken,
) -> Result<bool> {
    let ctx = record.ctx;
    let is_unreachable =
        ctx.sandbox.tier == Tier::Rehearsal && ctx.sandbox.lifetime() == Lifetime::Command && !confinement.network;
    if !is_unreachable {
        return Ok(false);
    }
    let Some(Some(address)) = ended.run_until_cancelled(settled(sighting)).await else {
        return Ok(false);
    };
    if !ctx.can_ask() {
        ctx.notice(format!(
            "It seems to be a server ({address}), which nobody can open in the sandbox. \
             `devhelp run TASK --background` starts it as a job."
        ))
        .await?;
        return Ok(false);
    }

    let mut parts = plan.describe(None);
    parts.push(Part::field(
        Label::Why,
        format!("it seems to be a server ({address}), and in a rehearsal nobody can open that"),
    ));
    parts.push(Part::field(
        Label::Access,
        "as a job it runs read-only in the background, where this machine can reach it",
    ));
    let ask = Ask {
        withdrawn_by: Some(ended.clone()),
        ..Ask::new(Question::new(QuestionKind::RestartAsJob, parts))
    };
    Ok(!record.ask(ask).await?.is_no())
}
