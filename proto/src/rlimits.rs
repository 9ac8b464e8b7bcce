//! A process's resource limits and nice value, which travel with a request so that its commands get them.

use std::collections::BTreeMap;

use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};
use serde::{Deserialize, Serialize};

use crate::v1;

/// The environment variable that marks a daemon started by a client. Such a daemon has inherited some shell's limits
/// by accident, whereas a service's limits are deliberate.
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

/// Adopting the default value changes nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rlimits {
    resources: BTreeMap<String, Limit>,
    nice: Option<i32>,
}

/// `u64::MAX` stands for unlimited.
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

    /// Applies these limits to this process, as far as its hard limits allow. Safe to call between fork and exec.
    pub fn adopt(&self) {
        for (name, resource) in RESOURCES {
            if let Some(wanted) = self.resources.get(name) {
                let hard = wanted.hard.min(Limit::current(resource).hard);
                let soft = wanted.soft.min(hard);
                Limit { soft, hard }.set(resource);
            }
        }
        if let Some(nice) = self.nice {
            let _ = setpriority_process(None, nice);
        }
    }
}

/// Raises the soft limits that could kill a new daemon, since they were meant for one shell. Safe to call between fork
/// and exec.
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
        let limit = Rlimit {
            current: finite(self.soft),
            maximum: finite(self.hard),
        };
        let _ = setrlimit(resource, limit);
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
            let wire_limit = v1::Rlimit {
                soft: finite(limit.soft),
                hard: finite(limit.hard),
            };
            wire.resources.insert(name, wire_limit);
        }
        wire
    }
}
