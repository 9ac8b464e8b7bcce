//! Kills the daemon at seeded random moments of a turn that runs, asks and applies.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::support::*;

/// Answers the prompt `round-N` with commands that each add one line to a ledger, and any other prompt with words.
fn respond(request: &Value) -> Reply {
    let last = request["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_array()
        .unwrap()
        .last()
        .unwrap();
    let Some((_, round)) = last["text"].as_str().and_then(|text| text.rsplit_once("round-")) else {
        return say("Done.");
    };
    let round: String = round.chars().take_while(char::is_ascii_digit).collect();
    let edit = format!("echo edit {round} >> ledger; for n in $(seq 30); do echo {round} > data/$n; done");
    let outside = json!({
        "program": "sh",
        "args": ["-c", format!("echo deploy {round} >> ../ledger")],
        "escalate": "unconfined",
        "reason": "to deploy",
    });
    exec("seq 2000").and(exec(&edit)).and(call("exec", outside))
}

fn approve_until(world: &World, session: &str, is_over: impl Fn() -> bool) {
    wait_until("the turn is over", || {
        world.run(&["approve", session]);
        is_over()
    });
}

fn events(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Runs one turn, and kills the daemon after `kill_delay` if there is one. Checks that every event that a client was
/// shown is stored afterwards.
fn run_round(world: &World, round: usize, kill_delay: Option<Duration>) -> Round {
    let session = format!("s{}", round / 4);
    world.run(&["daemon", "start"]).code(0);
    let daemon = world.daemon_pid().unwrap();
    world.detach(&session, &format!("round-{round}"));
    let started = Instant::now();
    let watcher = world.start(&["attach", &session, "--json"]);

    if let Some(delay) = kill_delay {
        let killer = std::thread::spawn(move || {
            std::thread::sleep(delay);
            kill_process(daemon, Signal::KILL).unwrap();
        });
        approve_until(world, &session, || killer.is_finished());
        killer.join().unwrap();
    }
    approve_until(world, &session, || {
        world
            .list(&["sessions"])
            .iter()
            .all(|session| session["state"] == "done")
    });
    let duration = started.elapsed();

    let shown = events(&watcher.end().stdout);
    // A draft that the kill left behind is offered again, whole.
    let resumed = world.run(&["--session", &session, "resume"]).out("Done.");
    if resumed.stderr.contains("The draft waits") {
        world.run(&["apply", &session]).code(0);
    } else {
        resumed.code(0);
    }
    let stored = events(&world.run(&["sessions", "show", &session, "--json"]).code(0).stdout);
    for event in shown.iter().filter(|event| event["seq"].as_u64() > Some(0)) {
        assert!(stored.contains(event), "round {round} lost {event}");
    }
    let last_shown = shown.last().map(|event| event["type"].as_str().unwrap().to_owned());
    Round { duration, last_shown }
}

struct Round {
    duration: Duration,
    /// The type of the last event that the watching client was shown.
    last_shown: Option<String>,
}

#[test]
fn a_kill_at_any_moment_loses_nothing_shown_and_repeats_nothing() {
    kill_at_random(Tier::rehearsal_or_ask(), "step");
}

#[test]
fn the_same_holds_for_a_turn_in_a_draft() {
    kill_at_random(Tier::rehearsal_or_ask(), "turn");
}

#[test(on = COPY)]
fn the_same_holds_with_no_overlay(tier: Tier) {
    kill_at_random(tier, "step");
    kill_at_random(tier, "turn");
}

fn kill_at_random(tier: Tier, review: &str) {
    let kills: usize = env_or("DEVHELP_TEST_KILLS", 8);
    let model = Model::responding(respond);
    let world = tier.world().with_model(&model);
    world.configure(&format!("review = '{review}'\n"));
    world.write("ledger", "").write("data/1", "").commit();

    // The first round is left alone, to learn how long a turn takes on this machine.
    let mut turn_length = run_round(&world, 0, None).duration;

    // A kill before the client has seen an event, or after the turn's end, proves little. Such a round does not count.
    let min_interrupted = kills.div_ceil(2);
    let mut interrupted_after = Vec::new();
    let mut random = fastrand::Rng::with_seed(5);
    let mut round = 1;
    while round <= kills || interrupted_after.len() < min_interrupted {
        assert!(
            round <= kills * 5,
            "too few kills interrupted a turn: {interrupted_after:?}"
        );
        let delay = turn_length.mul_f64(random.f64());
        match run_round(&world, round, Some(delay)).last_shown {
            // Turns have become quicker than the first, which ran with cold caches.
            Some(event) if event == "finished" => turn_length = turn_length.mul_f64(0.9),
            Some(event) => interrupted_after.push(event),
            None => {}
        }
        round += 1;
    }
    interrupted_after.sort();
    println!("the last events shown before a kill: {interrupted_after:?}");

    let ledger = world.read("ledger") + &world.read("../ledger");
    assert_has(&ledger, "edit 0\n");
    assert_eq!(
        ledger.lines().count(),
        ledger.lines().collect::<HashSet<_>>().len(),
        "{ledger}"
    );
}
