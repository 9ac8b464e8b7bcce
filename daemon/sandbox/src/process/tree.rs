//! Finds and ends every descendant of the supervisor.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, wait};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
const GIVE_UP: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(10);

/// Makes a process that detaches itself a child of this one, not of init.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        // A name of its own, so that `killall -9 devhelpd` leaves it to clean up.
        let _ = rustix::thread::set_name(c"devhelp-guard");
    }
}

/// A last resort for a supervisor that is itself killed.
pub fn die_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(())
}

/// Reaps what has ended, and tells whether anything has not.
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
            sleep(POLL);
        }
    }
}

/// Returns only if the supervisor is still alive after that, which means that something could not be killed.
pub fn stop(group: Pid) {
    signal_all(group, &[Signal::TERM, Signal::CONT]);
    sleep(GRACE);
    let deadline = Instant::now() + GIVE_UP;
    while Instant::now() < deadline {
        signal_all(group, &[Signal::KILL]);
        sleep(POLL);
    }
}

fn signal_all(group: Pid, signals: &[Signal]) {
    let strays: Vec<Pid> = descendants()
        .into_iter()
        .filter(|pid| rustix::process::getpgid(Some(*pid)) != Ok(group))
        .collect();
    for signal in signals {
        let _ = kill_process_group(group, *signal);
        for pid in &strays {
            let _ = kill_process(*pid, *signal);
        }
    }
}

#[cfg(target_os = "linux")]
fn descendants() -> Vec<Pid> {
    let mut children = std::collections::HashMap::<i32, Vec<i32>>::new();
    for pid in all_processes() {
        children.entry(parent_of(pid).unwrap_or(0)).or_default().push(pid);
    }
    collect_below(|parent| children.remove(&parent).unwrap_or_default())
}

#[cfg(target_os = "linux")]
pub fn children() -> Vec<Pid> {
    let own = std::process::id() as i32;
    all_processes()
        .filter(|pid| parent_of(*pid) == Some(own))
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
    // The name in parentheses can hold anything; the state and the parent follow it.
    String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?)
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}

/// Whether a target of `kill` is within the tree: a process, or with a minus sign a process group.
#[cfg(target_os = "linux")]
pub fn holds(target: i32) -> bool {
    match target {
        // The caller's own group.
        0 => true,
        1.. => {
            std::iter::successors(parent_of(target), |pid| parent_of(*pid)).any(|pid| pid as u32 == std::process::id())
        }
        _ => {
            let group = target
                .checked_neg()
                .and_then(Pid::from_raw)
                .filter(|group| *group != rustix::process::getpgrp());
            target != -1
                && descendants()
                    .into_iter()
                    .any(|pid| rustix::process::getpgid(Some(pid)).ok() == group && group.is_some())
        }
    }
}

#[cfg(target_os = "macos")]
fn descendants() -> Vec<Pid> {
    collect_below(|parent| {
        let mut children = vec![0; 4096];
        let bytes = size_of_val(children.as_slice()) as i32;
        // SAFETY: the buffer is valid for the size given.
        unsafe { libc::proc_listchildpids(parent, children.as_mut_ptr().cast(), bytes) };
        children.retain(|pid| *pid > 0);
        children
    })
}

fn collect_below(mut children_of: impl FnMut(i32) -> Vec<i32>) -> Vec<Pid> {
    let mut found = children_of(std::process::id() as i32);
    let mut visited = 0;
    while let Some(&parent) = found.get(visited) {
        found.extend(children_of(parent));
        visited += 1;
    }
    found.into_iter().filter_map(Pid::from_raw).collect()
}
