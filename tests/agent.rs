//! The agent loop, on each protocol.

use crate::support::*;

#[test]
fn a_model_runs_a_task_and_reports() {
    for name in Model::ONE_PER_PROTOCOL {
        let model = Model::new([
            task("integration-tests", &["ledger"]),
            task("deploy-status", &[]),
            say("All is well."),
        ]);
        let world = World::example().with_model(&model);
        world
            .write("AGENTS.md", "\u{feff}Never deploy on Fridays.\r\n")
            .run(&["trust"])
            .code(0);
        let turn = world.run(&["--model", name, "check the ledger"]).code(0);
        assert_eq!(turn.stdout, "All is well.\n");
        turn.err("ok ledger")
            .err("step 1: 1,200 tokens in, 34 out")
            .err("3 steps, 3,600 tokens in, 102 out")
            .err(name);

        assert_has(&model.results()[0], "ok ledger");
        let requests = model.requests();
        assert_has(
            &requests[0].body.to_string(),
            r"Never deploy on Fridays.\n</instructions>",
        );
        assert_has(
            &requests[0].body.to_string(),
            r#"integration tests (devhelp.toml:7) Its args: \"payments\" or \"ledger\" (optional)"#,
        );
        assert!(
            requests.iter().all(|request| request.port == requests[0].port),
            "the connection was not reused"
        );
    }
}

#[test]
fn text_and_output_arrive_before_the_end() {
    let (reply, release) = say("one two three four five six seven eight nine ten").paused();
    let model = Model::new([task("wait", &[]), reply]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write(
        "Makefile",
        "wait:\n\t@printf begun; until [ -e go ]; do sleep 0.01; done\n",
    );
    let mut turn = world.start(&["--allow", "wait", "go"]);
    turn.wait_for("begun");
    world.write("go", "");
    turn.wait_for("one two");
    assert_lacks(&turn.text(), "nine");
    drop(release);
    turn.end().code(0).out("nine ten\n");
}

#[test]
fn a_bad_call_is_a_result_with_a_hint() {
    for name in Model::ONE_PER_PROTOCOL {
        let calls = call("no such.tool", json!({}))
            .and(call("read", json!("{\"path\": ")))
            .and(call("read", json!({"file": "a"})))
            .and(call("read", json!({"path": "missing"})))
            .and(call("grep", json!({"pattern": "("})))
            .and(call("exec", json!({"args": ["x"]})));
        let model = Model::new([calls, say("Sorry.")]);
        let world = World::new().with_model(&model);
        world.run(&["--model", name, "go"]).code(0).out("Sorry.");
        let hints = [
            "Use one of run_task",
            "not valid JSON",
            "unknown field `file`",
            "grep for it",
            "Escape",
            "Set one of",
        ];

        assert_each_has(&model.results(), &hints);
        assert_eq!(world.audit_entries("refused").len(), hints.len());
    }
}

#[test]
fn the_step_limit_stops_a_turn_that_can_then_go_on() {
    let look = || call("read", json!({"path": "."}));
    let model = Model::new([look(), look(), say("Finished.")]);
    let world = World::new().with_model(&model);
    world
        .run(&["--max-steps", "2", "look around"])
        .code(75)
        .err("limit of 2 steps");
    assert_eq!(model.requests().len(), 2);
    world.run(&["--continue", "go on"]).code(0).out("Finished.");
}

#[test]
fn only_a_whole_structured_call_runs() {
    for name in Model::ONE_PER_PROTOCOL {
        let model = Model::new([say("Run `make hello` now."), task("hello", &[]).cut_off(), say("Fine.")]);
        let world = World::new().on_ask_tier().with_model(&model);
        world.write("Makefile", "hello:\n\ttouch ran\n");
        let turn = || world.run(&["--model", name, "--session", "s", "--allow", "hello", "go"]);
        turn().code(0);
        turn().code(1).err("cut off");
        turn().code(0);
        assert!(!world.has("ran"));
    }
}

#[test]
fn the_exit_code_follows_a_tasks_latest_run() {
    let model = Model::new([
        task("flaky", &[]),
        say("It failed."),
        task("flaky", &[]),
        task("flaky", &[]),
        say("It passed."),
    ]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("Makefile", "flaky:\n\techo x >>runs; test $$(wc -l <runs) -eq 3\n");
    world
        .run(&["--allow", "flaky", "go"])
        .code(1)
        .err("Did not pass: flaky");
    world.run(&["--allow", "flaky", "go"]).code(0);
}

#[test]
fn a_flood_reaches_the_model_as_its_head_and_tail() {
    let model = Model::new([task("flood", &[]), say("Done.")]);
    let world = World::new().with_model(&model);
    world.write(
        "Makefile",
        "flood:\n\t@echo FIRST; head -c 100000000 /dev/zero | tr '\\0' x; echo LAST\n",
    );
    world
        .run(&["--allow", "flood", "go"])
        .code(0)
        .err("FIRST")
        .err("of output left out")
        .err("LAST");
    let result = &model.results()[0];
    assert!(result.len() < 20_000);
    for part in ["FIRST", "bytes of output cut here", "LAST"] {
        assert_has(result, part);
    }
}

#[test]
fn piped_input_and_a_leading_directory_are_understood() {
    let model = Model::new([say("One."), say("Two.")]);
    let world = World::new().with_model(&model);
    world.write("api/AGENTS.md", "The API is frozen.");
    world.run_with_input(&["api", "review this"], "+added line").code(0);
    world.run(&["api", "needs", "a", "review"]).code(0);
    let [first, second] = [0, 1].map(|index| model.requests()[index].body.to_string());
    for part in ["+added line", "The API is frozen", "The user is in api"] {
        assert_has(&first, part);
    }
    assert_has(&second, "api needs a review");
    world
        .run_with_input(&["review"], "x".repeat(5 << 20))
        .code(2)
        .err("limit of 4 MiB");
    world
        .run(&["-C", world.home.to_str().unwrap(), "hello"])
        .code(2)
        .err("contains your home directory");
}

#[test]
fn json_prints_one_typed_event_a_line() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    let printed = world.run(&["--json", "show the deploy status"]).code(0).stdout;
    let events: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let types: Vec<&str> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        types,
        [
            "started", "step", "running", "output", "exited", "text", "step", "finished"
        ]
    );
    assert_eq!(events[3]["text"], "payments: nothing is deployed\n");
}

#[test]
fn commands_false_leaves_named_tasks_only() {
    let model = Model::new([
        exec("touch ran").and(task("hello", &["X=1"])).and(task("hello", &[])),
        say("Done."),
    ]);
    let world = World::new().with_model(&model);
    world
        .write("devhelp.toml", "commands = false\n")
        .write("Makefile", "hello:\n\t@echo hi\n");
    world.run(&["--allow", "hello", "go"]).code(0);
    assert_eq!(
        (
            world.audit_entries("refused").len(),
            world.audit_entries("started").len()
        ),
        (2, 1)
    );
    assert_lacks(&model.requests()[0].body["tools"].to_string(), "tempScript");
}

#[test]
fn a_model_knows_the_checks_and_can_find_the_other_tasks() {
    let model = Model::new([call("find_tasks", json!({"query": "rotate keys"})), say("Found.")]);
    let world = World::new().with_model(&model);
    let others: String = (0..30).map(|number| format!("other{number}:\n")).collect();
    world
        .write("Makefile", format!("{others}test:\nlint:\nrekey: ## Rotate the keys\n"))
        .run(&["hello"])
        .code(0);
    let first = model.requests()[0].body.to_string();
    assert_has(&first, "checks are the tasks lint, test.");
    assert_lacks(&first, "rekey");
    assert_has(&first, "find_tasks");
    assert_has(&model.results()[0], "rekey: Rotate the keys (Makefile:33)");
}

#[test]
fn a_model_that_is_shown_every_task_is_offered_no_search() {
    let model = Model::new([say("Hello.")]);
    let world = World::new().with_model(&model);
    world.write("Makefile", "test:\nrekey:\n").run(&["hello"]).code(0);
    let first = model.requests()[0].body.to_string();
    assert_has(&first, "rekey");
    assert_lacks(&first, "find_tasks");
}

#[test]
fn ask_user_waits_for_a_choice_and_ends_at_once_without_a_terminal() {
    let ask = || {
        call(
            "ask_user",
            json!({"question": "Which region?", "options": ["East", "West"]}),
        )
    };
    let model = Model::new([
        ask(),
        say("West it is."),
        task("deploy", &["payments"]),
        ask(),
        say("Stuck."),
    ]);
    let world = World::example().on_ask_tier().with_model(&model);
    let mut turn = world.on_terminal(&["go"]);
    assert_has(&turn.wait_for("none] "), "Which region?");
    turn.press("2\n");
    turn.end().code(0);
    assert_eq!(model.results()[0], "The user chose: West");
    world.run(&["deploy"]).code(77);
    assert!(world.audit_entries("started").is_empty());
}
