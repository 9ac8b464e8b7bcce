//! Start-up, one tool step on each tier, and streaming, in a small repository.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use crate::report::{print_header, print_row};
use crate::support::*;
use crate::timing::*;

pub fn run() {
    print_header();
    start_up();
    let unconfined_step = tool_step("ask");
    for tier in ["rehearsal", "read-only"] {
        let confined_step = tool_step(tier);
        print_row("of which the sandbox", confined_step.saturating_sub(unconfined_step));
    }
    streaming_latency();
    large_output();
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
    let model = Model::new((0..2 * MANY_RUNS).map(|_| say("Done.")));
    let world = small_repository("rehearsal", &model);

    let cold = median_of(MANY_RUNS, || {
        world.run(&["daemon", "stop"]);
        time_to_request(&world, &model, &["hello"])
    });
    print_row("Start to first model request, starting the daemon", cold);

    let warm = median_of(MANY_RUNS, || time_to_request(&world, &model, &["hello"]));
    print_row("Start to first model request, warm daemon", warm);
}

/// Returns the time of one step. The task is a trusted read task, which runs without a question on every tier.
fn tool_step(tier: &str) -> Duration {
    let model = Model::new((0..MANY_RUNS).map(|_| task("nothing", &[])).chain([say("Done.")]));
    let world = small_repository(tier, &model);
    world
        .write("devhelp.toml", "[tasks.nothing]\nrun = ['true']\naccess = 'read'\n")
        .commit();
    world.run(&["trust"]).code(0);

    let direct_run = median_of(MANY_RUNS, || time_success(world.command(&["run", "nothing"])));
    print_row(&format!("`devhelp run` of `true`, {tier} tier"), direct_run);

    world
        .run(&["--max-steps", "1000", "go"])
        .code(0)
        .err(&format!("Sandbox: {tier}"));
    let step = median(
        model
            .requests()
            .iter()
            .filter_map(|request| request.since_last_reply)
            .collect(),
    );
    print_row(&format!("One tool step that runs `true`, {tier} tier"), step);
    step
}

fn streaming_latency() {
    const FIRST_HALF: &str = "One two three ";
    let model = Model::new([]);
    let world = small_repository("rehearsal", &model);
    let latency = median_of(MANY_RUNS, || {
        let (reply, _release) = say("One two three four five six.").paused();
        model.then([reply]);
        let mut command = world.command(&["go"]);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut client = command.spawn().unwrap();

        let stdout = client.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0; FIRST_HALF.len()]).unwrap();
        let latency = model.requests().last().unwrap().arrived.elapsed();

        client.kill().unwrap();
        client.wait().unwrap();
        latency
    });
    print_row("From a request to the last piece before a pause being shown", latency);
}

fn large_output() {
    const SCRIPT: &str = "base64 -w 120 /dev/zero | head -c 200000000";
    let model = Model::new([]);
    let world = small_repository("rehearsal", &model);

    let pipeline = format!("{SCRIPT} | cat");
    let piped = median_of(DEFAULT_RUNS, || time_success(world.program("sh", &["-c", &pipeline])));
    print_row("200 MB of output, piped into `cat`", piped);

    let step = median_of(DEFAULT_RUNS, || {
        model.then([exec(SCRIPT), say("Done.")]);
        time_success(world.command(&["go"]));
        model.requests().last().unwrap().since_last_reply.unwrap()
    });
    print_row("The same as a step", step);
}
