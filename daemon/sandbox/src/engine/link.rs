//! One open pipe to a remote supervisor, with the record of the copy there.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use devhelp_workspace::changes::transfer::{RemotePaths, Root, Source, View};
use devhelp_workspace::changes::twin::{Progress, Relocation};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::{Mutex as AsyncMutex, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::client::{Errors, Pipe, tidy};
use super::setup::setup;
use super::{Start, Started};
use crate::Permissions;
use crate::remote::channels::{Channel, Opener, blocking_reader, blocking_writer};
use crate::remote::protocol::{self, HEARTBEAT_INTERVAL, Place, Request, SILENCE_LIMIT};
use crate::spec::CommandProfile;

/// More connections to jobs' ports wait, since a link has room for only so many channels.
const MAX_CONNECTIONS: usize = 200;
/// Longer than the supervisor takes to end a tree that ignores `SIGTERM`.
const EXIT_TIMEOUT: Duration = Duration::from_secs(8);

pub struct Link {
    /// The place, for messages.
    pub place: String,
    /// The same with its cluster or machine, for a question.
    pub exact_place: String,
    /// Why commands cannot be confined there, if they cannot.
    pub why_unconfined: Option<String>,
    /// The names of the programs on the place's `PATH`, when the link was made.
    pub programs: BTreeSet<String>,
    /// Code that the user has not seen has run there, and may have left anything among its packages.
    pub has_unseen_code: AtomicBool,
    pub(crate) paths: RemotePaths,
    /// Whoever holds this has the copy, from a sync until a command's changes are back.
    pub(crate) files: Arc<AsyncMutex<Files>>,
    pub(super) connections: Semaphore,
    is_disposable: bool,
    opener: Opener,
    errors: Errors,
    users: Arc<Mutex<Users>>,
    /// Cancelled once the pipe is broken, or is to be closed.
    cut: CancellationToken,
    /// Cancelled once the container or the pod is gone too.
    ended: CancellationToken,
}

pub struct Files {
    /// One for each root. The first is the workspace's.
    pub sources: Vec<Source>,
}

/// What code that runs at a place can reach, without a yes of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Confined,
    Network,
    Everything,
}

struct Users {
    /// The requests that have reached the link, and have not ended.
    requests: usize,
    count: usize,
    /// One entry for each running job.
    jobs: Vec<Access>,
    last_used: Instant,
}

/// While this lives, a request may run another command on the link, so its pod does not make room for another.
pub struct Reached(pub Arc<Link>);

/// While this lives, the link is not closed for being idle.
pub struct InUse {
    pub link: Arc<Link>,
    job: Option<Access>,
}

impl Link {
    pub(super) async fn open(start: &Start<'_>, started: Started, id: String) -> Result<Arc<Self>> {
        let Pipe {
            input,
            output,
            process,
            errors,
        } = started.pipe;
        let (opener, driver) = Opener::over(tokio::io::join(output, input));
        let (cut, ended) = (CancellationToken::new(), CancellationToken::new());
        tokio::spawn({
            let (cut, ended) = (cut.clone(), ended.clone());
            async move {
                cut.run_until_cancelled(driver).await;
                cut.cancel();
                process.wait(EXIT_TIMEOUT).await;
                if let Some(cleanup) = started.cleanup {
                    cleanup.run().await;
                }
                ended.cancel();
            }
        });
        let cut_on_drop = cut.clone().drop_guard();

        let setup = setup(start, id, started.user, started.folder.clone());
        let roots = setup.roots.clone();
        let greeting = async {
            let mut channel = opener.open().await?;
            protocol::send(&mut channel, &Request::Open(Box::new(setup))).await?;
            io::Result::Ok((protocol::receive::<Place>(&mut channel).await?, channel))
        };
        let Ok(Ok((place, heartbeats))) = timeout(SILENCE_LIMIT, greeting).await else {
            cut.cancel();
            ended.cancelled().await;
            bail!("{}", errors.last().await);
        };
        // Text is searched for the prefix, so an empty one would match everywhere.
        if !place.prefix.is_absolute() || !place.prefix.ends_with("fs") {
            bail!("its supervisor named no folder");
        }

        let paths = RemotePaths {
            relocation: Relocation {
                prefix: place.prefix,
                roots: roots.clone(),
            },
            folder: started.folder,
        };
        let files = Files {
            sources: Root::all(&roots).map(|root| Source::at(root, paths.clone())).collect(),
        };
        let users = Arc::new(Mutex::new(Users {
            requests: 0,
            count: 0,
            jobs: Vec::new(),
            last_used: Instant::now(),
        }));
        let watching = watch(heartbeats, users.clone(), start.engine.idle_limit());
        tokio::spawn({
            let cut = cut.clone();
            async move {
                let _cut_on_return = cut_on_drop;
                cut.run_until_cancelled(watching).await
            }
        });
        Ok(Arc::new(Self {
            place: start.engine.to_string(),
            exact_place: match started.location {
                Some(location) => format!("{} ({location})", start.engine),
                None => start.engine.to_string(),
            },
            has_unseen_code: AtomicBool::new(false),
            why_unconfined: place.why_unconfined.as_deref().map(tidy),
            programs: place.programs,
            paths,
            files: Arc::new(AsyncMutex::new(files)),
            connections: Semaphore::new(MAX_CONNECTIONS),
            is_disposable: start.engine.is_disposable(),
            opener,
            errors,
            users,
            cut,
            ended,
        }))
    }

    pub fn is_open(&self) -> bool {
        !self.cut.is_cancelled()
    }

    /// Whether a command would have to wait for another.
    pub fn is_busy(&self) -> bool {
        let users = self.users.lock();
        users.count > users.jobs.len()
    }

    /// The least that any command gets there.
    pub fn least_access(&self) -> Access {
        match self.why_unconfined {
            None => Access::Confined,
            Some(_) if self.is_disposable => Access::Network,
            Some(_) => Access::Everything,
        }
    }

    /// The most that a running job has, if there is one. A job may run what a command leaves outside its copy.
    pub fn access_of_jobs(&self) -> Option<Access> {
        self.users.lock().jobs.iter().copied().max()
    }

    /// When it was last used, if it is open and no request or job has it.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let users = self.users.lock();
        (self.is_open() && users.count + users.requests == 0).then_some(users.last_used)
    }

    /// Ends the link with its container or pod, unless a command or a job is using it.
    pub async fn close_if_unused(&self) {
        if self.users.lock().count == 0 {
            self.close().await;
        }
    }

    pub(crate) async fn close(&self) {
        self.cut();
        self.ended.cancelled().await;
    }

    pub(crate) fn cut(&self) {
        self.cut.cancel();
    }

    /// Cuts the link, since the two sides' records may now differ. Returns the best reason for `error`.
    pub(crate) async fn give_up(&self, error: &io::Error) -> String {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof, WriteZero};
        self.cut();
        match error.kind() {
            BrokenPipe | ConnectionReset | UnexpectedEof | WriteZero => self.errors.last().await,
            _ => tidy(&error.to_string()),
        }
    }

    pub(crate) async fn request(&self, request: &Request) -> io::Result<Channel> {
        let mut channel = self.opener.open().await?;
        protocol::send(&mut channel, request).await?;
        Ok(channel)
    }

    /// Makes the copy there equal to `view`. This blocks.
    pub(crate) fn sync(&self, files: &mut Files, view: View, progress: &Progress, runtime: &Handle) -> io::Result<()> {
        let in_workspace = view
            .granted
            .iter()
            .filter_map(|path| path.strip_prefix(&view.index.root).ok());
        let granted = in_workspace.map(PathBuf::from).collect();
        let mut channel = runtime.block_on(self.request(&Request::Sync { granted }))?;

        let mut input = blocking_reader(&mut channel, runtime);
        for source in &mut files.sources {
            source.receive_listing(&mut input)?;
        }
        drop(input);
        let mut output = blocking_writer(&mut channel, runtime);
        for source in &mut files.sources {
            source.send(view, &mut output, progress)?;
        }
        output.flush()?;
        drop(output);
        blocking_reader(&mut channel, runtime).read_exact(&mut [0])
    }
}

impl Reached {
    pub fn new(link: Arc<Link>) -> Self {
        link.users.lock().requests += 1;
        Self(link)
    }
}

impl Drop for Reached {
    fn drop(&mut self) {
        self.0.users.lock().requests -= 1;
    }
}

impl InUse {
    pub fn new(link: Arc<Link>, profile: &CommandProfile) -> Self {
        let access = match profile.permissions {
            Permissions { unconfined: true, .. } => Access::Everything,
            Permissions { network: true, .. } => Access::Network,
            _ => Access::Confined,
        };
        let job = profile.is_job.then_some(access);
        let mut users = link.users.lock();
        users.count += 1;
        users.jobs.extend(job);
        drop(users);
        Self { link, job }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut users = self.link.users.lock();
        users.count -= 1;
        users.last_used = Instant::now();
        if let Some(position) = users.jobs.iter().position(|access| Some(*access) == self.job) {
            users.jobs.remove(position);
        }
    }
}

/// Returns once the other side is silent, or the link has been idle for `idle_limit`.
async fn watch(mut heartbeats: Channel, users: Arc<Mutex<Users>>, idle_limit: Duration) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        let is_idle = |users: &Users| users.count == 0 && users.last_used.elapsed() >= idle_limit;
        if is_idle(&users.lock()) {
            return;
        }
        let beat = async { heartbeats.write_u8(0).await.and(heartbeats.read_u8().await) };
        if !matches!(timeout(SILENCE_LIMIT, beat).await, Ok(Ok(_))) {
            return;
        }
    }
}
