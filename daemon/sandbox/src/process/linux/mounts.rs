//! Builds a rehearsal's file tree: an empty root, on which the readable paths, private directories and
//! overlays are mounted.
//!
//! Other programs can remove a path at any moment. So a step that fails is skipped if its path is gone.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::fs::{CWD, StatVfsMountFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount};
use rustix::thread::UnshareFlags;

use super::check_status;
use super::overlay::{BindMount, OverlayMounter};
use crate::process::{Namespaces, SandboxSpec};

pub const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// The symbolic links in `/dev`, each with its target.
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];
const NOSUID_NODEV: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Something to mount in the new root.
enum Mount {
    EmptyDir,
    /// A detached copy of a mount tree, which stays usable after the old root is out of reach.
    Tree {
        tree: OwnedFd,
        is_dir: bool,
    },
}

pub fn build(spec: &SandboxSpec, namespaces: &Namespaces) -> Result<()> {
    // SAFETY: the flag leaves the descriptor table alone.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }.context("cannot create a mount namespace")?;
    rustix::mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("cannot change mounts")?;
    mount_tmpfs(&namespaces.stage).context("cannot mount a tmpfs")?;
    std::env::set_current_dir(&namespaces.stage)?;
    let mounts = prepare_mounts(spec, namespaces)?;

    enter_empty_root().context("cannot change the root")?;
    for (target, mount) in &mounts {
        let attached = attach(target, mount);
        if attached.is_err() && !is_gone(target, mount) {
            attached.with_context(|| format!("cannot mount on {}", target.display()))?;
        }
    }
    populate_dev().context("cannot set up /dev")?;
    hide_remaining_paths(spec, namespaces)?;
    recreate_links(namespaces);
    place_remaining_stand_ins(namespaces)?;

    fs::create_dir_all("/proc")?;
    let proc_flags = NOSUID_NODEV | MountFlags::NOEXEC | MountFlags::RDONLY;
    mount("proc", "/proc", "proc", proc_flags, None).context("cannot mount /proc")?;
    make_read_only(CWD, c"/", 0).context("cannot make the root read-only")
}

/// Everything to mount in the new root, by target. Outer targets come first, so that the deepest path decides.
fn prepare_mounts(spec: &SandboxSpec, namespaces: &Namespaces) -> Result<Vec<(PathBuf, Mount)>> {
    // The real paths come first, so that an overlay of the same path lies on top.
    let readable = spec.readable.iter().filter(|path| *path != "/proc").cloned();
    let mut binds = Vec::new();
    for path in readable.chain(DEVICES.map(PathBuf::from)) {
        binds.push(BindMount {
            source: path.clone(),
            target: path,
            writable: false,
        });
    }
    binds.extend(namespaces.shared_temp.iter().map(|temp| BindMount {
        source: temp.clone(),
        target: "/tmp".into(),
        writable: true,
    }));
    let mut overlays = OverlayMounter::new(spec, namespaces);
    for layer in &namespaces.layers {
        binds.extend(overlays.mount_layer(layer)?);
    }

    let mut mounts: Vec<(PathBuf, Mount)> = spec.denied.iter().map(|dir| (dir.clone(), Mount::EmptyDir)).collect();
    for bind in binds {
        let cloned = clone_tree(&bind);
        if cloned.is_err() && !bind.source.exists() {
            continue;
        }
        let tree = cloned.with_context(|| format!("cannot show {}", bind.target.display()))?;
        mounts.push((bind.target, tree));
    }
    mounts.sort_by_key(|(target, _)| target.components().count());
    Ok(mounts)
}

fn clone_tree(bind: &BindMount) -> io::Result<Mount> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(CWD, &bind.source, flags)?;
    if !bind.writable {
        make_read_only(tree.as_fd(), c"", libc::AT_RECURSIVE | libc::AT_EMPTY_PATH)?;
    }
    Ok(Mount::Tree {
        tree,
        is_dir: bind.source.is_dir(),
    })
}

/// Mounts an empty directory over the old root. Unlike `pivot_root` that needs no unmounting, which is slow, and unlike
/// a plain `chroot` it leaves no way back up.
fn enter_empty_root() -> io::Result<()> {
    let new_root = Path::new("root");
    fs::create_dir(new_root)?;
    make_read_only(CWD, c"/", libc::AT_RECURSIVE)?;
    mount_tmpfs(new_root)?;
    std::env::set_current_dir(new_root)?;
    rustix::mount::mount_move(".", "/")?;
    rustix::process::chroot(".")?;
    std::env::set_current_dir("/")
}

fn attach(target: &Path, mount: &Mount) -> io::Result<()> {
    if !target.exists() {
        create_mount_point(target, mount)?;
    }
    match mount {
        Mount::EmptyDir => mount_tmpfs(target)?,
        Mount::Tree { tree, .. } => {
            let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
            rustix::mount::move_mount(tree, "", CWD, target, flags)?;
        }
    }
    Ok(())
}

fn create_mount_point(target: &Path, mount: &Mount) -> io::Result<()> {
    let is_file = matches!(mount, Mount::Tree { is_dir: false, .. });
    if is_file {
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        fs::File::create(target)?;
    } else {
        fs::create_dir_all(target)?;
    }
    Ok(())
}

fn is_gone(target: &Path, mount: &Mount) -> bool {
    match mount {
        Mount::EmptyDir => !target.exists(),
        Mount::Tree { tree, .. } => rustix::fs::fstat(tree).is_ok_and(|source| source.st_nlink == 0),
    }
}

fn populate_dev() -> io::Result<()> {
    // `/dev/shm` exists already if the workspace lies in it.
    fs::create_dir_all("/dev/shm")?;
    fs::create_dir("/dev/pts")?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=666")?;
    for (link, target) in DEVICE_LINKS {
        symlink(target, link)?;
    }
    Ok(())
}

/// Mounts something empty over each hidden path that no overlay's mask has removed.
fn hide_remaining_paths(spec: &SandboxSpec, namespaces: &Namespaces) -> Result<()> {
    for path in &spec.hidden {
        // A file in an upper layer was made by a confined command, and is no secret from the next one.
        if !path.exists() || is_in_upper_layer(path, namespaces) {
            continue;
        }
        let mounted = if path.is_dir() {
            mount_tmpfs(path)
        } else {
            rustix::mount::mount_bind("/dev/null", path).map_err(Into::into)
        };
        if mounted.is_err() && path.exists() {
            mounted.with_context(|| format!("cannot hide {}", path.display()))?;
        }
    }
    Ok(())
}

fn is_in_upper_layer(path: &Path, namespaces: &Namespaces) -> bool {
    namespaces.layers.iter().any(|layer| {
        path.strip_prefix(&layer.real)
            .is_ok_and(|relative| layer.upper.join(relative).exists())
    })
}

fn recreate_links(namespaces: &Namespaces) {
    for (link, target) in &namespaces.links {
        if !link.exists() {
            try_create_parent(link);
            let _ = symlink(target, link);
        }
    }
}

/// Puts in place the stand-ins that are not part of an overlay's mask.
fn place_remaining_stand_ins(namespaces: &Namespaces) -> Result<()> {
    for (path, content) in &namespaces.stand_ins {
        if !path.exists() {
            try_create_parent(path);
            let _ = fs::write(path, content);
        } else if is_on_read_only_mount(path) {
            // Only real files are mounted read-only, so this one still has its real content.
            mount_content_over(path, content).with_context(|| format!("cannot hide {}", path.display()))?;
        }
    }
    Ok(())
}

fn try_create_parent(path: &Path) {
    if let Some(parent) = path.parent() {
        let _ = fs::create_dir_all(parent);
    }
}

fn is_on_read_only_mount(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn mount_content_over(path: &Path, content: &str) -> io::Result<()> {
    const SOURCE: &str = "/dev/stand-in";
    fs::write(SOURCE, content)?;
    rustix::mount::mount_bind(SOURCE, path)?;
    fs::remove_file(SOURCE)
}

fn mount_tmpfs(target: &Path) -> io::Result<()> {
    Ok(mount("tmpfs", target, "tmpfs", NOSUID_NODEV, c"mode=755")?)
}

fn make_read_only(dir: BorrowedFd, path: &CStr, flags: i32) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, and the size is the structure's.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            dir.as_raw_fd(),
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    check_status(status)
}
