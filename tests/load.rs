//! Many sessions at once, against a model that misbehaves, with clients that are killed and attached at random.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::support::*;

const TASKS: &str = r#"[tasks.note]
run = ["sh", "-c", "echo $0 >> ../ledger", "{id}"]
params = [{ name = "id" }]
"#;

/// A model that fails, stalls and calls tools at random, unless `is_calm` is set.
fn faulty_model(seconds: String, is_calm: Arc<AtomicBool>) -> Model {
    let mut random = Rng::with_seed(8);
    let mut stalled = VecDeque::new();
    let mut note_ids = 0..;

    let respond = move |_: &Value| {
        let mut note = || task("note", &[&note_ids.next().unwrap().to_string()]);
        match random.u8(..40) {
            _ if is_calm.load(Ordering::Relaxed) => say("Calm."),
            0 => Reply::http_error(429, json!({"error": "Slow down"})),
            1 => Reply::http_error(random.choice([400, 401, 500, 529]).unwrap(), json!({"error": "No"})),
            2 => task("note", &["broken"]).disconnecting(),
            3 => task("note", &["broken"]).cut_off(),
            4 => {
                // The reply continues four stalls later, unless devhelp has given up by then.
                let (reply, release) = note().paused();
                stalled.push_front(release);
                stalled.truncate(4);
                reply
            }
            5..10 => note(),
            10..13 => exec("git status"),
            13 => exec("seq 20000; echo x > /tmp/left")
                .and(read("devhelp.toml"))
                .and(note()),
            14 => exec("touch unapproved"),
            15 => call(
                "exec",
                json!({
                    "program": "sh",
                    "args": ["-c", format!("setsid sleep {seconds} & sleep {seconds}")],
                    "timeoutMs": 50,
                }),
            ),
            16 => say(&"word ".repeat(300)).thinking(),
            _ => say("Done."),
        }
    };
    Model::responding(respond).keeping_only_last_request()
}

/// Like `World::start`, but without a fork of the test process. With the threads of 200 sessions, forks take most of
/// the machine and starve the scripted model.
fn start(world: &World, args: &[&str]) -> Running {
    let devhelp = World::binary("devhelp");
    Running::piped_in_same_session(
        world.program("/usr/bin/setsid", &[&[devhelp.to_str().unwrap()], args].concat()),
        b"",
    )
}

fn take_turn(world: &World, session: &str, random: &mut Rng) {
    let model = random.choice(Model::ONE_PER_PROTOCOL).unwrap();
    // A turn goes on in any draft that its session has, so only some sessions ever begin one.
    let review = if session.ends_with(['0', '3', '6']) {
        "turn"
    } else {
        "step"
    };
    let turn = [
        "--session",
        session,
        "--model",
        model,
        "--review",
        review,
        "--allow",
        "note",
        "go",
    ];
    // The moment of a fault is the input here, so there is no condition to wait on.
    let pause = |random: &mut Rng| std::thread::sleep(Duration::from_millis(1 << random.u8(..9)));
    match random.u8(..10) {
        0..2 => {
            let client = start(world, &turn);
            pause(random);
            client.signal(random.choice([Signal::KILL, Signal::INT]).unwrap());
            client.end();
        }
        2 => {
            start(world, &[&["--detach"], &turn[..]].concat()).end();
            let leaving = start(world, &["attach", session]);
            let staying = start(world, &["attach", session, "--json"]);
            pause(random);
            drop(leaving);
            start(world, &["cancel", session]).end();
            staying.end();
        }
        _ => {
            let ended = start(world, &turn).end();
            assert!([0, 1, 75, 77].contains(&ended.exit_code), "{ended:?}");
            for fault in ["lost the daemon", "a bug of its own", "os error 24"] {
                assert_lacks(&ended.stderr, fault);
            }
            return;
        }
    }
    start(world, &["cancel", session]).end();
}

#[derive(Debug)]
struct Resources {
    descriptors: usize,
    children: usize,
    files: usize,
    mounts: usize,
    memory_kb: usize,
}

fn resources_held_by(world: &World, daemon: i32) -> Resources {
    let entries = |dir: std::path::PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
    let read = |file: &str| fs::read_to_string(format!("/proc/{daemon}/{file}")).unwrap_or_default();
    let threads = entries(format!("/proc/{daemon}/task").into());
    let children = threads.map(|thread| read(&format!("task/{}/children", thread.file_name().display())));
    let status = read("status");
    let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    Resources {
        descriptors: entries(format!("/proc/{daemon}/fd").into()).count(),
        children: children.map(|pids| pids.split_whitespace().count()).sum(),
        files: entries(world.state.join("sandbox/runs"))
            .chain(entries(world.root.join("tmp")))
            .count(),
        mounts: read("mountinfo").lines().count(),
        memory_kb: memory.trim_end_matches("kB").trim().parse().unwrap(),
    }
}

fn check_audit_log(world: &World) {
    let mut events = HashMap::<String, Vec<Value>>::new();
    for entry in world
        .list(&["audit"])
        .into_iter()
        .filter(|entry| entry["dispatch"].is_string())
    {
        events.entry(entry["dispatch"].to_string()).or_default().push(entry);
    }
    let mut started = HashSet::new();
    let mut passed = HashSet::new();
    for entries in events.values() {
        let find = |event: &str| entries.iter().find(|entry| entry["event"] == event);
        assert!(
            entries[0]["event"] == "requested" && find("finished").or(find("refused")).is_some(),
            "{entries:?}"
        );
        assert_eq!(find("started").is_some(), find("finished").is_some(), "{entries:?}");
        if let Some(end) = find("finished")
            && end["task"] == "note"
        {
            let id = end["argv"][3].as_str().unwrap();
            assert!(started.insert(id));
            if end["exit_code"] == 0 {
                passed.insert(id);
            }
        }
    }
    let ledger = world.read("../ledger");
    let ran: HashSet<&str> = ledger.lines().collect();
    assert!(ran.len() == ledger.lines().count() && !ran.contains("broken") && !passed.is_empty());
    assert!(
        ran.is_subset(&started) && passed.is_subset(&ran),
        "the audit log differs from what ran"
    );
    println!(
        "{} dispatches, of which {} wrote to the ledger",
        events.len(),
        ran.len()
    );
}

#[test(needs = [needs::linux])]
fn every_session_stays_valid_and_nothing_is_left_behind() {
    run_under_load(Tier::rehearsal_or_ask());
}

#[test(on = COPY, needs = [needs::linux])]
fn the_same_holds_with_no_overlay(tier: Tier) {
    run_under_load(tier);
}

fn run_under_load(tier: Tier) {
    let sessions = env_or("DEVHELP_TEST_SESSIONS", 12u64);
    let turns = env_or("DEVHELP_TEST_TURNS", 96);
    let world = tier.world();
    let is_calm = Arc::new(AtomicBool::new(true));
    let model = faulty_model(world.unique_seconds(), is_calm.clone());
    let world = world.with_model(&model);
    // With many sessions the scripted model is slow to answer, so the idle limit grows with their number.
    world
        .write("devhelp.toml", TASKS)
        .configure(&format!("limits.idle_seconds = {}\n", 1 + sessions / 20))
        .commit();
    // The daemon starts with a low limit on open files, as on many systems.
    run_to_end(world.shell("sh", &["-c", "ulimit -Sn 256; devhelp hello"])).code(0);
    let daemon = world.daemon_pid().unwrap().as_raw_pid();
    let before = resources_held_by(&world, daemon);

    is_calm.store(false, Ordering::Relaxed);
    std::thread::scope(|scope| {
        for session in 0..sessions {
            let world = &world;
            let mut random = Rng::with_seed(session);
            scope.spawn(move || {
                for _ in 0..turns / sessions {
                    take_turn(world, &format!("s{session}"), &mut random);
                }
            });
        }
    });
    wait_until("every turn has ended", || {
        world
            .list(&["sessions"])
            .iter()
            .all(|session| session["state"] == "done")
    });

    // The model refuses any history that is not valid.
    is_calm.store(true, Ordering::Relaxed);
    for session in 0..sessions {
        let ended = world.run(&["--session", &format!("s{session}"), "go on"]).out("Calm.");
        let has_draft = ended.stderr.contains("The draft waits");
        ended.code(if has_draft { 77 } else { 0 });
    }
    check_audit_log(&world);
    assert!(!world.has("unapproved"));
    assert_eq!(count_processes(&format!("sleep {}", world.unique_seconds())), 0);
    let log = world.read(world.state.join("daemon.log"));
    assert_lacks(&log, "panicked");
    let endings = ["Done", "Failed", "NotApproved", "Interrupted", "Limit"];
    println!(
        "turns: {:?}",
        endings.map(|status| (status, log.matches(&format!("status={status} ")).count()))
    );

    wait_until_resources_are_released(&world, daemon, &before);
}

fn wait_until_resources_are_released(world: &World, daemon: i32, before: &Resources) {
    // The margins allow for idle connections to the model, and for what the daemon sets up on first use.
    let is_released = |now: &Resources| {
        (now.children, now.files, now.mounts) == (0, 0, before.mounts)
            && now.descriptors <= before.descriptors + 8
            && now.memory_kb <= before.memory_kb + 8000
    };
    let mut after = resources_held_by(world, daemon);
    println!("before: {before:?}\nat once: {after:?}");
    wait_until("the daemon has released everything", || {
        after = resources_held_by(world, daemon);
        is_released(&after)
    });
    println!("settled: {after:?}");
}
