//! Background commands, with their logs. They end with the daemon, so they are kept in memory only.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::process::OutputSink;
use devhelp_workspace::secrets::{Masker, StreamMask};
use futures_util::Stream;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const LOG_BYTES: usize = 1 << 20;
const MOST_RUNNING: usize = 32;
const MOST_ENDED: usize = 16;

#[derive(Default)]
pub struct Jobs(Mutex<IndexMap<String, Arc<Job>>>);

pub struct Job {
    pub id: String,
    pub workspace: String,
    pub command: String,
    pub started: String,
    pub cancel: CancellationToken,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    /// The end of the output, masked.
    tail: VecDeque<u8>,
    total: u64,
    /// Completes "The command …", once it has ended.
    outcome: Option<String>,
    has_failed: bool,
}

impl Jobs {
    pub fn has_room(&self) -> bool {
        self.0.lock().values().filter(|job| job.outcome().is_none()).count() < MOST_RUNNING
    }

    pub fn add(&self, id: &str, workspace: String, command: String, cancel: CancellationToken) -> Arc<Job> {
        let job = Arc::new(Job {
            id: id.to_owned(),
            workspace,
            command,
            started: devhelp_base::time::now(),
            cancel,
            log: watch::Sender::default(),
        });
        let mut jobs = self.0.lock();
        let mut too_many = jobs
            .values()
            .filter(|job| job.outcome().is_some())
            .count()
            .saturating_sub(MOST_ENDED);
        jobs.retain(|_, job| {
            let is_dropped = too_many > 0 && job.outcome().is_some();
            too_many -= usize::from(is_dropped);
            !is_dropped
        });
        jobs.insert(job.id.clone(), job.clone());
        job
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().values().cloned().collect()
    }

    /// With no id, the latest that still runs, or else the latest. With a workspace, only its jobs count.
    pub fn find(&self, id: Option<&str>, workspace: Option<&str>) -> Result<Arc<Job>, BadInput> {
        let is_meant = |job: &Arc<Job>| {
            id.is_none_or(|id| job.id == id) && workspace.is_none_or(|workspace| job.workspace == workspace)
        };
        let meant: Vec<Arc<Job>> = self.all().into_iter().filter(is_meant).collect();
        let running = meant.iter().rfind(|job| job.outcome().is_none());
        match (running.or(meant.last()), id) {
            (Some(job), _) => Ok(job.clone()),
            (None, Some(id)) => {
                bad_input!("there is no job `{id}`. Jobs end with the daemon; `devhelp jobs` lists them")
            }
            (None, None) => bad_input!("there is no job in this repository"),
        }
    }
}

impl Job {
    pub fn outcome(&self) -> Option<String> {
        self.log.borrow().outcome.clone()
    }

    /// One that was stopped has not.
    pub fn has_failed(&self) -> bool {
        self.log.borrow().has_failed
    }

    pub async fn ended(&self) {
        let _ = self.log.subscribe().wait_for(|log| log.outcome.is_some()).await;
    }

    /// Returns once its processes are gone.
    pub async fn stop(&self) {
        self.cancel.cancel();
        self.ended().await;
    }

    pub fn last_output(&self, bytes: u64) -> String {
        let log = self.log.borrow();
        String::from_utf8_lossy(&log.since(log.total.saturating_sub(bytes))).into_owned()
    }

    /// The log as it is, and with `follows` whatever is added until the job ends.
    pub fn read(&self, follows: bool) -> impl Stream<Item = Vec<u8>> + use<> {
        futures_util::stream::unfold((self.log.subscribe(), 0), move |(mut log, sent)| async move {
            let is_due = |log: &Log| log.total > sent || log.outcome.is_some() || !follows;
            let (bytes, total) = log
                .wait_for(is_due)
                .await
                .map(|log| (log.since(sent), log.total))
                .ok()?;
            (!bytes.is_empty() && (follows || sent == 0)).then_some((bytes, (log, total)))
        })
    }
}

impl Log {
    fn since(&self, offset: u64) -> Vec<u8> {
        let missed = (self.total - offset).saturating_sub(self.tail.len() as u64);
        let gap = if missed > 0 {
            format!("[… {missed} bytes of output left out …]\n")
        } else {
            String::new()
        };
        gap.bytes()
            .chain(
                self.tail
                    .range(self.tail.len() - (self.total - offset - missed) as usize..)
                    .copied(),
            )
            .collect()
    }
}

pub struct JobOutput {
    job: Arc<Job>,
    masks: [StreamMask; 2],
}

impl JobOutput {
    pub fn new(job: Arc<Job>, masker: &Masker) -> Self {
        Self {
            job,
            masks: [(); 2].map(|()| StreamMask::new(masker)),
        }
    }

    pub fn finish(mut self, outcome: String, succeeded: bool) {
        let held = self.masks.each_mut().map(StreamMask::finish).concat();
        self.append(&held);
        self.job.log.send_modify(|log| {
            log.outcome = Some(outcome);
            log.has_failed = !succeeded && !self.job.cancel.is_cancelled();
        });
    }

    fn append(&self, bytes: &[u8]) {
        self.job.log.send_modify(|log| {
            log.total += bytes.len() as u64;
            log.tail.extend(bytes);
            log.tail.drain(..log.tail.len().saturating_sub(LOG_BYTES));
        });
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
