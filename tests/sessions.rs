//! Sessions outlive an interrupt, a closed terminal and a killed daemon, and leave no process behind.

use rustix::process::{Signal, kill_process};

use crate::support::*;

/// A task with three sleepers: a child, one that ignores TERM, and one in a session of its own.
fn with_stubborn_task(tier: Tier, model: &Model) -> (World, String) {
    let world = tier.world().with_model(model);
    let sleep = format!("sleep {}", world.unique_seconds());
    let detach = "perl -MPOSIX -e 'exit if fork; setsid; exec @ARGV'";
    world.write(
        "scripts/hang",
        format!("#!/bin/sh\n(trap '' TERM; exec {sleep}) &\n{detach} {sleep}\necho hanging\n{sleep}\n"),
    );
    world.write("Makefile", "hello:\n\t@echo hello\n");
    (world, sleep)
}

fn three_calls() -> Reply {
    task("hello", &[])
        .and(task("scripts/hang", &[]))
        .and(task("hello", &[]))
}

fn start_hanging(world: &World, name: &str, sleep: &str, on_terminal: bool) -> Running {
    let args = [
        "--model",
        name,
        "--session",
        "s",
        "--allow",
        "hello",
        "--allow",
        "scripts/hang",
        "first prompt",
    ];
    let mut turn = if on_terminal {
        world.on_terminal(&args)
    } else {
        world.start(&args)
    };
    turn.wait_for("hanging");
    wait_until("all three sleep", || count_processes(sleep) == 3);
    turn
}

#[test(on = DEFAULT_AND_ASK)]
fn ctrl_c_ends_the_whole_tree_and_the_session_resumes(tier: Tier) {
    for name in Model::ONE_PER_PROTOCOL {
        let model = Model::new([three_calls(), say("Resumed.")]);
        let (world, sleep) = with_stubborn_task(tier, &model);
        let mut turn = start_hanging(&world, name, &sleep, true);
        turn.press("\x03");
        turn.end().code(130).out("Shutting down...");
        assert_eq!(count_processes(&sleep), 0);

        world
            .run(&["--model", name, "--continue", "second prompt"])
            .code(0)
            .out("Resumed.");
        assert_each_has(&model.results(), &["succeeded", "was interrupted", "Not run"]);
        assert_has(&model.requests()[1].body.to_string(), "first prompt");
    }
}

#[test(on = DEFAULT_AND_ASK)]
fn a_killed_daemon_takes_the_tree_with_it_and_the_session_resumes(tier: Tier) {
    for name in Model::ONE_PER_PROTOCOL {
        let model = Model::new([three_calls(), say("Resumed.")]);
        let (world, sleep) = with_stubborn_task(tier, &model);
        let turn = start_hanging(&world, name, &sleep, false);
        world.kill_daemon();
        turn.end().code(1).err("lost the daemon");
        wait_until("the tree is gone", || count_processes(&sleep) == 0);

        world
            .run(&["--model", name, "--session", "s", "second prompt"])
            .code(0)
            .out("Resumed.");
        assert_each_has(&model.results(), &["succeeded", "Outcome unknown", "Not run"]);
        assert_eq!(world.audit_entries("started").len(), 2);
        assert_eq!(world.audit_entries("finished")[1]["outcome"], "outcome unknown");
        world
            .run(&["sessions", "show", "s"])
            .code(0)
            .out("hanging")
            .out("outcome unknown")
            .out("> second prompt");
    }
}

#[test(on = DEFAULT_AND_ASK)]
fn a_signalled_daemon_stops_its_tasks_saves_its_sessions_and_exits_zero(tier: Tier) {
    for signal in [Signal::INT, Signal::TERM] {
        let model = Model::new([three_calls(), say("Resumed.")]);
        let (world, sleep) = with_stubborn_task(tier, &model);
        let mut daemon = Running::piped(world.program(World::binary("devhelpd"), &[]), b"");
        daemon.wait_for("Listening");
        let turn = start_hanging(&world, Model::ONE_PER_PROTOCOL[0], &sleep, false);
        kill_process(world.daemon_pid().unwrap(), signal).unwrap();
        daemon.end().code(0).err("stopped");
        turn.end().code(130);
        assert_eq!(count_processes(&sleep), 0);
        world.run(&["--continue", "again"]).code(0);
        assert_has(&model.results()[1], "was interrupted");
    }
}

#[test(on = DEFAULT_AND_ASK)]
fn a_client_without_a_terminal_takes_its_turn_with_it(tier: Tier) {
    for (signal, code) in [(Signal::TERM, 130), (Signal::KILL, 137)] {
        let model = Model::new([three_calls()]);
        let (world, sleep) = with_stubborn_task(tier, &model);
        let turn = start_hanging(&world, Model::ONE_PER_PROTOCOL[0], &sleep, false);
        turn.signal(signal);
        turn.end().code(code);
        wait_until("the turn ends", || world.list(&["sessions"])[0]["state"] == "done");
        assert_eq!(count_processes(&sleep), 0);
    }
}

#[test]
fn a_closed_terminal_leaves_its_question_for_another() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    close_terminal_after(world.command(&["--session", "s", "deploy payments"]), "[y/N] ");
    assert_eq!(world.list(&["sessions"])[0]["state"], "waiting");
    world
        .run(&["--session", "s", "something else"])
        .code(1)
        .err("is busy")
        .err("devhelp attach s");

    let mut attached = world.on_terminal(&["attach"]);
    assert_has(&attached.answer("y\n"), "ok payments");
    attached.end().code(0).out("deployed payments");
}

#[test]
fn cancel_ends_a_turn_that_waits_on_the_model_or_on_a_question() {
    let (stalled, _release) = say("one two three four five six").paused();
    let model = Model::new([stalled, exec("touch ran"), say("Fine.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    for waiting_at in ["one", "[y/N] "] {
        let mut turn = world.on_terminal(&["--session", "s", "go"]);
        turn.wait_for("Session: s");
        turn.wait_for(waiting_at);
        world.run(&["cancel", "s"]).code(0).out("Cancelled");
        turn.end().code(130);
    }
    world.run(&["--continue", "go"]).code(0);
    assert!(!world.has("ran"));
}

#[test]
fn sessions_are_listed_shown_and_kept_apart() {
    let model = Model::new([
        task("hello", &[]),
        say("First answer."),
        say("Second answer."),
        say("Third answer."),
    ]);
    let world = World::new().with_model(&model);
    world.run(&["--continue", "hi"]).code(2).err("no session");
    world.write("Makefile", "hello:\n\t@echo greetings\n");
    world
        .run(&["--session", "one", "--allow", "hello", "first prompt"])
        .code(0)
        .err("Session: one");
    world.run(&["second prompt"]).code(0);
    assert_lacks(&model.requests()[2].body.to_string(), "first prompt");
    world
        .run(&["--session", "one", "--model", "local/other", "third prompt"])
        .code(0);
    assert_has(&model.results()[0], "greetings");

    let sessions = world.list(&["sessions"]);
    assert_eq!(
        (&sessions[0]["id"], &sessions[0]["title"], &sessions[0]["input_tokens"]),
        (&json!("one"), &json!("first prompt"), &json!(3600))
    );
    assert_eq!(sessions[1]["title"], "second prompt");
    world
        .run(&["sessions", "show", "one"])
        .code(0)
        .out("> first prompt")
        .out("greetings")
        .out("Third answer.");
    world.run(&["sessions", "show", "two"]).code(2).err("no session `two`");
    world
        .write("../other/file", "")
        .run(&["-C", "../other", "--session", "one", "hi"])
        .code(2)
        .err("belongs to");
}

#[test]
fn sessions_are_searched_exported_forked_and_removed() {
    let model = Model::new([
        say("The ledger reconciles nightly."),
        say("Other."),
        say("In the fork."),
        say("In the first."),
    ]);
    let world = World::new().with_model(&model);
    world
        .run(&[
            "--session",
            "one",
            "--model",
            "anthropic/claude-haiku-4-5",
            "about the xylophone",
        ])
        .code(0);
    world
        .run(&["--session", "two", "--model", "anthropic/unpriced", "something else"])
        .code(0);
    let found = |words: &str| {
        Vec::from_iter(
            world
                .list(&["sessions", "search", words])
                .iter()
                .map(|found| found["id"].clone()),
        )
    };
    for words in ["xylophone", "LEDGER nightly", "\"ledger* ("] {
        assert_eq!(found(words), ["one"], "{words}");
    }
    let listed = world.list(&["sessions"]);
    assert!(
        listed[0]["cost"].is_null() && listed[1]["cost"].as_f64().unwrap() > 0.0,
        "{listed:?}"
    );

    world
        .run(&["sessions", "export", "one"])
        .code(0)
        .out("about the xylophone")
        .out("reconciles nightly");
    let exported: Vec<Value> =
        serde_json::from_str(&world.run(&["sessions", "export", "one", "--format", "json"]).stdout).unwrap();
    assert_eq!(exported.last().unwrap()["type"], "finished");

    world.run(&["sessions", "fork", "one", "copy"]).code(0);
    world.run(&["sessions", "fork", "one", "two"]).code(2);
    world.run(&["--session", "copy", "only in the fork"]).code(0);
    assert_has(&model.requests()[2].body.to_string(), "xylophone");
    world.run(&["--session", "one", "go on"]).code(0);
    assert_lacks(&model.requests()[3].body.to_string(), "only in the fork");

    world.run(&["sessions", "rm", "one", "missing"]).code(2);
    assert_eq!(found("xylophone").len(), 2);
    world.run(&["sessions", "rm", "one", "copy"]).code(0);
    assert_eq!((found("xylophone").len(), world.list(&["sessions"]).len()), (0, 1));
    assert_lacks(&world.stored_text(), "xylophone");
}

#[test]
fn search_finds_scripts_piped_input_and_text_without_spaces() {
    let model = Model::new([exec("true\nzebra=1"), say("Done.")]);
    let world = World::new().with_model(&model);
    world
        .run_with_input(&["--dry-run", "请部署支付服务到测试环境"], "a giraffe")
        .code(0);
    let found =
        ["zebra", "giraffe", "支付服务", "服务支付"].map(|word| world.list(&["sessions", "search", word]).len());
    assert_eq!(found, [1, 1, 1, 0]);
}
