//! What the released binaries stored opens whole. `fixtures/0.1.0/README.md` says what that is.

use std::time::SystemTime;

use crate::support::*;

static ARCHIVE: &[u8] = include_bytes!("fixtures/0.1.0/srv.tar.gz");
/// The held command wrote a random value, so this shows that it did not run again.
const RECEIPT: &str = "6423a5ca-d96f-4b60-ac42-fc6acd3e7aa7";

/// A world whose `srv/` has the fixture.
fn unpacked(tier: Tier, model: &Model) -> World {
    let mut world = tier.world().with_model(model);
    world.repo = world.root.join("srv");
    std::fs::create_dir(&world.repo).unwrap();
    Running::piped(world.program("tar", &["-xzm"]), ARCHIVE).end().code(0);
    world.set("DEVHELP_HOME", "/srv/state");

    // Held changes count only until a reboot, and only against files that are older than they are.
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let now = SystemTime::now();
    let store = rusqlite::Connection::open(world.repo.join("state/sessions.db")).unwrap();
    let update =
        "UPDATE parked SET body = json_set(body, '$.held.boot', ?, '$.held.since', json(?)) WHERE session = 'held'";
    assert_eq!(store.execute(update, [boot, json!(now).to_string()]), Ok(1));
    let view = std::fs::read_dir(world.repo.join("state/sandbox/scratch"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::File::open(view.join("started"))
        .unwrap()
        .set_modified(now)
        .unwrap();
    world
}

/// Runs a script with the fixture mounted at `/srv`, because the stored state has absolute paths.
fn run_at_srv(world: &World, script: &str) -> Ended {
    let script =
        format!("mount --bind . /srv && cd /srv/shop || exit; trap 'devhelp daemon stop' EXIT; set -e; {script}");
    run_to_end(world.shell("unshare", &["-rm", "sh", "-c", &script])).code(0)
}

#[test(on = REHEARSAL)]
fn sessions_and_the_audit_log_are_read_and_go_on(tier: Tier) {
    let model = Model::new([say("Resumed.")]);
    let world = unpacked(tier, &model);
    run_at_srv(&world, "devhelp sessions show finished")
        .out("> raise the price")
        .out("apple 1")
        .out("All done.");
    run_at_srv(&world, "devhelp sessions search restock").out("held");
    run_at_srv(&world, "devhelp audit --decision approved")
        .out("trusted")
        .out("deletes notes/")
        .out("granted");
    run_at_srv(&world, "devhelp --session finished again").out("Resumed.");
    assert_has(&model.results()[0], "apple 1");
}

#[test(on = REHEARSAL)]
fn trust_and_a_grant_still_spare_their_questions(tier: Tier) {
    let world = unpacked(tier, &Model::new([]));
    run_at_srv(&world, "devhelp run report week --json")
        .out("report for the week")
        .out("with the network");
    run_at_srv(&world, "devhelp run fetch --json")
        .out("fetched")
        .out("with the network");
    let changed = run_at_srv(&world, "echo >>scripts/report.sh; devhelp run report --json").out("not trusted");
    assert_lacks(&changed.stdout, "with the network");
}

#[test(on = REHEARSAL)]
fn one_yes_settles_each_waiting_question(tier: Tier) {
    let world = unpacked(tier, &Model::responding(|_| say("Done.")));
    run_at_srv(&world, "devhelp approve held; devhelp attach held").out("Done.");
    assert_eq!(
        [world.read("shop/stock.txt"), world.read("shop/receipt.txt")],
        ["apple 99\n", &format!("{RECEIPT}\n")]
    );
    assert!(!world.has("shop/old.txt"));
    run_at_srv(&world, "devhelp approve waiting; devhelp attach waiting").err("deployed");
}

#[test(on = REHEARSAL)]
fn a_scratch_view_is_applied_and_undo_steps_are_taken_back(tier: Tier) {
    let world = unpacked(tier, &Model::new([]));
    run_at_srv(&world, "devhelp diff trial; devhelp apply trial").out("+second draft");
    assert!(world.read("shop/draft.txt") == "second draft\n" && !world.has("shop/spare.txt"));

    run_at_srv(&world, "devhelp undo --list; devhelp undo; devhelp undo; devhelp undo").out("edit prices.txt");
    let files =
        ["draft.txt", "spare.txt", "prices.txt", "notes/idea.txt"].map(|file| world.read(format!("shop/{file}")));
    assert_eq!(files, ["first draft\n", "spare\n", "apple 1\n", "the only copy\n"]);
    run_at_srv(&world, "stat -c %a scripts; devhelp redo").out("755");
    assert!(!world.has("shop/notes"));
}
