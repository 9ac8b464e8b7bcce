//! A real test suite, run natively and rehearsed in alternation.
//!
//! `DEVHELP_BENCH_CRATE` names a Rust library whose dependencies are in Cargo's cache. Its files are copied.

use std::path::{Path, PathBuf};

use crate::report::{Column, print_comparison};
use crate::setup::copy_project;
use crate::support::*;
use crate::timing::{median, time_success};

struct StartingState {
    name: &'static str,
    /// A shell command that puts the crate into this state.
    preparation: &'static str,
    runs: usize,
}

const STARTING_STATES: [StartingState; 3] = [
    StartingState {
        name: "from clean",
        preparation: "rm -r target",
        runs: 3,
    },
    StartingState {
        name: "after touching a file",
        preparation: "touch src/lib.rs",
        runs: 15,
    },
    StartingState {
        name: "unchanged",
        preparation: ":",
        runs: 15,
    },
];

pub fn run() {
    let Ok(source) = std::env::var("DEVHELP_BENCH_CRATE") else {
        println!("Not run: DEVHELP_BENCH_CRATE names no crate.");
        return;
    };
    let world = world_with_cargo();
    copy_project(&world, &source);
    time_success(world.program("cargo", &["test"]));
    world.commit();

    let mut native = Column::default();
    let mut rehearsed = Column::default();
    for state in STARTING_STATES {
        let prepare = || time_success(world.program("sh", &["-c", state.preparation]));
        let mut native_times = Vec::new();
        let mut rehearsed_times = Vec::new();
        for _ in 0..state.runs {
            prepare();
            native_times.push(time_success(world.program("cargo", &["test"])));
            prepare();
            rehearsed_times.push(time_success(world.command(&["run", "test"])));
        }
        let workload = format!("`cargo test`, {}", state.name);
        native.add(&workload, median(native_times));
        rehearsed.add(&workload, median(rehearsed_times));
    }
    print_comparison(["Native", "Rehearsed"], [native, rehearsed]);
}

/// A world that uses the Cargo of whoever runs the benchmark, with its cache.
fn world_with_cargo() -> World {
    let cargo_dir = Path::new(env!("CARGO")).parent().unwrap();
    let cargo_home = match std::env::var_os("CARGO_HOME") {
        Some(dir) => PathBuf::from(dir),
        None => std::env::home_dir().unwrap().join(".cargo"),
    };
    let mut world = Tier::Rehearsal.world();
    world
        .set("PATH", format!("{}:{}", cargo_dir.display(), World::PATH))
        .set("CARGO_NET_OFFLINE", "true")
        .set("CARGO_HOME", cargo_home);
    world
}
