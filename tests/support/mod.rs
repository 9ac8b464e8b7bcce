mod effects;
mod history;
mod mcp;
mod model;
pub mod needs;
mod process;
mod reply;
mod tiers;
mod world;

use std::time::{Duration, Instant};

pub use effects::{Listener, snapshot};
pub use history::without_cache_marks;
pub use mcp::McpClient;
pub use model::{Model, results_in};
pub use needs::Missing;
pub use process::{Ended, Running, processes_with};
pub use reply::{Reply, call, edit, exec, read, say, task};
pub use serde_json::{Value, json};
pub use tiers::*;
pub use world::World;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Ever more seldom, since hundreds of threads may be waiting.
        std::thread::sleep((started.elapsed() / 16).max(Duration::from_millis(5)));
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
