//! A real test suite, natively and rehearsed, in turns.
//!
//! `DEVHELP_BENCH_CRATE` names a Rust library whose dependencies are in Cargo's cache. Its files are copied.

use std::path::Path;
use std::time::Duration;

use crate::support::*;
use crate::{Column, compare, copy_into, median, time_success};

pub fn run() {
    let Ok(source) = std::env::var("DEVHELP_BENCH_CRATE") else {
        return println!("Not run: DEVHELP_BENCH_CRATE names no crate.");
    };
    let mut world = World::new();
    let path = format!(
        "{}:{}",
        Path::new(env!("CARGO")).parent().unwrap().display(),
        world.env["PATH"]
    );
    world
        .set("PATH", path)
        .set("DEVHELP_SANDBOX_TIER", "rehearsal")
        .set("CARGO_NET_OFFLINE", "true");
    let usual_home = std::env::home_dir().unwrap().join(".cargo");
    world.set(
        "CARGO_HOME",
        std::env::var_os("CARGO_HOME").map_or(usual_home, Into::into),
    );
    copy_into(&world, &source);
    time_success(world.program("cargo", &["test"]));
    world.commit();

    let starts = [
        ("from clean", "rm -r target", 3),
        ("after touching a file", "touch src/lib.rs", 15),
        ("unchanged", ":", 15),
    ];
    let mut columns = [Column::new(), Column::new()];
    for (name, prepare, runs) in starts {
        let once = |_| {
            [world.program("cargo", &["test"]), world.command(&["run", "test"])].map(|command| {
                time_success(world.program("sh", &["-c", prepare]));
                time_success(command)
            })
        };
        let pairs: Vec<[Duration; 2]> = (0..runs).map(once).collect();
        for (side, column) in columns.iter_mut().enumerate() {
            column.push((
                format!("`cargo test`, {name}"),
                median(pairs.iter().map(|pair| pair[side]).collect()),
            ));
        }
    }
    compare(["Native", "Rehearsed"], columns);
}
