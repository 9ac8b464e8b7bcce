//! `--sandbox scratch`: one view for a whole session, which reaches the workspace only through `devhelp apply`.

use crate::support::*;

#[test(on = REHEARSAL)]
fn commands_and_file_tools_share_a_view_that_apply_keeps_and_undo_takes_back(tier: Tier) {
    let looks = call("read", json!({"path": "new.txt"}))
        .and(call("grep", json!({"pattern": "text"})))
        .and(call("read", json!({"path": ".env"})));
    let model = Model::new([
        exec("echo 'new text' >new.txt; rm old.txt"),
        looks,
        say("Done."),
        exec("cat new.txt"),
        say("Still there."),
    ]);
    let world = tier.world().with_model(&model);
    world.write("old.txt", "old text\n").commit().write(".env", "A=text\n");
    let before = snapshot(&world.repo);
    world.run(&["diff"]).code(2).err("no scratch session");
    world
        .run(&["--sandbox", "just-bash", "try it"])
        .code(0)
        .err("Sandbox: scratch");
    assert_eq!(
        model.results()[1..3],
        ["1\tnew text\n", "new.txt:1:new text\n[1 matching line]"]
    );
    assert_has(&model.results()[3], "Refused");
    world.kill_daemon();
    world.run(&["--continue", "look again"]).code(0).err("Sandbox: scratch");
    assert_has(&model.results()[4], "new text");
    assert_eq!(snapshot(&world.repo), before);

    let diff = world.run(&["diff"]).code(0).out("+new text").out("-old text").stdout;
    Running::piped(world.program("git", &["apply", "--check"]), diff.as_bytes())
        .end()
        .code(0);
    world.run(&["apply"]).code(0).out("deletes old.txt; creates new.txt");
    assert!(world.has("new.txt") && !world.has("old.txt"));
    world.run(&["diff"]).code(0).err("changed nothing");
    world.run(&["undo"]).code(0);
    assert_eq!(snapshot(&world.repo), before);
}

#[test(on = REHEARSAL)]
fn apply_asks_before_it_overwrites_a_later_edit(tier: Tier) {
    let model = Model::new([exec("echo theirs >file"), say("Done.")]);
    let world = tier.world().with_model(&model);
    world
        .write("file", "first\n")
        .run(&["--sandbox", "scratch", "--session", "s", "try it"])
        .code(0);
    world
        .write("file", "mine\n")
        .run(&["apply", "s"])
        .code(77)
        .err("you changed file meanwhile");
    assert_eq!(world.read("file"), "mine\n");
    world.run(&["diff", "--session", "s"]).code(0).out("+theirs");
}

#[test(on = CONFINING_TIERS)]
fn nothing_escalates_and_without_an_overlay_nothing_is_written(tier: Tier) {
    let escalated = call("exec", json!({"program": "true", "escalate": "network"}));
    let model = Model::new([escalated, task("deploy", &[]), task("build", &[]), say("Done.")]);
    let world = tier.world().with_model(&model);
    world
        .write("Makefile", "deploy:\n\ttouch ../ran ran\nbuild:\n\ttouch target/out\n")
        .write(".gitignore", "target\n")
        .write("target/.keep", "");
    let stderr = world.run(&["--sandbox", "scratch", "--allow", "deploy", "ship"]).stderr;
    assert_has(
        &stderr,
        if tier.rehearses() {
            "Sandbox: scratch"
        } else {
            "Sandbox: read-only (scratch has no copy"
        },
    );
    assert_has(&model.results()[0], "nothing escalates");
    assert!(
        !world.has("ran")
            && !world.has("../ran")
            && !world.has("target/out")
            && world.audit_entries("asked").is_empty()
    );
}

#[test(on = REHEARSAL)]
fn a_write_does_not_bring_back_a_file_that_was_removed_since_it_was_read(tier: Tier) {
    let write = call("write", json!({"path": "old.txt", "content": "new text\n"}));
    let model = Model::new([read("old.txt"), exec("rm old.txt"), write, say("Done.")]);
    let world = tier.world().with_model(&model);
    world.write("old.txt", "old text\n").commit();
    world.run(&["--sandbox", "scratch", "try it"]);
    assert_has(&model.results()[2], "removed since you read it");
    world.run(&["diff"]).code(0).out("deleted file");
}
