//! Tells which TCP ports something listens on outside the sandbox.

use std::collections::BTreeSet;
use std::fs::File;

const SOCKET_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTEN_STATE: &str = "0A";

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
                .filter_map(listening_port)
                .any(|port| ports.contains(&port))
        })
    }
}

fn listening_port(row: &str) -> Option<u16> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [_slot, local_address, _remote_address, LISTEN_STATE, ..] = columns[..] else {
        return None;
    };
    let (_ip, port) = local_address.rsplit_once(':')?;
    u16::from_str_radix(port, 16).ok()
}
