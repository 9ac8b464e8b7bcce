//! Ends what a supervisor leaves behind when it is killed itself.
//!
//! On Linux the daemon is a subreaper and knows each child that it has started, so any other child of it is such an orphan.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The supervisors that have not been reaped. The lock is held while one starts, so that it is not taken for an orphan.
static SUPERVISORS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

pub fn spawn_supervisor(command: &mut Command) -> io::Result<Child> {
    let mut supervisors = SUPERVISORS.lock();
    #[cfg(target_os = "linux")]
    if supervisors.is_empty() {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
    let child = command.spawn()?;
    if let Some(pid) = child.id() {
        supervisors.insert(pid as i32);
    }
    Ok(child)
}

/// Waits for a supervisor to exit, and kills its command's processes unless it exited cleanly.
pub async fn reap_supervisor(mut supervisor: Child) {
    let Some(pid) = supervisor.id() else { return };
    let status = supervisor.wait().await;
    SUPERVISORS.lock().remove(&(pid as i32));
    if !status.is_ok_and(|status| status.success()) {
        let _ = tokio::task::spawn_blocking(move || kill_orphans(pid as i32)).await;
    }
}

/// A child of the daemon that is no supervisor, such as an engine's client. It is never taken for an orphan.
///
/// Dropping this closes its input, and kills it if it does not then end by itself.
pub struct OwnChild(Option<Child>);

impl OwnChild {
    const PATIENCE: Duration = Duration::from_secs(30);

    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self(Some(spawn_supervisor(command)?)))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().expect("the child is taken only at the end")
    }

    /// Closes its input, and kills it unless it ends within `patience`.
    pub async fn wait(mut self, patience: Duration) {
        if let Some(child) = self.0.take() {
            Self::reap(child, patience).await;
        }
    }

    async fn reap(mut child: Child, patience: Duration) {
        let Some(pid) = child.id() else { return };
        if tokio::time::timeout(patience, child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
        SUPERVISORS.lock().remove(&(pid as i32));
    }
}

impl Drop for OwnChild {
    fn drop(&mut self) {
        if let (Some(child), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(Self::reap(child, Self::PATIENCE));
        }
    }
}

/// Killing an orphan makes orphans of its children, so this repeats until there are none.
fn kill_orphans(supervisor: i32) {
    let deadline = Instant::now() + KILL_TIMEOUT;
    while Instant::now() < deadline {
        let supervisors = SUPERVISORS.lock();
        let mut orphans = possible_orphans(supervisor);
        orphans.retain(|pid| !supervisors.contains(&pid.as_raw_pid()));
        if orphans.is_empty() {
            return;
        }
        for orphan in orphans {
            let _ = kill_process(orphan, Signal::KILL);
            let _ = rustix::process::waitpid(Some(orphan), rustix::process::WaitOptions::NOHANG);
        }
        drop(supervisors);
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(target_os = "linux")]
fn possible_orphans(_supervisor: i32) -> Vec<Pid> {
    super::tree::children()
}

/// macOS hands orphans to init. Only the orphans that are still in the supervisor's session can be found.
#[cfg(target_os = "macos")]
fn possible_orphans(supervisor: i32) -> Vec<Pid> {
    let mut pids = vec![0i32; 1 << 15];
    let buffer_bytes = size_of_val(pids.as_slice()) as i32;
    // SAFETY: the buffer is valid for the size given.
    unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), buffer_bytes) };
    let is_in_session = |pid: &Pid| rustix::process::getsid(Some(*pid)).is_ok_and(|id| id.as_raw_pid() == supervisor);
    pids.into_iter()
        .filter_map(Pid::from_raw)
        .filter(is_in_session)
        .collect()
}
