//! Runs a cleared plan, inside whatever walls its power leaves.

use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::{Announcement, Answer, Event};
use devhelp_base::outcome::Outcome;
use devhelp_proto::text::command_line;
use devhelp_sandbox::process::{Launch, TerminalUse};
use devhelp_sandbox::spec;
use devhelp_sandbox::spec::{Permit, RunDir, Sandbox, SandboxInputs, Tier};
use serde_json::{Value, json};

use super::consent::Clearance;
use super::offer::{Offer, Run};
use super::output::Output;
use super::plan::Plan;
use super::policy::Power;
use super::record::Record;
use super::terminal::Suspicion;
use super::verdict::{Report, lost_writes, names_temp_dir};
use super::{in_place, question, server, terminal, withheld};
use crate::store::DispatchState;

const CONFINED_TIMEOUT: Duration = Duration::from_secs(600);

pub enum Executed {
    /// The cell holds what a rehearsal changed.
    Ended(Box<Report>, Option<RunDir>),
    /// It turned out to be a server, and was stopped to be started as a job.
    ToBeJob,
}

/// Logs and stores the start, and builds the walls. The last part completes "It runs …".
pub async fn prepare(
    record: &Record<'_>,
    plan: &Plan,
    clearance: &Clearance,
    sandbox: &Sandbox,
) -> Result<(Launch, Option<RunDir>, String)> {
    let (work, power) = (record.work, clearance.power);
    let (inputs, is_scratch) = (
        SandboxInputs {
            index: &plan.index,
            ..work.inputs()
        },
        sandbox.scratch.is_some(),
    );
    let declared = plan.task.as_ref().and_then(|task| task.declared.as_ref());
    let is_repositorys = plan.task.is_some() && !plan.is_models_own(work) && !is_scratch;
    let permit = Permit {
        network: power.network,
        installs: power.installs,
        write: power.write,
        secrets: declared
            .filter(|_| power.secrets)
            .map_or(&[], |declared| &declared.secrets),
        dotenv: clearance.dotenv,
        task: plan.task.as_ref().filter(|_| is_repositorys),
        is_vetted: is_repositorys || power.network || !work.actor.composes(),
        only_looks: plan.only_looks && power == Power::default() && !is_scratch,
    };
    let confinement = power.describe(
        if permit.only_looks {
            Tier::ReadOnly
        } else {
            sandbox.tier
        },
        is_scratch,
    );
    record.audit(
        "started",
        json!({"by": clearance.by, "sandbox": sandbox.tier.to_string(), "ran": confinement}),
    )?;
    if power.is_lasting() {
        record.commit_to_running().await?
    } else {
        record.set_state(DispatchState::Running)?
    }

    let (mut cell, walls) = (!power.unconfined)
        .then(|| work.daemon.sandboxes.cell(&inputs, sandbox, &permit))
        .transpose()?
        .unzip();
    let launch = plan.launch(
        &work.setting.caller,
        spec::environment(&inputs, cell.as_ref(), &permit),
        cell.as_ref(),
    );
    let mut launch = Launch { walls, ..launch };
    withheld::before_run(work, plan, &mut launch, cell.as_mut()).await;
    Ok((launch, cell, confinement))
}

/// With `may_prompt`, it gets the user's terminal if there is one.
pub async fn execute(record: &Record<'_>, plan: &Plan, clearance: &Clearance, may_prompt: bool) -> Result<Executed> {
    let (work, power) = (record.work, clearance.power);
    let (mut launch, mut cell, mut confinement) = prepare(record, plan, clearance, &work.sandbox).await?;
    let guard = in_place::before_run(work, plan, clearance, &mut launch, cell.as_ref()).await?;
    let window = record
        .window
        .lock()
        .or(work.setting.caller.window)
        .filter(|_| may_prompt);
    let terminal = window
        .map(|window| work.daemon.terminals.open(&record.id, window))
        .transpose()?;
    if let Some((terminal, window)) = terminal.as_ref().zip(window) {
        launch.terminal = Some(TerminalUse {
            path: terminal.path.clone(),
            for_output: window.shows_output,
        });
        spec::restore_prompts(&mut launch.env, &work.setting.caller);
    }
    let suspicion = if terminal.is_none() {
        Suspicion::of(plan, power.network)
    } else {
        Suspicion::None
    };
    launch.watches_input = suspicion != Suspicion::None;
    let announcement = Announcement {
        has_terminal: terminal.is_some(),
        ..plan.announcement(record, &confinement)
    };
    let command = command_line(&announcement.argv);
    work.emit(Event::Running(announcement))
        .await
        .inspect_err(|_| work.daemon.terminals.forget(&record.id))?;

    let timeout = plan.timeout.or((!power.unconfined).then_some(CONFINED_TIMEOUT));
    let (stop, ended) = (work.cancel.child_token(), tokio_util::sync::CancellationToken::new());
    let (mut output, sighting) = Output::new(work, terminal.clone());
    if let Some(cell) = &cell {
        output.watch_view(&cell.layers);
    }
    // In a run of commands, the next one's sandbox is made during this one. Otherwise that waits for the model's turn.
    let is_in_a_run = work.has_spare();
    let running = async {
        let _on_return = ended.clone().drop_guard();
        work.supervisor(launch.isolation())?
            .run(&launch, timeout, &stop, &mut output)
            .await
    };
    let meanwhile = async {
        // After the command is on its way.
        tokio::task::yield_now().await;
        is_in_a_run.then(|| work.prepare_spare());
        let is_walled_off = work.sandbox.tier == Tier::Rehearsal && !power.network && work.sandbox.scratch.is_none();
        let address = ended
            .run_until_cancelled(server::settled(sighting))
            .await
            .flatten()
            .filter(|_| is_walled_off);
        match address {
            Some(address) if work.can_ask() => {
                let is_yes = record
                    .ask_until(question::to_restart_as_job(plan, &address), &ended)
                    .await?
                    == Answer::Yes;
                is_yes.then(|| stop.cancel());
                anyhow::Ok(is_yes)
            }
            Some(address) => work.notice(server::advice(&address)).await.map(|()| false),
            None => Ok(false),
        }
    };
    let (outcome, to_be_job) = tokio::join!(running, meanwhile);
    work.prepare_spare();
    cell.iter_mut().for_each(RunDir::tidy_workspace);
    let output = output.finish().await;
    work.daemon.terminals.forget(&record.id);
    let (mut outcome, output, to_be_job) = (outcome?, output?, to_be_job?);

    outcome.fault = outcome.fault.map(|fault| work.mask(&fault));
    outcome.vanished = outcome.vanished.iter().map(|path| work.mask(path)).collect();
    let needs_terminal = suspicion.is_confirmed(&outcome, &output);
    if needs_terminal {
        terminal::mark_as_failed(&mut outcome);
    }
    if outcome.no_sandbox {
        work.daemon.sandboxes.forget_probes();
    }
    confinement.extend(outcome.tried_network.then_some(", and tried to reach it"));
    record.audit("finished", outcome_entry(&outcome))?;
    record.set_state(DispatchState::Captured)?;
    work.emit(Event::Exited {
        dispatch: record.id.clone(),
        outcome: outcome.clone(),
        confinement: confinement.clone(),
    })
    .await?;
    let held_back = in_place::after_run(work, guard, &outcome).await?;
    if to_be_job {
        return Ok(Executed::ToBeJob);
    }
    let inputs = SandboxInputs {
        index: &plan.index,
        ..work.inputs()
    };
    let failure = if outcome.passed() || outcome.cancelled {
        None
    } else {
        Some(output.as_str())
    };
    let unseen = spec::out_of_sight(&inputs, &launch, plan.task.as_ref(), failure).map(|hint| work.mask(&hint));
    let notices = [
        unseen.clone(),
        lost_writes(&outcome, names_temp_dir(&command)),
        outcome.left_processes.then(|| {
            "The command left processes in the background, which devhelp stopped. To keep one, run it as a job."
                .to_owned()
        }),
        plan.keep_script(cell.is_some())?
            .map(|path| format!("The script is kept as {}.", path.display())),
    ];
    for notice in notices.into_iter().flatten() {
        work.notice(notice).await?;
    }
    let offer = match &launch.walls {
        Some(walls) if work.sandbox.scratch.is_none() => {
            let run = Run {
                outcome: &outcome,
                output: &output,
                walls,
                dir: &plan.dir,
                root: &plan.index.root,
            };
            let has_terminal_to_lend = work.setting.caller.window.is_some();
            run.offer()
                .or((needs_terminal && has_terminal_to_lend).then_some(Offer::TERMINAL))
        }
        _ => None,
    };
    let mut output = match unseen {
        Some(hint) => format!("{output}\n[devhelp: {hint}]\n"),
        None => output,
    };
    let fate = withheld::after_run(work, plan, &launch, cell.as_mut(), &outcome, &mut output).await?;
    let task = plan
        .task_id()
        .map(|id| command_line(&[&[id.to_owned()][..], &plan.args].concat()));
    Ok(Executed::Ended(
        Box::new(Report {
            command,
            task,
            outcome,
            confinement,
            output,
            fate,
            held_back,
            offer,
        }),
        cell,
    ))
}

pub fn outcome_entry(outcome: &Outcome) -> Value {
    json!({
        "outcome": outcome.to_string(),
        "exit_code": outcome.exit_code,
        "signal": outcome.signal_name(),
        "duration_ms": outcome.duration_ms,
        "tried_network": outcome.tried_network.then_some(true),
    })
}
