//! Requests to the builtin model that refer to what came before.

use crate::jobs::{is_open, with_server};
use crate::support::*;

#[test(on = REHEARSAL)]
fn do_it_runs_the_answer_and_again_repeats_it(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "lint:\n\t@echo linted\n");
    world.run(&["again"]).code(1).out("Nothing has run");
    world.run(&["how do I lint?"]).code(0).out("make lint");
    assert!(world.audit_entries("started").is_empty());

    world.run(&["-c", "ok, do it"]).code(0).err("linted");
    world.run(&["-c", "where is the Makefile?"]);
    world.run(&["-c", "run that again please"]).code(0).err("linted");
    assert_eq!(world.audit_entries("started").len(), 2);
}

#[test(on = REHEARSAL)]
fn do_it_after_a_refused_order_runs_nothing(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "lint:\n\t@echo linted\n");
    for request in [
        "don't lint",
        "lint the payments service",
        "how do I avoid having to lint?",
    ] {
        world.run(&[request]);
        world.run(&["-c", "do it"]).code(1);
    }
    assert!(world.audit_entries("started").is_empty());
}

#[test(on = REHEARSAL)]
fn a_question_is_no_follow_up(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "lint:\n\t@echo linted\nstamp:\n\t@touch stamped\n");
    world.run(&["--allow-changes", "stamp"]).code(0);
    for request in ["what did you undo?", "undo that?", "wait, one more thing", "again?"] {
        world.run(&["-c", request]);
    }
    for request in ["you sure?", "this one?", "this one"] {
        world.run(&["how do I lint?"]).code(0);
        world.run(&["-c", request]);
    }
    assert!(world.has("stamped"));
    assert_eq!(world.audit_entries("started").len(), 1);
}

#[test(on = REHEARSAL)]
fn undo_that_takes_back_the_last_change(tier: Tier) {
    let world = tier.world();
    world
        .write("Makefile", "format:\n\t@echo tidy > notes.txt\n")
        .write("notes.txt", "messy\n")
        .commit();
    world.run(&["--allow-changes", "format the code"]).code(0);
    assert_eq!(world.read("notes.txt"), "tidy\n");
    world.run(&["-c", "oops, undo that"]).code(0).out("Undid `make format`");
    assert_eq!(world.read("notes.txt"), "messy\n");
}

#[test]
fn stop_the_server_ends_the_job() {
    let (world, port) = with_server(World::new().on_ask_tier());
    world.run(&["stop the server"]).code(1).out("nothing was stopped");
    world.run(&["run", "scripts/serve", "--background", "--yes"]).code(0);
    wait_until("it can be opened", || is_open(port));
    world.run(&["don't stop the server"]).code(1);
    for request in [
        "stop the database",
        "stop showing the logs",
        "stop showing the output",
        "can we stop the server?",
        "stop the server on port 9999",
    ] {
        world.run(&[request]);
    }
    assert!(is_open(port));
    world.run(&["is the server running?"]).code(0).out("scripts/serve");
    world.run(&["show the server logs"]).code(0).out("Ready at");
    world.run(&["--allow", "scripts/serve", "restart it"]).code(0);
    wait_until("it can be opened again", || is_open(port));
    assert_eq!(world.audit_entries("started").len(), 2);
    world
        .run(&["-c", "stop the server because it hangs"])
        .code(0)
        .out("was stopped.");
    assert!(!is_open(port));
}

#[test]
fn a_missing_parameter_is_asked_for_and_survives_a_restart() {
    let world = World::example().on_ask_tier();
    world.run(&["trust"]).code(0);
    world.detach("release", "roll back");
    world.wait_for_question();
    world.kill_daemon();

    let mut attached = world.on_terminal(&["attach", "release"]);
    assert_has(&attached.wait_for("Enter for none] "), "Which service?");
    attached.press("2\n");
    assert_has(&attached.answer("n\n"), "sh scripts/revert.sh ledger");
    attached.end().code(77);
}

#[test]
fn an_answer_shows_no_password_and_thanks_for_it_run_nothing() {
    let world = World::new();
    world.write(
        "devhelp.toml",
        "[tasks.deploy]\nrun = ['env', 'DB_PASSWORD=fakeTulip', 'echo', 'shipped']\n",
    );
    let answer = world.run(&["how do I deploy?"]).code(0).out("echo shipped").stdout;
    assert_lacks(&answer, "fakeTulip");
    assert_lacks(&world.run(&["--dry-run", "-c", "ok yeah, thanks"]).stdout, "Would run");
}
