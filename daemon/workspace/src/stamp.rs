//! A cheap way to tell whether a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// File times come from a coarse clock, so a second change within this long may leave the stamp as it was.
const CLOCK_TICK: Duration = Duration::from_millis(12);

/// Changes whenever a file's content or a directory's entries do. `None` for what is not there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: SystemTime,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let changed =
            SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            changed,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether any change after `read` is sure to give another stamp.
    pub fn settled_before(&self, read: SystemTime) -> bool {
        let counts_seconds = self
            .changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|time| time.subsec_nanos() == 0);
        self.changed
            + if counts_seconds {
                Duration::from_secs(2)
            } else {
                CLOCK_TICK
            }
            < read
    }
}
