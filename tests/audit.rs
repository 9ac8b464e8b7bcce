//! The audit log answers questions about the past, across its rotated files.

use std::io::Write;

use crate::support::*;

#[test]
fn filters_narrow_it_by_time_session_task_and_decision() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world
        .run(&["--session", "night", "--allow", "deploy", "deploy payments"])
        .code(0);
    world.run(&["--session", "day", "deploy payments"]).code(77);
    let values = |filters: &[&str], field: &str| {
        let entries = world.list(&[&["audit"], filters].concat());
        let mut values: Vec<String> = entries
            .iter()
            .map(|entry| entry[field].as_str().unwrap_or("").to_owned())
            .collect();
        values.dedup();
        values
    };
    assert_eq!(values(&["--session", "day"], "session"), ["day"]);
    assert_eq!(values(&["--task", "deploy"], "task"), ["deploy"]);
    assert_eq!(
        values(
            &["--task", "deploy", "--decision", "approved", "--since", "1h"],
            "session"
        ),
        ["night"]
    );
    assert_eq!(values(&["--decision", "refused"], "session"), ["day"]);
    assert_eq!(values(&["--until", "2001-02-03 04:05"], "id"), [""; 0]);
    world.run(&["audit", "--since", "whenever"]).code(2).err("is no time");
}

#[test]
fn rotation_loses_no_line() {
    let world = World::new();
    world.sh("echo first", &["--yes"]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    let path = world.state.join("audit.jsonl");
    let filler =
        json!({"id": "x", "time": "2020-01-01T00:00:00Z", "event": "unmatched", "request": "x".repeat(1 << 20)});
    let mut log = std::fs::File::options().append(true).open(&path).unwrap();
    for _ in 0..16 {
        log.write_all(format!("{filler}\n").as_bytes()).unwrap();
    }

    let runs = [(); 4].map(|()| world.start(&["argv", "run", "../../command.json", "--yes"]));
    for run in runs {
        run.end().code(0);
    }
    assert!(path.metadata().unwrap().len() < 1 << 20);
    let recent = world.list(&["audit", "--since", "1h"]);
    assert_eq!(recent.iter().filter(|entry| entry["event"] == "finished").count(), 5);
}

#[test]
fn long_lines_and_a_clock_that_stepped_back_hide_no_entry() {
    let world = World::new();
    let entry = |number: usize| {
        let time = format!("2026-01-01T0{}:00:00.000000Z", if number == 900 { 1 } else { 3 });
        let reason = "x".repeat(if number == 500 { 300_000 } else { number });
        json!({"time": time, "id": number, "event": "refused", "task": format!("t{}", number % 100), "reason": reason})
            .to_string()
            + "\n"
    };
    world.write(
        world.state.join("audit.jsonl"),
        (0..1000).map(entry).collect::<String>(),
    );
    let ids = |args: &[&str]| {
        Vec::from_iter(
            world
                .list(&[&["audit"], args].concat())
                .iter()
                .map(|entry| entry["id"].as_u64().unwrap()),
        )
    };
    assert_eq!(ids(&[]), Vec::from_iter(0..1000));
    assert_eq!(
        ids(&["--task", "t0", "--decision", "refused"]),
        Vec::from_iter((0..1000).step_by(100))
    );
    assert_eq!(ids(&["--since", "2026-01-01T02:00:00Z"]).len(), 999);
}

#[test]
fn a_torn_line_is_reported_whatever_the_filter() {
    let world = World::new();
    let entry = |event: &str| json!({"time": "2026-01-01T00:00:00.000000Z", "id": "x", "event": event}).to_string();
    let torn = &entry("refused")[..50];
    let filler = (entry("started") + "\r\n\n").repeat(3000);
    world.write(
        world.state.join("audit.jsonl"),
        format!("{torn}\n{filler}{}\n{torn}", entry("refused")),
    );
    world
        .run(&["audit", "--decision", "refused"])
        .code(0)
        .out("refused")
        .err("Skipped 2 lines");
    world.run(&["audit", "--task", "absent"]).code(0).err("Skipped 2 lines");
}
