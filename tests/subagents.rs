//! `delegate` and `todo`, and the budget that a turn shares with its subagents.

use crate::support::*;

fn delegate(role: &str, description: &str) -> Reply {
    call("delegate", json!({"role": role, "description": description}))
}

fn tools_of(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()).unwrap())
        .collect()
}

fn is_subagent(request: &Value) -> bool {
    !tools_of(request).contains(&"delegate")
}

#[test]
fn explorers_run_side_by_side_on_their_own_model() {
    let (first, release_first) = say("It is in src/pay.rs line 3.").paused();
    let (second, release_second) = say("It is in src/pay.rs line 3.").paused();
    let model = Model::new([
        delegate("explorer", "find A").and(delegate("explorer", "find B")),
        first,
        second,
        say("Both."),
    ]);
    let world = World::new().with_model(&model);
    let turn = world
        .configure("subagents.explorer = 'local/small'\n")
        .start(&["the user's own words"]);
    wait_until("both explorers have asked", || model.requests().len() == 3);
    drop(release_first);
    drop(release_second);
    assert_eq!(
        turn.end()
            .code(0)
            .err("(explorer)")
            .err("4 steps, 4,800 tokens in")
            .stdout,
        "Both.\n"
    );
    let explorer = &model.requests()[1];
    assert_eq!(
        (explorer.body["model"].as_str(), tools_of(&explorer.body)),
        (Some("small"), vec!["read", "grep", "glob"])
    );
    assert_lacks(&explorer.raw, "own words");
    assert_eq!(model.results(), ["It reports:\nIt is in src/pay.rs line 3."; 2]);
}

#[test]
fn a_subagent_passes_the_same_gate_and_the_log_names_it() {
    let write = || call("write", json!({"path": "a", "content": "x"}));
    let model = Model::new([
        delegate("explorer", "look"),
        write().and(exec("touch a")),
        say("I could not."),
        delegate("executor", "do it"),
        write().and(delegate("executor", "nest")),
        say("It all went well."),
        say("Not done."),
    ]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.run(&["go"]).code(77).err("asked by   the executor subagent");
    assert!(!world.has("a"));
    let refused = world.audit_entries("refused");
    assert_eq!(
        Vec::from_iter(refused.iter().map(|entry| &entry["subagent"])),
        ["explorer", "explorer", "executor", "executor"]
    );
    assert_has(&model.results()[1], "What it ran:\nNot approved");
}

#[test]
fn each_role_has_its_own_limit_of_steps() {
    for (role, steps) in [("explorer", 5), ("executor", 15)] {
        let model = Model::responding(|request| {
            if is_subagent(request) {
                read(".")
            } else {
                say("Gave up.")
            }
        });
        model.then([delegate(role, "loop")]);
        World::new().with_model(&model).run(&["go"]).code(0);
        assert_eq!(model.requests().len(), steps + 2);
        assert_has(&model.results()[0], "did not finish");
    }
}

#[test]
fn looping_subagents_count_against_a_limit_and_the_session_resumes() {
    // A step of 1,200 tokens in and 34 out costs $0.00137.
    for limit in [["--max-steps", "4"], ["--max-cost", "0.005"]] {
        let model = Model::responding(|request| {
            if is_subagent(request) {
                read(".")
            } else {
                delegate("executor", "loop")
            }
        });
        let world = World::new().with_model(&model);
        world
            .run(&[limit[0], limit[1], "go"])
            .code(75)
            .err("Stopped at the")
            .err("34 out, $0.0014")
            .err("136 out, $0.0055");
        assert_eq!(model.requests().len(), 4);
        assert_eq!(
            world.list(&["sessions"])[0]["cost"]
                .as_f64()
                .map(|cost| (cost * 1e5).round()),
            Some(548.0)
        );
        model.then([say("Back.")]);
        world.run(&["-c", "go on"]).code(0).out("Back.");
    }
}

#[test]
fn a_cost_limit_needs_a_price() {
    let model = Model::new([read("."), read(".")]);
    let world = World::new().with_model(&model);
    let turn = || world.run(&["--model", "local/x", "--max-cost", "$2", "go"]);
    turn().code(2).err("price of local/x is not known");
    world.configure("[models.'local/x']\nprices = { input = 1000, output = 0 }\n");
    turn().code(75).err("cost limit of $2.00");
    world.run(&["--max-cost", "0", "go"]).code(2);
}

#[test]
fn a_subagents_work_is_never_repeated_after_a_crash() {
    let model = Model::new([delegate("executor", "do it"), task("once", &[]), exec("true")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world
        .write("Makefile", "once:\n\techo x >>runs\n")
        .run(&["--detach", "--session", "s", "--allow", "once", "go"])
        .code(0);
    world.wait_for_question();
    world.kill_daemon();
    assert!(world.list(&["approvals"]).is_empty());
    model.then([say("Back.")]);
    world.run(&["--session", "s", "go on"]).code(0);
    assert_has(&model.results()[0], "`make once` succeeded");
    assert_eq!(world.read("runs"), "x\n");
}

#[test]
fn a_todo_list_is_shown_and_has_one_item_in_progress() {
    let todo = |first: &str| {
        call(
            "todo",
            json!({"items": [{"text": "Read", "status": first}, {"text": "Fix", "status": "in_progress"}]}),
        )
    };
    let model = Model::new([todo("in_progress").and(todo("done")), say("Planned.")]);
    World::new()
        .with_model(&model)
        .run(&["go"])
        .code(0)
        .err("[x] Read\n  [>] Fix\n");
    assert_has(&model.results()[0], "only one item");
}
