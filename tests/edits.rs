//! `edit` and `write`: through the gate, into undo, and never over someone else's change.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

#[test(on = CONFINING_TIERS)]
fn a_failing_test_is_fixed_with_one_question_and_undone(tier: Tier) {
    let fix = edit("add.sh", "$1 - $2", "$1 + $2");
    let model = Model::new([
        task("test", &[]),
        read("add.sh"),
        fix,
        task("test", &[]),
        say("Fixed; test passes."),
    ]);
    let world = tier.world().with_model(&model).reviewing_by_step();
    world
        .write("add.sh", "#!/bin/sh\necho $(($1 - $2))\n")
        .write("Makefile", "test:\n\ttest $$(./add.sh 2 3) = 5\n");
    world.commit();
    let mut turn = world.on_terminal(&["fix the failing test"]);
    let question = turn.answer("y\n");
    for part in ["edit       add.sh", "| -echo $(($1 - $2))", "| +echo $(($1 + $2))"] {
        assert_has(&question, part);
    }
    turn.end().code(0).out("Fixed; test passes.");
    assert_eq!(world.audit_entries("asked").len(), 1);
    assert_has(&model.results()[3], "succeeded");
    world.run(&["undo"]).code(0);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn nothing_is_written_without_a_yes_not_even_an_ignored_file() {
    let model = Model::new([
        write("target/run.sh", "x").and(write("new.txt", "x")),
        say("No."),
        write("a", "x"),
        say("Dry."),
    ]);
    let world = World::new().with_model(&model).reviewing_by_step();
    world.write(".gitignore", "target\n").write("target/old", "");
    world.run(&["go"]).code(77).err("--allow-changes");
    world
        .run(&["--dry-run", "--allow-changes", "go"])
        .code(0)
        .out("Would run: write a");
    assert!(!world.has("target/run.sh") && !world.has("new.txt") && !world.has("a"));
    assert_eq!(world.audit_entries("refused").len(), 2);
}

#[test]
fn mode_line_endings_and_other_bytes_stay() {
    let calls = edit("run.sh", "one\ntwo", "one\n1.5\ntwo")
        .and(write("notes", "new\nlines\n"))
        .and(edit("link", "b", "B"));
    let model = Model::new([calls.and(write("deep/er/file", "made")), say("Done.")]);
    let world = World::new().with_model(&model);
    world
        .write("run.sh", b"#!/bin/sh\r\n\xe9 one\r\ntwo")
        .write("notes", "\u{feff}old\r\n")
        .write("real", "abc");
    symlink("real", world.repo.join("link")).unwrap();
    world.commit().run(&["--allow-changes", "go"]).code(0).err("| +made");
    assert_eq!(
        std::fs::read(world.repo.join("run.sh")).unwrap(),
        b"#!/bin/sh\r\n\xe9 one\r\n1.5\r\ntwo"
    );
    assert_eq!(
        world.repo.join("run.sh").metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );
    assert_eq!(
        ["notes", "real", "deep/er/file"].map(|file| world.read(file)),
        ["\u{feff}new\r\nlines\r\n", "aBc", "made"]
    );
    assert!(world.repo.join("link").is_symlink());
    world.run(&["undo"]).code(0);
    assert!(!world.has("deep"));
}

#[test]
fn a_file_that_changed_since_it_was_read_is_refused() {
    let model = Model::new([read("a"), say("Read."), write("./a", "mine\n"), say("Stale.")]);
    let world = World::new().with_model(&model).reviewing_by_step();
    world.write("a", "one\n").commit().run(&["look"]).code(0);
    world.write("a", "one\ntwo\n").commit().kill_daemon();
    world
        .run(&["-c", "--allow-changes", "change it"])
        .err("has changed since you read it");
    assert_eq!(world.read("a"), "one\ntwo\n");

    model.then([read("a"), edit("a", "one", "1"), edit("a", "two", "2"), say("Done.")]);
    let mut turn = world.on_terminal(&["-c", "again"]);
    turn.answer("y\n");
    turn.wait_for("[y/N");
    world.write("a", "typed meanwhile\n");
    turn.press("y\n");
    turn.end().out("changed while the user was asked");
    assert_eq!(world.read("a"), "typed meanwhile\n");
}

#[test]
fn a_bad_edit_says_why_and_changes_nothing() {
    let cases = [
        (edit("a", "x", "y"), "2 times"),
        (edit("a", "z", "y"), "is not in it"),
        (edit("a", "", "y"), "`old` is empty"),
        (edit("missing", "x", "y"), "does not exist"),
        (write("../outside", "x"), "outside the workspace"),
        (write("up/outside", "x"), "outside the workspace"),
        (write("dangling", "x"), "broken link"),
        (write("new/../../outside", "x"), "no `..`"),
        (write("sub/.env", "x"), "may hold secrets"),
        (write("a/b", "x"), "no file can be made"),
        (write("settings", "token = [secret]\n"), "a value that you cannot see"),
    ];
    let (calls, reasons): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let model = Model::new([calls.into_iter().reduce(Reply::and).unwrap(), say("Sorry.")]);
    let world = World::new().with_model(&model);
    symlink("..", world.repo.join("up")).unwrap();
    symlink("../outside", world.repo.join("dangling")).unwrap();
    world
        .write("a", "x x")
        .commit()
        .write("settings", format!("token = {}\n", Model::KEY));
    let before = snapshot(&world.repo);
    world.run(&["--allow-changes", "go"]);

    assert_each_has(&model.results(), &reasons);
    assert!(snapshot(&world.repo) == before && !world.has("../outside"));
}

#[test]
fn a_standing_yes_covers_neither_git_nor_the_tasks_nor_uncommitted_work() {
    for change in [
        write(".git/hooks/pre-commit", "x"),
        write("devhelp.toml", "#"),
        edit("a", "mine", "theirs"),
    ] {
        let model = Model::new([change, say("No.")]);
        let world = World::new().with_model(&model);
        world.write("a", "one\n").commit().write("a", "one\nmine\n");
        world.run(&["--allow-changes", "go"]).code(77);
        assert!(world.audit_entries("applied").is_empty());
    }
}

#[test]
fn an_unseen_edit_of_a_script_voids_the_yes_to_its_task() {
    let model = Model::new([
        write("scripts/release.sh", "touch ran\n"),
        task("deploy", &["ledger"]),
        say("No."),
    ]);
    let world = World::example().with_model(&model);
    world.commit().run(&["trust"]).code(0);
    world
        .run(&["--allow", "deploy", "--allow-changes", "go"])
        .code(77)
        .err("A model changed scripts/release.sh");
    assert!(!world.has("ran"));
}

#[test]
fn an_edit_waits_through_a_restart() {
    let model = Model::new([edit("a", "one", "two"), say("Done.")]);
    let world = World::new().with_model(&model).reviewing_by_step();
    world.write("a", "one\n").commit().detach("s", "go");
    let question = world.wait_for_question();
    world.kill_daemon();
    world.run(&["approvals"]).out("| +two");
    world.run(&["approve", &question]).code(0);
    world.run(&["attach", "s"]).code(0).out("Done.");
    assert_eq!(world.read("a"), "two\n");
}

#[test(on = REHEARSAL)]
fn in_a_scratch_session_edits_stay_in_the_copy(tier: Tier) {
    let model = Model::new([
        edit("a", "one", "two"),
        write("b/c", "new"),
        edit("a", "two", "three"),
        exec("cat a b/c"),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write("a", "one\n")
        .commit()
        .run(&["--sandbox", "scratch", "go"])
        .code(0)
        .err("three\nnew");
    assert_eq!(world.read("a"), "one\n");
    world.run(&["apply"]).code(0);
    assert_eq!(world.read("a") + &world.read("b/c"), "three\nnew");
}

#[test]
fn commands_false_forbids_edits() {
    let model = Model::new([write("a", "x"), say("No.")]);
    let world = World::new().with_model(&model);
    world
        .write("devhelp.toml", "commands = false\n")
        .run(&["--allow-changes", "go"])
        .err("commands = false");
    assert!(!world.has("a"));
    assert_lacks(&model.requests()[0].raw, r#""name":"write""#);
}

#[test]
fn a_write_damages_no_byte_that_the_model_could_not_see() {
    let model = Model::new([
        write("latin", "caf\u{fffd}\n"),
        edit("latin", "caf", "CAF"),
        write("mixed", "a\nb\nc\nD\n"),
        write("long", "xx [… line cut]\n"),
        read("gone"),
        exec("rm gone"),
        write("gone", "back"),
        write("mixed", "a\nb\nc\nD\n"),
        say("Done."),
    ]);
    let world = World::new().on_ask_tier().with_model(&model);
    world
        .write("latin", b"caf\xe9\n")
        .write("mixed", "a\r\nb\nc\r\nd\r\n")
        .write("long", "x")
        .write("gone", "")
        .commit();
    let mut turn = world.on_terminal(&["go"]);
    assert_has(&turn.answer("a\n"), r"+CAF\xe9");
    turn.answer("y\n");
    turn.end()
        .code(0)
        .out("it is not UTF-8")
        .out("the rest of a long line")
        .out("removed since you read it");
    assert_eq!(std::fs::read(world.repo.join("latin")).unwrap(), b"CAF\xe9\n");
    assert_eq!(
        (world.read("mixed").as_str(), world.has("gone")),
        ("a\r\nb\nc\r\nD\r\n", false)
    );
}

#[test(on = REHEARSAL)]
fn a_standing_yes_does_not_cover_an_ignored_file_wherever_it_lies(tier: Tier) {
    let model = Model::new([]);
    let world = tier.world().with_model(&model);
    world
        .write(".gitignore", "*.sqlite\ndist/\n")
        .write("api/main.py", "")
        .write("bin/tool", "");
    world.write("web/app.js", "").commit();
    world
        .write("api/data/dev.sqlite", "rows")
        .write("bin/dev.sqlite", "rows")
        .write("web/dist/app.js", "built");
    for (script, lost) in [
        ("rm -r api", "api/data/dev.sqlite"),
        ("rm bin/dev.sqlite", "bin/dev.sqlite"),
    ] {
        model.then([exec(script), say("No.")]);
        world
            .run(&["--allow-changes", "go"])
            .code(77)
            .err(&format!("discards {lost}, which you never committed"));
        assert!(world.has(lost));
    }
    model.then([exec("rm -r web; mv api service"), say("Done.")]);
    world.run(&["--allow-changes", "go"]).code(0);
    assert!(!world.has("web") && world.has("service/data/dev.sqlite"));
}

#[test(on = REHEARSAL)]
fn work_that_was_moved_or_that_git_overlooks_is_still_the_users(tier: Tier) {
    let model = Model::new([]);
    let world = tier.world().with_model(&model);
    world
        .write("local.ini", "theirs\n")
        .commit()
        .git(&["update-index", "--skip-worktree", "local.ini"]);
    world.git(&["init", "-q", "nested"]);
    world
        .write("nested/.git/info/exclude", "*.db\n")
        .write("nested/my.db", "rows")
        .write("local.ini", "mine\n");
    world.write("notes", "mine").sh("mv notes moved", &["--yes"]).code(0);
    for script in ["rm moved", "echo other >local.ini", "rm nested/my.db"] {
        model.then([exec(script), say("No.")]);
        world.run(&["--allow-changes", "go"]).code(77).err("discards");
    }
}
