//! Rehearsal: what a command changes waits for a yes, unless it is build output.

mod git;
mod unasked;

use std::os::unix::fs::MetadataExt;

use crate::support::*;

/// A repository with committed sources, installed dependencies, old build output, a branch, a stash and
/// uncommitted work.
fn working_project(tier: Tier) -> World {
    let world = tier.world();
    world
        .write(".gitignore", "node_modules/\ntarget/\n*.log\n.cache-file\nlocal.db\n")
        .write("src/pay.rs", "fn pay() {}\n");
    world
        .write("README.md", "Read me\n")
        .commit()
        .git(&["branch", "feature"]);
    world
        .write("README.md", "Stashed\n")
        .git(&["stash", "push", "-q", "-m", "half done"]);
    world
        .write("src/pay.rs", "fn pay() {}\nfn refund() {}\n")
        .write("notes.txt", "mine\n")
        .write("local.db", "rows");
    for file in [
        "node_modules/a/index.js",
        "node_modules/a/dist/b.js",
        "target/debug/app",
        "target/debug/old.o",
    ] {
        world.write(file, "built\n");
    }
    world
}

#[test(on = REHEARSAL)]
fn whatever_destroys_asks_and_a_no_leaves_every_byte(tier: Tier) {
    let cases = [
        ("rm -rf node_modules", "deletes node_modules/ (2 files)"),
        ("git reset --hard", "discards your uncommitted edits to src/pay.rs"),
        ("git clean -fdx", "notes.txt, which you never committed"),
        ("git branch -D feature", "deletes branch feature"),
        ("git stash drop", "drops the stash \"On main: half done\""),
        (": >README.md", "changes README.md"),
        ("git status && find . -name README.md -delete", "deletes README.md"),
        ("echo x >local.db", "changes local.db"),
        ("rm -rf target/*", "deletes target/debug/ (2 files)"),
        ("echo x >node_modules/a/dist/b.js", "changes node_modules/a/dist/b.js"),
        (
            "rm -rf target; mkdir target; touch target/.gitkeep",
            "deletes target/debug/",
        ),
        ("mv README.md ~/elsewhere", "outside the workspace is not kept"),
        ("touch .cache-file", "creates .cache-file"),
        ("echo new.txt >>.gitignore; touch new.txt", "creates new.txt"),
        ("chmod 777 README.md src", "changes the permissions of src/"),
        (
            "mkdir -p .git/hooks; echo x >.git/hooks/pre-commit",
            "changes git's hooks",
        ),
        ("git config alias.st '!rm'", "changes git's config"),
        ("git add notes.txt", "changes what is staged"),
        ("rm -rf .git", "deletes the whole git history"),
    ];
    let world = working_project(tier);
    let before = snapshot(&world.repo);
    for (script, effect) in cases {
        let mut run = world.sh_on_terminal(script);
        let question = run.answer("n\n");
        assert_has(&question, effect);
        assert_has(&question, "nothing has changed yet");
        run.end().code(77).out("Nothing was changed");
        assert_eq!(snapshot(&world.repo), before, "{script}");
    }
    assert_eq!(world.audit_entries("refused").len(), cases.len());
}

#[test(on = READ_ONLY)]
fn on_the_read_only_tier_the_same_commands_fail_and_change_nothing(tier: Tier) {
    let world = working_project(tier);
    let before = snapshot(&world.repo);
    let time = world.repo.join("README.md").metadata().unwrap().modified().unwrap();
    let scripts = [
        "rm -rf node_modules",
        "git reset --hard",
        "git branch -D feature",
        ": >README.md",
        "chmod 777 README.md",
        "touch -d 2001-01-01 README.md",
    ];
    for script in scripts.into_iter().chain([
        "perl -e 'truncate \"README.md\", 0 or die $!'",
        "ln README.md $TMPDIR/a && echo x >$TMPDIR/a",
    ]) {
        assert_ne!(world.sh(script, &["--yes"]).exit_code, 0, "{script}");
    }
    assert_eq!(
        (
            snapshot(&world.repo),
            world.repo.join("README.md").metadata().unwrap().modified().unwrap()
        ),
        (before, time)
    );
}

#[test(on = REHEARSAL)]
fn a_model_hears_that_nothing_happened_after_a_no(tier: Tier) {
    let model = Model::new([exec("git reset --hard"), exec("cat src/pay.rs"), say("Left alone.")]);
    let world = working_project(tier).with_model(&model).reviewing_by_step();
    let mut turn = world.on_terminal(&["start over"]);
    turn.answer("d\n");
    assert_has(&turn.answer("\n"), "-fn refund() {}");
    turn.end().code(77).out(&format!("Sandbox: {}", tier.label()));
    assert_has(
        &model.results()[0],
        "Nothing was changed (not applied: changes src/pay.rs; discards",
    );
    assert_has(&model.results()[1], "refund");
}

#[test(on = REHEARSAL)]
fn a_yes_applies_what_was_captured_without_running_it_again(tier: Tier) {
    let world = working_project(tier);
    let mut run = world.sh_on_terminal("echo $RANDOM$RANDOM-made | tee made.txt; sed -i 's/() /()  /' src/pay.rs");
    let question = run.answer("y\n");
    assert_lacks(&question, "discards");
    run.end().code(0);
    assert_has(&question, world.read("made.txt").trim());
    assert_eq!(world.read("src/pay.rs"), "fn pay()  {}\nfn refund()  {}\n");
    assert_eq!(world.audit_entries("started").len(), 1);
}

#[test(on = REHEARSAL)]
fn an_edit_made_meanwhile_is_never_overwritten_unasked(tier: Tier) {
    let world = working_project(tier);
    let mut run = world.sh_on_terminal("rm -r node_modules; echo theirs >README.md");
    run.wait_for("[y/N/d] ");
    world
        .write("README.md", "mine\n")
        .write("node_modules/a/patch.js", "mine too\n");
    run.press("y\n");
    assert_has(
        &run.answer("n\n"),
        "you changed README.md, node_modules/a/patch.js meanwhile",
    );
    run.end().code(77);
    assert!(world.read("README.md") == "mine\n" && world.has("node_modules/a/patch.js"));
}

#[test(on = REHEARSAL)]
fn a_standing_yes_for_changes_has_limits(tier: Tier) {
    let world = working_project(tier);
    for script in [
        "git branch other",
        "touch devhelp.toml",
        "rm notes.txt",
        "rm local.db",
        "mv README.md ~/backup",
        "git show HEAD:src/pay.rs >src/pay.rs",
        "git init -q sub",
    ] {
        world.sh(script, &["--allow-changes"]).code(77);
    }
    for script in [
        "echo one >README.md; echo one >new.txt",
        "echo two >README.md; rm new.txt",
        "echo '// more' >>src/pay.rs",
        "mv notes.txt moved.txt",
    ] {
        world.sh(script, &["--allow-changes"]).code(0);
    }
    assert_eq!(world.audit_entries("applied")[0]["by"], "--allow-changes");

    let model = Model::new([
        exec("touch a"),
        exec("touch b"),
        say("Made."),
        exec("touch c"),
        say("Made."),
        exec("touch d"),
        say("No."),
    ]);
    let world = world.with_model(&model);
    let mut turn = world.on_terminal(&["--session", "s", "make files"]);
    turn.answer("a\n");
    turn.end().code(0);
    world.run(&["--session", "s", "again"]).code(0);
    world.run(&["in another session"]).code(77);
    assert!(world.has("b") && world.has("c") && !world.has("d"));
}

#[test(on = CONFINING_TIERS)]
fn a_command_that_is_cut_short_changes_nothing_and_leaves_nothing(tier: Tier) {
    let world = working_project(tier);
    let sleep = format!("sleep {}", world.unique_seconds());
    let script = format!(
        "rm README.md; (trap '' TERM; exec {sleep}) & perl -MPOSIX -e 'exit if fork; setsid; exec @ARGV' {sleep}; \
         {sleep}"
    );
    for kills_daemon in [false, true] {
        let mut run = world.sh_on_terminal(&script);
        wait_until("all three sleep", || count_processes(&sleep) == 3);
        if kills_daemon {
            world.kill_daemon();
        } else {
            run.press("\x03");
        }
        run.end().code(if kills_daemon { 1 } else { 130 });
        wait_until("the tree is gone", || count_processes(&sleep) == 0);
        assert!(world.has("README.md"));
    }
    world.run(&["daemon", "start"]).code(0);
    wait_until("its copies are gone", || {
        std::fs::read_dir(world.state.join("sandbox/runs")).unwrap().count() == 0
    });
}

#[test(on = REHEARSAL)]
fn extended_attributes_are_kept_and_a_parted_hard_link_is_named(tier: Tier) {
    let model = Model::new([edit("README.md", "Read", "Skim"), say("Done.")]);
    let world = working_project(tier).with_model(&model);
    let readme = world.repo.join("README.md");
    rustix::fs::setxattr(&readme, "user.tag", b"red", rustix::fs::XattrFlags::empty()).unwrap();
    std::fs::hard_link(&readme, world.repo.join("index.md")).unwrap();
    world
        .run(&["--allow-changes", "change it"])
        .code(0)
        .err("parts README.md from its hard links");
    assert_eq!(rustix::fs::getxattr(&readme, "user.tag", &mut [0u8; 8]), Ok(3));
}

#[test(on = REHEARSAL, needs = [needs::root])]
fn a_change_of_owner_is_applied_and_undone(tier: Tier) {
    let world = working_project(tier);
    let owners = || ["src", "src/pay.rs"].map(|path| world.repo.join(path).metadata().unwrap().uid());
    world.sh("chown -R 1234 src", &["--yes"]).code(0);
    assert_eq!(owners(), [1234; 2]);
    world.run(&["undo"]).code(0);
    assert_eq!(owners(), [0; 2]);
}

#[test(on = REHEARSAL)]
fn a_write_that_is_dropped_is_named_to_the_user_and_the_model(tier: Tier) {
    let model = Model::new([exec("echo FEATURE=1 >>.env"), say("Done.")]);
    let world = working_project(tier).with_model(&model);
    world
        .write(".env", "PORT=1\n")
        .run(&["--allow-changes", "switch it on"]);
    assert_has(&model.results()[0], "Left as it is: .env");
    let moved = world.sh("mv notes.txt /tmp/", &["--yes"]);
    if tier.has_namespaces() {
        moved.code(0).err("is not kept: /tmp/notes.txt");
    } else {
        moved.code(1).err("$TMPDIR");
    }
}

#[test(on = REHEARSAL)]
fn deleted_caches_are_called_caches_and_do_not_hide_a_source(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", "__pycache__/\n")
        .write("app/main.py", "")
        .commit();
    for package in 0..7 {
        world.write(format!("app/p{package}/__pycache__/a.pyc"), "");
    }
    world
        .sh("rm -r app/*/__pycache__ app/main.py", &[])
        .code(77)
        .err("deletes app/main.py, 7 cache files (__pycache__) in app/");
}
