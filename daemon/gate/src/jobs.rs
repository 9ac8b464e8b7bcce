//! Background commands, with their logs. Jobs end with the daemon, so they are kept in memory only.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use devhelp_base::config::engines::Engine;
use devhelp_base::event;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::process::OutputSink;
use devhelp_workspace::secrets::{Masker, StreamMask};
use futures_util::{Stream, stream};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::context::TurnContext;
use crate::plan::Plan;
use crate::request::{Request, TaskCall};
use crate::run::{Address, JobFiles, JobMirror, JobPorts, PortWatcher, append_note};

/// How much of a job's output is shown at its start, and searched for an address or the cause of a failure.
pub(crate) const RECENT_OUTPUT_BYTES: u64 = 4 << 10;
const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_RUNNING_JOBS: usize = 32;
const MAX_ENDED_JOBS: usize = 16;

/// The daemon's jobs by id, oldest first.
#[derive(Default)]
pub struct Jobs(Mutex<IndexMap<String, Arc<Job>>>);

pub struct Job {
    pub id: String,
    pub workspace: String,
    pub command: String,
    pub started: String,
    pub cancel: CancellationToken,
    pub(crate) origin: JobOrigin,
    pub(crate) ports: PortWatcher,
    /// It failed, since it could not write a file of the workspace.
    pub(crate) was_refused_write: AtomicBool,
    /// It failed on a hidden `.env` file, for which a copy has a stand-in.
    pub(crate) lacked_stand_in: AtomicBool,
    /// The local ports of other programs that it tried to connect to.
    pub(crate) refused_ports: Mutex<BTreeSet<u16>>,
    log: watch::Sender<Log>,
    /// Whether the job's session has been told that it failed.
    is_failure_told: AtomicBool,
    was_moved: AtomicBool,
}

/// Who started a job, and with what.
pub(crate) struct JobOrigin {
    /// A direct run has none.
    pub session: Option<String>,
    pub dir: PathBuf,
    /// The fingerprint of the job's plan.
    pub fingerprint: String,
    pub request: Request,
    /// The tasks that passed before it started.
    pub needs: Vec<TaskCall>,
    /// It has no secret, no network and no data of the user's to change.
    pub is_harmless: bool,
    pub is_models: bool,
    /// It may run code of a model's that nobody has approved.
    pub runs_unseen_code: bool,
    pub holds_secrets: bool,
    /// It took the place of a server on the real files, which should come back when the draft is gone.
    pub stands_in: bool,
    pub files: JobFiles,
    pub ports: JobPorts,
    /// Its copy of the workspace, if it has one. The copy goes when the job ends.
    pub mirror: Option<Weak<JobMirror>>,
    /// The engine that it runs on.
    pub engine: Option<Engine>,
}

#[derive(Default)]
struct Log {
    /// The end of the output, masked.
    tail: VecDeque<u8>,
    /// The length of all the output, including what has been dropped from `tail`.
    total_bytes: u64,
    outcome: Option<String>,
    has_failed: bool,
}

impl Jobs {
    /// Whether another job may start.
    pub fn can_start_another(&self) -> bool {
        let running_count = self.0.lock().values().filter(|job| job.is_running()).count();
        running_count < MAX_RUNNING_JOBS
    }

    pub(crate) fn add(
        &self,
        id: &str,
        workspace: String,
        command: String,
        origin: JobOrigin,
        cancel: CancellationToken,
    ) -> Arc<Job> {
        let job = Arc::new(Job {
            id: id.to_owned(),
            workspace,
            command,
            started: devhelp_base::time::now(),
            cancel,
            origin,
            ports: PortWatcher::default(),
            log: watch::Sender::default(),
            is_failure_told: AtomicBool::new(false),
            was_moved: AtomicBool::new(false),
            refused_ports: Mutex::default(),
            was_refused_write: AtomicBool::new(false),
            lacked_stand_in: AtomicBool::new(false),
        });
        let mut jobs = self.0.lock();
        remove_oldest_ended(&mut jobs);
        jobs.insert(job.id.clone(), job.clone());
        job
    }

    /// Returns every job, oldest first.
    pub fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().values().cloned().collect()
    }

    /// Finds a job, in `workspace` if one is given. Without an `id`, the result is the latest job that is still
    /// running, or else the latest job.
    pub fn find(&self, id: Option<&str>, workspace: Option<&str>) -> Result<Arc<Job>, BadInput> {
        let mut candidates = self.all();
        if let Some(id) = id {
            candidates.retain(|job| job.id == id);
        }
        if let Some(workspace) = workspace {
            candidates.retain(|job| job.workspace == workspace);
        }

        let latest_running = candidates.iter().rfind(|job| job.is_running());
        if let Some(job) = latest_running.or(candidates.last()) {
            return Ok(job.clone());
        }
        match id {
            Some(id) => bad_input!("there is no job `{id}`. Jobs end with the daemon; `devhelp jobs` lists them"),
            None => bad_input!("there is no job in this repository"),
        }
    }
}

fn remove_oldest_ended(jobs: &mut IndexMap<String, Arc<Job>>) {
    let ended_ids: Vec<String> = jobs
        .values()
        .filter(|job| !job.is_running())
        .map(|job| job.id.clone())
        .collect();
    let excess = ended_ids.len().saturating_sub(MAX_ENDED_JOBS);
    for id in &ended_ids[..excess] {
        jobs.shift_remove(id);
    }
}

impl Job {
    /// Once the job has ended, returns the words that complete "The command …".
    pub fn outcome(&self) -> Option<String> {
        self.log.borrow().outcome.clone()
    }

    /// A job that was stopped has not failed.
    pub fn has_failed(&self) -> bool {
        self.log.borrow().has_failed
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.log.borrow().has_ended()
    }

    pub(crate) fn listens_on(&self, port: u16) -> bool {
        self.is_running() && self.ports.listens_on(port)
    }

    /// Where the job listens now. `expected` is where it may be, beside any address that it has printed.
    pub(crate) fn address(&self, expected: Option<Address>) -> Option<Address> {
        let printed = Address::printed_in(self.last_output(RECENT_OUTPUT_BYTES).as_bytes());
        self.ports.open_address(printed.into_iter().chain(expected))
    }

    /// The engine that it runs on.
    pub fn engine(&self) -> Option<&Engine> {
        self.origin.engine.as_ref()
    }

    /// Whether it runs where the commands of `ctx` do.
    pub fn shares_engine_with(&self, ctx: &TurnContext) -> bool {
        self.engine().map(|engine| &engine.name) == ctx.engine().map(|engine| &engine.name)
    }

    /// Where this machine reaches a job on an engine.
    pub fn forwarded_address(&self) -> Option<String> {
        self.engine()?;
        self.address(None).map(|address| address.to_string())
    }

    /// Waits until the job listens, and returns where. `None` if it ends or `timeout` passes first.
    pub async fn wait_for_address(&self, timeout: Duration) -> Option<String> {
        self.wait_until_listening(timeout, None)
            .await
            .map(|address| address.to_string())
    }

    pub(crate) async fn wait_until_listening(&self, timeout: Duration, expected: Option<Address>) -> Option<Address> {
        const POLL_INTERVAL: Duration = Duration::from_millis(100);
        let deadline = Instant::now() + timeout;
        while self.is_running() {
            let address = self.address(expected.clone());
            // A server that cannot reach its database may wait for ever.
            if address.is_some() || Instant::now() >= deadline || self.wants_port() {
                return address;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        None
    }

    /// Whether the job has failed. This is true for only one call, so that its session is told once.
    pub(crate) fn take_failure(&self) -> bool {
        self.has_failed() && !self.is_failure_told.swap(true, Ordering::Relaxed)
    }

    /// Whether a command may connect to this job unasked.
    ///
    /// A model must not use the access that someone else's job was given, or be sent a secret through a job of its own.
    pub(crate) fn may_be_reached_by(&self, is_models: bool, session: Option<&str>, holds_secrets: bool) -> bool {
        let origin = &self.origin;
        let is_same_session = session.is_some() && origin.session.as_deref() == session;
        (!is_models || origin.is_harmless || is_same_session) && !(holds_secrets && origin.runs_unseen_code)
    }

    /// A command that is no task has no definition that could change.
    pub(crate) fn runs_definition_of(&self, plan: &Plan) -> bool {
        plan.task.is_none() || self.origin.fingerprint == plan.fingerprint
    }

    /// Whether it works on a copy of the workspace, so that what it writes is not kept.
    pub fn is_on_copy(&self) -> bool {
        !matches!(self.origin.files, JobFiles::Real { .. })
    }

    /// Whether it was refused a port that nobody has been asked about.
    pub(crate) fn wants_port(&self) -> bool {
        !self.refused_ports.lock().is_subset(&self.origin.ports.declined)
    }

    /// Adds a remark of devhelp's own to the log.
    pub(crate) fn add_note(&self, note: &str) {
        let mut text = String::new();
        append_note(&mut text, note);
        self.log.send_modify(|log| log.append(text.as_bytes()));
    }

    pub(crate) fn follows_draft(&self) -> bool {
        self.origin.files == JobFiles::Draft
    }

    /// This is true for only one call, so that a move to the draft or from it is tried once.
    pub(crate) fn take_move(&self) -> bool {
        !self.was_moved.swap(true, Ordering::Relaxed)
    }

    /// Waits until the job has ended.
    pub async fn ended(&self) {
        // The wait cannot fail, since `self` holds the sender.
        let _ = self.log.subscribe().wait_for(Log::has_ended).await;
    }

    /// Stops the job, and waits until its processes are gone.
    pub async fn stop(&self) {
        self.cancel.cancel();
        self.ended().await;
    }

    pub fn last_output(&self, max_bytes: u64) -> String {
        let log = self.log.borrow();
        let offset = log.total_bytes.saturating_sub(max_bytes);
        String::from_utf8_lossy(&log.read_from(offset)).into_owned()
    }

    /// Streams the log as it is. With `follow`, the stream goes on with new output until the job ends.
    pub fn read(&self, follow: bool) -> impl Stream<Item = Vec<u8>> + use<> {
        let reader = LogReader {
            log: self.log.subscribe(),
            offset: 0,
            follow,
        };
        stream::unfold(reader, |mut reader| async move {
            let chunk = reader.next_chunk().await?;
            Some((chunk, reader))
        })
    }
}

impl Log {
    fn has_ended(&self) -> bool {
        self.outcome.is_some()
    }

    fn append(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len() as u64;
        self.tail.extend(bytes);
        let excess = self.tail.len().saturating_sub(MAX_LOG_BYTES);
        self.tail.drain(..excess);
    }

    /// Returns the output from `offset` on, with a marker in place of any part that has been dropped.
    fn read_from(&self, offset: u64) -> Vec<u8> {
        let tail_offset = self.total_bytes - self.tail.len() as u64;
        let mut bytes = Vec::new();
        if offset < tail_offset {
            let dropped_bytes = tail_offset - offset;
            bytes = format!("[… {dropped_bytes} bytes of output left out …]\n").into_bytes();
        }
        let start = offset.saturating_sub(tail_offset) as usize;
        bytes.extend(self.tail.range(start..));
        bytes
    }
}

struct LogReader {
    log: watch::Receiver<Log>,
    /// How much of the output has been read.
    offset: u64,
    follow: bool,
}

impl LogReader {
    async fn next_chunk(&mut self) -> Option<Vec<u8>> {
        let offset = self.offset;
        if self.follow {
            let has_news = |log: &Log| log.total_bytes > offset || log.has_ended();
            self.log.wait_for(has_news).await.ok()?;
        } else if offset > 0 {
            return None;
        }

        let log = self.log.borrow();
        if log.total_bytes == offset {
            return None;
        }
        self.offset = log.total_bytes;
        Some(log.read_from(offset))
    }
}

/// Masks a job's output, and writes it to the job's log.
pub struct JobOutput {
    job: Arc<Job>,
    /// One mask for stdout and one for stderr. A job has no terminal.
    masks: [StreamMask; 2],
}

impl JobOutput {
    pub fn new(job: Arc<Job>, masker: &Masker) -> Self {
        Self {
            job,
            masks: [StreamMask::new(masker), StreamMask::new(masker)],
        }
    }

    /// Writes the output that the masks still hold, and marks the job as ended.
    pub fn finish(mut self, outcome: String, succeeded: bool) {
        let held_back = self.masks.each_mut().map(StreamMask::finish).concat();
        self.append(&held_back);
        self.job.log.send_modify(|log| {
            log.outcome = Some(outcome);
            log.has_failed = !succeeded && !self.job.cancel.is_cancelled();
        });
    }

    fn append(&self, bytes: &[u8]) {
        self.job.log.send_modify(|log| log.append(bytes));
    }
}

#[async_trait::async_trait]
impl OutputSink for JobOutput {
    async fn write(&mut self, stream: event::Stream, bytes: &[u8]) -> Result<()> {
        let masked = self.masks[stream as usize].push(bytes);
        self.append(&masked);
        Ok(())
    }
}
