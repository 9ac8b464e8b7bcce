//! Random file operations give the same tree whether they run directly or are rehearsed and applied.

use std::path::Path;

use fastrand::Rng;

use crate::support::*;

const NAMES: [&str; 5] = ["a", "b", "c", "'d e'", r"$'\xff'"];

/// A random path of up to three parts, as a bash word.
fn random_path(rng: &mut Rng) -> String {
    let depth = rng.usize(1..=3);
    let parts: Vec<&str> = (0..depth).map(|_| rng.choice(NAMES).unwrap()).collect();
    parts.join("/")
}

/// Many of the operations fail, and do so in the same way in both trees. Links lead nowhere, so that no operation
/// leaves its tree.
fn random_script(rng: &mut Rng, count: usize) -> String {
    let operation = |rng: &mut Rng| {
        let a = random_path(rng);
        let b = random_path(rng);
        let number = rng.u32(..);
        match rng.u8(..14) {
            0..=2 => format!("mkdir -p {a}"),
            3..=5 => format!("echo {number} >{a}"),
            6 => format!("echo {number} >>{a}"),
            7 => format!("rm -rf {a}"),
            8 => format!("rm -rf {a}; mkdir {a}"),
            // Renaming a directory on an overlay copies it, which fails in other ways than a rename does.
            9 => format!("[[ {b}/ != {a}/* && ! -e {b} && ! -L {b} ]] && mv {a} {b}"),
            10 => format!("ln -sn /nowhere/{number} {a}"),
            11 => format!("chmod {} {a}", rng.choice(["700", "755", "775"]).unwrap()),
            12 => format!("test -f {a} && chmod {} {a}", rng.choice(["444", "600"]).unwrap()),
            _ => format!("touch {a}; test -f {b} && : >{b}"),
        }
    };
    format!(
        "exec 2>/dev/null\n{}\ntrue",
        (0..count).map(|_| operation(rng)).collect::<Vec<_>>().join("\n")
    )
}

fn check_seeds(world: &mut World, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let direct = world.home.join(format!("direct{seed}"));
        let rehearsed = world.home.join(format!("rehearsed{seed}"));
        let start = random_script(&mut rng, 60);
        let change = random_script(&mut rng, 25);
        for (dir, script) in [(&direct, &start), (&direct, &change), (&rehearsed, &start)] {
            std::fs::create_dir_all(dir).unwrap();
            assert!(
                world
                    .program("bash", &["-c", script])
                    .current_dir(dir)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let original = snapshot(&rehearsed);
        world.repo = rehearsed.clone();
        world.sh(&change, &["--yes"]).code(0);
        assert_eq!(snapshot(&rehearsed), snapshot(&direct), "seed {seed}:\n{change}");
        world.run(&["undo"]).code(i32::from(original == snapshot(&direct)));
        assert_eq!(snapshot(&rehearsed), original, "undo, seed {seed}:\n{change}");
    }
}

#[test(on = REHEARSAL)]
fn rehearsing_then_applying_equals_running_and_undo_gives_back_the_first_tree(tier: Tier) {
    let count = env_or("DEVHELP_TEST_SEEDS", 20);
    check_seeds(&mut tier.world(), 0..count);
}

/// Before Linux 6.6, tmpfs cannot hold an overlay's upper layer.
fn rehearsal_with_state_on_tmpfs() -> Result<(), Missing> {
    let state = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut world = Tier::Rehearsal.world();
    let stderr = world.set("DEVHELP_HOME", state.path()).run(&["hello"]).stderr;
    needs::require_for_sandbox(stderr.contains("Sandbox: rehearsal"), "overlays on tmpfs (Linux 6.6)")
}

#[test(on = REHEARSAL, needs = [rehearsal_with_state_on_tmpfs])]
fn the_same_holds_with_devhelps_state_on_another_file_system(tier: Tier) {
    let state = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut world = tier.world();
    world.set("DEVHELP_HOME", state.path());
    check_seeds(&mut world, 100..108);
}

/// Each script is a step of one turn. Between two steps, the user changes files that the turn does not touch.
#[test(on = REHEARSAL)]
fn a_whole_turn_in_a_draft_equals_running_its_commands_while_the_user_edits(tier: Tier) {
    let model = Model::new([]);
    let mut world = tier.world().with_model(&model);
    for seed in 200..200 + env_or("DEVHELP_TEST_SEEDS", 12) {
        let mut rng = Rng::with_seed(seed);
        let direct = world.home.join(format!("direct{seed}"));
        let drafted = world.home.join(format!("drafted{seed}"));
        let start = random_script(&mut rng, 60) + "\nseq 9 >shared";
        let steps: Vec<String> = (0..5).map(|_| random_script(&mut rng, 12)).collect();
        let models_edit = "sed -i 's/^1$/by the model/' shared";
        let users_edit = "sed -i 's/^9$/by the user/' shared; echo mine >own";
        let run_in = |dir: &Path, script: &str| {
            std::fs::create_dir_all(dir).unwrap();
            let mut bash = world.program("bash", &["-c", script]);
            assert!(bash.current_dir(dir).status().unwrap().success());
        };
        run_in(&drafted, &start);
        run_in(&direct, &start);
        for script in steps.iter().map(String::as_str).chain([models_edit, users_edit]) {
            run_in(&direct, script);
        }

        let (paused, release) = exec(&steps[2]).paused();
        let earlier_requests = model.requests().len();
        model.then([exec(models_edit).and(exec(&steps[0])).and(exec(&steps[1])), paused]);
        model.then([exec(&steps[3]).and(exec(&steps[4])), say("Done.")]);
        let mut command = world.command(&["go"]);
        command.current_dir(&drafted);
        let mut turn = Running::on_terminal(command, 0);
        wait_until("the turn is half done", || {
            model.requests().len() == earlier_requests + 2
        });
        run_in(&drafted, users_edit);
        let before = snapshot(&drafted);
        drop(release);

        turn.wait_for("[y/N");
        assert_eq!(snapshot(&drafted), before, "before the yes, seed {seed}");
        turn.press("y\n");
        turn.end().code(0);
        assert_eq!(
            snapshot(&drafted),
            snapshot(&direct),
            "seed {seed}:\n{}",
            steps.join("\n--\n")
        );
        world.repo = drafted.clone();
        world.run(&["undo"]).code(0);
        assert_eq!(snapshot(&drafted), before, "undo, seed {seed}");
    }
}
