//! Builds a rehearsal's file tree: an empty root, with what is readable, the private places and the views on it.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::fs::{CWD, StatVfsMountFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount};
use rustix::thread::UnshareFlags;

use super::overlay::{Stage, View};
use crate::process::{Namespaces, SandboxSpec};

pub const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

enum Step {
    /// An empty, private directory.
    Cover,
    Attach {
        tree: OwnedFd,
        is_dir: bool,
    },
}

pub fn build(spec: &SandboxSpec, namespaces: &Namespaces) -> Result<()> {
    // SAFETY: the flag leaves the descriptor table alone.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }.context("cannot create a mount namespace")?;
    rustix::mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("cannot change mounts")?;
    empty_dir(&namespaces.stage).context("cannot mount a tmpfs")?;
    std::env::set_current_dir(&namespaces.stage)?;

    // The real ones come first, so that a view of the same path lies on top.
    let as_it_is = |path: PathBuf| View {
        source: path.clone(),
        target: path,
        writable: false,
    };
    let readable = spec.readable.iter().filter(|path| *path != "/proc");
    let mut views: Vec<View> = readable
        .cloned()
        .chain(DEVICES.map(PathBuf::from))
        .map(as_it_is)
        .collect();
    let mut stage = Stage {
        spec,
        namespaces,
        mounted: 0,
    };
    for layer in &namespaces.layers {
        views.extend(stage.views(layer)?);
    }
    let mut steps: Vec<(PathBuf, Step)> = spec.covered.iter().map(|dir| (dir.clone(), Step::Cover)).collect();
    // Here and below: others can remove a folder at any moment, and then there is nothing to show or to hide.
    for view in views {
        let step = match detach(&view) {
            Err(_) if !view.source.exists() => continue,
            step => step.with_context(|| format!("cannot show {}", view.target.display()))?,
        };
        steps.push((view.target, step));
    }
    steps.sort_by_key(|(target, _)| target.components().count());

    fs::create_dir("root")
        .and_then(|()| enter_empty_root(Path::new("root")))
        .context("cannot change the root")?;
    for (target, step) in &steps {
        match place(target, step) {
            Err(_) if is_gone(target, step) => {}
            placed => placed.with_context(|| format!("cannot mount on {}", target.display()))?,
        }
    }
    finish_dev().context("cannot set up /dev")?;
    for path in spec.hidden.iter().filter(|path| needs_blanking(path, namespaces)) {
        let blanked = if path.is_dir() {
            empty_dir(path)
        } else {
            rustix::mount::mount_bind("/dev/null", path).map_err(Into::into)
        };
        if blanked.is_err() && path.exists() {
            blanked.with_context(|| format!("cannot hide {}", path.display()))?;
        }
    }
    for (path, target) in namespaces.links.iter().filter(|(path, _)| !path.exists()) {
        let _ = path.parent().map(fs::create_dir_all);
        let _ = symlink(target, path);
    }
    for (path, content) in &namespaces.stand_ins {
        if !path.exists() {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = fs::write(path, content);
        } else if is_real(path) {
            cover_file(path, content).with_context(|| format!("cannot hide {}", path.display()))?;
        }
    }
    fs::create_dir_all("/proc")?;
    mount(
        "proc",
        "/proc",
        "proc",
        PLAIN | MountFlags::NOEXEC | MountFlags::RDONLY,
        None,
    )
    .context("cannot mount /proc")?;
    make_read_only(CWD, c"/", 0).context("cannot make the root read-only")
}

/// Lays an empty directory over the old root. Unlike `pivot_root` that needs no unmounting, which is slow, and unlike
/// a plain `chroot` it leaves no way back up.
fn enter_empty_root(dir: &Path) -> io::Result<()> {
    make_read_only(CWD, c"/", libc::AT_RECURSIVE)?;
    empty_dir(dir)?;
    std::env::set_current_dir(dir)?;
    rustix::mount::mount_move(".", "/")?;
    rustix::process::chroot(".")?;
    std::env::set_current_dir("/")
}

/// Whether it is shown as it is, and not through an overlay, whose mask holds the stand-ins.
fn is_real(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// Whether a hidden path is still there, because no overlay's mask covers it.
fn needs_blanking(path: &Path, namespaces: &Namespaces) -> bool {
    // What stands in an upper layer was made by a confined command, and is no secret from the next.
    let is_in_upper =
        |upper: &Path, real: &Path| path.strip_prefix(real).is_ok_and(|inside| upper.join(inside).exists());
    path.exists()
        && !namespaces
            .layers
            .iter()
            .any(|layer| is_in_upper(&layer.upper, &layer.real))
}

fn detach(view: &View) -> io::Result<Step> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(CWD, &view.source, flags)?;
    if !view.writable {
        make_read_only(tree.as_fd(), c"", libc::AT_RECURSIVE | libc::AT_EMPTY_PATH)?;
    }
    Ok(Step::Attach {
        tree,
        is_dir: view.source.is_dir(),
    })
}

fn is_gone(target: &Path, step: &Step) -> bool {
    match step {
        Step::Cover => !target.exists(),
        Step::Attach { tree, .. } => rustix::fs::fstat(tree).is_ok_and(|source| source.st_nlink == 0),
    }
}

fn place(target: &Path, step: &Step) -> io::Result<()> {
    let is_dir = !matches!(step, Step::Attach { is_dir: false, .. });
    if !target.exists() {
        fs::create_dir_all(if is_dir {
            target
        } else {
            target.parent().unwrap_or(target)
        })?;
        if !is_dir {
            fs::File::create(target)?;
        }
    }
    match step {
        Step::Cover => empty_dir(target),
        Step::Attach { tree, .. } => {
            let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
            Ok(rustix::mount::move_mount(tree, "", CWD, target, flags)?)
        }
    }
}

fn cover_file(path: &Path, content: &str) -> io::Result<()> {
    const SOURCE: &str = "/dev/stand-in";
    fs::write(SOURCE, content)?;
    rustix::mount::mount_bind(SOURCE, path)?;
    fs::remove_file(SOURCE)
}

fn empty_dir(target: &Path) -> io::Result<()> {
    Ok(mount("tmpfs", target, "tmpfs", PLAIN, c"mode=755")?)
}

fn finish_dev() -> io::Result<()> {
    // It is there already if the workspace lies in it.
    fs::create_dir_all("/dev/shm")?;
    fs::create_dir("/dev/pts")?;
    mount(
        "devpts",
        "/dev/pts",
        "devpts",
        MountFlags::NOSUID | MountFlags::NOEXEC,
        c"newinstance,ptmxmode=666",
    )?;
    let links = [
        ("pts/ptmx", "ptmx"),
        ("/proc/self/fd", "fd"),
        ("fd/0", "stdin"),
        ("fd/1", "stdout"),
        ("fd/2", "stderr"),
    ];
    links
        .iter()
        .try_for_each(|(target, name)| symlink(target, Path::new("/dev").join(name)))
}

fn make_read_only(dir: BorrowedFd, path: &CStr, flags: i32) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, and the size is the structure's.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            dir.as_raw_fd(),
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    if result == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
