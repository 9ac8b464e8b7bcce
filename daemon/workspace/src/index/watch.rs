//! Watches the directories of a large workspace with inotify, so that checking it costs nothing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// Below this, comparing stamps is as quick and uses up none of the user's watches.
const FEWEST_DIRS: usize = 200;
/// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a shared file system, changes come with no event.
const LOCAL: [u32; 7] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0x0102_1994,
    0x794c_7630,
];

/// The kernel queues an event before the change returns, so an empty queue proves that there was none.
pub struct Watch {
    events: OwnedFd,
    dirs: HashMap<i32, PathBuf>,
    root: (PathBuf, u64),
}

impl Watch {
    pub fn on(dirs: &[PathBuf]) -> Option<Self> {
        let root = dirs.first().filter(|_| dirs.len() >= FEWEST_DIRS)?;
        LOCAL
            .contains(&(rustix::fs::statfs(root).ok()?.f_type as u32))
            .then_some(())?;
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let changes =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        let watched = dirs
            .iter()
            .map(|dir| Some((inotify::add_watch(&events, dir, changes).ok()?, dir.clone())));
        Some(Self {
            dirs: watched.collect::<Option<_>>()?,
            events,
            root: (root.clone(), inode(root)?),
        })
    }

    pub fn is_quiet(&self, matters: impl Fn(&Path) -> bool) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            let is_entry = event
                .events()
                .intersects(ReadFlags::CREATE | ReadFlags::DELETE | ReadFlags::MOVED_FROM | ReadFlags::MOVED_TO);
            let is_quiet = match (self.dirs.get(&event.wd()), event.file_name()) {
                (Some(_), Some(_)) if event.events().contains(ReadFlags::ISDIR) => !is_entry,
                (Some(dir), Some(name)) => !matters(&dir.join(OsStr::from_bytes(name.to_bytes()))),
                (Some(_), None) => event.events().contains(ReadFlags::ATTRIB),
                // The queue overflowed.
                (None, _) => false,
            };
            if !is_quiet {
                return false;
            }
        }
        inode(&self.root.0) == Some(self.root.1)
    }
}

fn inode(path: &Path) -> Option<u64> {
    rustix::fs::stat(path).ok().map(|stat| stat.st_ino)
}
