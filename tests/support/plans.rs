//! Checks what the builtin model would run for each of a list of requests.

use super::*;

pub fn world(files: &[(&str, &str)]) -> World {
    let mut world = World::new();
    // Without uv, its tools would run bare.
    world.write("../bin/uv", "#!/bin/sh\n");
    let path = format!("{}/bin:{}", world.home.display(), World::PATH);
    world.set("PATH", path);
    for (path, text) in files {
        world.write(path, text);
    }
    world
}

/// What would run for a request that is typed in `dir`, each as `DIR: ARGV`.
pub fn planned_in(world: &World, dir: &str, request: &str) -> String {
    let mut command = world.command(&["--dry-run", "--json", "ask", "--", request]);
    command.current_dir(world.repo.join(dir));
    let stdout = run_to_end(command).stdout;
    let events = stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let line = |event: Value| {
        let argv: Vec<&str> = event["argv"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(Value::as_str)
            .collect();
        let dir = world.repo.join(event["dir"].as_str().unwrap());
        let dir = dir.strip_prefix(&world.repo).unwrap().to_str().unwrap();
        format!("{}: {}", if dir.is_empty() { "." } else { dir }, argv.join(" "))
    };
    let runs: Vec<String> = events.filter(|event| event["type"] == "would_run").map(line).collect();
    runs.join("; ")
}

/// Each line is `REQUEST => DIR: ARGV`, with nothing after the arrow if nothing may run.
#[track_caller]
pub fn check(world: &World, cases: &str) {
    let mut wrong = Vec::new();
    for case in cases.lines().filter(|line| !line.trim().is_empty()) {
        let (request, expected) = case.split_once("=>").unwrap();
        let planned = planned_in(world, ".", request.trim());
        if planned != expected.trim() {
            wrong.push(format!("{}\n    but planned {planned}", case.trim()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
