//! Decides a job's connections to local ports, such as its database server's.
//!
//! Nobody can be asked once the turn has ended. So a port with no yes is refused, and asked about at the next start.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::host::LOCALHOST;
use devhelp_sandbox::gateway::{PortGate, Target};
use devhelp_sandbox::process::is_listening;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::connections::Connections;
use crate::approval::Approval;
use crate::gate::Gate;
use crate::jobs::Job;
use crate::plan::Plan;
use crate::record::Record;

#[derive(Clone, Default)]
pub struct JobPorts {
    pub allowed: BTreeSet<u16>,
    /// The ports that got a no, or had nobody to ask.
    pub declined: BTreeSet<u16>,
}

impl JobPorts {
    /// Takes each port that has a standing yes, and asks about the `wanted` ones that are still undecided.
    pub async fn decide(
        &mut self,
        record: &Record<'_>,
        plan: &Plan,
        approval: &Approval,
        wanted: BTreeSet<u16>,
    ) -> Result<()> {
        let connections = Connections::new(record, plan, approval);
        let target = |port| Target {
            host: LOCALHOST.to_owned(),
            port,
        };
        let mut named = record.ctx.grants()?.hosts();
        named.extend(plan.declared().into_iter().flat_map(|declared| declared.hosts.clone()));
        for port in named
            .iter()
            .filter_map(|host| host.strip_prefix(LOCALHOST)?.strip_prefix(':')?.parse().ok())
        {
            if !self.allowed.contains(&port) && connections.allow_if_granted(&target(port))? {
                self.allowed.insert(port);
            }
        }
        for port in &(&wanted - &self.allowed) - &self.declined {
            if connections.decide(&target(port), &CancellationToken::new()).await? {
                self.allowed.insert(port);
            } else {
                self.declined.insert(port);
            }
        }
        Ok(())
    }
}

/// Answers for `job` until its supervisor has gone.
pub(super) async fn answer_all(mut port_gate: PortGate, job: Arc<Job>, gate: Arc<Gate>) {
    while let Ok(port) = port_gate.next().await {
        let is_allowed = job.origin.ports.allowed.contains(&port) || is_neighbours(&gate, &job, port);
        if !is_allowed && block_in_place(|| is_listening(port)) == Some(true) && job.refused_ports.lock().insert(port) {
            job.add_note(&format!(
                "A connection to localhost:{port} was refused. Start the job again, on a terminal or with \
                 `--allow-host localhost:{port}`."
            ));
        }
        if port_gate.answer(is_allowed).await.is_err() {
            return;
        }
    }
}

/// Whether `port` is another job's that `job` may reach, as a front end does its API.
fn is_neighbours(gate: &Gate, job: &Job, port: u16) -> bool {
    gate.jobs().all().iter().any(|other| {
        let origin = &job.origin;
        let may_reach = other.may_be_reached_by(origin.is_models, origin.session.as_deref(), origin.holds_secrets);
        other.workspace == job.workspace && may_reach && other.listens_on(port)
    })
}
