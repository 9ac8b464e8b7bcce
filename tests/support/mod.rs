//! What the tests and the benchmark share: a temporary home, a scripted model, and ways to drive and check devhelp.

mod effects;
mod engines;
mod http;
mod mcp;
mod model;
pub mod needs;
pub mod plans;
mod process;
mod reply;
mod request_rules;
mod stream_events;
mod terminal;
mod tiers;
mod world;

use std::fmt::Debug;
use std::str::FromStr;
use std::time::{Duration, Instant};

pub use effects::{Listener, snapshot};
pub use engines::{Engine, IMAGE};
pub use mcp::McpClient;
pub use model::{Model, results_in};
pub use needs::Missing;
pub use process::{Ended, Running, count_processes, run_to_end};
pub use reply::{Reply, call, edit, exec, read, say, task};
pub use request_rules::without_cache_marks;
pub use serde_json::{Value, json};
pub use terminal::close_terminal_after;
pub use tiers::*;
pub use world::World;

/// Only a failing test waits this long.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting until {what}");
        // The pause grows with the wait, because hundreds of threads may be polling in the load test.
        std::thread::sleep((started.elapsed() / 16).max(Duration::from_millis(5)));
    }
}

/// The value of an environment variable that tunes a test, such as its number of rounds.
pub fn env_or<T: FromStr<Err: Debug>>(variable: &str, default: T) -> T {
    match std::env::var(variable) {
        Ok(value) => value.parse().unwrap(),
        Err(_) => default,
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Asserts that there is one text for each part, and that each text contains its part.
#[track_caller]
pub fn assert_each_has(texts: &[String], parts: &[&str]) {
    assert_eq!(texts.len(), parts.len(), "{texts:#?}");
    for (text, part) in texts.iter().zip(parts) {
        assert_has(text, part);
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
