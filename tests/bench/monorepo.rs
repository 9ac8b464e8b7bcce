//! Finding and ranking tasks in a very large repository.

use crate::report::{print_header, print_row};
use crate::support::*;
use crate::timing::*;

pub fn run() {
    print_header();
    let mut world = Tier::Rehearsal.world();
    generate_packages(&world);

    // With a downloaded embedding model, the last rows rank by meaning.
    let mut ranking = "keywords";
    if let Some(cache) = std::env::var_os("HF_HUB_CACHE") {
        world.set("HF_HUB_CACHE", cache);
        ranking = "meaning";
    }

    let cold = median_of(3, || {
        world.run(&["daemon", "stop"]);
        time_success(world.command(&["tasks"]))
    });
    print_row("100,000 files and 5,000 tasks: first `devhelp tasks`", cold);

    // The exit status is not checked, because an unclear answer exits with 1.
    let time = |runs: usize, argument: &str| median_of(runs, || time_with_status(world.command(&[argument])).0);
    print_row("the same, later", time(MANY_RUNS, "tasks"));
    print_row(
        "the same, a clear builtin answer",
        time(MANY_RUNS, "how do I run job700"),
    );

    for question in [
        "where is the f7 module?",
        "what port does p7 use?",
        "which node version do I need?",
        "which env vars do I need?",
        "what does job700 do?",
        "where is parse_rate?",
    ] {
        print_row(&format!("the same, \"{question}\""), time(MANY_RUNS, question));
    }

    // A dry run times the decision without the task.
    for order in [
        "lint p7",
        "run job700",
        "run the tests",
        "please lnit and test p7",
        "run the billing tests",
        "run test_parse_rate",
        "add lodash to p7",
    ] {
        let median = median_of(MANY_RUNS, || time_with_status(world.command(&["--dry-run", order])).0);
        print_row(&format!("the same, deciding \"{order}\""), median);
    }

    let unclear = "how do I make sure that nothing is broken?";
    print_row(&format!("the same, a first answer by {ranking}"), time(1, unclear));
    print_row(
        &format!("the same, later answers by {ranking}"),
        time(MANY_RUNS, unclear),
    );
}

/// Writes 1,000 packages, each with 5 tasks and with 100 files in 10 directories.
fn generate_packages(world: &World) {
    for package in 0..1000 {
        let scripts = json!({
            "build": "tsc",
            "test": "vitest",
            "lint": "eslint .",
            "dev": "vite",
            format!("job{package}"): format!("node job{package}.js"),
        });
        world.write(
            format!("packages/p{package}/package.json"),
            json!({"scripts": scripts}).to_string(),
        );
        for file in 0..99 {
            world.write(format!("packages/p{package}/d{}/f{file}.ts", file % 9), "export {};\n");
        }
    }
}
