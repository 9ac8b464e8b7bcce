//! A model's turn works in a draft, and ends in one review.

mod jobs;
mod others;
mod secrets;

use rustix::process::Signal;

use crate::support::*;

const MAKEFILE: &str = "test:\n\ttest $$(./add.sh 2 3) = 5\n";

fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

fn project(tier: Tier, model: &Model) -> World {
    let world = tier.world().with_model(model);
    world
        .write("add.sh", "#!/bin/sh\necho $(($1 - $2))\n")
        .write("Makefile", MAKEFILE)
        .write("notes.md", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
        .write(".gitignore", "build\n.env\n")
        .commit();
    world
}

fn fix() -> Reply {
    edit("add.sh", "$1 - $2", "$1 + $2")
}

#[test(on = REHEARSAL)]
fn an_edit_test_and_commit_job_asks_once_and_is_one_step_in_undo(tier: Tier) {
    let model = Model::new([
        task("test", &[]),
        fix().and(write("docs/add.md", "It adds.\n")),
        exec("git mv notes.md docs/notes.md; git stash -q; git stash pop -q"),
        task("test", &[]),
        exec("git add -A && git commit -qm 'Add, and do not subtract'"),
        say("Fixed."),
    ]);
    let world = project(tier, &model);
    let before = snapshot(&world.repo);
    let mut turn = world.on_terminal(&["fix it"]);
    let review = turn.wait_for("[y/N/d] ");
    assert_eq!(snapshot(&world.repo), before);
    let review = review.rsplit_once("Fixed.").unwrap().1;
    for line in [
        "file       add.sh  +1 -1",
        "file       docs/add.md  new, +1",
        "file       notes.md → docs/notes.md",
        "Add, and do not subtract  (add.sh, docs/add.md",
        "check      test passed on these files",
    ] {
        assert_has(review, line);
    }
    assert_lacks(review, ".git");
    turn.press("d\n");
    let diff = turn.answer("y\n");
    assert_has(&diff, "+echo $(($1 + $2))");
    assert_lacks(&diff, ".git/");
    turn.end().code(0);

    assert_eq!(world.audit_entries("asked").len(), 1);
    assert_has(&world.git(&["log", "-1", "--format=%s"]), "do not subtract");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.git(&["fsck", "--strict"]);
    world.run(&["diff"]).code(2).err("no draft");
    world.run(&["undo"]).code(0);
    assert_has(&world.read("add.sh"), "$1 - $2");
    assert_has(&world.git(&["log", "-1", "--format=%s"]), "start");
}

#[test(on = REHEARSAL)]
fn every_tool_and_a_subagent_see_the_draft_and_share_a_tmp(tier: Tier) {
    let in_new_dir = json!({"program": "sh", "args": ["-c", "cat x.txt $TMPDIR/note ../link"], "cwd": "new"});
    let model = Model::new([
        write("new/x.txt", "drafted\n").and(exec(
            "rm notes.md; ln -s new/x.txt link; ln -s .. up; echo kept >$TMPDIR/note",
        )),
        read("link")
            .and(read("."))
            .and(read("notes.md"))
            .and(read("up/.gitconfig")),
        call("grep", json!({"pattern": "drafted"})),
        call("exec", in_new_dir),
        edit("Makefile", "test:", "greet:\n\t@echo hello\ntest:"),
        task("greet", &[]),
        call("delegate", json!({"description": "Look", "role": "explorer"})),
        read("new/x.txt"),
        say("Seen."),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.run(&["go"]).code(77).err("devhelp apply");
    let results = model.results();
    assert_each_has(
        &results[2..8],
        &[
            "1\tdrafted",
            "link\nnew/\n",
            "does not exist",
            "outside the workspace",
            "new/x.txt:1:drafted",
            "drafted\nkept\ndrafted",
        ],
    );
    assert_lacks(&results[3], "notes.md");
    assert_has(&results[9], "hello");
    assert_eq!(model.received_text().matches("Seen.").count(), 1);
    assert_has(&results_in(&model.requests()[8].body)[0], "drafted");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test(on = REHEARSAL)]
fn a_task_is_judged_by_its_definition_in_the_draft(tier: Tier) {
    let model = Model::new([
        edit("Makefile", "test $$(./add.sh 2 3) = 5", "kubectl apply -f k8s"),
        task("test", &[]),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.run(&["go"]).code(77).err("kubectl apply -f k8s");
    assert_has(&model.results()[1], "Not approved");
    assert_eq!(world.read("Makefile"), MAKEFILE);
}

#[test(on = REHEARSAL)]
fn a_no_with_a_reason_goes_on_in_the_draft_and_a_plain_no_sets_it_aside(tier: Tier) {
    let model = Model::new([
        fix(),
        say("Fixed."),
        write("more.txt", "more\n"),
        say("Added."),
        read("add.sh"),
        say("As it was."),
    ]);
    let world = project(tier, &model);
    let mut turn = world.on_terminal(&["--session", "s", "fix it"]);
    turn.answer("n add a file too\n");
    let review = turn.answer("n\n");
    assert_has(&review, "add.sh  +1 -1");
    assert_has(&review, "more.txt  new");
    turn.end().code(77).out("`devhelp apply s` keeps it");
    assert_has(&model.received_text(), "add a file too");

    world.run(&["--session", "s", "look"]).code(0);
    assert_has(model.results().last().unwrap(), "$1 - $2");
    assert_has(&model.received_text(), "said no to your last draft");
    world.run(&["sessions"]).out("draft waits");
    let patch = world.run(&["diff"]).code(0).stdout;
    Running::piped(world.program("git", &["apply", "--check"]), patch.as_bytes())
        .end()
        .code(0);
    world.run(&["apply"]).code(0);
    assert_eq!(world.read("more.txt"), "more\n");
    assert_eq!(world.list(&["sessions"])[0]["has_draft"], false);
}

#[test(on = REHEARSAL)]
fn some_files_can_be_taken_and_the_rest_stays_in_the_draft(tier: Tier) {
    let model = Model::new([
        fix().and(exec(
            "mkdir -p new/deep; echo a >new/deep/a; echo b >new/b; rm notes.md",
        )),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.run(&["go"]).code(77);
    world
        .run(&["apply", "--only", "nothing"])
        .code(2)
        .err("does not change nothing");
    world
        .run(&["apply", "--only", "add.sh", "--only", "new/deep/a"])
        .code(0);
    assert_eq!(
        world.git(&["status", "--porcelain", "-uall"]),
        " M add.sh\n?? new/deep/a\n"
    );

    let rest = world.run(&["diff"]).code(0).out("new/b").out("notes.md").stdout;
    assert!(!rest.contains("add.sh") && !rest.contains("deep/a"), "{rest}");
    let mut conversation = world.on_terminal(&["-c"]);
    conversation.wait_for("> ");
    conversation.press("/apply\r");
    conversation.wait_for("Applied: ");
    conversation.wait_for("> ");
    conversation.press("/exit\r");
    conversation.end().code(0);
    assert!(world.has("new/b") && world.has("new/deep/a") && !world.has("notes.md"));
}

#[test(on = REHEARSAL)]
fn a_loss_is_told_to_the_model_at_once_comes_first_and_needs_a_yes(tier: Tier) {
    let model = Model::new([fix(), exec("git checkout notes.md"), say("Done.")]);
    let world = project(tier, &model);
    world.write("notes.md", "a whole morning of my own work\n");
    let stderr = world.run(&["go"]).code(77).stderr;
    assert_has(&model.results()[1], "discards your uncommitted edits to notes.md");
    assert!(stderr.find("careful    it discards").unwrap() < stderr.find("file       ").unwrap());

    world.run(&["apply"]).code(77);
    assert_has(&world.read("notes.md"), "morning");
    world.run(&["apply", "--only", "add.sh"]).code(0);
}

#[test(on = REHEARSAL)]
fn build_output_alone_is_kept_unasked_but_an_edit_of_an_ignored_file_is_not(tier: Tier) {
    let model = Model::new([
        exec("mkdir build; echo built >build/out; git status; git stash; true"),
        say("Built."),
        write("build/run.sh", "x"),
        say("Written."),
    ]);
    let world = project(tier, &model);
    world.run(&["build"]).code(0);
    assert_eq!(world.read("build/out"), "built\n");
    world.run(&["write"]).code(77);
    assert!(!world.has("build/run.sh"));
}

#[test(on = REHEARSAL)]
fn a_draft_survives_ctrl_c_and_a_kill_without_the_half_done_step(tier: Tier) {
    let model = Model::new([]);
    let world = project(tier, &model);
    let hang = format!("echo half >half; echo started; sleep {}", world.unique_seconds());
    model.then([fix(), exec(&hang), task("test", &[]), say("Done.")]);
    let mut turn = world.on_terminal(&["--session", "s", "go"]);
    turn.wait_for("\nstarted");
    turn.signal(Signal::INT);
    turn.end().code(130).out("The draft waits");

    world.kill_daemon();
    world.detach("s", "go on");
    let question = world.wait_for_question();
    world.kill_daemon();
    world.run(&["approvals"]).out("test passed on these files");
    world.run(&["approve", &question]).code(0);
    world.run(&["attach", "s"]).code(0);
    assert_eq!(world.git(&["status", "--porcelain"]), " M add.sh\n");
    assert_eq!(model.requests().len(), 4);
}

#[test(on = REHEARSAL)]
fn a_write_task_asks_once_for_the_draft_and_itself_and_names_uncommitted_work(tier: Tier) {
    let model = Model::new([
        fix(),
        task("ship", &[]),
        say("Declined."),
        task("ship", &[]),
        say("Shipped."),
    ]);
    let world = project(tier, &model);
    world
        .write("devhelp.toml", "[tasks.ship]\nrun = ['cp', 'add.sh', '../shipped']\n")
        .commit();
    world.run(&["--session", "s", "go"]).code(77);
    assert!(!world.has("../shipped") && world.git(&["status", "--porcelain"]).is_empty());

    let mut turn = world.on_terminal(&["--session", "s", "ship it"]);
    let question = turn.answer("y\n");
    for part in [
        "A yes first applies the draft",
        "add.sh  +1 -1",
        "not committed: add.sh",
        "Run it?",
    ] {
        assert_has(&question, part);
    }
    turn.end().code(0);
    assert_has(&world.read("../shipped"), "$1 + $2");
}

#[test(on = REHEARSAL)]
fn a_plan_keeps_nothing_until_it_is_accepted(tier: Tier) {
    let unconfined = call(
        "exec",
        json!({"program": "touch", "args": ["../ran"], "escalate": "unconfined"}),
    );
    let tried = || write("tried.txt", "x");
    let model = Model::new([
        tried().and(unconfined),
        say("The plan."),
        tried(),
        say("The plan."),
        fix(),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.run(&["--plan", "fix it"]).code(0).out("The plan.");
    assert_has(&model.results()[1], "only planning");
    world.run(&["diff"]).code(2);

    let mut turn = world.on_terminal(&["--plan", "fix it"]);
    assert_has(&turn.answer("y\n"), "Carry out this plan?");
    turn.answer("y\n");
    turn.end().code(0);
    assert_eq!(world.git(&["status", "--porcelain"]), " M add.sh\n");
    assert!(!world.has("../ran"));
}

#[test(on = REHEARSAL)]
fn a_draft_goes_with_its_session_or_when_it_has_expired(tier: Tier) {
    let model = Model::new([fix(), say("Done."), fix(), say("Done."), fix(), say("Done.")]);
    let world = project(tier, &model);
    world.run(&["--session", "a", "go"]).code(77);
    world.run(&["--session", "b", "go"]).code(77);
    world.run(&["sessions", "rm", "a"]).code(0);
    assert_eq!(
        std::fs::read_dir(world.state.join("sandbox/drafts")).unwrap().count(),
        1
    );

    model.then([say("Hello."), say("Hello.")]);
    world.detach("waits", "go");
    let question = world.wait_for_question();
    let drafts = world.state.join("sandbox/drafts");
    run_to_end(world.program(
        "find",
        &[
            drafts.to_str().unwrap(),
            "-maxdepth",
            "2",
            "-exec",
            "touch",
            "-t",
            "202001010000",
            "{}",
            "+",
        ],
    ))
    .code(0);
    world.run(&["hello"]).code(0);
    wait_until("it has expired", || world.run(&["diff", "b"]).exit_code == 2);
    world.run(&["approve", &question]).code(0);
    world.run(&["attach", "waits"]).code(0);
    assert_has(&world.read("add.sh"), "$1 + $2");
}

#[test(on = REHEARSAL)]
fn a_check_does_not_count_for_files_that_changed_during_it_or_that_git_ignores(tier: Tier) {
    let model = Model::new([fix(), task("test", &[]), say("Done.")]);
    let world = project(tier, &model);
    world
        .write("Makefile", "test:\n\techo later >notes.md\nlint:\n\tsh gen.sh\n")
        .write(".gitignore", "gen.sh\n")
        .commit();
    world
        .run(&["go"])
        .code(77)
        .err("test passed, but files changed during or after it");

    model.then([
        fix(),
        exec("echo true >gen.sh"),
        task("lint", &[]),
        exec("echo false >gen.sh"),
        say("Done."),
    ]);
    world
        .run(&["go"])
        .code(77)
        .err("lint passed, but files changed during or after it");
}

#[test(on = REHEARSAL)]
fn a_draft_that_got_a_no_goes_once_a_later_one_is_applied(tier: Tier) {
    let model = Model::new([write("unwanted", "x"), say("Done."), fix(), say("Done.")]);
    let world = project(tier, &model);
    for (answer, code) in [("n\n", 77), ("y\n", 0)] {
        let mut turn = world.on_terminal(&["--session", "s", "go"]);
        turn.answer(answer);
        turn.end().code(code);
    }
    world.run(&["apply"]).code(2);
    assert!(!world.has("unwanted"));
}

#[test(on = REHEARSAL)]
fn what_was_tried_for_a_plan_is_no_draft_after_a_crash(tier: Tier) {
    let (never, _release) = say("The plan.").paused();
    let model = Model::new([fix(), never]);
    let world = project(tier, &model);
    let turn = world.start(&["--session", "s", "--plan", "go"]);
    wait_until("it has tried", || model.requests().len() == 2);
    world.kill_daemon();
    turn.end();
    world.run(&["apply", "s"]).code(2);
    model.then([say("Hello.")]);
    world.run(&["--session", "s", "hello"]).code(0);
    assert_has(&world.read("add.sh"), "$1 - $2");
}
