//! What an engine adds to a command. `.ci/engines/with ENGINE` chooses it; see `support/engines.rs`.

use std::cell::Cell;

use crate::report::{Column, print_comparison};
use crate::repository::generate_sources;
use crate::setup::commit_without_packing;
use crate::support::*;
use crate::timing::*;

pub fn run() {
    print_comparison(["100 files", "60,000 files"], [100, 60_000].map(measure));
}

fn measure(files: usize) -> Column {
    let engine = Engine::current();
    let world = engine.world();
    generate_sources(&world, files);
    commit_without_packing(&world);
    world.git(&["gc", "-q"]);

    let time = |script: &str| {
        time_success(world.command(&["exec", "--yes", "--sandbox", engine.sandbox(), "--", "sh", "-c", script]))
    };
    let mut column = Column::default();
    column.add("The first command, with the start and the first sync", time("true"));
    column.add("A warm `true`", median_of(DEFAULT_RUNS, || time("true")));
    let edits = Cell::new(0);
    let after_edit = || {
        edits.set(edits.get() + 1);
        world.write("src/0/0/0.ts", format!("edit {}\n", edits.get()));
        time(&format!("grep -qx 'edit {}' src/0/0/0.ts", edits.get()))
    };
    column.add(
        "A command that reads one file, just edited",
        median_of(DEFAULT_RUNS, after_edit),
    );
    let changing = || time("echo more >>src/0/0/1.ts");
    column.add(
        "A command whose change of one file is applied",
        median_of(DEFAULT_RUNS, changing),
    );
    column
}
