//! The engine that a test's commands run on.
//!
//! `.ci/engines/with` starts a real one, and names it in `DEVHELP_TEST_ENGINE`. Without that, a script in ssh's place
//! runs the real remote supervisor on this machine, with a home of its own.

use std::env;
use std::path::PathBuf;

use super::needs::require;
use super::{Missing, Tier, World, run_to_end};

pub const IMAGE: &str = "localhost/box:latest";
const STAND_IN_FOR_SSH: &str = r#"#!/bin/sh
for word; do host=$command; command=$word; done
[ "$host" = box ] || { echo "ssh: Could not resolve hostname $host" >&2; exit 255; }
cd "$(dirname "$0")/../remote" && exec env -i HOME="$PWD" PATH=/usr/bin:/bin sh -c "exec $command"
"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Docker,
    Podman,
    Ssh,
    Kubernetes,
    StandIn,
}

impl Engine {
    pub fn current() -> Self {
        match env::var("DEVHELP_TEST_ENGINE").as_deref() {
            Ok("docker") => Self::Docker,
            Ok("podman" | "podman-rootless") => Self::Podman,
            Ok("ssh") => Self::Ssh,
            Ok("kubernetes") => Self::Kubernetes,
            Ok(other) => panic!("there is no engine {other}"),
            Err(_) => Self::StandIn,
        }
    }

    /// As `--sandbox` takes it.
    pub fn sandbox(self) -> &'static str {
        match self {
            Self::Docker | Self::Podman => "container:localhost/box:latest",
            Self::Ssh | Self::StandIn => "ssh:box",
            Self::Kubernetes => "kubernetes:localhost/box:latest",
        }
    }

    pub fn client(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Ssh | Self::StandIn => "ssh",
            Self::Kubernetes => "kubectl",
        }
    }

    pub fn world(self) -> World {
        let mut world = World::new();
        if self == Self::StandIn {
            world.write(world.root.join("bin/ssh"), STAND_IN_FOR_SSH);
            world.write(world.root.join("remote/.profile"), "");
            let path = format!("{}:{}", world.root.join("bin").display(), World::PATH);
            world.set("PATH", path);
            return world;
        }
        let names = env::var("DEVHELP_TEST_ENGINE_VARIABLES").unwrap();
        for name in names.split_whitespace().chain(["PATH"]) {
            world.set(name, env::var(name).unwrap());
        }
        world
    }

    /// The home of the account that ssh logs in to.
    pub fn remote_home(self, world: &World) -> PathBuf {
        env::var_os("DEVHELP_TEST_REMOTE_HOME").map_or(world.root.join("remote"), PathBuf::from)
    }

    /// The names of the containers or pods that devhelp has made. Tests that look at these must run one at a time.
    pub fn places(self, world: &World) -> Vec<String> {
        let arguments: &[&str] = match self {
            Self::Docker | Self::Podman => &["ps", "-aq", "--filter", "label=devhelp/owner"],
            Self::Kubernetes => &[
                "get",
                "pods",
                "-o",
                "name",
                "-l",
                "app.kubernetes.io/managed-by=devhelp",
            ],
            Self::Ssh | Self::StandIn => return Vec::new(),
        };
        let listed = run_to_end(world.program(self.client(), arguments)).code(0);
        listed.stdout.lines().map(str::to_owned).collect()
    }

    /// On a host, commands have the copy tier's walls.
    pub fn any() -> Result<(), Missing> {
        super::needs::linux()?;
        Tier::Copy.check_available()
    }

    pub fn host() -> Result<(), Missing> {
        require(
            matches!(Self::current(), Self::Ssh | Self::StandIn),
            "ssh as the engine",
        )?;
        Self::any()
    }

    pub fn containers() -> Result<(), Missing> {
        require(
            matches!(Self::current(), Self::Docker | Self::Podman),
            "Docker or podman as the engine",
        )
    }

    pub fn cluster() -> Result<(), Missing> {
        require(Self::current() == Self::Kubernetes, "Kubernetes as the engine")
    }
}
