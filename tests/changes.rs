//! Rehearsal: what a command changes waits for a yes, unless it is build output.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

/// Committed sources, installed dependencies, old build output, a branch, a stash and uncommitted work.
fn lived_in(tier: Tier) -> World {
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
    let world = lived_in(tier);
    let before = snapshot(&world.repo);
    for (script, effect) in cases {
        let mut run = world.sh_on_terminal(script);
        let question = run.answer("n\n");
        assert_has(&question, effect);
        assert_has(&question, "nothing has changed yet");
        run.end().code(77).out("Nothing was changed");
        assert_eq!(snapshot(&world.repo), before, "{script}");
    }
    assert_eq!(world.audited("refused").len(), cases.len());
}

#[test(on = READ_ONLY)]
fn on_the_read_only_tier_the_same_commands_fail_and_change_nothing(tier: Tier) {
    let world = lived_in(tier);
    let (before, time) = (
        snapshot(&world.repo),
        world.repo.join("README.md").metadata().unwrap().modified().unwrap(),
    );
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
    let world = lived_in(tier).with_model(&model);
    let mut turn = world.on_terminal(&["start over"]);
    turn.answer("d\n");
    assert_has(&turn.answer("\n"), "-fn refund() {}");
    turn.end().code(77).out("Sandbox: rehearsal");
    assert_has(
        &model.results()[0],
        "Nothing was changed (not applied: changes src/pay.rs; discards",
    );
    assert_has(&model.results()[1], "refund");
}

#[test(on = CONFINING_TIERS)]
fn looking_around_and_building_ask_nothing(tier: Tier) {
    let looks = [
        "git status --short",
        "git diff | wc -l",
        "git log --oneline | head -1",
        "ls -la; find . -name '*.rs' | xargs grep -c fn",
        "echo && rm",
    ];
    let model = Model::new(
        looks
            .into_iter()
            .map(exec)
            .chain([task("test", &[]), task("test", &[]), say("Passed.")]),
    );
    let world = lived_in(tier).with_model(&model);
    let recipe = "mkdir -p target/debug; rm -f target/debug/old.o; echo run >>target/debug/app; chmod +x target/debug/app; touch target/debug/app";
    world.write("Makefile", format!("test:\n\t{recipe}\n"));
    world.run(&["look, then test"]).code(0);
    assert_has(&model.results()[0], " M src/pay.rs");
    assert_has(&model.results()[5], "It ran confined");
    assert_eq!(world.read("target/debug/app"), "built\nrun\nrun\n");
    assert!(world.audited("asked").is_empty() && !world.has("target/debug/old.o"));
    assert!(
        world
            .list(&["undo", "--list"])
            .iter()
            .all(|step| step["state"] == "quiet")
    );
}

#[test(on = REHEARSAL)]
fn new_ignored_files_and_caches_are_kept_unasked(tier: Tier) {
    let world = lived_in(tier);
    let script = "echo x >run.log; mkdir -p node_modules/.cache/a .pytest_cache; echo x | tee node_modules/.cache/a/b .pytest_cache/c
            touch README.md; : >>README.md; GIT_OPTIONAL_LOCKS=1 git status; git commit -q; touch gone; rm gone";
    world.sh(script, &[]).code(0);
    assert!(world.has("run.log") && world.has("node_modules/.cache/a/b") && world.has(".pytest_cache/c"));
}

#[test(on = REHEARSAL)]
fn a_yes_applies_what_was_captured_without_running_it_again(tier: Tier) {
    let world = lived_in(tier);
    let mut run = world.sh_on_terminal("echo $RANDOM$RANDOM-made | tee made.txt; sed -i 's/() /()  /' src/pay.rs");
    let question = run.answer("y\n");
    assert_lacks(&question, "discards");
    run.end().code(0);
    assert_has(&question, world.read("made.txt").trim());
    assert_eq!(world.read("src/pay.rs"), "fn pay()  {}\nfn refund()  {}\n");
    assert_eq!(world.audited("started").len(), 1);
}

#[test(on = REHEARSAL)]
fn a_commit_works_after_a_yes_in_a_linked_worktree_too(tier: Tier) {
    for is_linked in [false, true] {
        let mut world = lived_in(tier);
        if is_linked {
            world.git(&["worktree", "add", "-q", "../odd, name: here", "feature"]);
            world.repo = world.home.join("odd, name: here");
        }
        world.write("README.md", "Better\n");
        let mut run = world.sh_on_terminal("git commit -qam 'Improve the text'");
        assert_has(&run.answer("y\n"), "(commit: Improve the text)");
        run.end().code(0);
        assert_eq!(world.git(&["log", "-1", "--format=%an %s"]), "Test Improve the text\n");
        assert_eq!(
            world.git(&["status", "--short", "-uno"]) + &world.git(&["fsck", "--no-dangling"]),
            ""
        );

        world.run(&["undo"]).code(0).out("moves branch");
        assert_eq!(world.git(&["log", "-1", "--format=%s"]), "start\n");
        assert_has(&world.git(&["status", "--short"]), " M README.md");
    }
}

#[test(on = REHEARSAL)]
fn an_edit_made_meanwhile_is_never_overwritten_unasked(tier: Tier) {
    let world = lived_in(tier);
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
    let world = lived_in(tier);
    for script in [
        "git branch other",
        "touch devhelp.toml",
        "rm notes.txt",
        "rm local.db",
        "mv README.md /tmp/backup",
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
    assert_eq!(world.audited("applied")[0]["by"], "--allow-changes");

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
    let world = lived_in(tier);
    let sleep = format!("sleep {}", world.marker());
    let script = format!(
        "rm README.md; (trap '' TERM; exec {sleep}) & perl -MPOSIX -e 'exit if fork; setsid; exec @ARGV' {sleep}; {sleep}"
    );
    for kills_daemon in [false, true] {
        let mut run = world.sh_on_terminal(&script);
        wait_until("all three sleep", || processes_with(&sleep) == 3);
        if kills_daemon {
            world.kill_daemon();
        } else {
            run.press("\x03");
        }
        run.end().code(if kills_daemon { 1 } else { 130 });
        wait_until("the tree is gone", || processes_with(&sleep) == 0);
        assert!(world.has("README.md"));
    }
    world.run(&["daemon", "start"]).code(0);
    wait_until("its copies are gone", || {
        std::fs::read_dir(world.state.join("sandbox/runs")).unwrap().count() == 0
    });
}

#[test(on = REHEARSAL)]
fn a_build_beside_the_sources_is_incremental_and_asks_nothing(tier: Tier) {
    let world = tier.world();
    world.write(".gitignore", "*.o\nstamp\n").write("main.c", "one");
    world
        .write(
            "Makefile",
            "all: main.o stamp\nmain.o: main.c\n\tcp main.c main.o\nstamp: main.c\n\ttouch stamp\n",
        )
        .commit();
    for source in ["two", "three"] {
        wait_until("the source is the newer", || {
            let time = |file: &str| {
                world
                    .repo
                    .join(file)
                    .metadata()
                    .and_then(|metadata| metadata.modified())
                    .ok()
            };
            world.write("main.c", source);
            time("main.c") > time("stamp")
        });
        world.run(&["run", "all"]).code(0).out("touch stamp");
        world.run(&["run", "all"]).code(0).out("Nothing to be done");
        assert_eq!(world.read("main.o"), source);
    }
}

#[test(on = REHEARSAL)]
fn a_change_to_git_is_checked_against_the_branch_that_is_checked_out(tier: Tier) {
    let world = lived_in(tier);
    let mut run = world.sh_on_terminal("git branch -D feature");
    run.wait_for("[y/N/d] ");
    world.git(&["switch", "-q", "feature"]);
    assert_has(&run.press("y\n").answer("n\n"), "you changed .git/HEAD meanwhile");
    run.end().code(77);

    world.sh("git branch new", &["--yes"]).code(0);
    world.git(&["switch", "-q", "new"]);
    world.run(&["undo"]).code(77).err(".git/HEAD");
}

#[test(on = REHEARSAL)]
fn branches_past_those_named_are_still_called_deleted(tier: Tier) {
    let world = lived_in(tier);
    (0..15).for_each(|number| drop(world.git(&["branch", &format!("old{number}")])));
    world
        .sh("git branch -qD old{0..14}; git tag v1", &[])
        .code(77)
        .err("deletes 3 more git references; creates 1");
}

#[test(on = REHEARSAL)]
fn build_output_never_displaces_what_was_made_while_a_question_waited(tier: Tier) {
    let world = lived_in(tier);
    let script = "echo new >README.md; mkdir runs.log; echo built | tee runs.log/a new.log; touch local.db";
    let mut run = world.sh_on_terminal(&format!("{script}; echo again >target/debug/app"));
    run.wait_for("[y/N/d] ");
    std::fs::remove_dir_all(world.repo.join("target")).unwrap();
    let mine = ["runs.log/b", "new.log", "local.db"];
    mine.iter().for_each(|file| _ = world.write(file, "mine"));
    run.press("y\n");
    run.end().code(0).out("wrote it meanwhile or has it open: new.log");
    assert_eq!(mine.map(|file| world.read(file)), ["mine"; 3]);
    assert_eq!(
        ["runs.log/a", "target/debug/app"].map(|file| world.read(file)),
        ["built\n", "again\n"]
    );
}

#[test(on = REHEARSAL)]
fn build_output_reaches_a_workspace_on_another_file_system(tier: Tier) {
    let (mut world, other) = (tier.world(), tempfile::tempdir_in("/dev/shm").unwrap());
    world.repo = other.path().to_owned();
    world.git(&["init", "-q"]);
    world
        .write(".gitignore", "*.zip\ntarget/\n")
        .write("data.zip.part", "mine")
        .write("target/app", "old");
    let long = "x".repeat(250) + ".zip";
    world
        .sh(&format!("echo new | tee data.zip {long} target/app"), &[])
        .code(0);
    assert_eq!(
        ["data.zip", &long, "target/app"].map(|file| world.read(file)),
        ["new\n"; 3]
    );
    assert_eq!(world.read("data.zip.part"), "mine");
}

#[test(on = REHEARSAL)]
fn braces_in_gitignore_mean_what_they_do_to_git(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", "*.{log,tmp}\n")
        .sh("touch 'a.{log,tmp}'", &[])
        .code(0);
    world.sh("touch a.log", &[]).code(77);
}

#[test(on = REHEARSAL)]
fn work_is_called_lost_only_when_it_is(tier: Tier) {
    let cases = [
        (
            "printf 'fn pay() {}\\n\\nfn refund(\\n) {\\n}\\n' >src/pay.rs; echo '\"mine\"' >notes.txt",
            None,
        ),
        ("git stash -u", None),
        ("git commit -qam saved; git checkout -q HEAD^ src", None),
        (
            "sed -i s/refund/repay/ src/pay.rs",
            Some("rewrites part of your uncommitted work in src/pay.rs"),
        ),
        (
            "git stash push -q src; git clean -fq",
            Some("discards notes.txt, which you never committed"),
        ),
    ];
    let world = lived_in(tier);
    for (script, warning) in cases {
        let said = world.sh(script, &[]).code(77).stderr;
        assert_has(&said, warning.unwrap_or("src/pay.rs"));
        assert_lacks(&said, "discards your uncommitted edits");
        assert_eq!(
            said.contains("discards") || said.contains("rewrites"),
            warning.is_some(),
            "{said}"
        );
    }
}

#[test(on = REHEARSAL)]
fn extended_attributes_are_kept_and_a_parted_hard_link_is_named(tier: Tier) {
    let model = Model::new([edit("README.md", "Read", "Skim"), say("Done.")]);
    let world = lived_in(tier).with_model(&model);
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
    let world = lived_in(tier);
    let owners = || ["src", "src/pay.rs"].map(|path| world.repo.join(path).metadata().unwrap().uid());
    world.sh("chown -R 1234 src", &["--yes"]).code(0);
    assert_eq!(owners(), [1234; 2]);
    world.run(&["undo"]).code(0);
    assert_eq!(owners(), [0; 2]);
}

#[test(on = REHEARSAL)]
fn work_that_came_back_from_a_stash_is_still_the_users(tier: Tier) {
    let world = lived_in(tier);
    for script in ["git stash -u", "git stash pop"] {
        world.sh(script, &["--yes"]).code(0);
    }
    for script in ["git show HEAD:src/pay.rs >src/pay.rs", "rm notes.txt"] {
        world.sh(script, &["--allow-changes"]).code(77).err("discards");
    }
}

#[test(on = REHEARSAL)]
fn a_write_that_is_dropped_is_named_to_the_user_and_the_model(tier: Tier) {
    let model = Model::new([exec("echo FEATURE=1 >>.env"), say("Done.")]);
    let world = lived_in(tier).with_model(&model);
    world
        .write(".env", "PORT=1\n")
        .run(&["--allow-changes", "switch it on"]);
    assert_has(&model.results()[0], "Left as it is: .env");
    world
        .sh("mv notes.txt /tmp/", &["--yes"])
        .code(0)
        .err("is not kept: /tmp/notes.txt");
}
