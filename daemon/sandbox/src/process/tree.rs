//! Finds and ends every descendant of the supervisor.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, wait};

/// The time between `SIGTERM` and `SIGKILL`.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Makes a process that detaches itself a child of this one, not of init.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        // With a name of its own, the supervisor survives `killall -9 devhelpd` and can clean up.
        let _ = rustix::thread::set_name(c"devhelp-guard");
    }
}

/// Has the kernel kill this process when its parent dies, as a last resort if the supervisor itself is killed.
pub fn die_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(())
}

/// Reaps the processes that have ended, and returns whether any is still running.
pub fn has_survivors(group: Pid) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(None) => return true,
            Ok(Some(_)) | Err(Errno::INTR) => {}
            // macOS hands orphans to init, so there the process group is all that can be known.
            Err(_) => return !cfg!(target_os = "linux") && test_kill_process_group(group).is_ok(),
        }
    }
}

pub fn wait_until_gone(group: Pid) {
    while has_survivors(group) {
        if wait(WaitOptions::empty()).is_err() {
            sleep(POLL_INTERVAL);
        }
    }
}

/// Ends the tree. The supervisor exits once the tree is gone, so this returns only if something could not be killed.
pub fn stop(group: Pid) {
    signal_all(group, &[Signal::TERM, Signal::CONT]);
    sleep(GRACE_PERIOD);
    let deadline = Instant::now() + KILL_TIMEOUT;
    while Instant::now() < deadline {
        signal_all(group, &[Signal::KILL]);
        sleep(POLL_INTERVAL);
    }
}

fn signal_all(group: Pid, signals: &[Signal]) {
    let outside_group: Vec<Pid> = descendants()
        .into_iter()
        .filter(|pid| rustix::process::getpgid(Some(*pid)) != Ok(group))
        .collect();
    for signal in signals {
        let _ = kill_process_group(group, *signal);
        for pid in &outside_group {
            let _ = kill_process(*pid, *signal);
        }
    }
}

fn descendants() -> Vec<Pid> {
    descendants_of(std::process::id() as i32)
}

#[cfg(target_os = "linux")]
pub fn descendants_of(root: i32) -> Vec<Pid> {
    let mut children = std::collections::HashMap::<i32, Vec<i32>>::new();
    for pid in all_processes() {
        children.entry(parent_of(pid).unwrap_or(0)).or_default().push(pid);
    }
    collect_descendants(root, |parent| children.remove(&parent).unwrap_or_default())
}

#[cfg(target_os = "linux")]
pub fn children() -> Vec<Pid> {
    let own_pid = std::process::id() as i32;
    all_processes()
        .filter(|pid| parent_of(*pid) == Some(own_pid))
        .filter_map(Pid::from_raw)
        .collect()
}

#[cfg(target_os = "linux")]
fn all_processes() -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(target_os = "linux")]
fn parent_of(pid: i32) -> Option<i32> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name in parentheses can hold anything. The state and the parent follow it.
    let after_name = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?);
    after_name.split_whitespace().nth(1)?.parse().ok()
}

/// Whether the target of a `kill` call lies within the tree.
#[cfg(target_os = "linux")]
pub fn contains_signal_target(target: i32) -> bool {
    const CALLERS_GROUP: i32 = 0;
    const EVERY_PROCESS: i32 = -1;
    match target {
        CALLERS_GROUP => true,
        EVERY_PROCESS => false,
        1.. => is_descendant(target),
        // Any other negative number names a process group.
        _ => target
            .checked_neg()
            .and_then(Pid::from_raw)
            .is_some_and(is_group_of_descendant),
    }
}

#[cfg(target_os = "linux")]
fn is_descendant(pid: i32) -> bool {
    let mut ancestors = std::iter::successors(parent_of(pid), |ancestor| parent_of(*ancestor));
    ancestors.any(|ancestor| ancestor as u32 == std::process::id())
}

/// False for the supervisor's own group, even if a descendant has joined it.
#[cfg(target_os = "linux")]
fn is_group_of_descendant(group: Pid) -> bool {
    if group == rustix::process::getpgrp() {
        return false;
    }
    descendants()
        .into_iter()
        .any(|pid| rustix::process::getpgid(Some(pid)) == Ok(group))
}

#[cfg(target_os = "macos")]
fn descendants_of(root: i32) -> Vec<Pid> {
    collect_descendants(root, |parent| {
        let mut children = vec![0; 4096];
        let bytes = size_of_val(children.as_slice()) as i32;
        // SAFETY: the buffer is valid for the size given.
        unsafe { libc::proc_listchildpids(parent, children.as_mut_ptr().cast(), bytes) };
        children.retain(|pid| *pid > 0);
        children
    })
}

fn collect_descendants(root: i32, mut children_of: impl FnMut(i32) -> Vec<i32>) -> Vec<Pid> {
    let mut found = children_of(root);
    let mut visited = 0;
    while let Some(&parent) = found.get(visited) {
        found.extend(children_of(parent));
        visited += 1;
    }
    found.into_iter().filter_map(Pid::from_raw).collect()
}
