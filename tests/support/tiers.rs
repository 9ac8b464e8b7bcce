//! The sandbox tiers that a test can run on, with `#[test(on = ...)]`.

use std::sync::LazyLock;

use super::{Missing, World, needs};

/// An old kernel is imitated: devhelp is told that Landlock is as on Ubuntu 24.04, where seccomp must do the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// Whichever tier devhelp chooses on this machine.
    Default,
    Rehearsal,
    RehearsalOnOldKernel,
    Copy,
    ReadOnly,
    ReadOnlyOnOldKernel,
    Ask,
}

/// Both tiers that rehearse.
pub const REHEARSAL: &[Tier] = &[Tier::Rehearsal, Tier::Copy];
pub const OVERLAY: &[Tier] = &[Tier::Rehearsal];
pub const COPY: &[Tier] = &[Tier::Copy];
pub const REHEARSAL_ON_BOTH_KERNELS: &[Tier] = &[Tier::Rehearsal, Tier::RehearsalOnOldKernel];
pub const READ_ONLY: &[Tier] = &[Tier::ReadOnly, Tier::ReadOnlyOnOldKernel];
pub const CONFINING_TIERS: &[Tier] = &[
    Tier::Rehearsal,
    Tier::RehearsalOnOldKernel,
    Tier::Copy,
    Tier::ReadOnly,
    Tier::ReadOnlyOnOldKernel,
];
pub const CONFINING_TIERS_ON_NEW_KERNEL: &[Tier] = &[Tier::Rehearsal, Tier::Copy, Tier::ReadOnly];
pub const EACH_TIER: &[Tier] = &[Tier::Rehearsal, Tier::Copy, Tier::ReadOnly, Tier::Ask];
/// For behaviour that devhelp implements separately for confined and for unconfined commands.
pub const DEFAULT_AND_ASK: &[Tier] = &[Tier::Default, Tier::Ask];

impl Tier {
    /// For a test whose commands write in the workspace, which the read-only tier does not allow.
    pub fn rehearsal_or_ask() -> Self {
        match Self::Rehearsal.check_available() {
            Ok(()) => Self::Rehearsal,
            Err(_) => Self::Ask,
        }
    }

    /// The last part of the name of a test that runs on this tier.
    pub fn label(self) -> &'static str {
        match self {
            Self::Default => "default_tier",
            Self::Rehearsal => "rehearsal",
            Self::RehearsalOnOldKernel => "rehearsal_old_kernel",
            Self::Copy => "copy",
            Self::ReadOnly => "read_only",
            Self::ReadOnlyOnOldKernel => "read_only_old_kernel",
            Self::Ask => "ask",
        }
    }

    pub fn rehearses(self) -> bool {
        assert_ne!(self, Self::Default, "the default tier depends on the machine");
        matches!(self, Self::Rehearsal | Self::RehearsalOnOldKernel | Self::Copy)
    }

    pub fn has_namespaces(self) -> bool {
        self.rehearses() && self != Self::Copy
    }

    pub fn world(self) -> World {
        let mut world = World::new();
        if let Some(name) = self.name_in_devhelp() {
            world.set("DEVHELP_SANDBOX_TIER", name);
        }
        if matches!(self, Self::RehearsalOnOldKernel | Self::ReadOnlyOnOldKernel) {
            world.set("DEVHELP_LANDLOCK_ABI", "4");
        }
        world
    }

    /// Checks that the tier works on this machine, for the user who runs the tests.
    pub fn check_available(self) -> Result<(), Missing> {
        static REHEARSAL: LazyLock<Result<(), Missing>> = LazyLock::new(|| Tier::Rehearsal.probe());
        static COPY: LazyLock<Result<(), Missing>> = LazyLock::new(|| Tier::Copy.probe());
        static READ_ONLY: LazyLock<Result<(), Missing>> = LazyLock::new(|| Tier::ReadOnly.probe());
        match self {
            Self::Rehearsal | Self::RehearsalOnOldKernel => needs::linux().and_then(|()| REHEARSAL.clone()),
            Self::ReadOnly | Self::ReadOnlyOnOldKernel => READ_ONLY.clone(),
            Self::Copy => COPY.clone(),
            Self::Default | Self::Ask => Ok(()),
        }
    }

    fn name_in_devhelp(self) -> Option<&'static str> {
        match self {
            Self::Default => None,
            Self::Rehearsal | Self::RehearsalOnOldKernel => Some("rehearsal"),
            Self::ReadOnly | Self::ReadOnlyOnOldKernel => Some("read-only"),
            Self::Copy => Some("copy"),
            Self::Ask => Some("ask"),
        }
    }

    /// Asks devhelp for the tier. Output that names no tier at all is a fault of devhelp's, so it fails the test.
    fn probe(self) -> Result<(), Missing> {
        let name = self.name_in_devhelp().unwrap();
        let stderr = self.world().run(&["hello"]).stderr;
        let Some((_, chosen)) = stderr.lines().find_map(|line| line.split_once("Sandbox: ")) else {
            panic!("devhelp named no tier:\n{stderr}");
        };
        if chosen.starts_with(&format!("{name} ")) {
            Ok(())
        } else {
            Err(Missing::Sandbox(format!("needs the {name} tier, but got {chosen}")))
        }
    }
}
