//! The remote supervisor's copy of the workspace. All of this blocks.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use devhelp_workspace::changes::transfer::{Replica, Report, Root};
use parking_lot::Mutex;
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

    pub fn sync(&self, channel: &mut Channel, granted: Vec<PathBuf>, report: Report) -> Result<()> {
        self.remove_secrets();
        let mut files = self.0.lock();
        files.granted = granted;
        files.send(report, channel)?;

        let runtime = Handle::current();
        let mut input = blocking_reader(channel, &runtime);
        for replica in &mut files.replicas {
            replica.receive(&mut input)?;
        }
        drop(input);
        let mut output = blocking_writer(channel, &runtime);
        output.write_all(&[0])?;
        Ok(output.flush()?)
    }

    pub fn note_run(&self, may_have_made_hard_links: bool) {
        for replica in &mut self.0.lock().replicas {
            replica.note_run(may_have_made_hard_links);
        }
    }

    pub fn left_to_jobs(&self) -> Vec<PathBuf> {
        let files = self.0.lock();
        files.replicas[0].left_to_jobs().map(PathBuf::from).collect()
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
