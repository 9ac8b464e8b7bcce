//! Bare `devhelp`, on a pseudo-terminal.

use rustix::process::Signal;

use crate::support::*;

fn enter<'a>(conversation: &'a mut Running, keys: &str) -> &'a mut Running {
    conversation.wait_for_prompt();
    conversation.press(keys)
}

fn last_prompt(model: &Model) -> String {
    let body = model.requests().pop().unwrap().body;
    body["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
}

#[test]
fn turns_share_a_session_until_a_new_one_is_asked_for() {
    let model = Model::responding(|_| say("Noted."));
    let world = World::example().with_model(&model);
    let mut conversation = world.in_window(80, &[]);
    conversation.wait_for("Model: anthropic/claude-haiku-4-5");
    enter(&mut conversation, "first\r").wait_for("Noted.");
    enter(&mut conversation, "/model nonsense\r").wait_for("is not a model");
    enter(&mut conversation, "/model local/m\r").wait_for("Model: local/m");
    enter(&mut conversation, "second\r").wait_for("Noted.");
    assert_eq!(model.requests()[1].path, "/v1/chat/completions");
    assert_has(&model.requests()[1].raw, "first");
    enter(&mut conversation, "/cost\r").wait_for("2,400 tokens in, 68 out, $0.0014");
    enter(&mut conversation, "/tasks\r").wait_for("rollback");
    enter(&mut conversation, "/help\r").wait_for("Alt-Enter");
    enter(&mut conversation, "/nothing\r").wait_for("there is no command /nothing");
    enter(&mut conversation, "/new\r");
    enter(&mut conversation, "/etc/hosts is third\r").wait_for("Noted.");
    assert_lacks(&last_prompt(&model), "second");
    enter(&mut conversation, "\x04");
    conversation.end().code(0).out("returns to this session");
    assert_eq!(world.list(&["sessions"]).len(), 2);
}

#[test]
fn a_paste_is_one_message_and_history_outlives_the_conversation() {
    let model = Model::responding(|_| say("Noted."));
    let mut world = World::new().with_model(&model);
    world.set("API_TOKEN", "fake-token-0001");
    let mut conversation = world.in_window(40, &[]);
    enter(
        &mut conversation,
        "\x1b[200~one\rtwo fake-token-0001\x1b[201~\x1b\r三\r",
    )
    .wait_for("Noted.");
    assert_has(&last_prompt(&model), r"one\ntwo [secret]\n三");
    enter(&mut conversation, "/exit\r");
    conversation.end().code(0);

    let mut conversation = world.in_window(40, &["-c"]);
    enter(&mut conversation, "\x1b[A again\r").wait_for("Noted.");
    assert_has(&last_prompt(&model), r"one\ntwo [secret]\n三 again");
    assert_eq!(world.list(&["sessions"]).len(), 1);
    assert_lacks(&world.stored_text(), "fake-token-0001");
}

#[test]
fn tab_completes_tasks_and_files_and_a_named_file_is_sent() {
    let model = Model::responding(|_| say("Noted."));
    let world = World::example().with_model(&model);
    world.write(".env", "PIN=1234\n");
    let mut conversation = world.in_window(80, &[]);
    enter(&mut conversation, "does integ\tread @serv\tpay\tor @.env, @someone?\r")
        .wait_for("Not sent: .env may hold secrets");
    conversation.wait_for("Noted.");
    let sent = last_prompt(&model);
    assert_has(&sent, "does integration-tests read @services/payments.conf or");
    assert_has(&sent, "fee_percent");
    assert_lacks(&sent, "PIN");
    world.write("my notes", "Friday");
    enter(
        &mut conversation,
        "see @my\tand @services/ledger.conf:2, @services/typo\r",
    )
    .wait_for("Not sent: @services/typo");
    conversation.wait_for("Noted.");
    for part in ["Friday", r#"path=\"services/ledger.conf"#] {
        assert_has(&last_prompt(&model), part);
    }
}

#[test]
fn ctrl_c_stops_only_the_turn_even_at_a_question() {
    let (stalled, _release) = say("Never ending.").paused();
    let model = Model::new([stalled, exec("touch never"), edit("a", "1", "2"), say("Edited.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("a", "1\n").commit();
    let mut conversation = world.in_window(80, &[]);
    enter(&mut conversation, "wait\r").wait_for("thinking");
    // The screen says so before the request is sent, and the next turn must not get the stalled reply.
    wait_until("the model is asked", || !model.requests().is_empty());
    conversation.press("\x03").wait_for("(interrupted)");
    enter(&mut conversation, "touch it\r").answer("\x03");
    // The interrupted question must not still be reading keys.
    enter(&mut conversation, "never mind\x03");
    enter(&mut conversation, "edit it\r").answer("y\n");
    conversation.wait_for("Edited.");
    assert_eq!((world.read("a").as_str(), world.has("never")), ("2\n", false));
    enter(&mut conversation, "/undo\r");
    conversation.wait_for_prompt();
    assert_eq!(world.read("a"), "1\n");
    conversation.signal(Signal::TERM);
    conversation.end().code(130);
}

#[test(on = REHEARSAL)]
fn a_new_session_of_a_scratch_conversation_is_scratch_too(tier: Tier) {
    let model = Model::new([say("Begun."), exec("touch made"), say("Made.")]);
    let world = tier.world().with_model(&model);
    world.run(&["--sandbox", "scratch", "begin"]).code(0);
    let mut conversation = world.in_window(80, &["-c"]);
    enter(&mut conversation, "/undo\r").wait_for("changed no real file");
    enter(&mut conversation, "/new\r");
    enter(&mut conversation, "make it\r").wait_for("Made.");
    assert!(!world.has("made"));
}

#[test]
fn a_new_session_keeps_the_model_of_a_resumed_one() {
    let model = Model::responding(|_| say("Noted."));
    let world = World::new().with_model(&model);
    world.run(&["--model", "local/scripted", "begin"]).code(0);
    let mut conversation = world.in_window(80, &["-c"]);
    enter(&mut conversation, "/new\r");
    enter(&mut conversation, "go on\r").wait_for("Noted.");
    assert_has(&model.requests()[1].path, "chat/completions");
}

#[test(on = REHEARSAL)]
fn the_users_own_command_passes_the_gate_and_the_model_hears_of_it(tier: Tier) {
    let model = Model::responding(|_| say("Noted."));
    let world = tier.world().with_model(&model);
    world.write("a", "first line\n").commit();
    let mut conversation = world.in_window(80, &[]);
    enter(&mut conversation, "!cat a | tr a-z A-Z\r").wait_for("FIRST LINE");
    enter(&mut conversation, "!rm a; true mysql --password=Bq8wZk2Vn9Lw\r").answer("n\n");
    enter(&mut conversation, "/jobs\r").wait_for("No jobs.");
    enter(&mut conversation, "/effort off\r").wait_for("Effort: off");
    enter(&mut conversation, "explain\r").wait_for("Noted.");
    assert_has(&last_prompt(&model), "FIRST LINE");
    assert_lacks(&last_prompt(&model), "Bq8w");
    assert!(world.has("a") && model.requests()[0].body["thinking"].is_null());
}

#[test]
fn compact_replaces_the_history_and_plan_asks_before_anything_is_kept() {
    let model = Model::new([say("A long answer."), say("My notes."), say("The plan.")]);
    let world = World::new().with_model(&model);
    let mut conversation = world.in_window(80, &[]);
    enter(&mut conversation, "/compact\r").wait_for("can be compacted");
    enter(&mut conversation, "first request\r").wait_for("answer.");
    enter(&mut conversation, "/compact\r").wait_for("Summarised");
    assert_has(
        &enter(&mut conversation, "/plan tidy up\r").answer("n\n"),
        "Carry out this plan?",
    );
    let sent = model.requests().pop().unwrap().raw;
    assert_lacks(&sent, "A long answer");
    for part in ["My notes.", "first request", "wants a plan"] {
        assert_has(&sent, part);
    }
}

#[test]
fn an_earlier_session_is_picked_from_a_list_and_shows_where_it_left_off() {
    let model = Model::new([say("Apples."), say("Pears."), say("More.")]);
    let world = World::new().with_model(&model);
    world.run(&["--session", "a", "name a fruit"]).code(0);
    world.run(&["--session", "b", "name another"]).code(0);
    let mut conversation = world.in_window(80, &["-c"]);
    conversation.wait_for("> name another");
    conversation.wait_for("Pears.");
    enter(&mut conversation, "/resume\r").wait_for("Which one? [1-2");
    conversation.press("2\r").wait_for("Apples.");
    enter(&mut conversation, "go on\r").wait_for("More.");
    assert_has(&model.requests()[2].raw, "name a fruit");
}
