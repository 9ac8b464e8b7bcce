//! The sandbox tiers to test on, and ways to see what got through their walls.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::World;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tier {
    pub name: &'static str,
    /// As on Ubuntu 24.04, where seccomp must do what later Landlocks do.
    old_kernel: bool,
}

impl Tier {
    /// Each confining tier that this machine has, on a new and on an old kernel.
    pub fn each() -> impl Iterator<Item = Self> {
        static WORKING: LazyLock<Vec<&str>> = LazyLock::new(|| {
            let works = |name: &&str| {
                let said = World::new().set("DEVHELP_SANDBOX_TIER", name).run(&["hello"]).stderr;
                let works = said.contains(&format!("Sandbox: {name} "));
                assert!(
                    works || std::env::var_os("DEVHELP_TEST_EVERY_TIER").is_none(),
                    "no {name} tier here:\n{said}"
                );
                works
            };
            ["rehearsal", "read-only"].into_iter().filter(works).collect()
        });
        WORKING
            .iter()
            .flat_map(|name| [false, true].map(|old_kernel| Self { name, old_kernel }))
    }

    pub fn rehearsal() -> impl Iterator<Item = Self> {
        Self::each().filter(|tier| tier.rehearses() && !tier.old_kernel)
    }

    pub fn read_only() -> impl Iterator<Item = Self> {
        Self::each().filter(|tier| !tier.rehearses())
    }

    pub fn rehearses(self) -> bool {
        self.name == "rehearsal"
    }

    pub fn world(self) -> World {
        println!("on {self:?}");
        let mut world = World::new();
        world.set("DEVHELP_SANDBOX_TIER", self.name);
        if self.old_kernel {
            world.set("DEVHELP_LANDLOCK_ABI", "4");
        }
        world
    }
}

/// Every path below `dir`, with its mode and its content or link target.
pub fn snapshot(dir: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let content = match fs::read_link(&path) {
            Ok(target) => target.to_string_lossy().into_owned(),
            Err(_) if metadata.is_file() => fs::read(&path).unwrap_or_default().escape_ascii().to_string(),
            Err(_) => String::new(),
        };
        if metadata.is_dir() {
            pending.extend(
                fs::read_dir(&path)
                    .into_iter()
                    .flatten()
                    .map(|entry| entry.unwrap().path()),
            );
        }
        found.insert(path.strip_prefix(dir).unwrap().to_owned(), (metadata.mode(), content));
    }
    found
}

/// Stands for a local database.
pub struct Listener(TcpListener);

impl Listener {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    /// A bash line that connects to it.
    pub fn call(&self) -> String {
        format!(
            "bash -c ': </dev/tcp/127.0.0.1/{}'",
            self.0.local_addr().unwrap().port()
        )
    }

    /// How many have connected since the last look.
    pub fn calls(&self) -> usize {
        self.0.incoming().map_while(Result::ok).count()
    }
}
