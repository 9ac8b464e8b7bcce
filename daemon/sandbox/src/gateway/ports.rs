//! Lets a job connect to single local ports. It shares the machine's network, so nothing has to be relayed.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::GatewayEnd;
use crate::process::{Launch, SandboxSpec};

/// The daemon's end. The job's supervisor sends each port that is not the job's own, and waits for the answer.
pub struct PortGate(UnixStream);

impl PortGate {
    /// `None` unless the supervisor is what keeps `launch` from the machine's network.
    pub fn attach(launch: &mut Launch) -> io::Result<Option<Self>> {
        if !launch.spec.as_ref().is_some_and(SandboxSpec::guards_network) {
            return Ok(None);
        }
        let (own_end, supervisors_end) = GatewayEnd::pair()?;
        launch.gateway = Some(supervisors_end);
        Ok(Some(Self(own_end)))
    }

    pub async fn next(&mut self) -> io::Result<u16> {
        self.0.read_u16().await
    }

    pub async fn answer(&mut self, is_allowed: bool) -> io::Result<()> {
        self.0.write_u8(is_allowed.into()).await
    }
}
