//! Starting, finding and stopping the daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn starts_logged(world: &World) -> usize {
    world
        .run(&["daemon", "logs"])
        .code(0)
        .stdout
        .matches(" started ")
        .count()
}

#[test]
fn it_starts_and_stops_on_request_and_keeps_its_files_private() {
    let world = World::new().on_ask_tier();
    world.run(&["daemon", "status"]).code(1).out("not running");
    world.run(&["daemon", "start"]).code(0).out("is running");
    world.run(&["daemon", "start"]).code(0);
    world.run(&["run", "nothing"]).code(2);
    for entry in fs::read_dir(&world.state)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([world.state.clone()])
    {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
    run_to_end(world.program(World::binary("devhelpd"), &[]))
        .code(1)
        .err("already running");
    world.run(&["daemon", "stop"]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    world.run(&["daemon", "status"]).code(1);
    assert_eq!(starts_logged(&world), 1);
}

#[test]
fn ten_clients_at_once_get_one_daemon_even_past_a_stale_socket() {
    let world = World::new();
    for round in 1..=2 {
        let clients: Vec<Running> = (0..10).map(|_| world.start(&["sessions"])).collect();
        for client in clients {
            client.end().code(0);
        }
        assert_eq!(starts_logged(&world), round);
        world.kill_daemon();
        assert!(world.state.join("daemon.sock").exists());
    }
}

#[test]
fn a_removed_socket_comes_back() {
    let world = World::new();
    world.run(&["daemon", "start"]).code(0);
    let pid = world.daemon_pid();
    fs::remove_file(world.state.join("daemon.sock")).unwrap();
    world.run(&["sessions"]).code(0);
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
fn it_works_from_the_default_folders_and_from_a_very_long_or_relative_one() {
    for home in [
        String::new(),
        "../relative".to_owned(),
        format!("../{}", "long".repeat(40)),
    ] {
        let mut world = World::new();
        world.set("DEVHELP_HOME", &home).run(&["sessions"]).code(0);
        world.run(&["daemon", "status"]).code(0);
        world.run(&["daemon", "stop"]).code(0);
    }
}

#[test(on = DEFAULT_AND_ASK)]
fn each_client_brings_its_own_environment(tier: Tier) {
    let mut world = tier.world();
    world.write(
        "Makefile",
        "show:\n\t@tool; echo $${STARTER-absent} $${DEVHELP_LOG-absent}; umask\n",
    );
    run_to_end(world.program(
        "env",
        &[
            "STARTER=1",
            "DEVHELP_LOG=info",
            World::binary("devhelp").to_str().unwrap(),
            "daemon",
            "start",
        ],
    ))
    .code(0);
    for (name, mask) in [("one", "0027"), ("two", "0002")] {
        world.write(format!("{name}/tool"), format!("#!/bin/sh\necho {name}\n"));
        let path = format!("{}/{name}:/usr/bin:/bin", world.repo.display());
        let script = format!(
            "umask {mask}; exec {} run show --yes",
            World::binary("devhelp").display()
        );
        let shown = run_to_end(world.set("PATH", path).program("sh", &["-c", &script]))
            .code(0)
            .stdout;
        assert_eq!(shown, format!("{name}\nabsent absent\n{mask}\n"));
    }
}

#[test(on = DEFAULT_AND_ASK)]
fn a_closed_pipe_ends_a_run_quietly(tier: Tier) {
    let world = tier.world();
    let endless = format!("yes {}", world.unique_seconds());
    world.write("Makefile", format!("endless:\n\t@{endless}\n"));
    let script = format!("{} run endless --yes | head -n 1", World::binary("devhelp").display());
    assert_eq!(run_to_end(world.program("sh", &["-c", &script])).code(0).stderr, "");
    wait_until("the task is gone", || count_processes(&endless) == 0);
}

#[test]
fn the_debug_log_traces_a_dispatch_and_holds_no_prompt_output_or_variable() {
    let model = Model::new([exec("echo printed-$((6 * 7))"), say("Done.")]);
    let mut world = World::new().on_ask_tier().with_model(&model);
    world.set("DEVHELP_LOG", "debug").set("SOME_SETTING", "private-value");
    let mut turn = world.on_terminal(&["--session", "traced", "a private prompt"]);
    turn.answer("y\n");
    turn.end().code(0);

    let dispatch = world.audit_entries("started")[0]["dispatch"].clone();
    let log = world.run(&["daemon", "logs"]).code(0).stdout;
    let ended = log.lines().find(|line| line.contains("the command ended")).unwrap();
    assert_has(ended, "turn{session=\"traced\"");
    assert_has(ended, &format!("dispatch{{id={dispatch}"));
    for private in ["private prompt", "printed-42", "private-value"] {
        assert_lacks(&log, private);
    }
}
