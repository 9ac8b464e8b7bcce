//! devhelp in a pipeline, and prompts that were not quoted.

use crate::support::*;

#[test]
fn piped_input_is_context_and_questions_still_reach_the_terminal() {
    let model = Model::new([exec("touch made"), say("Made.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    let mut turn = Running::on_terminal(world.shell("sh", &["-c", "echo y, a diff | devhelp 'review this'"]), 80);
    turn.answer("y\n");
    turn.end().code(0);
    assert_has(&model.received_text(), "y, a diff");
    assert!(world.has("made"));
}

#[test]
fn input_that_never_ends_does_not_hang_a_run() {
    let model = Model::responding(|_| say("Noted."));
    let world = World::new().with_model(&model);
    // The shell holds the pipe open for as long as devhelp runs.
    let line = "mkfifo ../pipe; exec 3<>../pipe; devhelp silent <&3; echo so far >&3; devhelp paused <&3";
    run_to_end(world.shell("sh", &["-c", line]))
        .code(0)
        .err("none came")
        .err("did not end");
    assert_has(&model.received_text(), "so far");
}

#[test]
fn a_reader_that_leaves_ends_it_quietly() {
    let model = Model::responding(|_| say(&"line\n".repeat(100_000)));
    let world = World::example().with_model(&model);
    for command in [
        "devhelp go",
        "devhelp --json go",
        "devhelp sessions show",
        "devhelp man",
    ] {
        let ended = run_to_end(world.shell("sh", &["-c", &format!("{command} | head -1")])).code(0);
        assert_eq!(ended.stdout.lines().count(), 1);
        assert_lacks(&ended.stderr, "devhelp:");
    }
}

#[test]
fn every_listing_is_an_array_of_objects_with_an_id() {
    let world = World::example();
    world
        .write("Makefile", "serve:\n\ttrue\n")
        .run(&["run", "serve", "--background", "--yes"]);
    world.run(&["trust"]).code(0);
    world.run(&["bake a cake"]).code(1);
    world.detach("s", "deploy payments");
    world.wait_for_question();
    for listing in [
        "tasks",
        "sessions",
        "approvals",
        "jobs",
        "grants",
        "audit",
        "audit gaps",
        "prompts",
        "doctor",
    ] {
        let listed = world.list(&Vec::from_iter(listing.split(' ')));
        assert!(
            !listed.is_empty() && listed.iter().all(|entry| entry["id"].is_string()),
            "{listing}: {listed:?}"
        );
    }
    world
        .run(&["cancel", "--json"])
        .code(0)
        .out(r#"{"cancelled":true,"id":"s"}"#);
}

#[test]
fn an_unquoted_prompt_is_offered_on_a_terminal_and_gets_a_hint_elsewhere() {
    let model = Model::responding(|_| say("Heard."));
    let world = World::example().with_model(&model);
    for prompt in ["run the tests", "undo the last change", "audit my dependencies"] {
        let words = Vec::from_iter(prompt.split(' '));
        world
            .run(&words)
            .code(2)
            .err(&format!("put it in quotes: devhelp '{prompt}'"));
        let mut offered = world.on_terminal(&words);
        assert_has(&offered.answer("y\n"), &format!("Take \"{prompt}\" as a prompt?"));
        offered.end().code(0).out("Heard.");
        assert_has(&model.requests().pop().unwrap().raw, prompt);
    }
    let mut declined = world.on_terminal(&["undo", "it"]);
    declined.answer("\n");
    declined.end().code(2);
    assert_eq!(model.requests().len(), 3);
    assert_lacks(&world.run(&["run", "deploy", "search"]).code(2).stderr, "quotes");
}

#[test]
fn json_output_of_a_run_keeps_characters_whole() {
    let world = World::new();
    let text = "漢".repeat(300_000);
    world
        .write("text", [text.as_bytes(), b"\xe6"].concat())
        .write("Makefile", "show:\n\t@cat text\n");
    let printed = world.run(&["--json", "run", "show", "--yes"]).code(0).stdout;
    let events = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let pieces = events
        .filter(|event| event["type"] == "output")
        .map(|event| event["text"].as_str().unwrap().to_owned());
    assert!(pieces.collect::<String>() == text + "\u{fffd}");
}
