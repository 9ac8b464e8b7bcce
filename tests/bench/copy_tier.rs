//! What the copy tier adds to a command in a repository of 60,000 files, beside the overlay.

use crate::report::{Column, print_comparison};
use crate::repository::generate_sources;
use crate::setup::commit_without_packing;
use crate::support::*;
use crate::timing::*;

pub fn run() {
    let world = World::new();
    generate_sources(&world, 60_000);
    commit_without_packing(&world);
    world.git(&["gc", "-q"]);

    let columns = [("rehearsal", "1"), ("copy", "1"), ("copy", "0")].map(|(tier, watches)| {
        let mut fresh = World::new();
        fresh.repo.clone_from(&world.repo);
        measure(
            fresh
                .set("DEVHELP_SANDBOX_TIER", tier)
                .set("DEVHELP_COPY_WATCH", watches),
        )
    });
    print_comparison(["Overlay", "Copy, watched", "Copy, walked"], columns);
}

fn measure(world: &World) -> Column {
    let time = |script: &str| time_success(world.command(&["exec", "--", "sh", "-c", script]));
    let mut column = Column::default();
    column.add("The first command, once", time("true"));
    for script in ["true", "git status; true"] {
        column.add(format!("`{script}`"), median_of(DEFAULT_RUNS, || time(script)));
    }
    world.run(&["daemon", "stop"]).code(0);
    column.add("The first command of a new daemon, once", time("true"));
    column
}
