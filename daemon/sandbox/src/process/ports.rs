//! Tells which TCP ports a running command listens on.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// The processes of a running command, as seen from the daemon.
#[derive(Clone)]
pub enum ProcessTree {
    Local {
        supervisor: i32,
    },
    /// The command runs on an engine, which tells of its ports.
    Remote(RemotePorts),
}

/// For a job, these are the ports of this machine that lead to its own.
pub type RemotePorts = Arc<Mutex<BTreeSet<u16>>>;

impl ProcessTree {
    pub fn listening_ports(&self) -> BTreeSet<u16> {
        match self {
            Self::Local { supervisor } => ports_below(*supervisor),
            Self::Remote(ports) => ports.lock().clone(),
        }
    }
}

#[cfg(target_os = "linux")]
fn ports_below(supervisor: i32) -> BTreeSet<u16> {
    use super::linux::host_ports::listeners_seen_by;

    // A command with no network of its own sees the whole machine's listeners, so only its own sockets count.
    let mut open_files = BTreeSet::new();
    for pid in super::tree::descendants_of(supervisor) {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", pid.as_raw_nonzero()));
        for descriptor in descriptors.into_iter().flatten().flatten() {
            open_files.extend(std::fs::read_link(descriptor.path()));
        }
    }
    let (own, foreign): (Vec<_>, Vec<_>) = listeners_seen_by(supervisor)
        .into_iter()
        .partition(|listener| open_files.contains(std::path::Path::new(&format!("socket:[{}]", listener.inode))));
    // Where another program has the same port on another address, a connection may reach that one.
    let is_shared = |port: &u16| foreign.iter().any(|listener| listener.port == *port);
    own.iter()
        .map(|listener| listener.port)
        .filter(|port| !is_shared(port))
        .collect()
}

/// Only Linux lists its sockets in a file.
#[cfg(not(target_os = "linux"))]
fn ports_below(_supervisor: i32) -> BTreeSet<u16> {
    BTreeSet::new()
}
