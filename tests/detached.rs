//! A turn belongs to the daemon: clients come and go, and a slow one holds nothing up.

use rustix::process::Signal;

use crate::support::*;

const COUNT_AROUND_A_PAUSE: &str = "#!/bin/sh\nseq 1 300\nuntil [ -e go ]; do sleep 0.01; done\nseq 301 600\n";

fn assert_counts_once(text: &str) {
    let numbers: Vec<u32> = text
        .lines()
        .filter_map(|line| line.trim_matches(|c: char| !c.is_alphanumeric()).parse().ok())
        .collect();
    assert_eq!(numbers, Vec::from_iter(1..=600), "{text}");
}

#[test]
fn any_number_of_clients_replay_and_follow_a_detached_turn() {
    let model = Model::new([task("scripts/count", &[]), say("Counted.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("scripts/count", COUNT_AROUND_A_PAUSE);
    world
        .run(&["--detach", "--session", "s", "--allow", "scripts/count", "count"])
        .code(0)
        .out("s\n");
    let mut clients = [
        world.start(&["attach", "s"]),
        world.start(&["attach"]),
        world.start(&["attach", "s"]),
    ];
    for client in &mut clients {
        client.wait_for("300");
    }
    assert_eq!(world.list(&["sessions"])[0]["state"], "running");
    world
        .run(&["--detach", "--session", "s", "more"])
        .code(1)
        .err("is busy")
        .err("devhelp cancel s");
    world.run(&["sessions", "rm", "s"]).code(1).err("is busy");

    let [first, second, leaving] = clients;
    leaving.signal(Signal::KILL);
    world.write("go", "");
    for client in [first, second, world.start(&["attach", "s"])] {
        assert_counts_once(&client.end().code(0).out("Counted.").stderr);
    }
}

#[test]
fn work_goes_on_when_its_terminal_closes() {
    let model = Model::new([task("scripts/count", &[]), say("Counted.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("scripts/count", COUNT_AROUND_A_PAUSE);
    close_terminal_after(world.command(&["--allow", "scripts/count", "count"]), "300");
    world.write("go", "");
    assert_counts_once(&world.run(&["attach"]).code(0).out("Counted.").stderr);
}

#[test(needs = [needs::linux])]
fn a_flood_past_a_stopped_client_costs_little_memory_and_holds_up_nobody() {
    let model = Model::new([task("scripts/flood", &[]), say("Survived.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    let flood = "head -c 100000000 /dev/zero | tr '\\0' x; yes line | head -c 100000000; echo the end";
    world.write(
        "scripts/flood",
        format!("#!/bin/sh\necho ready\nuntil [ -e go ]; do sleep 0.01; done\n{flood}\n"),
    );
    let mut turn = world.start(&["--session", "s", "--allow", "scripts/flood", "flood"]);
    turn.wait_for("ready");
    turn.signal(Signal::STOP);
    let peak_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", world.daemon_pid().unwrap())).unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let before = peak_kib();
    world.write("go", "");
    world.run(&["--model", "builtin", "how do I flood"]).code(0);
    wait_until("the turn ends", || {
        world
            .list(&["sessions"])
            .iter()
            .all(|session| session["state"] == "done")
    });
    assert!(peak_kib() < before + 50_000, "from {before} to {} KiB", peak_kib());
    assert!(world.stored_text().len() < 80 << 20);

    let result = &model.results()[0];
    assert!(
        result.len() < 64 << 10 && result.contains("output cut here") && result.contains("the end"),
        "{result}"
    );
    turn.signal(Signal::CONT);
    turn.end().code(0).out("Survived.").err("the end");
}
