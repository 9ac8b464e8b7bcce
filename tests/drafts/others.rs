//! What becomes of a draft when the user, or another session, changes the real files meanwhile.

use super::{fix, project, write};
use crate::support::*;

#[test(on = REHEARSAL)]
fn an_edit_to_other_lines_is_merged_and_outdates_the_checks(tier: Tier) {
    let model = Model::new([
        fix().and(edit("notes.md", "1\n", "one\n")),
        task("test", &[]),
        say("Done."),
    ]);
    let world = project(tier, &model);
    let mut turn = world.on_terminal(&["go"]);
    turn.wait_for("[y/N");
    world.write("notes.md", world.read("notes.md").replace('9', "nine"));
    turn.press("y\n");
    let review = turn.answer("y\n");
    assert_has(&review, "your own edits to notes.md are merged in");
    assert_has(&review, "test passed, but files changed during or after it");
    turn.end().code(0);
    assert_eq!(world.read("notes.md"), "one\n2\n3\n4\n5\n6\n7\n8\nnine\n");
}

#[test(on = REHEARSAL)]
fn a_conflict_goes_back_to_the_model_and_never_into_the_users_files(tier: Tier) {
    let first = edit("notes.md", "1\n", "the model's\n")
        .and(write("new.txt", "the model's\n"))
        .and(fix());
    let model = Model::new([first, say("Done.")]);
    let world = project(tier, &model);
    world.run(&["--session", "s", "go"]).code(77);
    world
        .write("notes.md", world.read("notes.md").replace('1', "mine"))
        .write("new.txt", "mine\n");
    std::fs::remove_file(world.repo.join("add.sh")).unwrap();
    let mine = snapshot(&world.repo);
    world.run(&["apply"]).code(1).err("add.sh, new.txt, notes.md");
    assert_eq!(snapshot(&world.repo), mine);

    model.then([
        exec("cat $TMPDIR/conflicts-*/new.txt new.txt >both; ls"),
        say("Redone."),
    ]);
    world
        .run(&["--session", "s", "go on"])
        .code(77)
        .err("Your version stays");
    assert_has(&model.received_text(), "could not be merged");
    world.run(&["apply"]).code(0);
    assert_eq!(world.read("both"), "the model's\nmine\n");
    assert!(world.read("notes.md").starts_with("mine") && !world.has("add.sh"));
}

#[test(on = REHEARSAL)]
fn a_file_that_the_user_adds_to_a_folder_that_the_draft_emptied_or_removed_is_kept(tier: Tier) {
    let model = Model::new([
        exec("rm -rf emptied removed; mkdir emptied; echo new >emptied/new"),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.write("emptied/old", "old").write("removed/old", "old").commit();
    world.run(&["go"]).code(77);
    world.write("emptied/mine", "mine").write("removed/mine", "mine");
    world.run(&["apply"]).code(1).err("both changed removed");
    world.run(&["apply", "--only", "emptied"]).code(0);
    assert!(world.has("emptied/mine") && world.has("emptied/new") && !world.has("emptied/old"));
    assert!(world.has("removed/mine"));
}

#[test(on = REHEARSAL)]
fn two_sessions_draft_at_once_and_the_second_commit_is_made_again(tier: Tier) {
    let job = |line: &str, name: &str| {
        let script =
            format!("sed -i s/{line}/{name}/ notes.md; mkdir new; touch new/{name}; git add -A; git commit -qm {name}");
        [exec(&script), say("Done.")]
    };
    let model = Model::new(job("1", "first").into_iter().chain(job("9", "second")));
    let world = project(tier, &model);
    world.run(&["--session", "a", "go"]).code(77);
    world.run(&["--session", "b", "go"]).code(77);
    world.run(&["apply", "a"]).code(0);
    world.run(&["apply", "b"]).code(1).err("git has moved on");

    model.then([exec("git add -A; git commit -qm second"), say("Again.")]);
    world
        .run(&["--session", "b", "go on"])
        .code(77)
        .err("second  (new/second, notes.md)");
    world.run(&["apply", "b"]).code(0);
    assert_eq!(world.git(&["log", "--format=%s"]), "second\nfirst\nstart\n");
    assert_eq!(world.read("notes.md"), "first\n2\n3\n4\n5\n6\n7\n8\nsecond\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.git(&["fsck", "--strict"]);
}

#[test(on = REHEARSAL)]
fn the_users_next_build_is_right_whatever_was_built_in_or_beside_the_draft(tier: Tier) {
    let build_both_ways = [
        exec("echo tried >source; make; git checkout source; touch other"),
        say("Done."),
    ];
    let model = Model::new(
        build_both_ways
            .into_iter()
            .chain([exec("echo new >source"), say("Done.")]),
    );
    let world = project(tier, &model);
    world
        .write("Makefile", "build/out: source\n\tmkdir -p build; cp source build/out\n")
        .write("source", "old\n")
        .commit();
    let built = || {
        run_to_end(world.program("make", &[])).code(0);
        world.read("build/out")
    };
    world.run(&["go"]).code(77);
    world.run(&["apply"]).code(0);
    assert_eq!(built(), "old\n");

    world.run(&["go"]).code(77);
    std::fs::remove_file(world.repo.join("build/out")).unwrap();
    assert_eq!(built(), "old\n");
    world.run(&["apply"]).code(0);
    assert_eq!(built(), "new\n");
}

#[test(on = REHEARSAL)]
fn a_folder_keeps_the_mode_that_the_user_gave_it_meanwhile(tier: Tier) {
    let model = Model::new([write("private/new", "x").and(exec("chmod 700 own")), say("Done.")]);
    let world = project(tier, &model);
    world.write("private/old", "x").write("own/old", "x").commit();
    world.run(&["go"]).code(77);
    run_to_end(world.program("chmod", &["700", "private"])).code(0);
    world.run(&["apply"]).code(0);
    let files = snapshot(&world.repo);
    let mode = |dir: &str| files[std::path::Path::new(dir)].mode & 0o777;
    assert_eq!([mode("private"), mode("own")], [0o700, 0o700]);
}

#[test(on = REHEARSAL)]
fn a_draft_follows_a_moved_repository(tier: Tier) {
    let model = Model::new([edit("notes.md", "1\n", "one\n"), say("Done.")]);
    let mut world = project(tier, &model);
    world.run(&["go"]).code(77);
    world.write("notes.md", world.read("notes.md").replace('9', "nine"));
    let moved = world.repo.with_file_name("moved");
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    world.run(&["apply"]).code(0);
    assert_eq!(world.read("notes.md"), "one\n2\n3\n4\n5\n6\n7\n8\nnine\n");
}

#[test(on = REHEARSAL)]
fn a_conflict_is_named_by_diff_and_a_dry_run_and_the_models_version_outlasts_a_limit(tier: Tier) {
    let model = Model::new([edit("notes.md", "1\n", "the model's\n"), say("Done.")]);
    let world = project(tier, &model);
    world.run(&["--session", "s", "go"]).code(77);
    world.write("notes.md", "mine\n");
    assert_lacks(&world.run(&["diff"]).code(0).out("is left out").stdout, "mine");
    world.run(&["apply", "--dry-run"]).code(1).err("both changed notes.md");

    model.then([read("notes.md")]);
    world.run(&["--session", "s", "--max-steps", "1", "go on"]);
    model.then([exec("cat $TMPDIR/conflicts-*/notes.md"), say("Seen.")]);
    world.run(&["--session", "s", "go on"]).code(0);
    assert_has(model.results().last().unwrap(), "the model's");
}

#[test(on = REHEARSAL)]
fn the_review_names_the_users_work_in_a_commit_and_a_refreshed_index_does_not_cancel_its_yes(tier: Tier) {
    let model = Model::new([fix(), exec("git commit -qam both"), say("Done.")]);
    let world = project(tier, &model);
    world.write("notes.md", "mine\n");
    let mut turn = world.on_terminal(&["go"]);
    assert_has(&turn.wait_for("[y/N"), "your own uncommitted changes to notes.md");
    run_to_end(world.program("touch", &["-t", "202001010000", "Makefile"])).code(0);
    world.git(&["status"]);
    turn.press("y\n");
    turn.end().code(0);
    assert_eq!(world.git(&["log", "-1", "--format=%s"]), "both\n");
}

#[test(on = REHEARSAL)]
fn work_counts_as_saved_only_if_a_branch_or_a_stash_still_leads_to_it(tier: Tier) {
    let cases = [
        (
            "git stash -uq; git stash drop -q; git commit -q --allow-empty -m x",
            true,
        ),
        (
            "git add -A; git commit -qm x; git reset -q --hard HEAD~; git commit -q --allow-empty -m y",
            true,
        ),
        ("git stash -uq; echo x >other; git stash -uq", false),
        (
            "git switch -qc parked; git add -A; git commit -qm x; git switch -q -",
            false,
        ),
    ];
    for (script, is_lost) in cases {
        let model = Model::new([exec(script), say("Done.")]);
        let world = project(tier, &model);
        world.write("notes.md", "my edit\n").write("deep/mine", "my file\n");
        let review = world.run(&["go"]).code(77).stderr;
        let warnings = [
            "discards your uncommitted edits to notes.md",
            "mine, which you never committed",
        ];
        assert_eq!(
            warnings.map(|warning| review.contains(warning)),
            [is_lost; 2],
            "{script}: {review}"
        );
    }
}

#[test(on = REHEARSAL)]
fn files_that_git_rewrote_go_back_with_gits_data_when_the_user_commits_meanwhile(tier: Tier) {
    for script in ["git stash -uq", "git switch -q old"] {
        let model = Model::new([
            exec(&format!("{script}; echo fix >fix; git add fix; git commit -qm fix")),
            say("Done."),
        ]);
        let world = project(tier, &model);
        world.git(&["branch", "old"]);
        world.write("newer", "").commit();
        world.write("mine", "my file\n").run(&["--session", "s", "go"]).code(77);
        world.git(&["commit", "-q", "--allow-empty", "-m", "meanwhile"]);

        model.then([exec("git status --short; cat $TMPDIR/conflicts-*/fix"), say("Seen.")]);
        world.run(&["--session", "s", "go on"]).code(0);
        assert_has(model.results().last().unwrap(), "Output:\n?? mine\nfix");
        assert_has(&model.received_text(), "HEAD was at");
    }
}

#[test(on = REHEARSAL)]
fn the_review_warns_of_a_version_that_only_the_index_held(tier: Tier) {
    for (script, is_lost) in [
        ("git reset -q", true),
        ("git commit -qm staged", false),
        ("git stash -q", false),
    ] {
        let model = Model::new([exec(script), say("Done.")]);
        let world = project(tier, &model);
        world
            .write("notes.md", "staged\n")
            .write("whole", "staged whole\n")
            .git(&["add", "-A"]);
        let review = world.write("notes.md", "later\n").run(&["go"]).code(77).stderr;
        assert_eq!(
            review.contains("the version of notes.md that you staged"),
            is_lost,
            "{script}: {review}"
        );
    }
}

#[test(on = REHEARSAL)]
fn the_review_says_when_a_commit_takes_in_a_file_that_the_user_staged(tier: Tier) {
    let model = Model::new([fix(), exec("git commit -qam fix"), say("Done.")]);
    let world = project(tier, &model);
    world.write("notes.md", "mine\n").git(&["add", "notes.md"]);
    let review = world.run(&["go"]).code(77).stderr;
    assert!(
        review
            .lines()
            .any(|line| line.contains("your own") && line.contains("notes.md")),
        "{review}"
    );
}
