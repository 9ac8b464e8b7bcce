//! What the user types while a model is at work, and how they hear that it needs them.

use crate::support::*;

/// A turn whose first reply waits halfway, until the sender is dropped.
fn paused_turn(model: &Model, world: &World, args: &[&str]) -> Running {
    let mut turn = world.in_window(80, args);
    turn.wait_for("Esc stops");
    wait_until("the model is asked", || !model.requests().is_empty());
    turn
}

#[test]
fn a_line_reaches_the_model_at_its_next_step_on_each_protocol() {
    for name in Model::ONE_PER_PROTOCOL {
        let (slow, release) = read("a").paused();
        let model = Model::new([slow, say("Done.")]);
        let mut world = World::new().with_model(&model);
        world
            .set("API_TOKEN", "fake-token-0001")
            .write("a", "")
            .write("b", "content of b");
        let mut turn = paused_turn(&model, &world, &["--model", name, "go"]);
        turn.press("wrong\x15use @b, with fake-token-0001\r")
            .wait_for("> use @b, with [secret]");
        drop(release);
        turn.end().code(0);
        assert_has(&model.requests()[1].raw, "use @b, with [secret]");
        assert_has(&model.requests()[1].raw, "content of b");
    }
}

#[test]
fn a_line_that_is_typed_during_the_last_reply_gets_its_own_answer_also_through_attach() {
    let (slow, release) = say("").paused();
    let model = Model::new([slow, say("First."), say("Second.")]);
    let world = World::new().with_model(&model);
    world.detach("s", "go");
    let mut attached = paused_turn(&model, &world, &["attach", "s"]);
    attached.press("and more\r").wait_for("> and more");
    drop(release);
    attached.end().code(0).out("First.");
    assert_has(&model.requests()[1].raw, "and more");
}

#[test]
fn esc_stops_the_turn_and_an_unread_line_outlasts_that_and_the_daemon() {
    let (stalled, _release) = read("a").paused();
    let model = Model::new([stalled, say("Done.")]);
    let world = World::new().with_model(&model);
    let mut turn = paused_turn(&model, &world, &["--session", "s", "go"]);
    turn.press("keep this\r").wait_for("\x1b[1m> keep this");
    turn.press("half a thought\x1b");
    let ended = turn.end().code(130).out("gets it with your next one");
    assert_has(&ended.out("before this was sent: half a thought").stdout, "\x1b[?25h");

    world.kill_daemon();
    world.run(&["--session", "s", "go on"]).code(0);
    assert_has(&model.requests()[1].raw, "keep this");
}

#[test]
fn a_question_waits_for_the_line_and_is_never_answered_by_it() {
    let (slow, release) = exec("touch made").paused();
    let model = Model::new([slow, say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    let mut turn = paused_turn(&model, &world, &["go"]);
    turn.press("y").wait_for("\x1b[0my");
    drop(release);
    assert_has(&turn.wait_for("A question waits"), "\x07");
    turn.press("\r").answer("use another name\n");
    turn.end().code(77);
    assert!(!world.has("made"));
    assert_has(&model.results()[0], "no (use another name)");
}

#[test]
fn in_a_conversation_a_command_waits_for_the_turn_and_a_partial_line_stays() {
    let (slow, release) = say("Slow reply.").paused();
    let model = Model::new([slow, say("Second.")]);
    let world = World::new().with_model(&model);
    let mut conversation = world.in_window(80, &[]);
    conversation.wait_for_prompt();
    conversation.press("one\r").wait_for("Esc stops");
    conversation.press("/cost\rhalf").wait_for("half");
    drop(release);
    conversation.wait_for("This session:");
    conversation.wait_for_prompt();
    conversation.press(" and half\r").wait_for("Second.");
    assert_has(&model.requests()[1].raw, "half and half");
    assert_lacks(&model.requests()[1].raw, "/cost");
}

#[test(on = REHEARSAL)]
fn output_is_folded_until_ctrl_o_unless_the_user_asked_for_that_task(tier: Tier) {
    let (last, release) = say("Done.").paused();
    let model = Model::new([task("count", &[]), last, task("count", &[]), say("Done.")]);
    let world = tier.world().with_model(&model);
    world.write("Makefile", "count:\n\t@seq 1000 1040\n");
    let mut turn = world.in_window(80, &["mend it"]);
    assert_lacks(&turn.wait_for("✓"), "1001");
    turn.press("\x0f").wait_for("1001");
    drop(release);
    turn.end().code(0);
    world.in_window(80, &["run count"]).end().code(0).out("1001");
}

#[test]
fn a_notify_command_takes_the_place_of_the_bell() {
    let model = Model::new([exec("true"), say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.configure(r#"notify = ["sh", "-c", 'echo "$0" >"$HOME/new"; mv "$HOME/new" "$HOME/told"']"#);
    let mut turn = world.in_window(80, &["go"]);
    wait_until("the command has run", || world.has("../told"));
    assert_eq!(world.read("../told"), "devhelp waits for your answer in repo\n");
    turn.answer("y\n");
    assert_lacks(&turn.end().code(0).stdout, "\x07");
}

#[test]
fn at_the_default_limit_a_terminal_is_offered_more_steps() {
    let model = Model::responding(|_| read("."));
    let world = World::new().with_model(&model);
    let mut turn = world.in_window(80, &["go"]);
    assert_has(&turn.answer("y\n"), "taken 60 steps");
    assert_has(&turn.answer("n\n"), "taken 120 steps");
    let stopped = turn.end();
    assert_eq!(
        world.in_window(80, &["--max-steps", "2", "go"]).end().exit_code,
        stopped.exit_code
    );
    assert_eq!(model.requests().len(), 122);
}

#[test]
fn half_a_line_outlasts_a_question_where_the_terminal_edits_it() {
    let (slow, release) = exec("true").paused();
    let model = Model::new([slow, say("Done.")]);
    let mut world = World::new().on_ask_tier().with_model(&model);
    let mut turn = world.set("NO_COLOR", "1").in_window(80, &["go"]);
    turn.wait_for("Session");
    turn.press("first half").wait_for("half");
    drop(release);
    turn.wait_for("A question waits");
    turn.press(", second half\r").answer("y\n");
    turn.end().code(0);
    assert_has(&model.requests()[1].raw, "first half, second half");
}
