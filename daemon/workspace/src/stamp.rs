//! A cheap way to tell whether a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// File times come from a coarse clock, so two changes within one tick can have the same time.
const CLOCK_TICK: Duration = Duration::from_millis(12);
/// The tick of a file system that stores only whole seconds.
const WHOLE_SECONDS_CLOCK_TICK: Duration = Duration::from_secs(2);

/// Metadata that changes whenever a file's content or a directory's entries do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    ctime: SystemTime,
}

impl Stamp {
    /// Returns `None` if `path` does not exist or cannot be reached.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            ctime: SystemTime::UNIX_EPOCH + since_epoch,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the last change was more than a clock tick before `time`. Only then is any change after `time` sure to
    /// give a different stamp.
    pub fn settled_before(&self, time: SystemTime) -> bool {
        let since_epoch = self.ctime.duration_since(SystemTime::UNIX_EPOCH);
        let is_whole_seconds = since_epoch.is_ok_and(|duration| duration.subsec_nanos() == 0);
        let tick = if is_whole_seconds {
            WHOLE_SECONDS_CLOCK_TICK
        } else {
            CLOCK_TICK
        };
        self.ctime + tick < time
    }
}
