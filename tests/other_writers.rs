//! Whatever someone else writes during a run, a question, an apply or a crash is never lost.

use std::fs;
use std::io::Write;

use crate::support::*;

fn project(tier: Tier) -> World {
    let world = tier.world();
    world
        .write(".gitignore", "out/\n*.db*\n*.log\n")
        .write("src/a", "a\n")
        .write("src/b", "b\n")
        .commit();
    world
}

/// Runs `script`, does `meanwhile` while the command still runs, and returns the run.
fn interleaved(world: &World, script: &str, meanwhile: impl FnOnce()) -> Running {
    let sleep = format!("sleep {}", world.unique_seconds());
    let mut run = world.sh_on_terminal(&format!("{script}; echo ready-$?; {sleep}; true"));
    run.wait_for("ready-0");
    wait_until("it sleeps", || count_processes(&sleep) == 1);
    meanwhile();
    let listed = std::process::Command::new("pgrep")
        .args(["-xf", &sleep])
        .output()
        .unwrap()
        .stdout;
    let pid = rustix::process::Pid::from_raw(String::from_utf8(listed).unwrap().trim().parse().unwrap());
    rustix::process::kill_process(pid.unwrap(), rustix::process::Signal::TERM).unwrap();
    run
}

#[test(on = REHEARSAL)]
fn a_file_that_is_created_renamed_or_deleted_during_a_run_is_named(tier: Tier) {
    let cases = [
        ("echo theirs >new", "echo mine >new", "new"),
        ("echo theirs >>src/a", "rm src/a", "src/a"),
        ("sed -i s/a/theirs/ src/a", "mv src/a src/c", "src/a"),
        ("echo theirs >>notes", "mv notes moved", "notes"),
        ("echo theirs >src/a", "mv src lib", "src"),
        ("echo theirs >src/a", "mv src lib; mv other src", "src/a"),
    ];
    for (script, meanwhile, named) in cases {
        let world = project(tier);
        world.write("notes", "untracked\n").write("other/a", "other\n");
        let mut run = interleaved(&world, script, || {
            run_to_end(world.program("sh", &["-c", meanwhile])).code(0);
        });
        assert_has(&run.answer("n\n"), &format!("you changed {named} meanwhile"));
        run.end().code(77);
    }
}

#[test(on = REHEARSAL)]
fn a_file_made_in_a_build_folder_during_a_run_stays(tier: Tier) {
    let world = project(tier);
    world.write("out/sub/old", "old");
    let script = "rm -r out; mkdir out; echo built | tee out/app out/report";
    let run = interleaved(&world, script, || {
        world.write("out/sub/notes", "mine").write("out/report", "mine");
    });
    run.end().code(0).out("Left as it is");
    assert_eq!(
        ["out/sub/notes", "out/report", "out/app"].map(|file| world.read(file)),
        ["mine", "mine", "built\n"]
    );
    assert!(!world.has("out/sub/old"));
}

#[test(on = REHEARSAL)]
fn a_file_that_is_open_for_writing_is_never_swapped(tier: Tier) {
    let world = project(tier);
    world
        .write("server.log", "one\n")
        .write("out/server.log", "one\n")
        .write("out/other", "");
    let open = |file| fs::File::options().append(true).open(world.repo.join(file)).unwrap();
    let mut log = open("server.log");
    let mut in_build_dir = open("out/server.log");
    for script in ["echo theirs >>server.log; echo theirs >src/a", "rm server.log"] {
        world
            .sh(script, &["--yes"])
            .code(1)
            .err("has server.log open")
            .err("Nothing was changed");
    }
    world
        .sh("echo theirs >out/server.log", &[])
        .code(0)
        .err("has it open: out/server.log");
    log.write_all(b"two\n").unwrap();
    in_build_dir.write_all(b"two\n").unwrap();
    assert_eq!(
        ["server.log", "out/server.log", "src/a"].map(|file| world.read(file)),
        ["one\ntwo\n", "one\ntwo\n", "a\n"]
    );
    assert!(world.audit_entries("applied").is_empty());

    let mut run = world.sh_on_terminal("echo three >>server.log");
    run.answer("y\n");
    run.wait_for("Try again? [y/N] ");
    drop(log);
    run.press("y\n");
    // The question comes again if the descriptor is not closed yet.
    let mut answered = 1;
    wait_until("it has gone through", || {
        if run.text().matches("Try again? [y/N] ").count() > answered {
            answered += 1;
            run.press("y\n");
        }
        run.has_exited()
    });
    run.end().code(0);
    let _log = open("server.log");
    world.run(&["undo"]).code(1).err("has server.log open");
}

#[test(on = REHEARSAL)]
fn a_database_is_never_mixed_with_what_another_program_wrote(tier: Tier) {
    let world = project(tier);
    let connect = || rusqlite::Connection::open(world.repo.join("dev.db")).unwrap();
    connect()
        .execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE users (n)")
        .unwrap();
    let insert = || connect().execute_batch("INSERT INTO users VALUES (1)").unwrap();
    interleaved(&world, "echo frames >dev.db-wal", insert)
        .end()
        .code(1)
        .out("wrote to the database dev.db meanwhile");
    assert!(!world.has("dev.db-wal"));

    // After an undo, SQLite would replay a newer log into the older database file.
    world.sh("head -c 4096 /dev/zero >>dev.db", &["--yes"]).code(0);
    world
        .write("dev.db-wal", "later frames")
        .run(&["undo"])
        .code(77)
        .err("you changed dev.db-wal since");
}

const FILES_IN_LARGE_CHANGE: usize = 1500;
const REWRITE_ALL: &str = "for file in src/*; do printf new >$file; done";
const LAST_FILE: &str = "src/1500";

fn write_old_files(world: &World) {
    for number in 1..=FILES_IN_LARGE_CHANGE {
        world.write(format!("src/{number:04}"), "old");
    }
}

/// Calls `start_swapping`, and kills the daemon once the first file no longer holds `unswapped`.
///
/// Returns whether the kill came before the last file was swapped. If it did not, the daemon is started again.
fn kill_among_swaps(world: &World, unswapped: &str, start_swapping: impl FnOnce() -> Running) -> bool {
    let daemon = world.daemon_pid().unwrap();
    let run = start_swapping();
    while world.read("src/0001") == unswapped {}
    rustix::process::kill_process(daemon, rustix::process::Signal::KILL).unwrap();
    run.end();

    let was_in_time = world.read(LAST_FILE) == unswapped;
    if !was_in_time {
        world.run(&["daemon", "start"]).code(0);
    }
    was_in_time
}

/// Saves the last file while the daemon is down. Recovery must leave that file, and give the others `swapped`.
fn assert_recovery_spares_a_later_save(world: &World, swapped: &str) {
    world.write(LAST_FILE, "saved later");
    world
        .run(&["tasks"])
        .err(&format!("something else wrote it meanwhile: {LAST_FILE}"));
    assert_eq!(
        [world.read(LAST_FILE), world.read("src/1499")],
        ["saved later", swapped]
    );
    assert_eq!(
        fs::read_dir(world.repo.join("src")).unwrap().count(),
        FILES_IN_LARGE_CHANGE
    );
}

#[test(on = REHEARSAL)]
fn recovery_of_an_apply_leaves_a_file_that_was_saved_after_the_crash(tier: Tier) {
    let world = tier.world();
    wait_until("a kill lands among the swaps", || {
        write_old_files(&world);
        let mut run = world.sh_on_terminal(REWRITE_ALL);
        run.wait_for("[y/N/d] ");
        kill_among_swaps(&world, "old", || {
            run.press("y\n");
            run
        })
    });
    assert_recovery_spares_a_later_save(&world, "new");
}

#[test(on = REHEARSAL)]
fn recovery_of_an_undo_leaves_a_file_that_was_saved_after_the_crash(tier: Tier) {
    let world = tier.world();
    wait_until("a kill lands among the swaps", || {
        write_old_files(&world);
        world.sh(REWRITE_ALL, &["--yes"]).code(0);
        kill_among_swaps(&world, "new", || world.on_terminal(&["undo"]))
    });
    assert_recovery_spares_a_later_save(&world, "old");

    // The file that the undo could not bring back can still be restored, after a question.
    let mut undo = world.on_terminal(&["undo"]);
    undo.answer("y\n");
    undo.end().code(0);
    assert_eq!(world.read(LAST_FILE), "old");
}

#[test(on = REHEARSAL)]
fn no_turn_runs_in_a_scratch_view_while_it_is_applied(tier: Tier) {
    let model = Model::new([exec("echo theirs >src/a"), say("Done.")]);
    let world = project(tier).with_model(&model);
    world
        .run(&["--sandbox", "scratch", "--session", "s", "change it"])
        .code(0);
    world
        .run(&["apply", "s", "--dry-run"])
        .code(0)
        .out("Would apply: changes src/a");
    assert_eq!(world.read("src/a"), "a\n");

    let mut apply = world.write("src/a", "mine\n").on_terminal(&["apply", "s"]);
    apply.wait_for("[y/N/d] ");
    world
        .run(&["--session", "s", "go on"])
        .code(1)
        .err("session s is being");
    apply.press("y\n");
    apply.end().code(0);
}

#[test(on = REHEARSAL)]
fn undo_takes_a_database_back_as_a_whole_when_only_its_log_changed(tier: Tier) {
    let world = project(tier);
    let connect = |name: &str| rusqlite::Connection::open(world.repo.join(name)).unwrap();
    let rows = || {
        connect("dev.db")
            .query_row("SELECT count(*) FROM users", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    let start = "PRAGMA journal_mode = WAL; CREATE TABLE users (n); INSERT INTO users VALUES (1), (2)";
    connect("dev.db").execute_batch(start).unwrap();
    // This makes the log of a program that deleted the rows, and ended without closing the database.
    fs::copy(world.repo.join("dev.db"), world.repo.join("copy.db")).unwrap();
    let copy = connect("copy.db");
    copy.execute_batch("DELETE FROM users").unwrap();
    world.sh("cp copy.db-wal dev.db-wal", &["--allow-changes"]).code(77);
    world.sh("cp copy.db-wal dev.db-wal", &["--yes"]).code(0);
    assert_eq!(rows(), 0);

    let mut undo = world.on_terminal(&["undo"]);
    undo.answer("y\n");
    undo.end().code(0);
    assert_eq!(rows(), 2);
}

#[test(on = REHEARSAL)]
fn an_unfinished_undo_waits_for_a_workspace_that_is_away(tier: Tier) {
    let world = project(tier);
    world.sh("echo new | tee src/a src/b", &["--yes"]).code(0);
    world.run(&["undo"]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    // This recreates the state after a crash in which the first file was swapped and the second was not.
    let step = fs::read_dir(world.state.join("undo"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut journal: Value = serde_json::from_str(&world.read(step.join("journal.json"))).unwrap();
    let new = world
        .repo
        .join(format!("src/.devhelp-{}-1.new", journal["id"].as_str().unwrap()));
    fs::rename(world.repo.join("src/b"), new).unwrap();
    fs::rename(step.join("1"), world.repo.join("src/b")).unwrap();
    journal["phase"] = "swapping".into();
    world
        .write(step.join("journal.json"), journal.to_string())
        .write(step.join("open"), "");

    let away = world.home.join("away");
    fs::rename(&world.repo, &away).unwrap();
    fs::create_dir(&world.repo).unwrap();
    world.run(&["daemon", "start"]).code(0);
    fs::rename(&away, &world.repo).unwrap();
    world.run(&["undo"]).code(1).err("nothing to undo");
    assert_eq!([world.read("src/a"), world.read("src/b")], ["a\n", "b\n"]);
    assert_eq!(fs::read_dir(world.repo.join("src")).unwrap().count(), 2);
}

#[test(on = READ_ONLY)]
fn an_edit_made_while_a_task_builds_in_place_is_not_taken_for_its_output(tier: Tier) {
    let world = project(tier);
    let rules = "wait:\n\t@echo started; until [ -e go ]; do sleep 0.01; done\nbuild:\n\t@rm out/*; touch out/app\n";
    let mut run = world
        .write("Makefile", rules)
        .write("out/notes", "first")
        .start(&["run", "wait"]);
    run.wait_for("started");
    world.write("out/notes", "second").write("go", "");
    run.end().code(0);
    world.run(&["run", "build"]).code(0).err("It deleted out/notes");
    world.run(&["undo"]).code(0);
    assert_eq!(world.read("out/notes"), "second");
}

#[test(on = REHEARSAL)]
fn reading_a_live_database_changes_nothing(tier: Tier) {
    let world = project(tier);
    let connect = |name: &str| rusqlite::Connection::open(world.repo.join(name)).unwrap();
    let live = connect("dev.db");
    live.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE users (n); INSERT INTO users VALUES (1)")
        .unwrap();
    // These are the files as they are left by a reader that believes it has the last connection, and by a writer.
    for (name, statement) in [("read.db", "SELECT * FROM users"), ("written.db", "DELETE FROM users")] {
        let copy = format!("cp dev.db {name}; cp dev.db-wal {name}-wal");
        assert!(world.program("sh", &["-c", &copy]).status().unwrap().success());
        connect(name).execute_batch(statement).unwrap();
    }
    world.sh("cp read.db dev.db; rm dev.db-wal dev.db-shm", &[]).code(0);
    world.sh("cp written.db dev.db; rm dev.db-wal dev.db-shm", &[]).code(77);
    assert!(world.has("dev.db-wal"));
}
