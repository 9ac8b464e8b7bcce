//! Random file operations give the same tree whether they run directly or are rehearsed and applied.

use fastrand::Rng;

use crate::support::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d e", r"$'\xff'"];

fn path(rng: &mut Rng) -> String {
    let name = |rng: &mut Rng| {
        rng.choice(NAMES)
            .map(|name| {
                if name.contains(' ') {
                    format!("'{name}'")
                } else {
                    name.to_owned()
                }
            })
            .unwrap()
    };
    (0..rng.usize(1..=3)).map(|_| name(rng)).collect::<Vec<_>>().join("/")
}

/// Many fail, in the same way on both sides. Links lead nowhere, so that no operation leaves the tree.
fn operations(rng: &mut Rng, count: usize) -> String {
    let operation = |rng: &mut Rng| {
        let (a, b, number) = (path(rng), path(rng), rng.u32(..));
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

fn check(world: &mut World, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let (direct, rehearsed) = (
            world.home.join(format!("direct{seed}")),
            world.home.join(format!("rehearsed{seed}")),
        );
        let (start, change) = (operations(&mut rng, 60), operations(&mut rng, 25));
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
        let first = snapshot(&rehearsed);
        world.repo = rehearsed.clone();
        world.sh(&change, &["--yes"]).code(0);
        assert_eq!(snapshot(&rehearsed), snapshot(&direct), "seed {seed}:\n{change}");
        world.run(&["undo"]).code(i32::from(first == snapshot(&direct)));
        assert_eq!(snapshot(&rehearsed), first, "undo, seed {seed}:\n{change}");
    }
}

#[test(on = REHEARSAL)]
fn rehearsing_then_applying_equals_running_and_undo_gives_back_the_first_tree(tier: Tier) {
    let count = std::env::var("DEVHELP_TEST_SEEDS").map_or(20, |count| count.parse().unwrap());
    check(&mut tier.world(), 0..count);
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
    check(&mut world, 100..108);
}
