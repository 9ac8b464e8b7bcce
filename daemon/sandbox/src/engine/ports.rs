//! Opens a remote job's ports on this machine's loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::Link;
use crate::process::is_listening;
use crate::remote::protocol::Request;

const MAX_PORTS: usize = 32;
/// How many of the following ports are tried for one that is taken here.
const PORTS_TRIED: u16 = 100;
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// Port 80 there is 8080 here, if the user may not open it.
const PRIVILEGED_OFFSET: u16 = 8000;

/// Dropping this closes the ports and their connections.
pub struct Forwarder {
    link: Arc<Link>,
    /// By the job's port.
    open: BTreeMap<u16, Forwarded>,
}

struct Forwarded {
    local_port: u16,
    _accepting: AbortOnDropHandle<()>,
}

impl Forwarder {
    pub fn new(link: Arc<Link>) -> Self {
        Self {
            link,
            open: BTreeMap::new(),
        }
    }

    pub fn local_ports(&self) -> BTreeSet<u16> {
        self.open.values().map(|forwarded| forwarded.local_port).collect()
    }

    /// Returns a sentence for each new port that has another number here, or could not be opened.
    pub async fn follow(&mut self, ports: &BTreeSet<u16>) -> Vec<String> {
        self.open.retain(|port, _| ports.contains(port));
        let mut notes = Vec::new();
        for &port in ports.iter().take(MAX_PORTS) {
            if self.open.contains_key(&port) || self.open.len() == MAX_PORTS {
                continue;
            }
            let Some((local_port, listener)) = listen_near(port).await else {
                notes.push(format!(
                    "No port near {port} is free on this machine, so the job's port is not open here."
                ));
                continue;
            };
            if local_port != port {
                notes.push(format!(
                    "Port {port} is not free on this machine, so it is open as localhost:{local_port}."
                ));
            }
            let accepting = tokio::spawn(accept_all(listener, self.link.clone(), port));
            let forwarded = Forwarded {
                local_port,
                _accepting: AbortOnDropHandle::new(accepting),
            };
            self.open.insert(port, forwarded);
        }
        notes
    }
}

async fn listen_near(port: u16) -> Option<(u16, TcpListener)> {
    let next = if port < FIRST_UNPRIVILEGED_PORT {
        port + PRIVILEGED_OFFSET
    } else {
        port.saturating_add(1)
    };
    for candidate in [port].into_iter().chain(next..next.saturating_add(PORTS_TRIED)) {
        // With a server on ::1 the bind would pass, and a browser would still reach that one.
        if is_listening(candidate) != Some(true)
            && let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, candidate)).await
        {
            return Some((candidate, listener));
        }
    }
    None
}

async fn accept_all(listener: TcpListener, link: Arc<Link>, port: u16) {
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let link = link.clone();
        connections.spawn(async move {
            let _room = link.connections.acquire().await;
            let _ = client.set_nodelay(true);
            if let Ok(mut channel) = link.request(&Request::Connect { port }).await {
                let _ = tokio::io::copy_bidirectional(&mut client, &mut channel).await;
            }
        });
    }
}
