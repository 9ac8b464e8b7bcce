//! Prepares repositories for the benchmark.

use crate::support::*;
use crate::timing::time_success;

/// After a large commit, git would otherwise pack objects in the background of whatever is timed next.
pub fn commit_without_packing(world: &World) {
    world.git(&["config", "gc.auto", "0"]);
    world.git(&["config", "maintenance.auto", "false"]);
    world.commit();
}

/// Copies a project's files into the repository, without the project's history or build output.
pub fn copy_project(world: &World, source: &str) {
    let script = r#"tar -C "$0" --exclude ./.git --exclude ./target -cf - . | tar -xf -"#;
    time_success(world.program("sh", &["-c", script, source]));
}
