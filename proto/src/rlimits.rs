//! A process's resource limits and nice value, which travel with a request so that its commands get them.

use std::collections::BTreeMap;

use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};
use serde::{Deserialize, Serialize};

use crate::v1;

/// Set for a daemon that a client started. Its limits are an accident, unlike those that a service was given.
pub const STARTED_BY_CLIENT: &str = "DEVHELP_STARTED_BY_CLIENT";

const RESOURCES: [(&str, Resource); 9] = [
    ("as", Resource::As),
    ("core", Resource::Core),
    ("cpu", Resource::Cpu),
    ("data", Resource::Data),
    ("fsize", Resource::Fsize),
    ("memlock", Resource::Memlock),
    ("nofile", Resource::Nofile),
    ("nproc", Resource::Nproc),
    ("stack", Resource::Stack),
];

/// The default changes nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rlimits {
    resources: BTreeMap<String, Limit>,
    nice: Option<i32>,
}

/// `u64::MAX` is unlimited.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Limit {
    soft: u64,
    hard: u64,
}

impl Rlimits {
    pub fn of_this_process() -> Self {
        let resources = RESOURCES
            .iter()
            .map(|(name, resource)| (name.to_string(), Limit::current(*resource)));
        Self {
            resources: resources.collect(),
            nice: getpriority_process(None).ok(),
        }
    }

    /// Whether a child of a process with these limits can be given the `wanted` ones. Without privileges, a hard
    /// limit never rises and a nice value never falls.
    pub fn can_give(&self, wanted: &Self) -> bool {
        if let (Some(own), Some(wanted)) = (self.nice, wanted.nice)
            && own > wanted
        {
            return false;
        }
        wanted
            .resources
            .iter()
            .all(|(name, limit)| self.resources.get(name).is_none_or(|own| own.hard >= limit.soft))
    }

    /// Gives them to this process, as far as its own hard limits allow. It is safe between fork and exec.
    pub fn adopt(&self) {
        for (name, resource) in RESOURCES {
            if let Some(wanted) = self.resources.get(name) {
                let hard = wanted.hard.min(Limit::current(resource).hard);
                Limit {
                    soft: wanted.soft.min(hard),
                    hard,
                }
                .set(resource);
            }
        }
        if let Some(nice) = self.nice {
            let _ = setpriority_process(None, nice);
        }
    }
}

/// For a new daemon, which must not die of a cap that was meant for one shell. It is safe between fork and exec.
pub fn lift_soft_limits() {
    for resource in [
        Resource::As,
        Resource::Cpu,
        Resource::Data,
        Resource::Fsize,
        Resource::Nproc,
    ] {
        let hard = Limit::current(resource).hard;
        Limit { soft: hard, hard }.set(resource);
    }
}

impl Limit {
    fn current(resource: Resource) -> Self {
        let limit = getrlimit(resource);
        Self {
            soft: limit.current.unwrap_or(u64::MAX),
            hard: limit.maximum.unwrap_or(u64::MAX),
        }
    }

    fn set(self, resource: Resource) {
        let _ = setrlimit(
            resource,
            Rlimit {
                current: finite(self.soft),
                maximum: finite(self.hard),
            },
        );
    }
}

fn finite(value: u64) -> Option<u64> {
    if value == u64::MAX { None } else { Some(value) }
}

impl From<v1::Rlimits> for Rlimits {
    fn from(wire: v1::Rlimits) -> Self {
        let mut resources = BTreeMap::new();
        for (name, limit) in wire.resources {
            let limit = Limit {
                soft: limit.soft.unwrap_or(u64::MAX),
                hard: limit.hard.unwrap_or(u64::MAX),
            };
            resources.insert(name, limit);
        }
        Self {
            resources,
            nice: wire.nice,
        }
    }
}

impl From<Rlimits> for v1::Rlimits {
    fn from(limits: Rlimits) -> Self {
        let mut wire = Self {
            nice: limits.nice,
            ..Self::default()
        };
        for (name, limit) in limits.resources {
            wire.resources.insert(
                name,
                v1::Rlimit {
                    soft: finite(limit.soft),
                    hard: finite(limit.hard),
                },
            );
        }
        wire
    }
}
