//! Sessions follow a moved repository, no job is left running, and removed data frees its disk space.

use std::fs;

use crate::support::*;

fn move_repository(world: &mut World, name: &str) {
    let moved = world.home.join(name);
    fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
}

fn open_store(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.state.join("sessions.db")).unwrap()
}

#[test]
fn sessions_follow_a_moved_repository_and_trust_does_not() {
    let model = Model::responding(|_| say("Fine."));
    let mut world = World::new().on_ask_tier().with_model(&model);
    world
        .write("devhelp.toml", "[tasks.status]\nrun = ['true']\naccess = 'read'\n")
        .commit()
        .run(&["trust"])
        .code(0);
    world.run(&["--session", "work", "first words"]).code(0);

    move_repository(&mut world, "renamed");
    world.run(&["--continue", "again"]).code(0).err("Session: work");
    world.run(&["run", "status"]).code(77);

    // A copy counts as another repository while the original exists. Without the original it counts as the same
    // repository, as after a move to another disk.
    assert!(world.program("cp", &["-a", ".", "../copy"]).status().unwrap().success());
    let original = std::mem::replace(&mut world.repo, world.home.join("copy"));
    world.run(&["--session", "work", "again"]).code(2).err("belongs to");
    world.run(&["--continue", "again"]).code(2);
    fs::remove_dir_all(original).unwrap();
    world.run(&["--session", "work", "again"]).code(0);

    fs::remove_dir_all(&world.repo).unwrap();
    world.repo = world.home.join("unrelated");
    world.write("file", "").git(&["init", "-q"]);
    world
        .commit()
        .run(&["--session", "work", "again"])
        .code(2)
        .err("belongs to");
    world.run(&["--continue", "again"]).code(2);
}

#[test]
fn a_session_from_before_marks_follows_when_it_is_named() {
    let model = Model::responding(|_| say("Fine."));
    let mut world = World::new().with_model(&model);
    world.run(&["--session", "work", "hello"]).code(0);
    open_store(&world)
        .execute("UPDATE sessions SET folder_mark = NULL, history_mark = NULL", [])
        .unwrap();
    move_repository(&mut world, "renamed");
    world.run(&["--session", "work", "again"]).code(0);
}

#[test]
fn a_daemon_whose_state_was_replaced_ends_with_its_jobs_and_leaves_the_new_one_alone() {
    let world = World::new();
    let sleep = format!("sleep {}", world.unique_seconds());
    world.sh(&format!("exec {sleep}"), &["--background", "--yes"]).code(0);
    let old = world.daemon_pid().unwrap();
    // The old daemon is paused, or it could notice that its state is gone before there is a new daemon.
    rustix::process::kill_process(old, rustix::process::Signal::STOP).unwrap();
    fs::remove_dir_all(&world.state).unwrap();
    world.run(&["jobs"]).code(0);
    let new = world.daemon_pid();
    rustix::process::kill_process(old, rustix::process::Signal::CONT).unwrap();
    wait_until("the job has ended", || count_processes(&sleep) == 0);
    assert_eq!(world.daemon_pid(), new);
}

#[test]
fn with_no_id_the_job_that_still_runs_is_stopped() {
    let world = World::new();
    world.sh("sleep 300", &["--background", "--yes"]).code(0);
    world.sh("true", &["--background", "--yes"]).code(0);
    wait_until("the second has ended", || world.list(&["jobs"])[1]["state"] == "done");
    world.run(&["jobs", "stop"]).code(0).out("was stopped");
}

#[test]
fn removing_a_session_gives_its_room_back() {
    for is_from_format_2 in [false, true] {
        let model = Model::responding(|_| say("Fine."));
        let world = World::new().with_model(&model);
        world
            .run_with_input(&["--session", "large", "read", "-"], "filler ".repeat(300_000))
            .code(0);
        world.run(&["--session", "small", "a needle"]).code(0);
        world.run(&["sessions", "search", "needle"]).out("small");
        world.run(&["daemon", "stop"]).code(0);
        if is_from_format_2 {
            open_store(&world)
                .execute_batch("PRAGMA auto_vacuum = NONE; VACUUM")
                .unwrap();
        }
        let size = || world.state.join("sessions.db").metadata().unwrap().len();
        let full = size();
        world.run(&["sessions", "rm", "large"]).code(0);
        assert!(size() < full / 4, "{} of {full} bytes are left", size());
        world.run(&["sessions", "search", "needle"]).out("small");
    }
}

#[test]
fn others_are_served_during_a_fork_and_a_crash_leaves_no_half_of_it() {
    let model = Model::responding(|_| say("Fine."));
    let world = World::new().with_model(&model);
    world.run(&["--session", "large", "hello"]).code(0);
    let store = open_store(&world);
    let fill = "WITH RECURSIVE numbers (seq) AS (SELECT 100 UNION ALL SELECT seq + 1 FROM numbers WHERE seq < 400000)
        INSERT INTO events SELECT 'large', seq, '', '{\"text\":\"x\"}' FROM numbers";
    store.execute(fill, []).unwrap();
    let has_rows = |sql: &str| store.prepare(sql).unwrap().exists([]).unwrap();

    let _fork = world.start(&["sessions", "fork", "large", "copy"]);
    wait_until("it is under way", || {
        has_rows("SELECT 1 FROM events WHERE session = 'copy'")
    });
    world.run(&["--session", "other", "hello"]).code(0);
    assert_eq!(
        world.list(&["sessions"]).len(),
        2,
        "the turn waited for the fork, or half a session shows"
    );
    world.kill_daemon();
    assert_eq!(world.list(&["sessions"]).len(), 2);
    assert!(!has_rows("SELECT 1 FROM events WHERE session = 'copy'"));
}
