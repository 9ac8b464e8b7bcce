//! `devhelp mcp`.

use crate::support::*;

#[test(ignore = "needs Python's mcp, in DEVHELP_TEST_PYTHON")]
fn the_official_client_runs_tasks_and_only_its_person_approves() {
    for mode in ["auto", "legacy"] {
        let world = World::example();
        let python = std::env::var("DEVHELP_TEST_PYTHON").unwrap();
        world
            .write("../client.py", include_str!("mcp_client.py"))
            .run(&["trust"])
            .code(0);
        let devhelp = World::binary("devhelp");
        run_to_end(world.program(python, &["../client.py", devhelp.to_str().unwrap(), mode])).code(0);
        let started = world
            .audit_entries("started")
            .into_iter()
            .filter(|entry| entry["task"] == "deploy");
        assert_eq!(
            Vec::from_iter(started.map(|entry| json!([entry["actor"], entry["by"]]))),
            [json!(["mcp:editor", "user"])]
        );
    }
}

#[test]
fn a_question_waits_through_a_restart_and_the_caller_cannot_answer_it() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world.run(&["--session", "mine", "how do I deploy payments"]).code(0);
    let mut client = McpClient::new(&world);
    assert_has(
        &client.call("run_task", json!({"task": "deploy", "args": ["ledger"]})),
        "waits for the user",
    );
    let question = world.wait_for_question();
    let run = world.list(&["approvals"])[0]["session"].clone();
    let responses = json!({&question: {"action": "accept", "content": {"approve": true}}});
    let forged = json!({"name": "run_task", "requestState": question, "inputResponses": responses});
    client.send(json!({"id": 1, "method": "tools/call", "params": forged}));
    assert_has(&client.receive().to_string(), "not put through this connection");
    assert_has(
        &client.call("task_result", json!({"run": "mine"})),
        "not an id that run_task gave",
    );
    world.run(&["sessions", "show"]).code(0).out("how do I deploy payments");

    world.kill_daemon();
    assert!(!world.has(".staging"));
    world.run(&["approve", &question]).code(0);
    assert_has(&client.call("task_result", json!({"run": run})), "deployed ledger");
}

#[test]
fn a_cancel_or_a_dead_server_ends_the_run() {
    let world = World::new();
    let marker = world.unique_seconds();
    world.write(
        "devhelp.toml",
        format!("[tasks.wait]\nrun = ['sleep', '{marker}']\naccess = 'read'\n"),
    );
    world.run(&["trust"]).code(0);
    let sleeping = || count_processes(&format!("sleep {marker}"));
    for is_killed in [false, true] {
        let mut client = McpClient::new(&world);
        client.start(1, "run_task", json!({"task": "wait"}));
        wait_until("it runs", || sleeping() == 1);
        if is_killed {
            drop(client);
        } else {
            client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
        }
        wait_until("it has ended", || sleeping() == 0);
    }
}

#[test]
fn the_caller_sees_no_secret() {
    let mut world = World::new();
    world.set("API_TOKEN", "fake-token-0001");
    let task = "[tasks.show]\nrun = ['echo', 'fake-token-0001']\naccess = 'read'\n";
    world.write("devhelp.toml", task).run(&["trust"]).code(0);
    let mut client = McpClient::new(&world);
    for result in [
        client.call("list_tasks", json!({})),
        client.call("run_task", json!({"task": "show"})),
    ] {
        assert_has(&result, "[secret]");
        assert_lacks(&result, "fake-token-0001");
    }
    assert_has(
        &client.call("run_task", json!({"task": "show", "args": ["fake-token-0001"]})),
        "holds a secret",
    );
    assert_has(
        &client.call("run_task", json!({"task": "show", "fake-token-0001": 1})),
        "holds a secret",
    );
    let refusals = world
        .audit_entries("refused")
        .into_iter()
        .map(|entry| json!([entry["actor"], entry["task"]]));
    assert_eq!(Vec::from_iter(refusals), vec![json!(["mcp:editor", "show"]); 2]);
    assert_lacks(&world.stored_text(), "fake-token-0001");
}

#[test]
fn a_refused_call_is_an_error() {
    let world = World::new();
    let mut client = McpClient::new(&world);
    for (tool, arguments) in [
        ("job", json!({"id": "none", "action": "read"})),
        ("run_task", json!({"task": "none"})),
    ] {
        client.start(1, tool, arguments);
        assert_eq!(client.receive()["result"]["isError"], true, "{tool}");
    }
}
