//! Where file systems are mounted. An overlay shows the empty directory under a mount, and not the mount.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

static TABLE: Mutex<Option<MountTable>> = Mutex::new(None);

struct MountTable {
    /// The kernel marks this open file when anything is mounted or unmounted.
    file: File,
    points: Vec<PathBuf>,
}

/// The mount points strictly inside `dir`, sorted. Always empty on a system with no overlays.
pub fn inside(dir: &Path) -> Vec<PathBuf> {
    let mut table = TABLE.lock();
    if table.as_ref().is_none_or(MountTable::has_changed) {
        *table = MountTable::read();
    }
    let Some(MountTable { points, .. }) = &*table else {
        return Vec::new();
    };
    let first = points.partition_point(|point| point.as_path() <= dir);
    points[first..]
        .iter()
        .take_while(|point| point.starts_with(dir))
        .cloned()
        .collect()
}

impl MountTable {
    fn read() -> Option<Self> {
        let mut file = File::open("/proc/self/mountinfo").ok()?;
        let mut text = Vec::new();
        file.read_to_end(&mut text).ok()?;
        Some(Self {
            file,
            points: parse(&text),
        })
    }

    fn has_changed(&self) -> bool {
        let mut files = [PollFd::new(&self.file, PollFlags::PRI)];
        let no_wait = Timespec::default();
        poll(&mut files, Some(&no_wait)) != Ok(0)
    }
}

fn parse(table: &[u8]) -> Vec<PathBuf> {
    const MOUNT_POINT_COLUMN: usize = 4;
    let fields = table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(MOUNT_POINT_COLUMN));
    let mut points: Vec<PathBuf> = fields.map(unescape).collect();
    points.sort();
    points.dedup();
    points
}

/// The kernel writes white space and backslashes as three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    loop {
        field = match field {
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                rest @ ..,
            ] => {
                path.push((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                path.push(*byte);
                rest
            }
            [] => return OsString::from_vec(path).into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_kernels_escaping() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let name: String = (0..8)
                .map(|_| random.choice(" \t\n\\0147é".chars().collect::<Vec<_>>()).unwrap())
                .collect();
            let escape = |c: char| {
                if " \t\n\\".contains(c) {
                    format!("\\{:03o}", c as u8)
                } else {
                    c.to_string()
                }
            };
            let escaped: String = name.chars().map(escape).collect();
            let table = format!("36 35 98:0 /inner /{escaped} rw - ext4 /dev/sda rw\n");
            assert_eq!(parse(table.as_bytes()), [Path::new("/").join(name)]);
        }
    }
}
