//! Watches the real tree and the twin with inotify, so that a command that changes nothing costs no walk.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::dirty::Dirty;
use crate::index::is_on_local_file_system;

/// The user's editor and dev servers need watches too, so each side takes at most this share of their limit.
const SHARE_OF_LIMIT: usize = 8;

pub struct Watch {
    real: Side,
    copy: Side,
    max_dirs: usize,
    /// Whether each file system that was met is a local one, by its device.
    devices: Mutex<HashMap<u64, bool>>,
    has_gaps: AtomicBool,
}

struct Side {
    inotify: OwnedFd,
    /// The real path of each watched directory, by watch descriptor.
    dirs: Mutex<HashMap<i32, PathBuf>>,
}

impl Watch {
    pub fn start() -> Option<Self> {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            real: Side::new()?,
            copy: Side::new()?,
            max_dirs: limit.trim().parse::<usize>().ok()? / SHARE_OF_LIMIT,
            devices: Mutex::default(),
            has_gaps: AtomicBool::new(false),
        })
    }

    /// Call this before listing the real directory `path`, so that no change falls between the two.
    pub fn add_real(&self, path: &Path) {
        self.add(&self.real, path, path);
    }

    pub fn add_copy(&self, copy: &Path, path: &Path) {
        self.add(&self.copy, copy, path);
    }

    /// Whether every directory could be watched.
    pub fn is_complete(&self) -> bool {
        !self.has_gaps.load(Ordering::Relaxed)
    }

    /// Returns whether there were any.
    pub fn read_events(&mut self, dirty: &mut Dirty) -> bool {
        let in_real = self.real.read_events(dirty);
        self.copy.read_events(dirty) || in_real
    }

    /// After a sync, these tell only of its own writes.
    pub fn discard_events_of_copy(&mut self) {
        self.copy.read_events(&mut Dirty::everything());
    }

    fn add(&self, side: &Side, watched: &Path, path: &Path) {
        if !self.is_complete() {
            return;
        }
        let Ok(metadata) = watched.symlink_metadata() else {
            return;
        };
        let is_local = *self
            .devices
            .lock()
            .entry(metadata.dev())
            .or_insert_with(|| is_on_local_file_system(watched));
        // A write to mapped memory shows only when the file is closed.
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let flags = writes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;

        let has_gap = match inotify::add_watch(&side.inotify, watched, flags) {
            Ok(descriptor) => {
                let mut dirs = side.dirs.lock();
                dirs.insert(descriptor, path.to_owned());
                !is_local || dirs.len() > self.max_dirs
            }
            // Its parent's watch tells when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => false,
            Err(_) => true,
        };
        self.has_gaps.fetch_or(has_gap, Ordering::Relaxed);
    }
}

impl Side {
    fn new() -> Option<Self> {
        Some(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            dirs: Mutex::default(),
        })
    }

    fn read_events(&mut self, dirty: &mut Dirty) -> bool {
        let dirs = self.dirs.get_mut();
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut has_events = false;
        while let Ok(event) = reader.next() {
            has_events = true;
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                *dirty = Dirty::everything();
            }
            let Some(dir) = dirs.get(&event.wd()) else { continue };
            match event.file_name() {
                Some(name) if flags.contains(ReadFlags::ISDIR) => {
                    dirty.add_tree(&dir.join(OsStr::from_bytes(name.to_bytes())));
                }
                Some(_) => dirty.add_dir(dir),
                None => dirty.add_tree(dir),
            }
            if flags.contains(ReadFlags::IGNORED) {
                dirs.remove(&event.wd());
            }
        }
        has_events
    }
}
