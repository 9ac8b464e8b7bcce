//! A turn whose question waits through a restart goes on as if there had been none.

use crate::support::*;

const TASKS: &str = "[tasks.ship]\nrun = ['touch', '../shipped']\n[tasks.check]\nrun = ['false']\naccess = 'read'\n";

fn with_tasks(model: &Model) -> World {
    let world = World::new().with_model(model);
    world.write("devhelp.toml", TASKS).run(&["trust"]).code(0);
    world
}

fn approve_after_a_restart(world: &World) {
    let id = world.wait_for_question();
    world.kill_daemon();
    world.run(&["approve", &id]).code(0);
}

fn change_stored_questions(world: &World, sql: &str) {
    assert_eq!(
        rusqlite::Connection::open(world.state.join("sessions.db"))
            .unwrap()
            .execute(sql, [])
            .unwrap(),
        1
    );
}

#[test]
fn its_steps_and_tokens_still_count() {
    let model = Model::responding(|_| task("ship", &[]));
    let world = with_tasks(&model);
    world
        .run(&["--detach", "--session", "s", "--max-steps", "2", "go"])
        .code(0);
    approve_after_a_restart(&world);
    approve_after_a_restart(&world);
    world.run(&["attach", "s"]).code(75).err("2 steps, 2,400 tokens in");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn its_failures_still_count() {
    let model = Model::new([task("check", &[]), task("ship", &[]), say("Shipped.")]);
    let world = with_tasks(&model);
    world.detach("s", "go");
    approve_after_a_restart(&world);
    world.run(&["attach", "s"]).code(1).err("Did not pass: check.");
}

#[test]
fn one_yes_runs_a_temporary_script() {
    let script = call(
        "exec",
        json!({"tempScript": {"language": "sh", "content": "touch ../shipped"}}),
    );
    let model = Model::new([script, say("Shipped.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.detach("s", "go");
    approve_after_a_restart(&world);
    wait_until("it has run or asks again", || {
        world.list(&["sessions"])[0]["state"] != "running"
    });
    assert!(world.has("../shipped"));
}

#[test]
fn a_yes_counts_whatever_the_words_but_not_for_more_access() {
    for (change, counts) in [
        ("'$.question.prompt', 'Go ahead?'", true),
        ("'$.topic.run.unconfined', json('false')", false),
    ] {
        let model = Model::new([task("ship", &[]), say("Shipped.")]);
        let world = with_tasks(&model);
        world.detach("s", "go");
        let id = world.wait_for_question();
        world.kill_daemon();
        change_stored_questions(&world, &format!("UPDATE parked SET body = json_set(body, {change})"));
        world.run(&["approve", &id]).code(0);
        wait_until("it has run or asks again", || {
            world.list(&["sessions"])[0]["state"] != "running"
        });
        assert_eq!(world.has("../shipped"), counts);
    }
}

#[test(on = REHEARSAL)]
fn the_diff_is_still_there(tier: Tier) {
    let long = format!("{}the last line\n", "a line\n".repeat(500));
    for change in [
        exec("echo the last' 'line >notes"),
        call("write", json!({"path": "notes", "content": long})),
    ] {
        let model = Model::new([change, say("Changed.")]);
        let world = tier.world().with_model(&model);
        world.detach("s", "go");
        world.wait_for_question();
        world.kill_daemon();
        let mut attached = world.on_terminal(&["attach", "s"]);
        attached.answer("d\n");
        assert_has(&attached.answer("y\n"), "+the last line");
        attached.end().code(0);
    }
}

#[test]
fn an_unreadable_question_costs_only_itself() {
    let model = Model::new([task("ship", &[]), task("ship", &[]), say("Shipped."), say("Hello.")]);
    let world = with_tasks(&model);
    world.detach("damaged", "go");
    world.wait_for_question();
    world.detach("whole", "go");
    wait_until("both wait", || world.list(&["approvals"]).len() == 2);
    world.kill_daemon();
    change_stored_questions(
        &world,
        "UPDATE parked SET body = '{\"id\": 1' WHERE session = 'damaged'",
    );

    assert_eq!(world.list(&["approvals"]).len(), 1);
    world.run(&["approve", "whole"]).code(0);
    world.run(&["attach", "whole"]).code(0).out("Shipped.");
    world.run(&["sessions", "show", "damaged"]).out("cannot be read");
    world.run(&["--session", "damaged", "hello"]).code(0);
}
