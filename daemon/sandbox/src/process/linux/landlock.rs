//! Turns a [`SandboxSpec`] into a Landlock ruleset.

use std::path::{Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::mounts::DEVICES;
use crate::process::{Layer, Namespaces, SandboxSpec};

/// The first Landlock versions that can allow moves between directories, restrict signals, and restrict Unix sockets.
const ABI_WITH_MOVES: i32 = 2;
pub const ABI_WITH_SIGNAL_SCOPE: i32 = 6;
pub const ABI_WITH_UNIX_SOCKETS: i32 = 9;

/// The kernel's Landlock version, or 0 if it has none.
pub fn kernel_abi() -> i32 {
    const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no structure.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };
    version.max(0) as i32
}

/// `None` for a rehearsal on a kernel whose Landlock would forbid moving a file between directories.
pub fn ruleset(spec: &SandboxSpec, version: i32) -> Result<Option<RulesetCreated>> {
    if version < ABI_WITH_MOVES {
        return Ok(None);
    }
    let mut rules = Rules::new(version)?;
    match &spec.namespaces {
        Some(namespaces) => rules.add_for_namespaces(spec, namespaces)?,
        None => rules.add_for_real_tree(spec)?,
    }

    // devhelp runs its own file tools inside the sandbox, and may be installed outside the readable paths.
    if let Ok(executable) = rustix::fs::open("/proc/self/exe", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        (&mut rules.ruleset).add_rule(PathBeneath::new(executable, AccessFs::Execute | AccessFs::ReadFile))?;
    }
    for dir in &spec.own_sockets {
        rules.allow(dir, AccessFs::ResolveUnix.into())?;
    }
    Ok(Some(rules.ruleset))
}

struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
    read: BitFlags<AccessFs>,
    /// Includes `read`.
    write: BitFlags<AccessFs>,
}

impl Rules {
    fn new(version: i32) -> Result<Self> {
        let abi = ABI::from(version.min(ABI_WITH_UNIX_SOCKETS));
        let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
        if version >= ABI_WITH_SIGNAL_SCOPE {
            ruleset = ruleset.scope(Scope::from_all(abi))?;
        }
        Ok(Self {
            ruleset: ruleset.create()?,
            abi,
            read: AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir,
            write: AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::ResolveUnix),
        })
    }

    /// The mounts have done the hiding.
    /// These rules close what a read-only mount leaves open: FIFOs, devices and sockets.
    fn add_for_namespaces(&mut self, spec: &SandboxSpec, namespaces: &Namespaces) -> Result<()> {
        self.allow(Path::new("/"), self.read)?;
        if namespaces.layers.is_empty() {
            // A rule for a private directory would also reach the real FIFOs of a workspace that is shown below it.
            return self.allow(Path::new("/dev"), self.write);
        }
        // In a rehearsal each denied directory is an empty, private one.
        for dir in &spec.denied {
            self.allow(dir, self.write)?;
        }
        for dir in namespaces.layers.iter().flat_map(Layer::shown_paths) {
            self.allow(&dir, self.write)?;
        }
        Ok(())
    }

    fn add_for_real_tree(&mut self, spec: &SandboxSpec) -> Result<()> {
        for path in spec.readable.iter().chain(&spec.writable) {
            self.allow_visible_parts(path, self.read, spec)?;
        }
        for dir in &spec.listable {
            self.allow(dir, AccessFs::ReadDir.into())?;
        }
        for dir in &spec.writable {
            let mut access = self.write & !(self.read | AccessFs::MakeChar);
            // Landlock refuses a hard link by which a file would gain a right, even one that only devices use. Its
            // error is the one for another file system, so package managers copy instead.
            if spec.caches.contains(dir) {
                access.remove(AccessFs::IoctlDev);
            }
            self.allow(dir, access)?;
        }
        // Each opening of the last two makes a new terminal. The broker opens its other end.
        for device in DEVICES.into_iter().chain(["/dev/ptmx", "/dev/pts/ptmx"]) {
            self.allow(Path::new(device), self.write)?;
        }
        Ok(())
    }

    /// A missing path gets no rule. Nor does a symbolic link, since the rules for its target decide.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else {
            return Ok(());
        };
        let applicable = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
            FileType::Symlink => BitFlags::EMPTY,
            FileType::Directory => access & AccessFs::from_all(self.abi),
            _ => access & AccessFs::from_file(self.abi),
        };
        if !applicable.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(file, applicable))?;
        }
        Ok(())
    }

    /// Allows `path`, except for what is denied or hidden below it.
    ///
    /// Landlock can only allow, so the way to leave something out is to allow its siblings one by one.
    fn allow_visible_parts(&mut self, path: &Path, access: BitFlags<AccessFs>, spec: &SandboxSpec) -> Result<()> {
        let contains_any = |paths: &[PathBuf]| paths.iter().any(|inner| inner != path && inner.starts_with(path));
        if !contains_any(&spec.denied) {
            if !contains_any(&spec.hidden) {
                return self.allow(path, access);
            }
            // The names of hidden files may be listed, unlike the names in a denied directory.
            self.allow(path, AccessFs::ReadDir.into())?;
        }
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            let child = entry.path();
            if !spec.denied.contains(&child) && !spec.hidden.contains(&child) && !child.is_symlink() {
                self.allow_visible_parts(&child, access, spec)?;
            }
        }
        Ok(())
    }
}
