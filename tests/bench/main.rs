//! `cargo bench [PART...]`: what devhelp adds around a model that answers at once, as Markdown tables of medians.

mod build;
mod changes;
mod history;
mod repository;
#[allow(dead_code, unused_imports, reason = "shared with the tests")]
#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use support::*;

const RUNS: usize = 30;

fn main() {
    let parts: [(&str, fn()); 6] = [
        ("basics", basics),
        ("monorepo", monorepo),
        ("repository", repository::run),
        ("changes", changes::run),
        ("history", history::run),
        ("build", build::run),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in parts
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n## {name}\n");
        run();
    }
}

fn basics() {
    println!("| Workload | ms |\n| --- | --- |");
    start_up();
    let unconfined = steps("ask");
    for tier in ["rehearsal", "read-only"] {
        report("of which the sandbox", vec![steps(tier).saturating_sub(unconfined)]);
    }
    held_back();
    flood();
}

/// Each workload with its median.
type Column = Vec<(String, Duration)>;

fn compare(headings: [&str; 2], [small, large]: [Column; 2]) {
    println!("| Workload, ms | {} |\n| --- | --- | --- |", headings.join(" | "));
    for ((workload, small), (_, large)) in small.iter().zip(large) {
        println!(
            "| {workload} | {:.1} | {:.1} |",
            small.as_secs_f64() * 1000.0,
            large.as_secs_f64() * 1000.0
        );
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn repeated(mut once: impl FnMut()) -> Duration {
    let timed = |_| {
        let started = Instant::now();
        once();
        started.elapsed()
    };
    median((0..7).map(timed).collect())
}

/// Each line is a command's words.
fn time_commands(world: &World, lines: &[&str]) -> Column {
    let timed = |line: &&str| {
        let words = shlex::split(line).unwrap();
        let words = Vec::from_iter(words.iter().map(String::as_str));
        (
            format!("`devhelp {line}`"),
            median((0..7).map(|_| time_success(world.command(&words))).collect()),
        )
    };
    lines.iter().map(timed).collect()
}

fn flood() {
    const SCRIPT: &str = "base64 -w 120 /dev/zero | head -c 200000000";
    let model = Model::new([]);
    let world = small_repository("rehearsal", &model);
    let piped = |_| time_success(world.program("sh", &["-c", &format!("{SCRIPT} | cat")]));
    report("200 MB of output, piped into `cat`", (0..7).map(piped).collect());
    let step = |_| {
        model.then([exec(SCRIPT), say("Done.")]);
        time_success(world.command(&["go"]));
        model.requests().last().unwrap().gap.unwrap()
    };
    report("The same as a step", (0..7).map(step).collect());
}

fn held_back() {
    let model = Model::new([]);
    let world = small_repository("rehearsal", &model);
    let once = |_| {
        let (reply, _release) = say("One two three four five six.").held();
        model.then([reply]);
        let mut client = world
            .command(&["go"])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::io::Read::read_exact(client.stdout.as_mut().unwrap(), &mut [0; "One two three ".len()]).unwrap();
        let shown = model.requests().last().unwrap().arrived.elapsed();
        client.kill().and_then(|()| client.wait()).unwrap();
        shown
    };
    report(
        "From a request to the last piece before a pause being shown",
        (0..RUNS).map(once).collect(),
    );
}

fn report(workload: &str, times: Vec<Duration>) -> Duration {
    let median = median(times);
    println!("| {workload} | {:.1} |", median.as_secs_f64() * 1000.0);
    median
}

/// With no threads of the harness in the way.
fn time_with_status(command: &mut Command) -> (Duration, ExitStatus) {
    let started = Instant::now();
    let status = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    (started.elapsed(), status)
}

/// A command that fails would be timed for the wrong work.
fn time_success(mut command: Command) -> Duration {
    let (time, status) = time_with_status(&mut command);
    assert!(status.success(), "{command:?}: {status}");
    time
}

/// Or a large commit would start packing, in the background of what is timed.
fn commit_quietly(world: &World) {
    world.git(&["config", "gc.auto", "0"]);
    world.git(&["config", "maintenance.auto", "false"]);
    world.commit();
}

/// Copies a project's files, without its history or build output.
fn copy_into(world: &World, source: &str) {
    let copy = r#"tar -C "$0" --exclude ./.git --exclude ./target -cf - . | tar -xf -"#;
    time_success(world.program("sh", &["-c", copy, source]));
}

fn small_repository(tier: &str, model: &Model) -> World {
    let mut world = World::example().with_model(model);
    world
        .set("DEVHELP_SANDBOX_TIER", tier)
        .write(".env", "API_TOKEN=fake-token-0001\n")
        .write(".gitignore", ".env\n")
        .commit();
    world
}

fn start_up() {
    let model = Model::new((0..2 * RUNS).map(|_| say("Done.")));
    let world = small_repository("rehearsal", &model);
    let to_request = |is_cold: bool| {
        is_cold.then(|| world.run(&["daemon", "stop"]));
        let started = Instant::now();
        time_success(world.command(&["hello"]));
        model.requests().last().unwrap().arrived - started
    };
    report(
        "Start to first model request, starting the daemon",
        (0..RUNS).map(|_| to_request(true)).collect(),
    );
    report(
        "Start to first model request, warm daemon",
        (0..RUNS).map(|_| to_request(false)).collect(),
    );
}

/// Returns the time of one step. A trusted read task runs unasked on every tier, and unconfined on `ask`.
fn steps(tier: &str) -> Duration {
    let model = Model::new((0..RUNS).map(|_| task("nothing", &[])).chain([say("Done.")]));
    let world = small_repository(tier, &model);
    world
        .write("devhelp.toml", "[tasks.nothing]\nrun = ['true']\naccess = 'read'\n")
        .commit()
        .run(&["trust"])
        .code(0);
    let typed = (0..RUNS).map(|_| time_success(world.command(&["run", "nothing"])));
    report(&format!("`devhelp run` of `true`, {tier} tier"), typed.collect());
    world
        .run(&["--max-steps", "1000", "go"])
        .code(0)
        .err(&format!("Sandbox: {tier}"));
    report(
        &format!("One tool step that runs `true`, {tier} tier"),
        model.requests().iter().filter_map(|request| request.gap).collect(),
    )
}

/// 1,000 packages of 100 files in 10 directories, with 5 tasks each.
fn monorepo() {
    println!("| Workload | ms |\n| --- | --- |");
    let mut world = World::new();
    for package in 0..1000 {
        let scripts = json!({"build": "tsc", "test": "vitest", "lint": "eslint .", "dev": "vite", format!("job{package}"): format!("node job{package}.js")});
        world.write(
            format!("packages/p{package}/package.json"),
            json!({"scripts": scripts}).to_string(),
        );
        for file in 0..99 {
            world.write(format!("packages/p{package}/d{}/f{file}.ts", file % 9), "export {};\n");
        }
    }
    // With a downloaded embedding model, the last rows rank by meaning.
    let ranking = std::env::var_os("HF_HUB_CACHE").map_or("keywords", |cache| {
        world.set("HF_HUB_CACHE", cache);
        "meaning"
    });
    world.set("DEVHELP_SANDBOX_TIER", "rehearsal");
    // An answer that is not clear exits with 1.
    let repeated = |args: &[&str]| {
        (0..RUNS)
            .map(|_| time_with_status(&mut world.command(args)).0)
            .collect()
    };
    let cold = |_| {
        world.run(&["daemon", "stop"]);
        time_success(world.command(&["tasks"]))
    };
    report(
        "100,000 files and 5,000 tasks: first `devhelp tasks`",
        (0..3).map(cold).collect(),
    );
    report("the same, later", repeated(&["tasks"]));
    report("the same, a clear builtin answer", repeated(&["how do I run job700"]));
    let unclear = ["how do I make sure that nothing is broken?"];
    report(
        &format!("the same, a first answer by {ranking}"),
        vec![time_with_status(&mut world.command(&unclear)).0],
    );
    report(&format!("the same, later answers by {ranking}"), repeated(&unclear));
}
