//! A cancel, a dead daemon and a broken link each end all that runs on the engine.

use rustix::process::{Pid, Signal, kill_process};

use super::{exec_sh, sh, sh_arguments, world};
use crate::support::*;

/// Starts a tree with a process that has left its session, and returns the command line that all of them have.
fn start_tree(world: &World) -> (Running, String) {
    let sleep = format!("sleep {}", world.unique_seconds());
    let script = format!("setsid {sleep} & {sleep} & echo started; wait");
    let mut running = world.start(&sh_arguments(&script, &[]));
    running.wait_for("started\n");
    wait_until("the tree runs", || count_processes(&sleep) == 2);
    (running, sleep)
}

fn assert_nothing_is_left(world: &World, sleep: &str) {
    wait_until("the tree is gone", || count_processes(sleep) == 0);
    wait_until("no container or pod is left", || {
        Engine::current().places(world).is_empty()
    });
}

#[test(needs = [Engine::any])]
fn a_cancel_leaves_no_process_container_or_pod() {
    let world = world();
    let (running, sleep) = start_tree(&world);
    running.signal(Signal::INT);
    running.end().code(130);
    assert_nothing_is_left(&world, &sleep);
    sh(&world, "cat a.txt", &[]).code(0).out("one");
}

#[test(needs = [Engine::any])]
fn a_killed_daemon_leaves_no_process_container_or_pod() {
    let world = world();
    let (_running, sleep) = start_tree(&world);
    world.kill_daemon();
    assert_nothing_is_left(&world, &sleep);
    sh(&world, "cat a.txt", &[]).code(0).out("one");
}

#[test(needs = [Engine::any])]
fn after_a_broken_link_the_outcome_is_unknown_and_the_turn_goes_on() {
    let engine = Engine::current();
    let world = world();
    let sleep = format!("sleep {}", world.unique_seconds());
    let model = Model::new([
        exec_sh(&format!("echo half >a.txt; {sleep}; true")),
        exec_sh("cat a.txt"),
        say("Done."),
    ]);
    let world = world.with_model(&model);
    let turn = world.start(&["--sandbox", engine.sandbox(), "go"]);
    wait_until("the command runs", || count_processes(&sleep) == 1);

    let daemon = world.daemon_pid().unwrap().as_raw_pid().to_string();
    // The stand-in for ssh has become the supervisor itself.
    let name = if engine == Engine::StandIn {
        "devhelp-remote"
    } else {
        engine.client()
    };
    let client = run_to_end(world.program("pgrep", &["-n", "-P", &daemon, name]))
        .code(0)
        .stdout;
    kill_process(Pid::from_raw(client.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();

    turn.end();
    assert_each_has(&model.results(), &["its outcome is unknown", "one"]);
    wait_until("the tree is gone", || count_processes(&sleep) == 0);
    world.run(&["daemon", "stop"]).code(0);
    assert_nothing_is_left(&world, &sleep);
}
