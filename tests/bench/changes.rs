//! Each command that handles a change, for a change of 1,000 files and one of 10,000.

use std::time::{Duration, Instant};

use crate::report::{Column, print_comparison};
use crate::setup::commit_without_packing;
use crate::support::*;
use crate::timing::{median, time_success, time_with_status};

const REWRITE: &str = r#"for file in src/*/*; do echo more >> "$file"; done"#;
const ROUNDS: usize = 3;

pub fn run() {
    print_comparison(["1,000 files", "10,000 files"], [1_000, 10_000].map(measure));
}

fn measure(files: usize) -> Column {
    let model = Model::new([]);
    let world = Tier::Rehearsal.world().with_model(&model);
    for file in 0..files {
        world.write(format!("src/{}/{file}.txt", file / 50), "a line\n".repeat(100));
    }
    commit_without_packing(&world);

    let rounds: Vec<_> = (0..ROUNDS).map(|_| measure_round(&world, &model, files)).collect();
    let mut column = Column::default();
    for (row, (workload, _)) in rounds[0].iter().enumerate() {
        let times = rounds.iter().map(|round| round[row].1).collect();
        column.add(*workload, median(times));
    }
    column
}

/// Times each workload once, and leaves the repository as it was.
fn measure_round(world: &World, model: &Model, files: usize) -> Vec<(&'static str, Duration)> {
    let time = |args: &[&str]| time_success(world.command(args));
    let native = time_success(world.program("bash", &["-c", REWRITE]));
    world.git(&["checkout", "-q", "."]);

    model.then([exec(REWRITE), say("Done.")]);
    let times = vec![
        ("Native: appending to each file", native),
        ("The same in a scratch session", time(&["--sandbox", "scratch", "go"])),
        ("`devhelp diff`", time(&["diff"])),
        ("`devhelp apply`", time(&["apply"])),
        ("`devhelp undo`", time(&["undo"])),
        ("`devhelp deny`, to the turn's end", time_answer(world, model, "deny")),
        (
            "`devhelp approve`, to the turn's end",
            time_answer(world, model, "approve"),
        ),
    ];
    assert_eq!(world.git(&["status", "--short"]).lines().count(), files);
    time(&["undo"]);
    times
}

/// Starts a turn that asks about the change, and returns the time from the answer to the turn's end.
fn time_answer(world: &World, model: &Model, answer: &str) -> Duration {
    model.then([exec(REWRITE), say("Done.")]);
    world.detach("waiting", "go");
    let question = world.wait_for_question();

    let started = Instant::now();
    time_with_status(world.command(&[answer, &question]));
    wait_until("the turn has ended", || world.list(&["sessions"])[0]["state"] == "done");
    started.elapsed()
}
