//! Runs a cleared plan, inside whatever walls its power leaves.

use std::time::Duration;

use anyhow::Result;
use devhelp_proto::text::command_line;
use serde_json::json;

use super::consent::Clearance;
use super::output::Output;
use super::plan::Plan;
use super::policy::{Escalation, Power};
use super::record::Record;
use super::verdict::{Fate, Offer, Report, lost_writes};
use crate::event::Event;
use crate::process::{Launch, Outcome};
use crate::sandbox::{self, Cell, Permit, Site, Tier};
use crate::store::DispatchState;

const CONFINED_TIMEOUT: Duration = Duration::from_secs(600);

/// The cell holds what a rehearsal changed.
pub async fn execute(record: &Record<'_>, plan: &Plan, clearance: &Clearance) -> Result<(Report, Option<Cell>)> {
    let (work, power) = (record.work, clearance.power);
    let (site, is_scratch) = (Site { survey: &plan.survey, ..work.site() }, work.sandbox.scratch.is_some());
    let declared = plan.task.as_ref().and_then(|task| task.declared.as_ref());
    let is_repositorys = plan.task.is_some() && !plan.is_models_own(work) && !is_scratch;
    let permit = Permit {
        network: power.network,
        write: power.write,
        secrets: declared.filter(|_| power.secrets).map_or(&[], |declared| &declared.secrets),
        dotenv: clearance.dotenv,
        task: plan.task.as_ref().filter(|_| is_repositorys),
        is_vetted: is_repositorys || power.network || !work.actor.composes(),
    };
    let mut confinement = power.describe(work.sandbox.tier, is_scratch);
    record
        .audit("started", json!({"by": clearance.by, "sandbox": work.sandbox.tier.to_string(), "ran": confinement}))?;
    if power.is_lasting() {
        record.commit_to_running().await?
    } else {
        record.set_state(DispatchState::Running)?
    }

    let (mut cell, walls) =
        (!power.unconfined).then(|| work.daemon.sandboxes.cell(&site, &work.sandbox, &permit)).transpose()?.unzip();
    let launch = Launch {
        walls,
        ..plan.launch(&work.setting.caller, sandbox::environment(&site, cell.as_ref(), &permit), cell.as_ref())
    };
    let announcement = plan.announcement(record, &confinement);
    let command = command_line(&announcement.argv);
    work.emit(Event::Running(announcement)).await?;
    let is_endless = power.unconfined || declared.is_some_and(|declared| declared.background);
    let timeout = plan.timeout.or((!is_endless).then_some(CONFINED_TIMEOUT));
    let mut output = Output::new(work);
    let running = work.supervisor(launch.isolation())?.run(&launch, timeout, &work.cancel, &mut output);
    let (outcome, ()) = tokio::join!(running, async {
        // After the command is on its way.
        tokio::task::yield_now().await;
        work.prepare_spare();
    });
    let mut outcome = outcome?;
    cell.iter_mut().for_each(Cell::tidy_workspace);
    let output = output.finish().await?;

    outcome.fault = outcome.fault.map(|fault| work.mask(&fault));
    outcome.vanished = outcome.vanished.iter().map(|path| work.mask(path)).collect();
    if outcome.no_sandbox {
        work.daemon.sandboxes.forget_probes();
    }
    confinement.extend(outcome.tried_network.then_some(", and tried to reach it"));
    let ending = json!({
        "outcome": outcome.to_string(),
        "exit_code": outcome.exit_code,
        "signal": outcome.signal_name(),
        "duration_ms": outcome.duration_ms,
        "tried_network": outcome.tried_network.then_some(true),
    });
    record.audit("finished", ending)?;
    work.emit(Event::Exited {
        dispatch: record.id.clone(),
        outcome: outcome.clone(),
        confinement: confinement.clone(),
    })
    .await?;
    if let Some(lost) = lost_writes(&outcome, false) {
        work.notice(lost).await?;
    }
    if outcome.left_processes {
        work.notice("The command left processes in the background, which devhelp stopped.").await?;
    }
    if let Some(path) = plan.keep_script(cell.is_some())? {
        work.notice(format!("The script is kept as {}.", path.display())).await?;
    }
    let offer = offer(&outcome, &output, power, work.sandbox.tier).filter(|_| !is_scratch);
    let task = plan.task_id().map(|id| command_line(&[&[id.to_owned()][..], &plan.args].concat()));
    Ok((Report { command, task, outcome, confinement, output, fate: Fate::Nothing, offer }, cell))
}

/// Reading the output is a guess, so it only ever leads to a question.
fn offer(outcome: &Outcome, output: &str, power: Power, tier: Tier) -> Option<Offer> {
    const DENIED: [&str; 5] =
        ["Read-only file system", "Permission denied", "Operation not permitted", "EROFS", "EACCES"];
    const WALLED_IN: [&str; 6] = [
        "Read-only file system",
        "EROFS",
        "Invalid cross-device link",
        "Value too large for defined data type",
        "docker.sock",
        "Docker daemon",
    ];
    const OFFLINE: [&str; 4] =
        ["Could not resolve host", "ENOTFOUND", "nodename nor servname", "Network is unreachable"];
    if outcome.passed() || outcome.cancelled || power.unconfined {
        return None;
    }
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let (escalation, sign) = match tier {
        _ if outcome.no_sandbox => (Escalation::Unconfined, None),
        _ if !power.network && (outcome.tried_network || says(&OFFLINE)) => {
            (Escalation::Network, Some("it tried to reach the network"))
        }
        Tier::ReadOnly if !power.write => {
            (Escalation::Write, says(&DENIED).then_some("it seems to have tried to write"))
        }
        _ => (Escalation::Unconfined, says(&WALLED_IN).then_some("it seems to have met the sandbox's walls")),
    };
    Some(Offer { escalation, sign })
}
