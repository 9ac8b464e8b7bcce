//! Tells which TCP ports something listens on, from the kernel's socket tables.

use std::collections::BTreeSet;
use std::fs::File;

const SOCKET_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTEN_STATE: &str = "0A";
const INODE_COLUMN: usize = 9;

pub struct HostPorts {
    /// An open table keeps describing the network namespace in which it was opened.
    tables: Vec<File>,
}

impl HostPorts {
    pub fn open() -> Self {
        let tables = SOCKET_TABLES.iter().filter_map(|path| File::open(path).ok()).collect();
        Self { tables }
    }

    /// Whether something listens on one of `ports`. If not, a connection would be refused outside the sandbox too.
    pub fn any_is_listening(&self, ports: &BTreeSet<u16>) -> bool {
        if ports.is_empty() {
            return false;
        }
        self.tables.iter().any(|table| {
            let rows = std::io::read_to_string(table).unwrap_or_default();
            rows.lines()
                .filter_map(parse_listener)
                .any(|listener| ports.contains(&listener.port))
        })
    }
}

pub struct Listener {
    pub port: u16,
    pub inode: u64,
}

/// The listening sockets in the network namespace of a process.
pub fn listeners_seen_by(pid: i32) -> Vec<Listener> {
    let mut listeners = Vec::new();
    for table in ["tcp", "tcp6"] {
        let rows = std::fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default();
        listeners.extend(rows.lines().filter_map(parse_listener));
    }
    listeners
}

fn parse_listener(row: &str) -> Option<Listener> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [_slot, local_address, _remote_address, LISTEN_STATE, ..] = columns[..] else {
        return None;
    };
    let (_ip, port) = local_address.rsplit_once(':')?;
    Some(Listener {
        port: u16::from_str_radix(port, 16).ok()?,
        inode: columns.get(INODE_COLUMN)?.parse().ok()?,
    })
}
