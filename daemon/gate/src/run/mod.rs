//! Runs an approved plan in a working copy, and reports how it went.

mod address;
mod build_tools;
mod connections;
mod in_place;
mod job;
mod job_ports;
mod job_writes;
mod mirror;
mod offer;
mod on_copy;
mod on_engine;
mod output;
mod server;
mod start;
mod terminal;
mod virtualenv;
mod withheld;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::caller::Window;
use devhelp_base::event::Event;
use devhelp_base::outcome::Outcome;
use devhelp_proto::confinement::FileAccess;
use devhelp_proto::decision::Approver;
use devhelp_sandbox::Sandbox;
use devhelp_sandbox::process::{Launch, TerminalUse};
use devhelp_sandbox::spec::{self, SandboxInputs};
use devhelp_sandbox::terminals::Terminal;
use devhelp_sandbox::working_copy::{Lifetime, WorkingCopy};
use devhelp_workspace::changes::Change;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tracing::debug;

pub use self::address::{Address, PortWatcher};
use self::connections::Connections;
pub use self::job::{JobFiles, JobStart, start_job};
pub use self::job_ports::JobPorts;
pub use self::job_writes::approve_writes;
pub use self::mirror::JobMirror;
use self::offer::FailedRun;
pub use self::on_copy::{MoveReason, builds_in_place};
pub use self::on_engine::describe_secrets;
use self::output::Output;
pub use self::output::{OUTPUT_PREFIX, printed_lines};
use self::start::{Ready, get_ready};
pub use self::terminal::Suspicion;
use crate::approval::Approval;
use crate::failure::Watch;
use crate::ledger::DispatchState;
use crate::plan::Plan;
use crate::record::Record;
use crate::request::Escalation;
use crate::result::{Offer, RunReport, discarded_writes_notice};
use crate::setup;

const DEFAULT_CONFINED_TIMEOUT: Duration = Duration::from_secs(600);

pub enum RunResult {
    Finished(FinishedRun),
    /// The command turned out to be a server, and the user had it stopped to start it as a job.
    RestartAsJob(Address),
    /// The request was cancelled while the command waited for its working copy.
    Cancelled,
}

pub struct FinishedRun {
    pub report: Box<RunReport>,
    /// Holds what the command changed.
    pub copy: Box<dyn WorkingCopy>,
    /// The deletions that the command made in place and that need a yes. Their files have been put back.
    pub held_back: Vec<Change>,
    /// Who said yes to the network, or to a connection, for this very run.
    pub network_approver: Option<Approver>,
    /// It had the network, or was allowed a connection.
    pub may_have_connected: bool,
    /// It ran on the real files, and its output shows that it was refused a write there. It may have passed all the same.
    pub was_refused_write: bool,
}

/// A command whose processes are gone.
struct Ended {
    outcome: Outcome,
    /// The head and tail of what it printed.
    output: String,
    /// The address of a server that was stopped to start it as a job.
    restart_as_job: Option<Address>,
}

/// With a `window`, the command gets the user's terminal.
pub async fn run(
    record: &Record<'_>,
    plan: &Plan,
    approval: &Approval,
    sandbox: &Sandbox,
    window: Option<Window>,
) -> Result<RunResult> {
    let ctx = record.ctx;
    let Some(mut ready) = get_ready(record, plan, approval, sandbox, None).await? else {
        return Ok(RunResult::Cancelled);
    };
    let terminal = match window {
        Some(window) => Some(attach_terminal(record, window, &mut ready.launch)?),
        None => None,
    };
    let suspicion = match terminal {
        Some(_) => Suspicion::None,
        None => Suspicion::of(plan, approval.permissions.network),
    };
    ready.launch.watches_input = suspicion.watches_input();

    let connections = Connections::new(record, plan, approval);
    let ended = announce_and_run(record, plan, &mut ready, terminal, &connections).await;
    ctx.gate.terminals.forget(&record.id);
    let Ended {
        mut outcome,
        mut output,
        restart_as_job,
    } = ended?;

    outcome.stopped_for_job = restart_as_job.is_some();
    let needs_terminal = suspicion.is_confirmed(&outcome, &output);
    if needs_terminal {
        terminal::mark_as_failed(&mut outcome);
    }
    let Ready {
        mut copy,
        launch,
        confinement,
        guard,
        ..
    } = ready;
    log_end(record, &outcome)?;
    ctx.emit(Event::Exited {
        dispatch: record.id.clone(),
        outcome: outcome.clone(),
        confinement,
    })
    .await?;
    let held_back = in_place::after_run(ctx, guard, &outcome).await?;
    if let Some(address) = restart_as_job {
        return Ok(RunResult::RestartAsJob(address));
    }

    let command = plan.masked_command_line(record);
    let hint = hint_about_hidden_paths(record, plan, &launch, &outcome, &output);
    if let Some(hint) = &hint {
        ctx.notice(hint).await?;
    }
    tell_what_was_left(record, plan, &launch, &command, &outcome).await?;
    let mut offer = block_in_place(|| offer_for(record, plan, &launch, &outcome, &output, needs_terminal));
    offer.take_if(|offer| offer.escalation == Escalation::Network && connections.was_refused_by_user());
    let watch = Watch::new(record, plan, confinement);
    block_in_place(|| watch.end(&ctx.env, &outcome, &output, offer.as_ref()));
    if let Some(hint) = &hint {
        append_note(&mut output, hint);
    }
    on_copy::note_build(ctx, plan, copy.as_ref());
    if outcome.passed() && launch.spec.as_ref().is_none_or(|spec| spec.is_on_real_files()) {
        on_copy::note_pass_in_place(ctx, plan);
    }
    let copy_notes = on_copy::notes(ctx, plan, copy.as_ref(), (!outcome.passed()).then_some(&output));
    for note in [
        connections.notes()?,
        copy_notes,
        on_engine::notes(ctx, plan, copy.as_ref()),
    ]
    .concat()
    {
        append_note(&mut output, &note);
        ctx.notice(note).await?;
    }
    let changes = withheld::after_run(ctx, plan, &launch, copy.as_mut(), &outcome, &mut output).await?;

    let was_refused_write = sandbox.tier < ctx.sandbox.tier
        && !outcome.cancelled
        && launch.spec.as_ref().is_some_and(|spec| {
            let run = FailedRun {
                outcome: &outcome,
                output: &output,
                spec,
                dir: &plan.command.dir,
                root: &plan.index.root,
            };
            block_in_place(|| run.was_refused_write())
        });
    let report = RunReport {
        command,
        task: plan.task_line(),
        outcome,
        confinement,
        output,
        changes,
        offer,
    };
    Ok(RunResult::Finished(FinishedRun {
        network_approver: if approval.permissions.network {
            Some(approval.by)
        } else {
            connections.approver()
        },
        may_have_connected: approval.permissions.network || connections.has_connected(),
        was_refused_write,
        report: Box::new(report),
        copy,
        held_back,
    }))
}

/// Adds a remark of devhelp's own to the output that a model gets.
pub fn append_note(output: &mut String, note: &str) {
    *output += &format!("\n[devhelp: {note}]\n");
}

fn attach_terminal(record: &Record, window: Window, launch: &mut Launch) -> Result<Arc<Terminal>> {
    let terminal = record.ctx.gate.terminals.open(&record.id, window)?;
    launch.terminal = Some(TerminalUse {
        path: terminal.path.clone(),
        for_output: window.shows_output,
    });
    if let Some(spec) = &mut launch.spec {
        spec.terminal = Some(terminal.path.clone());
    }
    spec::restore_prompts(&mut launch.env, &record.ctx.env.caller);
    Ok(terminal)
}

async fn announce_and_run(
    record: &Record<'_>,
    plan: &Plan,
    ready: &mut Ready,
    terminal: Option<Arc<Terminal>>,
    connections: &Connections<'_>,
) -> Result<Ended> {
    let ctx = record.ctx;
    let confinement = ready.confinement;
    ctx.emit(Event::Running(ready.announcement(record, plan))).await?;

    let timeout = match plan.timeout {
        None if confinement.files == FileAccess::Unconfined || terminal.is_some() => None,
        None if ctx.setup_step.is_some() => Some(setup::STEP_TIMEOUT),
        None => Some(DEFAULT_CONFINED_TIMEOUT),
        timeout => timeout,
    };
    // While the command has the terminal, nothing can be asked on it.
    let has_terminal = terminal.is_some();
    let mut gateway = if has_terminal {
        None
    } else {
        connections.open_gateway(&mut ready.launch)?
    };
    let (mut output, addresses) = Output::new(ctx, terminal, ready.layers.clone(), ready.live_copy.take());
    let ports = output.ports.clone();
    let mute = output.mute.clone();
    let stop = ctx.cancel.child_token();
    let ended = CancellationToken::new();
    let running = async {
        let _signal_end = ended.clone().drop_guard();
        ready.copy.run(&ready.launch, timeout, &stop, &mut output).await
    };
    let watching_for_server = async {
        if let Some(replay) = &ctx.replay {
            // Nobody is asked before a replay is stopped, so an open port is too little evidence.
            let idle_server = server::wait_for_idle_server(addresses, None);
            if let Some(Some(address)) = ended.run_until_cancelled(idle_server).await {
                replay.idle_address.get_or_init(|| address.to_string());
                stop.cancel();
            }
            return Ok(None);
        }
        if has_terminal {
            return Ok(None);
        }
        let restart_as_job =
            server::offer_restart_as_job(record, plan, confinement, addresses, &ports, connections, &ended).await?;
        if restart_as_job.is_some() {
            // Runners report the signal as an error, which would look like a failed start.
            mute.cancel();
            stop.cancel();
        }
        anyhow::Ok(restart_as_job)
    };
    let deciding = async {
        let Some(gateway) = &mut gateway else { return Ok(()) };
        // A connection that nobody decides would wait for ever.
        connections
            .decide_all(gateway, &ended)
            .await
            .inspect_err(|_| stop.cancel())
    };
    let (outcome, restart_as_job, decided) = tokio::join!(running, watching_for_server, deciding);

    let output = output.finish().await;
    decided?;
    let mut outcome = outcome?;
    if let Some(gateway) = gateway {
        outcome.tried_network |=
            gateway.has_failed() || connections.was_left_unasked() || connections.was_refused_by_user();
        if !outcome.passed() {
            connections.note_wait(gateway.waited());
        }
        gateway.finish().await;
    }
    Ok(Ended {
        outcome: ctx.env.masked(outcome).into_inner(),
        output: output?,
        restart_as_job: restart_as_job?,
    })
}

fn log_end(record: &Record, outcome: &Outcome) -> Result<()> {
    debug!(
        exit_code = outcome.exit_code,
        signal = outcome.signal,
        ms = outcome.duration_ms,
        "the command ended"
    );
    if outcome.no_sandbox {
        record.ctx.gate.sandboxes.forget_probes();
    }
    record.audit(AuditEvent::Finished, audit_details(outcome))?;
    record.set_state(DispatchState::Captured)
}

fn audit_details(outcome: &Outcome) -> Value {
    let mut details = json!({
        "outcome": outcome.to_string(),
        "exit_code": outcome.exit_code,
        "signal": outcome.signal_name(),
        "duration_ms": outcome.duration_ms,
    });
    if outcome.tried_network {
        details["tried_network"] = json!(true);
    }
    details
}

/// Says so if the command seems to have missed a path that the sandbox did not show it.
fn hint_about_hidden_paths(
    record: &Record,
    plan: &Plan,
    launch: &Launch,
    outcome: &Outcome,
    output: &str,
) -> Option<String> {
    if record.ctx.sandbox.engine().is_some() {
        return None;
    }
    let inputs = SandboxInputs {
        index: &plan.index,
        ..record.ctx.env.sandbox_inputs()
    };
    let failure = if outcome.passed() || outcome.cancelled {
        None
    } else {
        Some(output)
    };
    block_in_place(|| spec::hidden_path_hint(&inputs, launch, plan.task.as_ref(), failure))
}

/// Tells the user what became of the files and processes that the command left outside the workspace.
async fn tell_what_was_left(
    record: &Record<'_>,
    plan: &Plan,
    launch: &Launch,
    command: &str,
    outcome: &Outcome,
) -> Result<()> {
    let ctx = record.ctx;
    if let Some(notice) = discarded_writes_notice(command, outcome) {
        ctx.notice(notice).await?;
    }
    if outcome.left_processes {
        ctx.notice(
            "The command left processes in the background, which devhelp stopped. To keep one, run it as a job.",
        )
        .await?;
    }
    if let Some(script) = &plan.command.script
        && script.keep
    {
        // The script ran from the sandbox's own temporary directory, which is gone, so it is written again.
        let was_moved = launch.spec.is_some() && plan.command.script_is_movable;
        if was_moved && !script.path.starts_with(&plan.index.root) && !script.path.exists() {
            block_in_place(|| script.write())?;
        }
        // A command that could not start may have failed to write the script, as on the read-only tier.
        if outcome.fault.is_none() || script.path.exists() {
            ctx.notice(format!("The script is kept as {}.", script.path.display()))
                .await?;
        }
    }
    Ok(())
}

fn offer_for(
    record: &Record,
    plan: &Plan,
    launch: &Launch,
    outcome: &Outcome,
    output: &str,
    needs_terminal: bool,
) -> Option<Offer> {
    let ctx = record.ctx;
    let spec = launch.spec.as_ref()?;
    // A scratch session would refuse it.
    if ctx.sandbox.lifetime() == Lifetime::Session {
        return None;
    }
    let run = FailedRun {
        outcome,
        output,
        spec,
        dir: &plan.command.dir,
        root: &plan.index.root,
    };
    if let Some(engine) = ctx.sandbox.engine() {
        return run.offer_on_engine(engine.is_disposable());
    }
    match run.offer() {
        None if needs_terminal && ctx.env.caller.window.is_some() => Some(Offer::for_terminal()),
        offer => offer,
    }
}
