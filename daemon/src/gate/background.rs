//! Starts a cleared plan as a job, which outlives the turn.

use std::time::Duration;

use anyhow::Result;
use devhelp_base::event::{Event, Stream};
use devhelp_base::outcome::Outcome;
use devhelp_proto::text::command_line;
use devhelp_sandbox::process::{OutputSink, Supervisor};
use devhelp_sandbox::spec::Sandbox;
use serde_json::json;

use super::consent::Clearance;
use super::execute::{outcome_entry, prepare};
use super::plan::Plan;
use super::record::Record;
use super::terminal::{self, Suspicion};
use super::{Verdict, in_place, withheld};
use crate::gate::refresh::{Refresher, Refreshing};
use crate::jobs::JobOutput;

/// Long enough to see a command that fails at once, such as a server whose port is taken.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const FIRST_OUTPUT: u64 = 4 << 10;

pub async fn start(record: &Record<'_>, plan: &Plan, clearance: &Clearance, sandbox: &Sandbox) -> Result<Verdict> {
    let (work, daemon) = (record.work, record.work.daemon.clone());
    if !daemon.jobs.has_room() {
        return Ok(Verdict::Refused(
            "too many jobs are running. Stop some with `devhelp jobs stop`".to_owned(),
        ));
    }
    let (mut launch, cell, confinement) = prepare(record, plan, clearance, sandbox).await?;
    let guard = in_place::before_run(work, plan, clearance, &mut launch, cell.as_ref()).await?;
    let suspicion = Suspicion::of(plan, clearance.power.network);
    launch.watches_input = suspicion != Suspicion::None;
    let announcement = plan.announcement(record, &confinement);
    let command = command_line(&announcement.argv);
    work.emit(Event::Running(announcement)).await?;
    let supervisor = Supervisor::start(launch.isolation())?;
    let job = daemon.jobs.add(
        &record.id,
        work.workspace().key(),
        command.clone(),
        daemon.shutdown.child_token(),
    );

    let (masker, timeout, running) = (work.setting.masker().clone(), plan.timeout, job.clone());
    let trail = [
        json!({"dispatch": job.id}),
        masker.mask_json(record.label.clone()),
        work.origin(),
    ];
    let mut refresher = Refresher::new(work, Vec::new());
    let run = withheld::Run::of(plan);
    work.daemon.tasks.spawn(async move {
        let mut output = JobOutput::new(running.clone(), &masker);
        let ended = supervisor
            .run(
                &launch,
                timeout,
                &running.cancel,
                &mut Refreshing(&mut refresher, &mut output),
            )
            .await;
        let mut outcome = ended.unwrap_or_else(|error| Outcome {
            fault: Some(format!("{error:#}")),
            ..Outcome::default()
        });
        drop(guard);
        if suspicion.is_confirmed(&outcome, &running.last_output(FIRST_OUTPUT)) {
            terminal::mark_as_failed(&mut outcome);
        }
        if !outcome.passed()
            && !outcome.cancelled
            && let Some(note) = run.what_it_missed(&launch, &running.last_output(FIRST_OUTPUT), true)
        {
            let _ = output
                .write(Stream::Stderr, format!("\n[devhelp: {note}]\n").as_bytes())
                .await;
        }
        drop(cell);
        let said = masker.mask(&outcome.to_string());
        let entry = trail.into_iter().chain([masker.mask_json(outcome_entry(&outcome))]);
        if let Err(error) = daemon
            .audit
            .record("finished", entry)
            .and_then(|()| daemon.store.finish_dispatch(&running.id, &format!("The job {said}.")))
        {
            tracing::warn!(job = running.id, "{error:#}");
        }
        let succeeded = outcome.passed();
        output.finish(
            if succeeded || !outcome.cancelled {
                said
            } else {
                "was stopped".to_owned()
            },
            succeeded,
        );
    });

    let _ = tokio::time::timeout(FIRST_LOOK, job.ended()).await;
    if work.cancel.is_cancelled() {
        job.stop().await;
    }
    let output = job.last_output(FIRST_OUTPUT);
    work.emit(Event::Job {
        id: job.id.clone(),
        output: output.clone(),
    })
    .await?;
    Ok(Verdict::Job {
        id: job.id.clone(),
        command,
        confinement,
        output,
        ended: job.outcome(),
        has_failed: job.has_failed(),
    })
}
