//! The remote supervisor's copy of the workspace. All of this blocks.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use devhelp_workspace::changes::transfer::{Replica, Report, Root};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;

use super::channels::{Channel, blocking_reader, blocking_writer};
use super::folders::Folders;
use super::protocol::Setup;

pub struct Copy(Mutex<Files>);

struct Files {
    /// One for each root. The first is the workspace's.
    replicas: Vec<Replica>,
    /// The secret files that the copy has for one command.
    granted: Vec<PathBuf>,
}

impl Copy {
    pub fn open(folders: &Folders, setup: &Setup) -> Result<Self> {
        let open = |root: Root| {
            let failure = format!("cannot create {}", root.path.display());
            Replica::at(root, setup.time).context(failure)
        };
        Ok(Self(Mutex::new(Files {
            replicas: Root::all(&folders.roots).map(open).collect::<Result<_>>()?,
            granted: Vec::new(),
        })))
    }

    pub fn sync(&self, channel: &mut Channel, granted: Vec<PathBuf>) -> Result<()> {
        self.remove_secrets();
        let mut files = self.0.lock();
        files.granted = granted;
        files.send(Report::Listing, channel)?;
        receive(&mut files.replicas, channel, |_| Ok(()))
    }

    /// Keeps a job's copy at `roots` up to date, until the daemon closes the channel.
    pub fn serve_job(&self, channel: &mut Channel, roots: &[PathBuf]) -> Result<()> {
        let mut replicas = Vec::new();
        while Handle::current().block_on(channel.read_u8()).is_ok() {
            if !replicas.is_empty() {
                receive(&mut replicas, channel, |_| Ok(()))?;
                continue;
            }
            // The daemon has just synced the main copy, and lets no command run there meanwhile.
            let main = &self.0.lock().replicas;
            replicas.extend(
                main.iter()
                    .zip(Root::all(roots))
                    .map(|(replica, root)| replica.sibling(root)),
            );
            receive(&mut replicas, channel, |received| main[0].seed(&received[0]))?;
        }
        Ok(())
    }

    pub fn note_run(&self, may_have_made_hard_links: bool) {
        for replica in &mut self.0.lock().replicas {
            replica.note_run(may_have_made_hard_links);
        }
    }

    pub fn send_changes(&self, channel: &mut Channel) -> Result<()> {
        let sent = self.0.lock().send(Report::Changes, channel);
        self.remove_secrets();
        sent
    }

    pub fn remove_secrets(&self) {
        let Files { replicas, granted } = &mut *self.0.lock();
        for path in granted.drain(..) {
            let _ = replicas[0].remove(&path);
        }
    }
}

impl Files {
    fn send(&mut self, report: Report, channel: &mut Channel) -> Result<()> {
        let mut output = blocking_writer(channel, &Handle::current());
        for replica in &mut self.replicas {
            replica.send(report, &mut output)?;
        }
        Ok(output.flush()?)
    }
}

/// The daemon hears that its changes have arrived only after `complete` has run.
fn receive(
    replicas: &mut [Replica],
    channel: &mut Channel,
    complete: impl FnOnce(&[Replica]) -> io::Result<()>,
) -> Result<()> {
    let runtime = Handle::current();
    let mut input = blocking_reader(channel, &runtime);
    for replica in replicas.iter_mut() {
        replica.receive(&mut input)?;
    }
    drop(input);
    complete(replicas).context("cannot copy the installed packages for a job")?;
    Ok(runtime.block_on(channel.write_u8(0))?)
}
