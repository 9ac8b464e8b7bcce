//! Kills the daemon at seeded random moments of a turn that runs, asks and applies.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

/// For the prompt `round-N`, commands that each leave one line. For anything else, words.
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
    let outside = json!({"program": "sh", "args": ["-c", format!("echo deploy {round} >> ../ledger")], "escalate": "unconfined", "reason": "to deploy"});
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

#[test]
fn a_kill_at_any_moment_loses_nothing_shown_and_repeats_nothing() {
    let kills: u32 = std::env::var("DEVHELP_TEST_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let model = Model::responding(respond);
    let world = Tier::rehearsal()
        .next()
        .map_or_else(World::new, Tier::world)
        .with_model(&model);
    world.write("ledger", "").write("data/1", "").commit();
    let (mut random, mut turn_length, mut last_seen) = (fastrand::Rng::with_seed(5), Duration::ZERO, Vec::new());
    // Round 0 is left alone, to learn how long a turn takes here.
    for round in 0..=kills {
        let session = format!("s{}", round / 4);
        let is_done = || {
            world
                .list(&["sessions"])
                .iter()
                .all(|session| session["state"] == "done")
        };
        world.run(&["daemon", "start"]).code(0);
        let daemon: Pid = world.daemon_pid().unwrap();
        world.detach(&session, &format!("round-{round}"));
        let (start, is_killed) = (Instant::now(), AtomicBool::new(false));
        let watcher = world.start(&["attach", &session, "--json"]);
        let delay = turn_length.mul_f64(random.f64());
        std::thread::scope(|scope| {
            if round > 0 {
                scope.spawn(|| {
                    std::thread::sleep(delay);
                    kill_process(daemon, Signal::KILL).unwrap();
                    is_killed.store(true, Ordering::SeqCst);
                });
                approve_until(&world, &session, || is_killed.load(Ordering::SeqCst));
            }
        });
        approve_until(&world, &session, is_done);
        turn_length = if round == 0 { start.elapsed() } else { turn_length };

        let shown = events(&watcher.end().stdout);
        world.run(&["--session", &session, "resume"]).code(0).out("Done.");
        let stored = events(&world.run(&["sessions", "show", &session, "--json"]).code(0).stdout);
        for event in shown.iter().filter(|event| event["seq"].as_u64() > Some(0)) {
            assert!(stored.contains(event), "round {round} lost {event}");
        }
        last_seen.extend(shown.last().map(|event| event["type"].to_string()));
    }
    let ledger = world.read("ledger") + &world.read("../ledger");
    assert_has(&ledger, "edit 0\n");
    assert_eq!(
        ledger.lines().count(),
        ledger.lines().collect::<HashSet<_>>().len(),
        "{ledger}"
    );
    last_seen.sort();
    let moments: Vec<_> = last_seen
        .chunk_by(|a, b| a == b)
        .map(|same| (&same[0], same.len()))
        .collect();
    println!("last event shown: {moments:?}");
}
