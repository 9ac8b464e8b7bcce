//! Starts an approved plan as a job, which outlives the turn.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::audit::{AuditEvent, Origin, join};
use devhelp_base::event::{Event, Stream};
use devhelp_base::outcome::Outcome;
use devhelp_base::threads::spawn_on_own_thread;
use devhelp_sandbox::gateway::PortGate;
use devhelp_sandbox::process::{OutputSink, ProcessTree};
use devhelp_sandbox::{Permissions, Sandbox};
use devhelp_workspace::changes::{Guard, listed};
use serde_json::Value;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::address::{Address, PortWatcher};
use super::audit_details;
use super::job_ports::{self, JobPorts};
use super::mirror::JobMirror;
use super::offer::FailedRun;
use super::start::{Ready, get_ready};
use super::terminal::{self, Suspicion};
use super::withheld::Diagnosis;
use crate::approval::Approval;
use crate::env::RequestEnv;
use crate::failure::Watch;
use crate::gate::Gate;
use crate::jobs::{Job, JobOrigin, JobOutput, RECENT_OUTPUT_BYTES};
use crate::plan::Plan;
use crate::record::Record;
use crate::refresh::MaskRefresher;
use crate::request::Request;
use crate::result::DispatchResult;

/// Long enough to see a command that fails at once, such as a server whose port is taken.
const STARTUP_WAIT: Duration = Duration::from_millis(500);
/// How long a command that is known to be a server gets to open its port.
const SERVER_STARTUP_WAIT: Duration = Duration::from_secs(15);
/// Some servers open their port first, and only then write the files that they need.
const SERVER_SETTLING_WAIT: Duration = Duration::from_millis(1500);

/// The files that a job works on.
#[derive(Clone, PartialEq, Eq)]
pub enum JobFiles {
    /// It may write build output, and `writes`.
    Real { writes: Vec<PathBuf> },
    /// A copy that follows the real files, for a server that cannot start without writing among them.
    Copy,
    /// A copy that follows the turn's draft.
    Draft,
}

impl JobFiles {
    /// A sentence on what becomes of the job's writes, unless it has none but build output.
    pub fn describe(&self) -> Option<String> {
        let sentence = match self {
            Self::Draft => {
                "It follows a model's draft in a copy, with no secrets, and what it writes is not kept.".to_owned()
            }
            Self::Copy => "It follows your files in a copy, so what it writes is not kept.".to_owned(),
            Self::Real { writes } if writes.is_empty() => return None,
            Self::Real { writes } => {
                let names: Vec<String> = writes
                    .iter()
                    .map(|path| path.file_name().unwrap_or_default().display().to_string())
                    .collect();
                format!("It may also write {}.", listed(&names))
            }
        };
        Some(sentence)
    }
}

#[derive(Clone)]
pub struct JobStart {
    pub files: JobFiles,
    pub ports: JobPorts,
    pub request: Request,
    /// Where the command listened when it last ran.
    pub last_address: Option<Address>,
    /// The job whose place this one takes.
    pub replaces: Option<Arc<Job>>,
}

pub async fn start_job(
    record: &Record<'_>,
    plan: &Plan,
    approval: &Approval,
    sandbox: &Sandbox,
    start: JobStart,
) -> Result<DispatchResult> {
    let ctx = record.ctx;
    let gate = &ctx.gate;
    if !gate.jobs().can_start_another() {
        return Ok(DispatchResult::Refused(
            "too many jobs are running. Stop some with `devhelp jobs stop`".to_owned(),
        ));
    }
    let JobStart {
        files,
        ports,
        request,
        last_address,
        replaces,
    } = start;
    let is_on_copy = !matches!(files, JobFiles::Real { .. });
    // A database that the old job has open could not be saved. A copy takes time, though, and may be too large.
    if let Some(old) = replaces.as_ref().filter(|_| !is_on_copy || sandbox.engine().is_some()) {
        old.stop().await;
    }
    let Some(mut ready) = get_ready(record, plan, approval, sandbox, Some(&files)).await? else {
        return Ok(DispatchResult::Cancelled);
    };
    let mut mirror = None;
    if is_on_copy {
        let draft = sandbox.draft().map(|draft| &draft.files);
        match JobMirror::attach(&mut ready, &ctx.env, &plan.index, draft).await {
            Ok(attached) => mirror = Some(Arc::new(attached)),
            Err(error) => {
                return Ok(DispatchResult::Refused(format!(
                    "the workspace cannot be copied for this job ({error:#}). `--escalate write` runs it on the real files"
                )));
            }
        }
    }
    if let Some(old) = &replaces {
        old.stop().await;
    }
    let has_writes = matches!(&files, JobFiles::Real { writes } if !writes.is_empty());
    let suspicion = Suspicion::of(plan, approval.permissions.network);
    ready.launch.watches_input = suspicion.watches_input();
    let port_gate = PortGate::attach(&mut ready.launch)?;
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
            request: request.independent_of_dir(plan),
            needs: plan.needs.clone(),
            is_harmless: approval.permissions == Permissions::default()
                && !approval.holds_secrets(plan)
                && !has_writes
                && ports.allowed.is_empty(),
            is_models: ctx.actor.is_llm(),
            runs_unseen_code: files == JobFiles::Draft
                || plan.is_model_authored(&ctx.actor)
                || ctx.has_unseen_changes()?,
            holds_secrets: approval.holds_secrets(plan),
            stands_in: replaces.is_some_and(|old| !old.follows_draft() || old.origin.stands_in),
            ports,
            files: files.clone(),
            engine: sandbox.engine().cloned(),
            mirror: mirror.as_ref().map(Arc::downgrade),
        },
        gate.shutdown.child_token(),
    );
    let running = RunningJob {
        gate: gate.clone(),
        env: ctx.env.clone(),
        job: job.clone(),
        mirror,
        timeout: plan.timeout,
        suspicion,
        diagnosis: Diagnosis::of(ctx, plan),
        watch: Watch::new(record, plan, confinement),
        audit_fields: record.audit_fields(),
        origin: ctx.origin(),
    };
    if let Some(port_gate) = port_gate {
        tokio::spawn(job_ports::answer_all(port_gate, job.clone(), gate.clone()));
    }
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
    if is_server && !is_on_copy && !approval.permissions.writes_in_place() {
        let settled = tokio::time::timeout(SERVER_SETTLING_WAIT, job.ended());
        ctx.cancel.run_until_cancelled(settled).await;
    }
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
        files,
        output,
        address: address.as_ref().map(Address::to_string),
        ended: job.outcome(),
        // The result tells of a failure so far.
        has_failed: job.take_failure(),
    })
}

/// What a job needs after the turn that started it has gone.
struct RunningJob {
    gate: Arc<Gate>,
    env: RequestEnv,
    job: Arc<Job>,
    mirror: Option<Arc<JobMirror>>,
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
            data_guard,
            live_copy,
            ..
        } = ready;
        let mut output = RefreshedOutput {
            refresher: MaskRefresher::new(&self.env, Vec::new()).following(live_copy),
            ports: self.job.ports.clone(),
            log: JobOutput::new(self.job.clone(), self.env.masker()),
        };
        // A large copy takes a while to compare, and the job's output must not wait for that.
        let updating = self
            .mirror
            .clone()
            .map(|mirror| AbortOnDropHandle::new(tokio::spawn(async move { mirror.keep_up_to_date().await })));
        let ran = copy.run(&launch, self.timeout, &self.job.cancel, &mut output).await;
        drop(updating);
        let mut outcome = match ran {
            Ok(outcome) => outcome,
            Err(error) => Outcome {
                fault: Some(format!("{error:#}")),
                ..Outcome::default()
            },
        };
        block_in_place(|| guard.into_iter().chain(data_guard).for_each(Guard::close));

        let recent_output = self.job.last_output(RECENT_OUTPUT_BYTES);
        if self.suspicion.is_confirmed(&outcome, &recent_output) {
            terminal::mark_as_failed(&mut outcome);
        }
        let has_failed = !outcome.passed() && !outcome.cancelled;
        if has_failed && let Some(missed) = self.diagnosis.describe_missed_secrets(&launch, &recent_output, true) {
            self.job.add_note(&missed);
        }
        if has_failed && let Some(spec) = launch.spec.as_ref().filter(|spec| spec.is_on_real_files()) {
            let failed = FailedRun {
                outcome: &outcome,
                output: &recent_output,
                spec,
                dir: &launch.dir,
                root: &self.env.workspace().root,
            };
            self.job
                .lacked_stand_in
                .store(failed.was_refused_dotenv(), Ordering::Relaxed);
            if failed.was_refused_write() {
                self.job.was_refused_write.store(true, Ordering::Relaxed);
                self.job
                    .add_note("A job can write only build output, its database and its task's `writes`.");
            }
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
