//! Warns that a task which deploys or publishes would take uncommitted work along.

use devhelp_proto::question::{Label, Part};
use devhelp_sandbox::Tier;
use devhelp_workspace::changes::listed;

use crate::context::TurnContext;

/// `None` if all is committed, or if git cannot be asked in a sandbox.
pub async fn warn_of_uncommitted(ctx: &TurnContext) -> Option<Part> {
    const STATUS: &str = "git -c core.fsmonitor=false status --porcelain=v1 -z --no-renames";
    /// Each entry has two status letters and a space before its path.
    const PREFIX_BYTES: usize = 3;

    if ctx.sandbox.local_tier() == Tier::Ask {
        return None;
    }
    let argv = STATUS.split(' ').map(str::to_owned).collect();
    let inputs = ctx.env.sandbox_inputs();
    let status = ctx.sandbox.capture_in_draft(&inputs, argv, None).await.ok()?;
    let names: Vec<String> = status
        .split(|byte| *byte == 0)
        .filter_map(|entry| entry.get(PREFIX_BYTES..))
        .map(|name| String::from_utf8_lossy(name).into_owned())
        .collect();
    if names.is_empty() {
        return None;
    }
    let warning = format!("it runs with work that is not committed: {}", listed(&names));
    Some(Part::field(Label::Warning, warning))
}
