//! The audit log answers questions about the past, across its rotated files.

use std::io::Write;

use crate::support::*;

#[test]
fn filters_narrow_it_by_time_session_task_and_decision() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world.run(&["--session", "night", "--allow", "deploy", "deploy payments"]).code(0);
    world.run(&["--session", "day", "deploy payments"]).code(77);
    let values = |filters: &[&str], field: &str| {
        let entries = world.list(&[&["audit"], filters].concat());
        let mut values: Vec<String> =
            entries.iter().map(|entry| entry[field].as_str().unwrap_or("").to_owned()).collect();
        values.dedup();
        values
    };
    assert_eq!(values(&["--session", "day"], "session"), ["day"]);
    assert_eq!(values(&["--task", "deploy"], "task"), ["deploy"]);
    assert_eq!(values(&["--task", "deploy", "--decision", "approved", "--since", "1h"], "session"), ["night"]);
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
    (0..16).for_each(|_| log.write_all(format!("{filler}\n").as_bytes()).unwrap());

    let runs = [(); 4].map(|()| world.start(&["argv", "run", "../../command.json", "--yes"]));
    runs.into_iter().for_each(|run| drop(run.end().code(0)));
    assert!(path.metadata().unwrap().len() < 1 << 20);
    let recent = world.list(&["audit", "--since", "1h"]);
    assert_eq!(recent.iter().filter(|entry| entry["event"] == "finished").count(), 5);
}
