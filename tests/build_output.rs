//! Build output is kept without a question, and whatever it replaces or deletes can be got back.

mod databases;

use crate::support::*;

const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

fn project(tier: Tier) -> World {
    let world = tier.world();
    world
        .write(".gitignore", "out/\nbin/\ndist/\ntarget/\n*.o\n*.db*\n")
        .write("main.c", "source\n")
        .commit();
    world
}

fn undo_steps(world: &World) -> Vec<Value> {
    world.list(&["undo", "--list"])
}

/// Runs a recipe as a Makefile task, because only a named task may write on the read-only tier.
fn make(world: &World, recipe: &str, flags: &[&str]) -> Ended {
    world.write("Makefile", format!("work:\n\t@{}\n", recipe.replace('$', "$$")));
    world.run(&[&["run", "work"], flags].concat())
}

#[test(on = CONFINING_TIERS)]
fn a_hand_made_file_that_a_build_replaces_or_deletes_comes_back(tier: Tier) {
    let cases = [
        ("bin/helper.sh", "echo built >bin/helper.sh"),
        ("dist/notes.md", "rm -rf dist/*; echo built >dist/app.js"),
        ("out/data/results.csv", "rm -r out/data; echo built >out/app"),
        ("out/a.csv", "mv out/a.csv out/b.csv; echo built >out/b.csv"),
    ];
    let world = project(tier);
    for (path, recipe) in cases {
        world.write(path, "by hand");
        let stderr = make(&world, recipe, &[]).code(0).stderr;
        let step = &undo_steps(&world)[0];
        assert_eq!(step["state"], "quiet");
        let id = step["id"].as_str().unwrap();
        assert_eq!(
            stderr.contains(&format!("It deleted {path}. `devhelp undo {id}`")),
            path != "bin/helper.sh",
            "{stderr}"
        );
        world.run(&["undo", id]).code(0);
        assert_eq!(world.read(path), "by hand");
    }
    assert!(world.audit_entries("asked").is_empty());
}

#[test(on = CONFINING_TIERS)]
fn what_a_command_made_or_a_tool_marked_takes_no_step(tier: Tier) {
    let world = project(tier);
    world
        .write("target/CACHEDIR.TAG", CACHE_TAG)
        .write("target/app", "old")
        .write("dist/.keep", "");
    for round in ["one", "two", "three"] {
        let recipe = format!("rm -f dist/*.js; echo {round} | tee dist/{round}.js dist/index.html target/app");
        assert_eq!(make(&world, &recipe, &[]).code(0).stderr, "");
    }
    assert_eq!(
        [world.read("dist/index.html"), world.read("target/app")],
        ["three\n"; 2]
    );
    assert!(undo_steps(&world).is_empty());

    world.write("dist/index.html", "mended by hand");
    make(&world, "echo four >dist/index.html", &[]).code(0);
    world.run(&["undo"]).code(0);
    assert_eq!(world.read("dist/index.html"), "mended by hand");
}

#[test(on = CONFINING_TIERS)]
fn moving_touching_extending_or_marking_a_hand_made_file_proves_nothing(tier: Tier) {
    let marking = format!("echo '{}' >out/CACHEDIR.TAG", CACHE_TAG.trim());
    let cases = [
        ("mv out/a out/b", "b", "by hand\n"),
        ("touch out/a; echo new >out/other", "a", "by hand\n"),
        ("echo more >>out/a", "a", "by hand\nmore\n"),
        (&marking, "a", "by hand\n"),
    ];
    for (first, name, content) in cases {
        let world = project(tier);
        world.write("out/a", "by hand\n");
        let file = std::fs::File::open(world.repo.join("out/a")).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(60))
            .unwrap();
        make(&world, first, &[]).code(0);
        make(&world, &format!("rm out/{name}; echo built >out/app"), &[])
            .code(0)
            .err("It deleted");
        world.run(&["undo"]).code(0);
        assert_eq!(world.read(format!("out/{name}")), content, "{first}");
    }
}

#[test(on = REHEARSAL)]
fn half_a_build_is_not_kept(tier: Tier) {
    let world = project(tier);
    world.write("dist/app.js", "whole");
    world
        .sh("printf half >dist/app.js; kill -9 $$", &[])
        .code(137)
        .err("not applied: build output in dist/");
    let mut run = world.sh_on_terminal(&format!(
        "printf half >dist/app.js; echo written-$?; sleep {}",
        world.unique_seconds()
    ));
    run.wait_for("written-0");
    run.press("\x03");
    run.end().code(130);
    assert_eq!(world.read("dist/app.js"), "whole");
}

#[test(on = REHEARSAL)]
fn undo_takes_a_runs_build_output_back_with_its_changes(tier: Tier) {
    let world = project(tier);
    world
        .write("target/CACHEDIR.TAG", CACHE_TAG)
        .write("target/report", "cached")
        .write("out/data", "by hand");
    world.write("out/other", "").write("target/other", "");
    let before = snapshot(&world.repo);
    world
        .sh(
            "mv target/report out/data .; mv main.c out/; echo built >main.o",
            &["--yes"],
        )
        .code(0);
    let after = snapshot(&world.repo);
    assert_eq!(undo_steps(&world).len(), 1);
    world.run(&["undo"]).code(0).out("its build output goes with it");
    assert_eq!(snapshot(&world.repo), before);
    world.run(&["redo"]).code(0);
    assert_eq!(snapshot(&world.repo), after);
}

#[test(on = REHEARSAL)]
fn plain_undo_passes_over_a_later_build_and_names_it(tier: Tier) {
    let world = project(tier);
    world
        .write("dist/app.js", "old")
        .sh("echo changed >main.c", &["--yes"])
        .code(0);
    world.sh("echo new >dist/app.js", &[]).code(0);
    world
        .run(&["undo"])
        .code(0)
        .out("changes main.c")
        .err("replaces dist/app.js");
    assert_eq!([world.read("main.c"), world.read("dist/app.js")], ["source\n", "new\n"]);
}

#[test(on = CONFINING_TIERS)]
fn what_is_too_large_to_save_is_not_replaced_unasked(tier: Tier) {
    let world = project(tier);
    world
        .configure("[limits]\nundo_mib = 1\n")
        .write("out/model.bin", vec![1; 2 << 20]);
    let ended = make(&world, "echo built >out/model.bin", &[]);
    assert_has(
        &ended.stderr,
        if tier.rehearses() {
            "Not approved"
        } else {
            "out/ stays read-only"
        },
    );
    assert_eq!(world.read("out/model.bin").len(), 2 << 20);
    if tier.rehearses() {
        make(&world, "echo built >out/model.bin", &["--yes"]).code(0);
        assert_eq!(world.read("out/model.bin"), "built\n");
    }
}

#[test(on = REHEARSAL)]
fn cleaning_build_folders_never_pushes_sources_out_of_undo(tier: Tier) {
    let world = project(tier);
    world
        .configure("[limits]\nundo_mib = 1\n")
        .write("draft", vec![1; 600 << 10]);
    world.sh("rm draft", &["--yes"]).code(0);
    for _ in 0..3 {
        world
            .write("target/app", vec![1; 900 << 10])
            .sh("rm -r target", &["--yes"])
            .code(0);
    }
    wait_until("the older cleans are dropped", || undo_steps(&world).len() == 2);
    world
        .run(&["undo", undo_steps(&world)[1]["id"].as_str().unwrap()])
        .code(0)
        .out("restores draft");
}

#[test(on = READ_ONLY)]
fn in_place_a_clean_waits_for_a_yes_and_a_hard_link_is_not_written_through(tier: Tier) {
    let world = project(tier);
    world
        .write("other/out/results.csv", "by hand")
        .write("bin/helper.sh", "by hand");
    world
        .write("Makefile", "dump:\n\techo rows >bin/dump\n")
        .run(&["run", "dump"])
        .code(0);
    let refused = make(&world, "git clean -qfdX || true", &[])
        .code(77)
        .err("have been put back");
    assert_lacks(
        &refused
            .err("deletes other/out/results.csv, bin/dump, bin/helper.sh")
            .stderr,
        "on a copy",
    );
    assert_eq!(world.read("bin/dump"), "rows\n");
    assert_eq!(
        [world.read("other/out/results.csv"), world.read("bin/helper.sh")],
        ["by hand"; 2]
    );
    make(&world, "rm bin/helper.sh", &["--yes"]).code(0);
    assert!(!world.has("bin/helper.sh"));
    world.run(&["undo"]).code(0).out("restores bin/helper.sh");

    std::fs::hard_link(world.repo.join("main.c"), world.repo.join("bin/main.c")).unwrap();
    make(&world, "echo banner >>bin/main.c", &[])
        .code(2)
        .err("bin/main.c is a hard link");
    assert_eq!(world.read("main.c"), "source\n");
}

#[test(on = CONFINING_TIERS)]
fn what_a_job_deletes_comes_back_even_if_the_daemon_is_killed(tier: Tier) {
    let world = project(tier);
    world.write("dist/notes.md", "by hand");
    make(
        &world,
        &format!("rm dist/notes.md; sleep {}", world.unique_seconds()),
        &["--background"],
    )
    .code(0);
    wait_until("the job has deleted it", || !world.has("dist/notes.md"));
    world.kill_daemon();
    world.run(&["undo"]).code(0);
    assert_eq!(world.read("dist/notes.md"), "by hand");
}

#[test(on = REHEARSAL)]
fn later_build_output_in_a_new_directory_is_no_edit_of_the_users(tier: Tier) {
    let world = project(tier);
    world.sh("mkdir lib; echo source >lib/a.c", &["--yes"]).code(0);
    world
        .sh("mkdir lib/out; echo built | tee lib/a.o lib/out/a", &[])
        .code(0);
    world
        .write("lib/out/notes", "by hand")
        .run(&["undo"])
        .code(77)
        .err("you changed lib since");
    std::fs::remove_file(world.repo.join("lib/out/notes")).unwrap();
    world.run(&["undo"]).code(0);
    assert!(!world.has("lib"));
}

#[test(on = CONFINING_TIERS)]
fn what_an_ordinary_user_cannot_read_is_neither_lost_nor_in_the_way(tier: Tier) {
    use std::os::unix::fs::PermissionsExt;
    let world = project(tier);
    world.write("out/keep/notes", "by hand");
    let set_mode = |mode| std::fs::set_permissions(world.repo.join("out/keep"), std::fs::Permissions::from_mode(mode));
    set_mode(0).unwrap();
    make(
        &world,
        "echo ran; chmod -R u+rwx out; rm -rf out/*; echo built >out/app",
        &[],
    )
    .out("ran");
    world.run(&["undo"]);
    set_mode(0o700).unwrap();
    assert_eq!(world.read("out/keep/notes"), "by hand");
}

#[test(on = CONFINING_TIERS)]
fn what_one_command_made_is_saved_when_another_deletes_it(tier: Tier) {
    let world = project(tier);
    let rules = "dump:\n\t@echo rows >out/dump.sql\nmend:\n\t@sed -i s/by/my/ out/notes\n\
            build:\n\t@rm out/dump.sql; echo built >out/notes\n";
    world.write("Makefile", rules).write("out/notes", "by hand");
    for task in ["dump", "mend", "build"] {
        world.run(&["run", task]).code(0);
    }
    world.run(&["undo"]).code(0);
    assert_eq!(
        [world.read("out/dump.sql"), world.read("out/notes")],
        ["rows\n", "my hand"]
    );
}

#[test(on = CONFINING_TIERS)]
fn a_rerun_saves_its_earlier_dump_or_what_it_empties(tier: Tier) {
    let names: &[&str] = if tier.rehearses() {
        &["backup.sql", "report"]
    } else {
        &["backup.sql"]
    };
    for name in names {
        let world = project(tier);
        world.write("out/.keep", "");
        for rows in ["the only copy\n", "\n"] {
            make(world.write("rows", rows), &format!("cat rows >out/{name}"), &[]).code(0);
        }
        world.run(&["undo"]).code(0);
        assert_eq!(world.read(format!("out/{name}")), "the only copy\n");
    }
}

#[test(on = REHEARSAL)]
fn a_product_that_was_built_twice_is_not_called_the_users_work(tier: Tier) {
    let world = project(tier);
    for _ in 0..2 {
        world.sh("echo built >main.o", &[]).code(0);
    }
    assert_lacks(&world.sh("rm main.o", &[]).code(77).stderr, "discards");
}

#[test(on = REHEARSAL)]
fn an_empty_dot_folder_that_a_tool_makes_needs_no_question(tier: Tier) {
    let world = tier.world();
    world.sh("mkdir .benchmarks", &[]).code(0);
    world.sh("mkdir results", &[]).code(77);
}

#[test(on = REHEARSAL)]
fn a_build_of_a_source_that_was_then_put_back_does_not_seem_up_to_date(tier: Tier) {
    let world = tier.world();
    world
        .write(
            "Makefile",
            "out/app: source\n\tmkdir -p out; cp source out/app; sleep 0.02\n",
        )
        .write("source", "good\n")
        .write(".gitignore", "out\n")
        .commit();
    world.sh("echo bad >source; make; echo good >source", &[]).code(0);
    run_to_end(world.program("make", &[])).code(0);
    assert_eq!(world.read("out/app"), "good\n");
}
