//! An input that is as empty as `/dev/null`, and tells afterwards whether the command tried to read it.

use std::fs::File;
use std::process::Stdio;
use std::time::UNIX_EPOCH;

pub struct WatchedInput(File);

impl WatchedInput {
    /// On Linux, even a read that finds nothing sets the access time of a file in memory.
    #[cfg(target_os = "linux")]
    pub fn new() -> Option<Self> {
        let descriptor = rustix::fs::memfd_create("stdin", rustix::fs::MemfdFlags::CLOEXEC).ok()?;
        let file = File::from(descriptor);
        file.set_times(std::fs::FileTimes::new().set_accessed(UNIX_EPOCH))
            .ok()?;
        Some(Self(file))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new() -> Option<Self> {
        None
    }

    pub fn stdio(&self) -> std::io::Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }

    pub fn was_read(&self) -> bool {
        self.0
            .metadata()
            .and_then(|file| file.accessed())
            .is_ok_and(|time| time != UNIX_EPOCH)
    }
}
