//! Turns walls into a Landlock ruleset.

use std::path::{Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::mounts::DEVICES;
use crate::process::SandboxSpec;

pub const SCOPES_SIGNALS: i32 = 6;
pub const GUARDS_UNIX_SOCKETS: i32 = 9;

pub fn kernel_abi() -> i32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no structure.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0,
            ASK_VERSION,
        )
    }
    .max(0) as i32
}

/// `None` for a rehearsal on a kernel whose Landlock would forbid moving a file between directories.
pub fn ruleset(spec: &SandboxSpec, version: i32) -> Result<Option<RulesetCreated>> {
    if version < 2 {
        return Ok(None);
    }
    let abi = ABI::from(version.min(GUARDS_UNIX_SOCKETS));
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if version >= SCOPES_SIGNALS {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut rules = Rules {
        ruleset: ruleset.create()?,
        abi,
    };
    let read = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::ResolveUnix);
    match &spec.namespaces {
        // A rule for a cover would reach the real FIFOs of a workspace that is shown below it.
        Some(namespaces) if namespaces.layers.is_empty() => {
            rules.allow(Path::new("/"), read)?;
            rules.allow(Path::new("/dev"), write)?;
        }
        // The mounts have done the hiding. This closes what a read-only mount leaves open: FIFOs, devices and sockets.
        Some(namespaces) => {
            rules.allow(Path::new("/"), read)?;
            let layered = namespaces
                .layers
                .iter()
                .flat_map(|layer| layer.shown.iter().map(|part| layer.real.join(part)));
            spec.covered
                .iter()
                .cloned()
                .chain(layered)
                .try_for_each(|dir| rules.allow(&dir, write))?;
        }
        None => {
            for path in spec.readable.iter().chain(&spec.writable) {
                rules.allow_around(path, read, spec)?;
            }
            spec.listable
                .iter()
                .try_for_each(|dir| rules.allow(dir, AccessFs::ReadDir.into()))?;
            for dir in &spec.writable {
                let mut access = write & !(read | AccessFs::MakeChar);
                // Landlock refuses a link by which a file would gain a right, even one that only devices use. It
                // answers as for another file system, so package managers copy instead.
                if spec.caches.contains(dir) {
                    access.remove(AccessFs::IoctlDev);
                }
                rules.allow(dir, access)?;
            }
            DEVICES
                .iter()
                .try_for_each(|device| rules.allow(Path::new(device), write))?;
        }
    }
    // devhelp runs its own file tools inside the walls, and may be installed outside them.
    if let Ok(own) = rustix::fs::open("/proc/self/exe", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        (&mut rules.ruleset).add_rule(PathBeneath::new(own, AccessFs::Execute | AccessFs::ReadFile))?;
    }
    spec.own_sockets
        .iter()
        .try_for_each(|dir| rules.allow(dir, AccessFs::ResolveUnix.into()))?;
    Ok(Some(rules.ruleset))
}

struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Rules {
    /// A link gets no rule: its target's own place decides.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<()> {
        let Ok(target) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
        else {
            return Ok(());
        };
        let access = match FileType::from_raw_mode(rustix::fs::fstat(&target)?.st_mode) {
            FileType::Symlink => BitFlags::EMPTY,
            FileType::Directory => access & AccessFs::from_all(self.abi),
            _ => access & AccessFs::from_file(self.abi),
        };
        if !access.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(target, access))?;
        }
        Ok(())
    }

    /// Landlock can only allow, so the way to leave something out is to allow its siblings one by one.
    fn allow_around(&mut self, path: &Path, access: BitFlags<AccessFs>, spec: &SandboxSpec) -> Result<()> {
        let holds = |paths: &[PathBuf]| paths.iter().any(|inner| inner != path && inner.starts_with(path));
        if !holds(&spec.covered) {
            if !holds(&spec.hidden) {
                return self.allow(path, access);
            }
            self.allow(path, AccessFs::ReadDir.into())?;
        }
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            let child = entry.path();
            if !spec.covered.contains(&child) && !spec.hidden.contains(&child) && !child.is_symlink() {
                self.allow_around(&child, access, spec)?;
            }
        }
        Ok(())
    }
}
