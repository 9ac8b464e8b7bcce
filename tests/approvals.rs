//! A question waits for an answer from any terminal, also past the daemon's end.

use crate::support::*;

const TASKS: &str = r#"
[tasks.prepare]
run = ["sh", "-c", "echo prepared >> ../ran"]
access = "read"

[tasks.ship]
run = ["sh", "-c", "echo shipped $REGION >> ../ran"]
access = "write"
needs = ["prepare"]
"#;

fn waiting_to_ship(model: &Model) -> (World, String) {
    let world = World::new().on_ask_tier().with_model(model);
    world.write("devhelp.toml", TASKS).run(&["trust"]).code(0);
    world.detach("s", "ship it");
    let id = world.wait_for_question();
    (world, id)
}

#[test]
fn of_two_answers_after_a_restart_the_first_wins_and_brings_its_environment() {
    for is_killed in [true, false] {
        let model = Model::new([task("ship", &[]), say("Shipped.")]);
        let (mut world, id) = waiting_to_ship(&model);
        if is_killed {
            world.kill_daemon();
        } else {
            world.run(&["daemon", "stop"]).code(0);
        }
        world
            .run(&["approvals"])
            .code(0)
            .out(&format!("devhelp approve {id}"))
            .out("echo shipped");
        assert_eq!(world.list(&["sessions"])[0]["state"], "waiting");

        world.set("REGION", "north");
        let mut answers = [(); 2].map(|()| world.start(&["approve", &id])).map(Running::end);
        answers.sort_by_key(|answer| answer.exit_code);
        let [first, second] = answers;
        first.code(0);
        second.code(1).err("already settled");
        world.run(&["attach", "s"]).code(0).out("Shipped.");
        assert_eq!(world.read("../ran"), "prepared\nshipped north\n");
    }
}

#[test]
fn a_yes_does_not_cover_a_task_that_changed_while_the_daemon_was_down() {
    let model = Model::new([task("ship", &[]), say("Not shipped.")]);
    let (world, id) = waiting_to_ship(&model);
    world.kill_daemon();
    world
        .write("devhelp.toml", TASKS.replace("echo shipped", "echo wiped"))
        .run(&["trust"])
        .code(0);
    world.run(&["approve", &id]).code(0);
    assert_ne!(world.wait_for_question(), id);
    world.run(&["approvals"]).out("echo wiped");

    world.run(&["deny", "s", "--reason", "there is a freeze"]).code(0);
    world.run(&["attach", "s"]).code(77).out("Not shipped.");
    assert_has(&model.results()[0], "there is a freeze");
    assert_lacks(&world.read("../ran"), "wiped");
}

#[test]
fn attach_and_cancel_settle_a_question_from_before_a_restart() {
    let model = Model::new([task("ship", &[]), say("Shipped."), task("ship", &[]), say("Fine.")]);
    let (world, _) = waiting_to_ship(&model);
    world.kill_daemon();
    let mut attached = world.on_terminal(&["attach", "s"]);
    assert_has(&attached.answer("y\n"), "echo shipped");
    attached.end().code(0).out("Shipped.");

    world.detach("s", "again");
    let id = world.wait_for_question();
    world.kill_daemon();
    world.run(&["cancel", "s"]).code(0).out("Cancelled");
    world.run(&["approve", &id]).code(1).err("already settled");
    world.run(&["--session", "s", "never mind"]).code(0);
    assert_eq!(world.read("../ran").matches("shipped").count(), 1);
}

#[test(on = REHEARSAL)]
fn rehearsed_changes_wait_through_a_restart_and_are_not_made_again(tier: Tier) {
    let model = Model::new([exec("echo new >> notes; rm old"), say("Changed.")]);
    let world = tier.world().with_model(&model).reviewing_by_step();
    world.write("notes", "first\n").write("old", "precious").commit();
    world.detach("s", "tidy");
    let id = world.wait_for_question();
    world.kill_daemon();
    assert!(world.has("old"));
    world.run(&["approve", &id]).code(0);
    world.run(&["attach", "s"]).code(0).out("Changed.");
    assert_eq!(
        (world.read("notes").as_str(), world.has("old")),
        ("first\nnew\n", false)
    );
    assert_eq!(world.audit_entries("started").len(), 1);
    world.run(&["undo"]).code(0);
    assert_eq!(world.read("old"), "precious");
}

#[test(on = REHEARSAL)]
fn a_task_with_a_secret_among_its_arguments_is_not_run_again_after_a_restart(tier: Tier) {
    let model = Model::new([task("generate", &[]), say("Changed.")]);
    let world = tier.world().with_model(&model).reviewing_by_step();
    let run = "['sh', '-c', 'echo new >> notes', '--token', 'q7Zk2Vn9Lw4Xc8Rt1Hb6']";
    world.write(
        "devhelp.toml",
        format!("[tasks.generate]\nrun = {run}\naccess = 'read'\n"),
    );
    world.write("notes", "first\n").commit();
    world.detach("s", "generate");
    let id = world.wait_for_question();
    world.kill_daemon();

    world.run(&["approve", &id]).code(0);
    world.run(&["attach", "s"]).code(0).out("Changed.");
    assert_eq!(world.read("notes"), "first\nnew\n");
    assert_eq!(world.audit_entries("started").len(), 1);
}

#[test(on = CONFINING_TIERS)]
fn an_offer_after_a_failure_waits_through_a_restart_without_another_run(tier: Tier) {
    for (answer, runs) in [("deny", 1), ("approve", 2)] {
        let world = tier.world();
        let database = Listener::new();
        // A connection to 127.0.0.1 would ask by itself. In a namespace nothing has the other address, and without one a
        // resolver's UDP socket is refused.
        let connect = database.connect_command().replace("127.0.0.1", "0.0.0.0");
        let connect = format!("perl -e 'socket S, 2, 2050, 0 or exit($$^O eq q(linux))' && {connect}");
        world.write("Makefile", format!("probe:\n\t{connect}\n"));
        world.detach("s", "probe");
        let id = world.wait_for_question();
        world.kill_daemon();
        world.run(&[answer, &id]).code(0);
        world.run(&["attach", "s"]);
        assert_eq!(
            (world.audit_entries("started").len(), database.new_connections()),
            (runs, runs - 1)
        );
    }
}
