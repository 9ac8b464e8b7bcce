//! Undo, and applying across failures and crashes.

use std::fs;

use crate::support::*;

#[test(on = REHEARSAL)]
fn changes_are_taken_back_one_by_one_also_after_a_restart(tier: Tier) {
    let world = tier.world();
    world
        .write("Makefile", "clean:\n\trm notes.txt\n")
        .commit()
        .write("notes.txt", "mine\n");
    let first = snapshot(&world.repo);
    let mut clean = world.on_terminal(&["run", "clean"]);
    assert_has(&clean.answer("y\n"), "`devhelp undo` takes it back");
    clean.end().code(0);
    let second = snapshot(&world.repo);
    world
        .sh("mkdir -p a/b; echo 1 >a/b/c; echo >>Makefile", &["--yes"])
        .code(0);
    world.sh("echo 2 >a/b/c", &["--yes"]).code(0);
    world.kill_daemon();

    world.run(&["undo", "--dry-run"]).code(0).out("changes a/b/c");
    world.run(&["undo"]).code(0);
    world.run(&["undo"]).code(0).out("deletes a/ (1 file)");
    assert_eq!(snapshot(&world.repo), second);
    world
        .run(&["undo"])
        .code(0)
        .out("Undid `make clean`, and that restores notes.txt");
    assert_eq!(snapshot(&world.repo), first);
    world.run(&["undo"]).code(1).err("nothing to undo");
}

#[test(on = REHEARSAL)]
fn a_later_edit_is_never_overwritten_unasked(tier: Tier) {
    let world = tier.world();
    world
        .write("notes.txt", "first\n")
        .sh("rm notes.txt", &["--yes"])
        .code(0);
    world
        .write("notes.txt", "later\n")
        .run(&["undo"])
        .code(77)
        .err("you changed notes.txt since");
    assert_eq!(world.read("notes.txt"), "later\n");
    let mut undo = world.on_terminal(&["undo"]);
    undo.answer("y\n");
    undo.end().code(0);
    assert_eq!(world.read("notes.txt"), "first\n");
}

#[test(on = REHEARSAL)]
fn the_store_has_limits_and_what_cannot_be_undone_says_so_first(tier: Tier) {
    let world = tier.world();
    world
        .write(world.state.join("config.toml"), "[limits]\nundo_mib = 1\n")
        .write("huge", vec![0; 2 << 20]);
    let mut run = world.sh_on_terminal("rm huge");
    assert_has(&run.answer("y\n"), "cannot be undone");
    run.end().code(0);
    world.run(&["undo"]).code(1).err("too large to keep");

    for name in ["older", "newer"] {
        world
            .write(name, vec![0; 600 << 10])
            .sh(&format!("rm {name}"), &["--yes"])
            .code(0);
    }
    wait_until("the older step is dropped", || {
        fs::read_dir(world.state.join("undo")).unwrap().count() == 1
    });
    world.run(&["undo"]).code(0).out("restores newer");
}

const FILES_IN_LARGE_CHANGE: usize = 1500;

#[test(on = REHEARSAL)]
fn a_daemon_killed_while_applying_leaves_all_of_a_change_or_none(tier: Tier) {
    const MAX_ATTEMPTS: usize = 10;
    // Files with the first suffix appear while new content is staged, and with the second while it is swapped in.
    for suffix in [".new", ".old"] {
        // The apply can finish before the kill arrives, and such an attempt proves nothing.
        let was_interrupted = (0..MAX_ATTEMPTS).any(|_| kill_during_apply_and_check_recovery(tier, suffix));
        assert!(was_interrupted, "no kill came while there were {suffix} files");
    }
}

/// Kills the daemon once a temporary file with `suffix` appears. Returns whether the kill left such a file behind.
fn kill_during_apply_and_check_recovery(tier: Tier, suffix: &str) -> bool {
    let world = tier.world();
    for number in 0..FILES_IN_LARGE_CHANGE {
        world.write(format!("src/{number}"), "old");
    }
    let before = snapshot(&world.repo);
    let names = || {
        fs::read_dir(world.repo.join("src"))
            .unwrap()
            .flatten()
            .map(|entry| entry.file_name().into_string().unwrap())
    };
    let has_temporary_file = || names().any(|name| name.ends_with(suffix));

    let mut run = world.sh_on_terminal("for file in src/*; do printf new >$file; done");
    run.wait_for("[y/N/d] ");
    let daemon = world.daemon_pid().unwrap();
    run.press("y\n");
    while !has_temporary_file() && !run.has_exited() {}
    rustix::process::kill_process(daemon, rustix::process::Signal::KILL).unwrap();
    run.end();
    let was_interrupted = has_temporary_file();

    world.run(&["daemon", "start"]).code(0);
    let changed = names()
        .filter(|name| world.read(format!("src/{name}")) == "new")
        .count();
    assert!(
        [0, FILES_IN_LARGE_CHANGE].contains(&changed) && names().count() == FILES_IN_LARGE_CHANGE,
        "{changed} changed of {}",
        names().count()
    );
    world.run(&["undo"]).code(if changed == 0 { 1 } else { 0 });
    assert!(snapshot(&world.repo) == before);
    was_interrupted
}

#[test(on = REHEARSAL)]
fn a_step_that_a_failure_left_open_is_the_one_taken_back(tier: Tier) {
    let world = tier.world();
    for name in ["older", "newer"] {
        world.write(name, "mine").sh(&format!("rm {name}"), &["--yes"]).code(0);
    }
    let step = fs::read_dir(world.state.join("undo"))
        .unwrap()
        .map(|step| step.unwrap().path())
        .max()
        .unwrap();
    let journal = world
        .read(step.join("journal.json"))
        .replace(r#""done""#, r#""settling""#);
    world
        .write(step.join("journal.json"), journal)
        .write(step.join("open"), "");
    world.run(&["undo", "--dry-run"]).code(0);
    assert!(step.join("open").exists());
    world.run(&["undo"]).code(0).out("restores newer");
}

fn ids(world: &World) -> Vec<String> {
    world
        .list(&["undo", "--list"])
        .iter()
        .map(|step| step["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test(on = REHEARSAL)]
fn any_step_is_taken_back_by_its_id_and_redo_reverses_that(tier: Tier) {
    let world = tier.world();
    for script in ["echo 1 >a", "echo 1 >b", "echo 2 >b"] {
        world.sh(script, &["--yes"]).code(0);
    }
    let [second_b, first_b, a] = &ids(&world)[..] else {
        panic!()
    };
    world.run(&["undo", "--list"]).code(0).out("approved").out("creates a");
    world
        .run(&["undo", first_b])
        .code(1)
        .err(&format!("Take that back first: `devhelp undo {second_b}`"));
    world.run(&["undo", a]).code(0);
    assert!(!world.has("a") && world.read("b") == "2\n");
    world.run(&["undo", a]).code(1).err("is undone already");
    world.run(&["undo", "zzzzzzzzzz"]).code(1).err("there is no step");

    world.run(&["undo"]).code(0);
    world.run(&["redo", a]).code(0).out("Redid");
    assert_eq!([world.read("a"), world.read("b")], ["1\n"; 2]);
    world.run(&["redo"]).code(0);
    assert_eq!(world.read("b"), "2\n");
    world.run(&["redo"]).code(1).err("nothing to redo");
}

#[test(on = REHEARSAL)]
fn redo_brings_back_an_edit_that_an_undo_overwrote(tier: Tier) {
    let world = tier.world();
    world.sh("mkdir docs; echo theirs >docs/a", &["--yes"]).code(0);
    let mut undo = world.write("docs/b", "mine").on_terminal(&["undo"]);
    assert_has(&undo.answer("y\n"), "`devhelp redo` brings it back");
    undo.end().code(0);
    world.run(&["redo"]).code(0);
    assert_eq!(world.read("docs/b"), "mine");
}

#[test(on = REHEARSAL)]
fn undo_says_that_a_later_deploy_stands(tier: Tier) {
    let world = tier.world();
    world
        .write("devhelp.toml", "[tasks.ship]\nrun = [\"true\"]\n")
        .run(&["run", "ship", "--yes"])
        .code(0);
    world
        .run(&["undo"])
        .code(1)
        .err("nothing to undo")
        .err("`ship` ran last");
    world.sh("touch a", &["--yes"]).code(0);
    world.run(&["run", "ship", "--yes"]).code(0);
    let [ship, touch, _] = &ids(&world)[..] else { panic!() };
    world
        .run(&["undo"])
        .code(77)
        .err("still stands")
        .err(&format!("`devhelp undo {touch}`"));
    world.run(&["undo", ship]).code(1).err("cannot be taken back");
    assert!(world.has("a"));
    world.run(&["undo", touch]).code(0).err("still stands");
    assert!(!world.has("a"));
}

#[test(on = REHEARSAL)]
fn objects_stay_in_every_store_of_gits(tier: Tier) {
    let world = tier.world();
    world
        .write("a", "a")
        .commit()
        .write("inner/a", "a")
        .write("inner/b", "b");
    world.git(&["init", "-q", "--separate-git-dir", ".git/inner-module", "inner"]);
    world.git(&["init", "-q", "--bare", "remote.git"]);
    let script = "mkdir -p .git/lfs/objects; echo large >.git/lfs/objects/file; touch made
            git -C inner hash-object -w a; git -C remote.git hash-object -w ../inner/b";
    world.sh(script, &["--yes"]).code(0);
    world.git(&["-C", "inner", "add", "a"]);
    world.git(&["-C", "inner", "commit", "-qm", "rests on the object"]);
    world.run(&["undo"]).code(0);
    assert!(!world.has("made") && world.has(".git/lfs/objects/file"));
    assert_eq!(world.git(&["-C", "inner", "show", "HEAD:a"]), "a");
    assert_has(&world.git(&["-C", "remote.git", "count-objects"]), "1 objects");

    // The folders that packing removed have newer objects by now.
    world.sh("git gc -q", &["--yes"]).code(0);
    let commit = world.git(&["rev-parse", "HEAD"]);
    let newer = format!(".git/objects/{}/newer", &commit[..2]);
    world.write(&newer, "object").run(&["undo"]).code(0);
    assert!(world.has(&newer) && world.has(format!(".git/objects/{}/{}", &commit[..2], commit[2..].trim())));
}

#[test(on = REHEARSAL)]
fn fifos_holes_links_and_attributes_come_back_also_from_another_file_system(tier: Tier) {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    for is_elsewhere in [false, true] {
        let mut world = tier.world();
        let other = tempfile::tempdir_in("/dev/shm").unwrap();
        if is_elsewhere {
            world.repo = other.path().to_owned();
        }
        let make = "mkdir run; mkfifo run/pipe; truncate -s 5G run/disk; echo end >>run/disk; ln run/disk run/link";
        assert!(world.program("sh", &["-c", make]).status().unwrap().success());
        world.sh("rm -r run", &["--yes"]).code(0);
        world.run(&["undo"]).code(0);
        let [pipe, disk] = ["run/pipe", "run/disk"].map(|file| world.repo.join(file).metadata().unwrap());
        assert!(pipe.file_type().is_fifo());
        assert!(
            disk.len() == (5 << 30) + 4 && disk.blocks() < 1000 && disk.nlink() == 2,
            "{disk:?}"
        );
    }
}

#[test(on = OVERLAY)]
fn a_full_disk_stops_a_change_before_it_begins(tier: Tier) {
    let world = tier.world();
    fs::create_dir(world.home.join("small")).unwrap();
    world.write("big", vec![1; 9 << 20]);
    let script = r#"mount -t tmpfs -o size=6m,mode=700 small ../small || exit
            run() { printf '{"shell": {"dialect": "sh", "script": "%s"}}' "$1" | devhelp argv run - --yes; echo "$1: $?"; }
            (cd ../small; run 'head -c 9000000 /dev/urandom >new'; ls -A; devhelp audit --decision approved; devhelp daemon stop)
            export DEVHELP_HOME=$PWD/../small/state
            run 'rm big'; run 'touch small'; devhelp undo; devhelp daemon stop"#;
    let ended = run_to_end(world.shell("unshare", &["-rm", "sh", "-c", script]));
    let ended = ended
        .out(">new: 1")
        .out("rm big: 1")
        .out("deletes small")
        .err("Nothing was changed")
        .err("No space");
    assert_lacks(&ended.stdout, "creates new");
    assert_lacks(&ended.stdout, ".devhelp-");
    assert_eq!(fs::read_dir(&world.repo).unwrap().count(), 2);
}

#[test(on = REHEARSAL)]
fn a_model_hears_of_an_undo_once(tier: Tier) {
    let model = Model::new([edit("a.txt", "one", "two"), say("Done."), say("I see."), say("Yes.")]);
    let world = tier.world().with_model(&model);
    world
        .write("a.txt", "one\n")
        .commit()
        .run(&["--session", "s", "--allow-changes", "change it"])
        .code(0);
    world.run(&["undo"]).code(0);
    world.run(&["--session", "s", "and now?"]).code(0);
    world.run(&["--session", "s", "anything new?"]).code(0);
    let sent = &model.requests()[3].raw;
    assert_eq!(
        sent.matches("the user undid `edit a.txt`. These are as they were before it: a.txt")
            .count(),
        1,
        "{sent}"
    );
}

#[test(on = REHEARSAL)]
fn steps_follow_a_renamed_workspace(tier: Tier) {
    let mut world = tier.world();
    world.write("notes.txt", "mine").sh("rm notes.txt", &["--yes"]).code(0);
    let renamed = world.home.join("renamed");
    fs::rename(std::mem::replace(&mut world.repo, renamed), &world.repo).unwrap();
    world.run(&["undo"]).code(0).out("restores notes.txt");
    assert!(world.read("notes.txt") == "mine" && !world.has("../repo"));
}

#[test(on = REHEARSAL, needs = [needs::python])]
fn python_does_not_run_what_was_undone_within_the_same_second(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", "__pycache__\n")
        .write("shop.py", "print(1)\n")
        .commit();
    let import = || run_to_end(world.program("python3", &["-c", "import shop"]));
    world.sh("sed -i s/1/2/ shop.py", &["--yes"]).code(0);
    import().out("2");
    world.run(&["undo"]).code(0);
    import().out("1");
}
