//! Each command that handles a change, for one of 1,000 files and one of 10,000.

use std::time::Duration;

use crate::support::*;
use crate::{Column, commit_quietly, compare, median, time_success};

const REWRITE: &str = r#"for file in src/*/*; do echo more >> "$file"; done"#;

pub fn run() {
    compare(["1,000 files", "10,000 files"], [1_000, 10_000].map(measure));
}

fn measure(files: usize) -> Column {
    let model = Model::new([]);
    let mut world = World::new().with_model(&model);
    world.set("DEVHELP_SANDBOX_TIER", "rehearsal");
    for file in 0..files {
        world.write(format!("src/{}/{file}.txt", file / 50), "a line\n".repeat(100));
    }
    commit_quietly(&world);
    let time = |line: &[&str]| time_success(world.command(line));
    let ask = || {
        model.then([exec(REWRITE), say("Done.")]);
        world.detach("waiting", "go");
        world.parked()
    };
    let settle = |answer: &str| {
        let question = ask();
        let started = std::time::Instant::now();
        crate::time_with_status(&mut world.command(&[answer, &question]));
        wait_until("the turn has ended", || world.list(&["sessions"])[0]["state"] == "done");
        started.elapsed()
    };
    let round = |_| {
        let native = time_success(world.program("bash", &["-c", REWRITE]));
        world.git(&["checkout", "-q", "."]);
        model.then([exec(REWRITE), say("Done.")]);
        let mut times = vec![("Native: appending to each file", native)];
        times.push(("The same in a scratch session", time(&["--sandbox", "scratch", "go"])));
        times.push(("`devhelp diff`", time(&["diff"])));
        times.push(("`devhelp apply`", time(&["apply"])));
        times.push(("`devhelp undo`", time(&["undo"])));
        times.push(("`devhelp deny`, to the turn's end", settle("deny")));
        times.push(("`devhelp approve`, to the turn's end", settle("approve")));
        assert_eq!(world.git(&["status", "--short"]).lines().count(), files);
        time(&["undo"]);
        times
    };
    let rounds: Vec<Vec<(&str, Duration)>> = (0..3).map(round).collect();
    let row = |row: usize| {
        (
            rounds[0][row].0.to_owned(),
            median(rounds.iter().map(|times| times[row].1).collect()),
        )
    };
    (0..rounds[0].len()).map(row).collect()
}
