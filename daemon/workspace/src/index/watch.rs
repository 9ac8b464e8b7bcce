//! Watches the directories of a large workspace with inotify, so that checking it for changes costs almost nothing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// With fewer directories, comparing stamps is as quick, and uses none of the user's inotify watches.
const MIN_DIRS: usize = 200;
/// The `statfs` types of local file systems. On a shared file system, another machine's changes raise no event.
const LOCAL_FILE_SYSTEMS: [u32; 7] = [
    0xef53,      // ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xf2f5_2010, // F2FS
    0x0102_1994, // tmpfs
    0x794c_7630, // overlayfs
];

/// The kernel queues an event before the call that made the change returns, so an empty queue proves there was no
/// change.
pub struct Watch {
    inotify: OwnedFd,
    /// The watched directories, by watch descriptor.
    dirs: HashMap<i32, PathBuf>,
    root: PathBuf,
    root_inode: u64,
}

impl Watch {
    /// Watches `dirs`, of which the first is the root. Returns `None` if a watch is not worthwhile or not possible.
    pub fn start(dirs: &[PathBuf]) -> Option<Self> {
        if dirs.len() < MIN_DIRS {
            return None;
        }
        let root = &dirs[0];
        if !is_on_local_file_system(root) {
            tracing::debug!("not watching the workspace, whose file system may be shared");
            return None;
        }

        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        let mut watched = HashMap::new();
        for dir in dirs {
            match inotify::add_watch(&inotify, dir, flags) {
                Ok(descriptor) => watched.insert(descriptor, dir.clone()),
                Err(error) => {
                    tracing::debug!(%error, "cannot watch the workspace");
                    return None;
                }
            };
        }
        Some(Self {
            inotify,
            dirs: watched,
            root: root.clone(),
            root_inode: inode(root)?,
        })
    }

    /// Reads the queued events. Returns whether a directory, or a file that `is_relevant` accepts, has changed.
    pub fn has_changes(&self, is_relevant: impl Fn(&Path) -> bool) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            if self.is_change(&event, &is_relevant) {
                return true;
            }
        }
        // Moving or replacing the root raises no event in the watched directories.
        inode(&self.root) != Some(self.root_inode)
    }

    fn is_change(&self, event: &inotify::Event, is_relevant: impl Fn(&Path) -> bool) -> bool {
        let flags = event.events();
        let Some(dir) = self.dirs.get(&event.wd()) else {
            // The queue overflowed, so events were lost.
            return true;
        };
        let Some(name) = event.file_name() else {
            // The event is about the watched directory itself.
            return !flags.contains(ReadFlags::ATTRIB);
        };
        if flags.contains(ReadFlags::ISDIR) {
            return flags
                .intersects(ReadFlags::CREATE | ReadFlags::DELETE | ReadFlags::MOVED_FROM | ReadFlags::MOVED_TO);
        }
        is_relevant(&dir.join(OsStr::from_bytes(name.to_bytes())))
    }
}

pub fn is_on_local_file_system(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|file_system| LOCAL_FILE_SYSTEMS.contains(&(file_system.f_type as u32)))
}

fn inode(path: &Path) -> Option<u64> {
    rustix::fs::stat(path).ok().map(|stat| stat.st_ino)
}
