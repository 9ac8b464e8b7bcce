//! Undo, and applying across failures and crashes.

use std::fs;

use crate::support::*;

#[test]
fn changes_are_taken_back_one_by_one_also_after_a_restart() {
    for tier in Tier::rehearsal() {
        let world = tier.world();
        world.write("Makefile", "clean:\n\trm notes.txt\n").commit().write("notes.txt", "mine\n");
        let first = snapshot(&world.repo);
        let mut clean = world.on_terminal(&["run", "clean"]);
        assert_has(&clean.answer("y\n"), "`devhelp undo` takes it back");
        clean.end().code(0);
        let second = snapshot(&world.repo);
        world.sh("mkdir -p a/b; echo 1 >a/b/c; echo >>Makefile", &["--yes"]).code(0);
        world.sh("echo 2 >a/b/c", &["--yes"]).code(0);
        world.kill_daemon();

        world.run(&["undo", "--dry-run"]).code(0).out("changes a/b/c");
        world.run(&["undo"]).code(0);
        world.run(&["undo"]).code(0).out("deletes a/ (1 file)");
        assert_eq!(snapshot(&world.repo), second);
        world.run(&["undo"]).code(0).out("Undid `make clean`, and that restores notes.txt");
        assert_eq!(snapshot(&world.repo), first);
        world.run(&["undo"]).code(1).err("nothing to undo");
    }
}

#[test]
fn a_later_edit_is_never_overwritten_unasked() {
    for tier in Tier::rehearsal() {
        let world = tier.world();
        world.write("notes.txt", "first\n").sh("rm notes.txt", &["--yes"]).code(0);
        world.write("notes.txt", "later\n").run(&["undo"]).code(77).err("you changed notes.txt since");
        assert_eq!(world.read("notes.txt"), "later\n");
        let mut undo = world.on_terminal(&["undo"]);
        undo.answer("y\n");
        undo.end().code(0);
        assert_eq!(world.read("notes.txt"), "first\n");
    }
}

#[test]
fn the_store_has_limits_and_what_cannot_be_undone_says_so_first() {
    for tier in Tier::rehearsal() {
        let world = tier.world();
        world.write(world.state.join("config.toml"), "[limits]\nundo_mib = 1\n").write("huge", vec![0; 2 << 20]);
        let mut run = world.sh_on_terminal("rm huge");
        assert_has(&run.answer("y\n"), "cannot be undone");
        run.end().code(0);
        world.run(&["undo"]).code(1).err("too large to keep");

        for name in ["older", "newer"] {
            world.write(name, vec![0; 600 << 10]).sh(&format!("rm {name}"), &["--yes"]).code(0);
        }
        wait_until("the older step is dropped", || fs::read_dir(world.state.join("undo")).unwrap().count() == 1);
        world.run(&["undo"]).code(0).out("restores newer");
    }
}

#[test]
fn a_daemon_killed_while_applying_leaves_all_of_a_change_or_none() {
    const FILES: usize = 1500;
    for tier in Tier::rehearsal() {
        // Killed when it starts to stage new content, and when it starts to swap.
        for ending in [".new", ".old"] {
            let world = tier.world();
            for number in 0..FILES {
                world.write(format!("src/{number}"), "old");
            }
            let before = snapshot(&world.repo);
            let mut run = world.sh_on_terminal("for file in src/*; do printf new >$file; done");
            run.wait_for("[y/N/d] ");
            let daemon = world.daemon_pid().unwrap();
            run.press("y\n");
            let names = || {
                fs::read_dir(world.repo.join("src"))
                    .unwrap()
                    .flatten()
                    .map(|entry| entry.file_name().into_string().unwrap())
            };
            while !names().any(|name| name.ends_with(ending)) && !run.text().contains("applied") {}
            rustix::process::kill_process(daemon, rustix::process::Signal::KILL).unwrap();
            run.end();

            world.run(&["daemon", "start"]).code(0);
            let changed = names().filter(|name| world.read(format!("src/{name}")) == "new").count();
            assert!(
                [0, FILES].contains(&changed) && names().count() == FILES,
                "{changed} changed of {}",
                names().count()
            );
            world.run(&["undo"]).code(if changed == 0 { 1 } else { 0 });
            assert!(snapshot(&world.repo) == before);
        }
    }
}

#[test]
fn a_step_that_a_failure_left_open_is_the_one_taken_back() {
    for tier in Tier::rehearsal() {
        let world = tier.world();
        for name in ["older", "newer"] {
            world.write(name, "mine").sh(&format!("rm {name}"), &["--yes"]).code(0);
        }
        let step = fs::read_dir(world.state.join("undo")).unwrap().map(|step| step.unwrap().path()).max().unwrap();
        let journal = world.read(step.join("journal.json")).replace(r#""done""#, r#""settling""#);
        world.write(step.join("journal.json"), journal).write(step.join("open"), "");
        world.run(&["undo", "--dry-run"]).code(0);
        assert!(step.join("open").exists());
        world.run(&["undo"]).code(0).out("restores newer");
    }
}
