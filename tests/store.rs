//! What users stored survives damage, a full disk and a change of version.

use std::fs;

use include_dir::{Dir, include_dir};

use crate::support::*;

#[test]
fn a_store_from_a_newer_version_is_refused_untouched() {
    let world = World::new();
    world.run(&["daemon", "start"]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    let path = world.state.join("sessions.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    world
        .run(&["sessions"])
        .code(1)
        .err("from a newer devhelp")
        .err("upgrade");
    assert!(std::fs::read(&path).unwrap() == before);
}

#[test]
fn a_damaged_store_is_set_aside_and_what_can_be_read_is_recovered() {
    let ruin_last_page: fn(&mut Vec<u8>) = |bytes| bytes.truncate(bytes.len() - 4096);
    for (damage, recovers) in [
        (ruin_last_page, true),
        (|bytes| bytes[..16].fill(0), true),
        (|bytes| bytes[..4096].fill(b'x'), false),
    ] {
        let model = Model::responding(|_| say(&"A long answer. ".repeat(600)));
        let world = World::new().with_model(&model);
        for session in ["first", "second", "third"] {
            world.run(&["--session", session, "hello"]).code(0);
        }
        world.run(&["daemon", "stop"]).code(0);
        let path = world.state.join("sessions.db");
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();

        run_to_end(world.shell("sh", &["-c", "devhelp tasks 2>/dev/null"])).code(0);
        let stderr = world
            .run(&["--session", "new", "hello"])
            .code(0)
            .err("was damaged")
            .stderr;
        let kept = stderr.split_once("kept as ").unwrap().1.split_once(", and").unwrap().0;
        assert!(fs::read(kept).unwrap() == bytes);
        assert_eq!(world.list(&["sessions"]).len(), if recovers { 4 } else { 1 });
        if recovers {
            for session in ["first", "third"] {
                world.run(&["--session", session, "again"]).code(0);
            }
        }
    }
}

#[test(needs = [needs::user_mount_namespace])]
fn a_full_disk_is_a_clear_error_and_nothing_is_lost() {
    let model = Model::responding(|_| say("An answer."));
    let world = World::new().with_model(&model);
    fs::create_dir(&world.state).unwrap();
    let script = r#"mount -t tmpfs -o size=4m,mode=700 small "$DEVHELP_HOME" || exit
            "$0" --session s before; cat /dev/zero >"$DEVHELP_HOME/filler" 2>/dev/null
            "$0" --session s during; echo "while full: $?"
            rm "$DEVHELP_HOME/filler"; "$0" --session s after; echo "with room: $?"
            "$0" sessions show s; "$0" daemon stop"#;
    in_own_mounts(&world, script)
        .out("while full: 1")
        .err("disk is full")
        .out("with room: 0")
        .out("> before")
        .out("> after");
}

/// This fixture must never change: it is what format 1 looks like on users' disks.
static FORMAT_1: Dir = include_dir!("$CARGO_MANIFEST_DIR/tests/fixtures/format-1");
const FORMAT_1_REPOSITORY: &str = "/srv/shop";

#[test]
fn what_format_1_stored_opens_whole() {
    let world = World::new();
    FORMAT_1.extract(&world.home).unwrap();
    world
        .run(&["sessions", "show", "finished"])
        .code(0)
        .out("> greet")
        .out("hello from the task")
        .out("succeeded");
    world
        .run(&["sessions", "search", "greet"])
        .code(0)
        .out("finished")
        .out(FORMAT_1_REPOSITORY);
    world.run(&["approvals"]).code(0).out("session waiting").out("deploy");
    world.run(&["grants"]).code(0).out(FORMAT_1_REPOSITORY);
    world.run(&["audit", "--task", "greet"]).code(0).out("finished");
}

#[test(needs = [needs::user_mount_namespace])]
fn what_format_1_stored_is_undone_resumed_and_approved() {
    let model = Model::responding(|_| say("Resumed."));
    let world = World::new().on_ask_tier().with_model(&model);
    FORMAT_1.extract(&world.home).unwrap();

    // The stored state names its repository's path, so the script puts the repository back there.
    let script = r#"mount -t tmpfs none /srv && cp -R ../shop /srv && cd /srv/shop || exit
            "$0" undo; cat notes
            "$0" --session finished again
            "$0" approve waiting && "$0" attach waiting; "$0" daemon stop"#;
    in_own_mounts(&world, script)
        .out("the original notes")
        .out("Resumed.")
        .err("deployed");
    assert_has(&model.results()[0], "hello from the task");
}

/// Runs a script in a mount namespace of its own. In the script, `$0` is devhelp.
fn in_own_mounts(world: &World, script: &str) -> Ended {
    let client = World::binary("devhelp");
    run_to_end(world.program("unshare", &["-rm", "sh", "-c", script, client.to_str().unwrap()]))
}
