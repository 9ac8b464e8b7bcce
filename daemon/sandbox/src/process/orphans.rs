//! Ends what a supervisor leaves behind when it is killed itself.
//!
//! On Linux the daemon is a subreaper and starts nothing but supervisors, so any other child of it is such an orphan.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

const GIVE_UP: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(5);

/// The supervisors that have not been reaped. Held while one starts, so that it is never taken for an orphan.
static SUPERVISORS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

pub fn spawn_supervisor(command: &mut Command) -> io::Result<Child> {
    let mut supervisors = SUPERVISORS.lock();
    #[cfg(target_os = "linux")]
    if supervisors.is_empty() {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
    let child = command.spawn()?;
    supervisors.extend(child.id().map(|pid| pid as i32));
    Ok(child)
}

/// Waits for a supervisor to exit, and then ends its command's processes if it did not.
pub async fn reap_supervisor(mut supervisor: Child) {
    let Some(pid) = supervisor.id() else { return };
    let status = supervisor.wait().await;
    SUPERVISORS.lock().remove(&(pid as i32));
    if !status.is_ok_and(|status| status.success()) {
        let _ = tokio::task::spawn_blocking(move || kill_orphans(pid as i32)).await;
    }
}

/// Each round finds the children of those that the last one killed.
fn kill_orphans(supervisor: i32) {
    let deadline = Instant::now() + GIVE_UP;
    while Instant::now() < deadline {
        let supervisors = SUPERVISORS.lock();
        let mut orphans = candidates(supervisor);
        orphans.retain(|pid| !supervisors.contains(&pid.as_raw_pid()));
        if orphans.is_empty() {
            return;
        }
        for orphan in orphans {
            let _ = kill_process(orphan, Signal::KILL);
            let _ = rustix::process::waitpid(Some(orphan), rustix::process::WaitOptions::NOHANG);
        }
        drop(supervisors);
        std::thread::sleep(POLL);
    }
}

#[cfg(target_os = "linux")]
fn candidates(_supervisor: i32) -> Vec<Pid> {
    super::tree::children()
}

/// macOS hands orphans to init. Those that are still in the supervisor's session can be found.
#[cfg(target_os = "macos")]
fn candidates(supervisor: i32) -> Vec<Pid> {
    let mut all = vec![0i32; 1 << 15];
    let bytes = size_of_val(all.as_slice()) as i32;
    // SAFETY: the buffer is valid for the size given.
    unsafe { libc::proc_listallpids(all.as_mut_ptr().cast(), bytes) };
    let is_in_session = |pid: &Pid| rustix::process::getsid(Some(*pid)).is_ok_and(|id| id.as_raw_pid() == supervisor);
    all.into_iter()
        .filter_map(Pid::from_raw)
        .filter(is_in_session)
        .collect()
}
