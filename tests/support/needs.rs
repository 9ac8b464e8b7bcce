//! Checks for what a test needs of the machine, for `#[test(needs = [...])]`.

use std::path::Path;

use super::World;

/// Why a test cannot run here.
#[derive(Debug, Clone)]
pub enum Missing {
    /// A tier, or a kernel feature that comes with one. `DEVHELP_TEST_EVERY_TIER` makes this a failure.
    Sandbox(String),
    Other(String),
}

/// Reports `what` as missing, unless it is present.
pub fn require(is_present: bool, what: &str) -> Result<(), Missing> {
    if is_present {
        Ok(())
    } else {
        Err(Missing::Other(format!("needs {what}")))
    }
}

/// Like [`require`], for a feature that a machine with every tier is expected to have.
pub fn require_for_sandbox(is_present: bool, what: &str) -> Result<(), Missing> {
    if is_present {
        Ok(())
    } else {
        Err(Missing::Sandbox(format!("needs {what}")))
    }
}

pub fn linux() -> Result<(), Missing> {
    require(cfg!(target_os = "linux"), "Linux")
}

pub fn root() -> Result<(), Missing> {
    require(rustix::process::geteuid().is_root(), "root")
}

pub fn program(name: &str) -> Result<(), Missing> {
    let is_installed = World::PATH.split(':').any(|dir| Path::new(dir).join(name).exists());
    require(is_installed, &format!("{name} in {}", World::PATH))
}

pub fn pnpm() -> Result<(), Missing> {
    program("pnpm")
}

pub fn python() -> Result<(), Missing> {
    program("python3")
}

/// A script that runs under `unshare -rm` can mount file systems.
pub fn user_mount_namespace() -> Result<(), Missing> {
    mounts_under_unshare("-rm")
}

pub fn mounts_under_unshare(flags: &str) -> Result<(), Missing> {
    let world = World::new();
    let attempt = world
        .program("unshare", &[flags, "mount", "-t", "tmpfs", "trial", "."])
        .output();
    let has_mounted = attempt.is_ok_and(|output| output.status.success());
    require_for_sandbox(has_mounted, &format!("mounts under `unshare {flags}`"))
}
