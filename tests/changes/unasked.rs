//! What a rehearsal keeps without a question: build output, caches and new ignored files.

use super::working_project;
use crate::support::*;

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
    let world = working_project(tier).with_model(&model);
    let recipe = "mkdir -p target/debug; rm -f target/debug/old.o; echo run >>target/debug/app; \
        chmod +x target/debug/app; touch target/debug/app";
    world.write("Makefile", format!("test:\n\t{recipe}\n"));
    world.run(&["look, then test"]).code(0);
    assert_has(&model.results()[0], " M src/pay.rs");
    assert_has(&model.results()[5], "succeeded");
    assert_eq!(world.read("target/debug/app"), "built\nrun\nrun\n");
    assert!(world.audit_entries("asked").is_empty() && !world.has("target/debug/old.o"));
    assert!(
        world
            .list(&["undo", "--list"])
            .iter()
            .all(|step| step["state"] == "quiet")
    );
}

#[test(on = REHEARSAL)]
fn new_ignored_files_and_caches_are_kept_unasked(tier: Tier) {
    let world = working_project(tier);
    let script = "echo x >run.log; mkdir -p node_modules/.cache/a .pytest_cache; echo x | tee node_modules/.cache/a/b .pytest_cache/c
            touch README.md; : >>README.md; GIT_OPTIONAL_LOCKS=1 git status; git commit -q; touch gone; rm gone";
    world.sh(script, &[]).code(0);
    assert!(world.has("run.log") && world.has("node_modules/.cache/a/b") && world.has(".pytest_cache/c"));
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
fn build_output_never_displaces_what_was_made_while_a_question_waited(tier: Tier) {
    let world = working_project(tier);
    let script = "echo new >README.md; mkdir runs.log; echo built | tee runs.log/a new.log; touch local.db";
    let mut run = world.sh_on_terminal(&format!("{script}; echo again >target/debug/app"));
    run.wait_for("[y/N/d] ");
    std::fs::remove_dir_all(world.repo.join("target")).unwrap();
    let mine = ["runs.log/b", "new.log", "local.db"];
    for file in mine {
        world.write(file, "mine");
    }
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
    let mut world = tier.world();
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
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
