//! Ways to time commands and calls.

use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::report::Column;
use crate::support::*;

pub const DEFAULT_RUNS: usize = 7;
/// For workloads of a few milliseconds.
pub const MANY_RUNS: usize = 30;

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The median of the times that `measure` returns.
pub fn median_of(runs: usize, measure: impl FnMut() -> Duration) -> Duration {
    median(std::iter::repeat_with(measure).take(runs).collect())
}

/// The median time that `call` takes.
pub fn time_call(mut call: impl FnMut()) -> Duration {
    median_of(DEFAULT_RUNS, || {
        let started = Instant::now();
        call();
        started.elapsed()
    })
}

/// Times one run. The output is discarded, so that no reader thread competes with the command.
pub fn time_with_status(mut command: Command) -> (Duration, ExitStatus) {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let started = Instant::now();
    let status = command.status().unwrap();
    (started.elapsed(), status)
}

/// Times one run, which must succeed: a command that fails would be timed for the wrong work.
pub fn time_success(command: Command) -> Duration {
    let description = format!("{command:?}");
    let (time, status) = time_with_status(command);
    assert!(status.success(), "{description}: {status}");
    time
}

/// The time from the start of devhelp until the model has its last request.
pub fn time_to_request(world: &World, model: &Model, args: &[&str]) -> Duration {
    let started = Instant::now();
    time_success(world.command(args));
    model.requests().last().unwrap().arrived - started
}

/// Adds a row for each line, which holds the arguments of one devhelp command.
pub fn time_commands(column: &mut Column, world: &World, lines: &[&str]) {
    for line in lines {
        let words = shlex::split(line).unwrap();
        let args: Vec<&str> = words.iter().map(String::as_str).collect();
        let time = median_of(DEFAULT_RUNS, || time_success(world.command(&args)));
        column.add(format!("`devhelp {line}`"), time);
    }
}
