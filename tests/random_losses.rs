//! Whatever random commands do among sources, ignored files and build folders, and whatever a second writer does
//! meanwhile, every line that anyone wrote by hand is in the workspace or can be restored.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;

use crate::support::*;

const DIRS: [&str; 7] = [".", "src", "src/build", "local", "out", "out/deep", "dist"];
const BUILD_DIRS: [&str; 3] = ["out", "out/deep", "dist"];
const NAMES: [&str; 4] = ["a", "b", "c.o", "d.log"];

fn random_path(rng: &mut Rng, dirs: &[&str]) -> String {
    format!("{}/{}", rng.choice(dirs).unwrap(), rng.choice(NAMES).unwrap())
}

fn random_script(rng: &mut Rng, dirs: &[&str]) -> String {
    let mut script = String::from("exec 2>/dev/null\n");
    for _ in 0..rng.usize(1..6) {
        let a = random_path(rng, dirs);
        let b = random_path(rng, dirs);
        let dir = rng
            .choice(dirs.iter().filter(|dir| **dir != ".").collect::<Vec<_>>())
            .unwrap();
        let built = format!("built{}", rng.u32(..));
        script += &match rng.u8(..10) {
            0..=2 => format!("echo {built} >{a}\n"),
            3 => format!("echo {built} >>{a}\n"),
            4 => format!("rm {a}\n"),
            5 | 6 => format!("mv {a} {b}\n"),
            7 => format!("rm -rf {dir}; mkdir -p {dir}; echo {built} >{dir}/a\n"),
            8 => format!("touch {a}; chmod 600 {b}\n"),
            _ => format!("rm -rf {dir}\n"),
        };
    }
    script
}

/// Someone with an editor, who only ever adds lines.
struct Person {
    root: PathBuf,
    rng: Rng,
    lines: BTreeSet<String>,
}

impl Person {
    fn write(&mut self) {
        let file = self.root.join(random_path(&mut self.rng, &DIRS));
        let line = format!("hand{}", self.lines.len());
        // A folder can be gone again at any moment.
        let _ = fs::create_dir_all(file.parent().unwrap());
        let opened = fs::File::options().create(true).append(true).open(file);
        if let Ok(mut file) = opened
            && file.write_all(format!("{line}\n").as_bytes()).is_ok()
        {
            self.lines.insert(line);
        }
    }
}

fn lines_in(root: &Path) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (path, file) in snapshot(root) {
        if !path.starts_with(".git") {
            // A snapshot escapes line breaks.
            lines.extend(file.content.split("\\n").map(str::to_owned));
        }
    }
    lines
}

/// Answers each question with the keys that `next_answer` returns, until the run ends.
fn answer_until_exit(mut run: Running, mut next_answer: impl FnMut() -> &'static str) -> Ended {
    let mut answered = 0;
    wait_until("the run ends", || {
        let text = run.text();
        if text.matches("[y/N").count() > answered && text.ends_with("] ") {
            answered += 1;
            run.press(next_answer());
        }
        run.has_exited()
    });
    run.end()
}

fn run_random_script(world: &World, person: &mut Person, rng: &mut Rng) -> String {
    let dirs = if rng.bool() { &DIRS[..] } else { &BUILD_DIRS };
    let script = random_script(rng, dirs) + "true";
    let answer = if rng.u8(..4) == 0 { "n\n" } else { "y\n" };
    let run = world.sh_on_terminal(&script);
    match rng.u8(..3) {
        // Nobody else writes.
        0 => {
            answer_until_exit(run, || answer);
        }
        // The person writes while a question waits.
        1 => {
            let mut writes_left = 2;
            answer_until_exit(run, || {
                if writes_left > 0 {
                    writes_left -= 1;
                    person.write();
                }
                answer
            });
        }
        // The person writes all along: during the command, the scan, the question and the apply.
        _ => {
            let has_ended = AtomicBool::new(false);
            let pause = std::time::Duration::from_micros(rng.u64(200..5000));
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    for _ in 0..200 {
                        if has_ended.load(Ordering::Relaxed) {
                            break;
                        }
                        person.write();
                        std::thread::sleep(pause);
                    }
                });
                answer_until_exit(run, || answer);
                has_ended.store(true, Ordering::Relaxed);
            });
        }
    }
    script
}

fn check_seed(world: &mut World, seed: u64, parent: &Path) {
    let mut rng = Rng::with_seed(seed);
    world.repo = parent.join(format!("repo{seed}"));
    world
        .write(".gitignore", "local/\nout/\ndist/\nbuild/\n*.o\n*.log\n")
        .git(&["init", "-q"]);
    let mut person = Person {
        root: world.repo.clone(),
        rng: rng.fork(),
        lines: BTreeSet::new(),
    };
    for _ in 0..20 {
        person.write();
    }
    world.commit();
    for _ in 0..10 {
        person.write();
    }
    let scripts: Vec<String> = (0..4)
        .map(|_| run_random_script(world, &mut person, &mut rng))
        .collect();

    let mut found = lines_in(&world.repo);
    for step in world.list(&["undo", "--list"]) {
        answer_until_exit(world.on_terminal(&["undo", step["id"].as_str().unwrap()]), || "y\n").code(0);
        found.extend(lines_in(&world.repo));
    }
    let lost: Vec<&String> = person.lines.difference(&found).collect();
    assert!(
        lost.is_empty(),
        "seed {seed} lost {lost:?}:\n{}",
        scripts.join("\n--\n")
    );
    assert!(
        snapshot(&world.repo)
            .keys()
            .all(|path| !path.to_string_lossy().contains(".devhelp-")),
        "seed {seed}"
    );
}

#[test(on = REHEARSAL)]
fn every_hand_made_line_is_in_the_workspace_or_can_be_restored(tier: Tier) {
    let count = env_or("DEVHELP_TEST_SEEDS", 12);
    let mut world = tier.world();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let beside = world.home.clone();
    for seed in 0..count {
        // Every third workspace is on another file system than the undo store.
        check_seed(&mut world, seed, if seed % 3 == 2 { elsewhere.path() } else { &beside });
    }
}
