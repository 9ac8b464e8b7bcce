//! A job's own copy on an engine. Files only go there, so what the job writes meets no command and no review.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use devhelp_workspace::changes::transfer::{RemotePaths, Root, Source, View};
use devhelp_workspace::changes::twin::Progress;
use devhelp_workspace::layer::OverlayLayer;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::Link;
use crate::remote::channels::{Channel, blocking_reader, blocking_writer};
use crate::remote::protocol::{Request, job_paths};
use crate::spec::{CommandProfile, SandboxInputs, engine};

/// Dropping this removes the copy.
pub struct JobCopy {
    pub(crate) id: u32,
    pub(crate) paths: RemotePaths,
    /// The draft that the job follows. Empty for the real files.
    layers: Vec<OverlayLayer>,
    committed_secrets: Vec<(PathBuf, String)>,
    sending: Mutex<(Channel, Vec<Source>)>,
    runtime: Handle,
}

impl JobCopy {
    pub(crate) async fn open(
        link: &Link,
        layers: Vec<OverlayLayer>,
        committed_secrets: Vec<(PathBuf, String)>,
    ) -> io::Result<Self> {
        let id = fastrand::u32(..);
        let paths = job_paths(&link.paths.relocation, id);
        let sources = Root::all(&paths.relocation.roots).map(|root| Source::at(root, paths.clone()));
        let sources = sources.collect();
        Ok(Self {
            sending: Mutex::new((link.request(&Request::JobCopy { id }).await?, sources)),
            runtime: Handle::current(),
            id,
            paths,
            layers,
            committed_secrets,
        })
    }

    /// Sends what has changed in the workspace or the draft. This blocks.
    pub fn update(&self, inputs: &SandboxInputs) -> io::Result<()> {
        let spec = engine::withheld(inputs, &CommandProfile::default());
        let masks = engine::masks(&spec, &self.committed_secrets, &self.paths);
        let view = View {
            index: inputs.index,
            layers: &self.layers,
            masks: &masks,
            granted: &[],
        };
        self.send(view, &Progress::default())
    }

    pub(crate) fn send(&self, view: View, progress: &Progress) -> io::Result<()> {
        let (channel, sources) = &mut *self.sending.lock();
        let mut output = blocking_writer(channel, &self.runtime);
        output.write_all(&[0])?;
        for source in sources {
            source.send(view, &mut output, progress)?;
        }
        output.flush()?;
        drop(output);
        blocking_reader(channel, &self.runtime).read_exact(&mut [0])
    }
}
