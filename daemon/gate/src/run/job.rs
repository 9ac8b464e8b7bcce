//! Starts an approved plan as a job, which outlives the turn.

use std::sync::Arc;
use std::time::Duration;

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
use crate::context::TurnContext;
use crate::env::RequestEnv;
use crate::failure::Watch;
use crate::gate::Gate;
use crate::jobs::{Job, JobOrigin, JobOutput, RECENT_OUTPUT_BYTES};
use crate::plan::Plan;
use crate::record::Record;
use crate::refresh::MaskRefresher;
use crate::result::DispatchResult;

/// Long enough to see a command that fails at once, such as a server whose port is taken.
const STARTUP_WAIT: Duration = Duration::from_millis(500);
/// How long a command that is known to be a server gets to open its port.
const SERVER_STARTUP_WAIT: Duration = Duration::from_secs(15);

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
        JobOrigin {
            session: ctx.session().map(str::to_owned),
            dir: plan.command.dir.clone(),
            fingerprint: plan.fingerprint.clone(),
        },
        gate.shutdown.child_token(),
    );
    let running = RunningJob {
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
    // Only a known server is waited for, since many jobs never open a port.
    let is_server = last_address.is_some() || plan.is_known_server();
    let patience = if is_server { SERVER_STARTUP_WAIT } else { Duration::ZERO };
    let address = ctx
        .cancel
        .run_until_cancelled(job.wait_until_listening(patience, last_address))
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
        // The result tells of a failure so far.
        has_failed: job.take_failure(),
    })
}

/// The result for a request to start a job that runs already, if `plan` is one.
pub fn running_twin(record: &Record, plan: &Plan) -> Option<DispatchResult> {
    let ctx = record.ctx;
    let command = plan.masked_command_line(record);
    let is_twin = |job: &Arc<Job>| {
        let is_same =
            job.command == command && job.origin.dir == plan.command.dir && job.origin.fingerprint == plan.fingerprint;
        is_same && job.is_running() && job.workspace == ctx.workspace().key()
    };
    let job = ctx.gate.jobs().all().into_iter().find(is_twin)?;
    let listens = job.address(None).map(|address| format!(", and listens on {address}"));
    let id = &job.id;
    Some(DispatchResult::AlreadyRunning(format!(
        "`{command}` already runs as job {id}{}. `devhelp jobs stop {id}` stops it.",
        listens.unwrap_or_default()
    )))
}

/// Tells the user of each job of this session that has failed since the last call. Returns the same for the model.
pub async fn tell_of_failed_jobs(ctx: &TurnContext) -> Result<String> {
    let mut for_model = String::new();
    for job in ctx.gate.jobs().all() {
        if job.origin.session.is_some() && job.origin.session.as_deref() == ctx.session() && job.take_failure() {
            let (id, command, outcome) = (&job.id, &job.command, job.outcome().unwrap_or_default());
            ctx.notice(format!(
                "Job {id}, `{command}`, {outcome}. `devhelp jobs logs {id}` shows why."
            ))
            .await?;
            append_note(
                &mut for_model,
                &format!("Job {id}, `{command}`, {outcome}. The `job` tool reads its output."),
            );
        }
    }
    Ok(for_model)
}

/// What a job needs after the turn that started it has gone.
struct RunningJob {
    gate: Arc<Gate>,
    env: RequestEnv,
    job: Arc<Job>,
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
            ports: self.job.ports.clone(),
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
