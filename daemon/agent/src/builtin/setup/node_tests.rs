//! Takes the tests out of a `test` script that also runs linters. What those find says nothing about a setup.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;

use super::projects::{Ecosystem, Repository};
use super::step::{Kind, Step};
use super::{team, test_run};

const LINTERS: &str = "eslint xo standard prettier biome oxlint jshint tslint tsd audit aud --noEmit";
const TEST_RUNNERS: &str = "jest vitest mocha ava tap tape uvu jasmine borp --test";

pub fn without_linters(repo: &Repository, test: &Task) -> Option<Step> {
    if Ecosystem::of_runner(test.runner) != Some(Ecosystem::Node) || !has_word_of(&repo.code_of(test), LINTERS) {
        return None;
    }
    let mut scripts = repo.catalog.task_and_callees(test);
    let is_whole = scripts.len() == 1;
    if scripts.iter().any(|script| script.name.contains("build")) {
        return None;
    }
    scripts.retain(|script| has_word_of(&script.body, TEST_RUNNERS));
    let [script] = scripts[..] else {
        return None;
    };

    let mut step = if !has_word_of(&repo.code_of(script), LINTERS) {
        test_run::step(repo, script)
    } else if is_whole && test.runner == "npm" {
        let command = only_test_command(&test.body)?;
        let argv = ["npm", "exec", "--no", "-c", command];
        Step::command(repo, Kind::Test, &test.dir, &argv, test.source())
    } else {
        return None;
    };
    step.ecosystem = Some(Ecosystem::Node);
    step.request.source += ", without the linters";
    Some(step)
}

/// The `ava` of `xo && ava && tsd`.
fn only_test_command(script: &str) -> Option<&str> {
    let commands = script.split("&&").map(str::trim);
    match Vec::from_iter(commands.filter(|command| !has_word_of(command, LINTERS)))[..] {
        [only] if has_word_of(only, TEST_RUNNERS) => Some(only),
        _ => None,
    }
}

fn has_word_of(code: &str, list: &str) -> bool {
    team::split(code).iter().any(|word| is_listed(word, list))
}
