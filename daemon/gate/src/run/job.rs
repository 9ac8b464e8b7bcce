//! Starts an approved plan as a job, which outlives the turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::audit::{AuditEvent, Origin, join};
use devhelp_base::event::{Event, Stream};
use devhelp_base::outcome::Outcome;
use devhelp_base::threads::spawn_on_own_thread;
use devhelp_sandbox::Sandbox;
use devhelp_sandbox::process::{OutputSink, ProcessTree};
use serde_json::Value;
use tracing::{Instrument, warn};

use super::address::{Address, PortWatcher};
use super::start::{Ready, get_ready};
use super::terminal::{self, Suspicion};
use super::withheld::Diagnosis;
use super::{append_note, audit_details};
use crate::approval::Approval;
use crate::env::RequestEnv;
use crate::failure::Watch;
use crate::gate::Gate;
use crate::jobs::{Job, JobOutput};
use crate::plan::Plan;
use crate::record::Record;
use crate::refresh::MaskRefresher;
use crate::result::DispatchResult;

/// Long enough to see a command that fails at once, such as a server whose port is taken.
const STARTUP_WAIT: Duration = Duration::from_millis(500);
/// How long a command that is known to be a server gets to open its port.
const SERVER_STARTUP_WAIT: Duration = Duration::from_secs(15);
const PORT_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much of a job's output is shown at its start, and searched for the cause of a failure.
const RECENT_OUTPUT_BYTES: u64 = 4 << 10;

/// `last_address` is where the command listened when it ran in the foreground.
pub async fn start_job(
    record: &Record<'_>,
    plan: &Plan,
    approval: &Approval,
    sandbox: &Sandbox,
    last_address: Option<Address>,
) -> Result<DispatchResult> {
    let ctx = record.ctx;
    let gate = &ctx.gate;
    if !gate.jobs().can_start_another() {
        return Ok(DispatchResult::Refused(
            "too many jobs are running. Stop some with `devhelp jobs stop`".to_owned(),
        ));
    }
    let mut ready = get_ready(record, plan, approval, sandbox).await?;
    let suspicion = Suspicion::of(plan, approval.permissions.network);
    ready.launch.watches_input = suspicion.watches_input();
    let confinement = ready.confinement;
    ctx.emit(Event::Running(ready.announcement(record, plan))).await?;

    let command = plan.masked_command_line(record);
    let job = gate.jobs().add(
        &record.id,
        ctx.workspace().key(),
        command.clone(),
        gate.shutdown.child_token(),
    );
    let ports = PortWatcher::default();
    let running = RunningJob {
        ports: ports.clone(),
        gate: gate.clone(),
        env: ctx.env.clone(),
        job: job.clone(),
        timeout: plan.timeout,
        suspicion,
        diagnosis: Diagnosis::of(plan),
        watch: Watch::new(record, plan, confinement),
        audit_fields: record.audit_fields(),
        origin: ctx.origin(),
    };
    spawn_on_own_thread(&gate.tasks, running.run(ready).in_current_span());

    let _ = tokio::time::timeout(STARTUP_WAIT, job.ended()).await;
    let address = ctx
        .cancel
        .run_until_cancelled(address_of(&job, &ports, last_address))
        .await
        .flatten();
    if ctx.cancel.is_cancelled() {
        job.stop().await;
    }
    let output = job.last_output(RECENT_OUTPUT_BYTES);
    ctx.emit(Event::Job {
        id: job.id.clone(),
        output: output.clone(),
    })
    .await?;
    Ok(DispatchResult::Job {
        id: job.id.clone(),
        command,
        confinement,
        output,
        address: address.as_ref().map(Address::to_string),
        ended: job.outcome(),
        has_failed: job.has_failed(),
    })
}

/// Where the job listens. Only a known server is waited for, since many jobs never open a port.
async fn address_of(job: &Job, ports: &PortWatcher, last_address: Option<Address>) -> Option<Address> {
    let deadline = Instant::now() + SERVER_STARTUP_WAIT;
    while job.outcome().is_none() {
        let printed = Address::printed_in(job.last_output(RECENT_OUTPUT_BYTES).as_bytes());
        let address = ports.open_address(printed.into_iter().chain(last_address.clone()));
        if address.is_some() || last_address.is_none() || Instant::now() > deadline {
            return address;
        }
        tokio::time::sleep(PORT_POLL_INTERVAL).await;
    }
    None
}

/// What a job needs after the turn that started it has gone.
struct RunningJob {
    gate: Arc<Gate>,
    env: RequestEnv,
    job: Arc<Job>,
    ports: PortWatcher,
    timeout: Option<Duration>,
    suspicion: Suspicion,
    diagnosis: Diagnosis,
    watch: Watch,
    audit_fields: Value,
    origin: Origin,
}

impl RunningJob {
    async fn run(self, ready: Ready) {
        let Ready {
            mut copy,
            launch,
            guard,
            ..
        } = ready;
        let mut output = RefreshedOutput {
            refresher: MaskRefresher::new(&self.env, Vec::new()),
            ports: self.ports.clone(),
            log: JobOutput::new(self.job.clone(), self.env.masker()),
        };
        let mut outcome = match copy.run(&launch, self.timeout, &self.job.cancel, &mut output).await {
            Ok(outcome) => outcome,
            Err(error) => Outcome {
                fault: Some(format!("{error:#}")),
                ..Outcome::default()
            },
        };
        drop(guard);

        let recent_output = self.job.last_output(RECENT_OUTPUT_BYTES);
        if self.suspicion.is_confirmed(&outcome, &recent_output) {
            terminal::mark_as_failed(&mut outcome);
        }
        let has_failed = !outcome.passed() && !outcome.cancelled;
        if has_failed && let Some(missed) = self.diagnosis.describe_missed_secrets(&launch, &recent_output, true) {
            let mut note = String::new();
            append_note(&mut note, &missed);
            let _ = output.log.write(Stream::Stderr, note.as_bytes()).await;
        }
        drop(copy);

        if let Err(error) = self.close_record(&outcome) {
            warn!(job = self.job.id, "{error:#}");
        }
        self.watch.end(&self.env, &outcome, &recent_output, None);
        let summary = if outcome.cancelled {
            "was stopped".to_owned()
        } else {
            self.env.masker().mask(&outcome.to_string())
        };
        output.log.finish(summary, outcome.passed());
    }

    fn close_record(&self, outcome: &Outcome) -> Result<()> {
        let details = join([self.audit_fields.clone(), audit_details(outcome)]);
        self.gate
            .audit
            .record(AuditEvent::Finished, &self.origin, self.env.masked(details))?;
        self.gate
            .ledger
            .finish_dispatch(&self.job.id, &self.env.masked(format!("The job {outcome}.")))
    }
}

/// A job's log, whose masker learns of new secrets before each write.
struct RefreshedOutput {
    refresher: MaskRefresher,
    ports: PortWatcher,
    log: JobOutput,
}

#[async_trait]
impl OutputSink for RefreshedOutput {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.refresher.refresh().await?;
        self.log.write(stream, bytes).await
    }

    fn started(&mut self, processes: ProcessTree) {
        self.ports.watch(processes);
    }
}
