//! The runners of JavaScript and TypeScript.

use super::{Launch, Repository, Target, Test, any_of, escape, files, paths, tests, unique};
use crate::builtin::selection::lookup::is_benchmark;

/// Matches a test in a title that starts with those of its groups, joined by spaces.
fn title_pattern(test: &Test) -> String {
    match (test.has_lookalike, test.is_group) {
        (false, _) => escape(&test.name),
        (true, false) => format!("^ ?{}$", escape(&test.full_name(" "))),
        (true, true) => format!("^ ?{} ", escape(&test.full_name(" "))),
    }
}

fn with_filter(mut args: Vec<String>, option: &str, patterns: impl Iterator<Item = String>) -> Option<Vec<String>> {
    let patterns = unique(patterns);
    if !patterns.is_empty() {
        args.extend([option.to_owned(), patterns.join("|")]);
    }
    Some(args)
}

/// Jest and Playwright read a path as a regular expression, in which `[id]` or `(shop)` would match nothing.
fn path_patterns(launch: &Launch, targets: &[Target]) -> Vec<String> {
    let pattern = |target: &Target| {
        let end = if target.is_folder() { "/" } else { "" };
        escape(&launch.relative(&target.path)).replace("\\.", ".") + end
    };
    unique(targets.iter().map(pattern))
}

pub fn jest(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    with_filter(path_patterns(launch, targets), "-t", tests(targets).map(title_pattern))
}

pub fn vitest(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    launch.remove("watch dev");
    let mut args = paths(launch, targets);
    // It would go on to watch, in some versions even with no terminal.
    let is_bench = is_benchmark(&targets.first()?.file, "");
    if is_bench || !launch.has("run --run") {
        args.insert(0, "--run".to_owned());
    }
    if is_bench {
        launch.remove("run --run");
        args.insert(0, "bench".to_owned());
    }

    with_filter(args, "-t", tests(targets).map(title_pattern))
}

pub fn mocha(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let files = files(repository, targets);
    let args = files.iter().map(|file| launch.relative(file)).collect();
    // Mocha takes the slashes around a pattern for delimiters.
    let patterns = tests(targets).map(|test| title_pattern(test).replace('/', "[/]"));
    with_filter(args, "--grep", patterns)
}

pub fn node(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    // Node reads options only before the first file, and matches a test's own title.
    let option = |test: &Test| format!("--test-name-pattern=^{}$", escape(&test.name));
    let mut args = unique(tests(targets).map(option));
    args.extend(files(repository, targets).iter().map(|file| launch.relative(file)));
    Some(args)
}

pub fn bun(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    with_filter(paths(launch, targets), "-t", tests(targets).map(ending_pattern))
}

/// For a runner whose full titles start with more than the groups.
fn ending_pattern(test: &Test) -> String {
    if test.has_lookalike && !test.is_group {
        format!("{}$", escape(&test.name))
    } else {
        escape(&test.name)
    }
}

pub fn ava(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let mut args: Vec<String> = files(repository, targets)
        .iter()
        .map(|file| launch.relative(file))
        .collect();
    // A leading `!` would match all other tests.
    let option = |test: &Test| {
        format!(
            "--match={}",
            test.name.replacen('!', "*", usize::from(test.name.starts_with('!')))
        )
    };
    args.extend(unique(tests(targets).map(option)));
    Some(args)
}

pub fn deno(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    if is_benchmark(&targets.first()?.file, "") {
        launch.replace("test", "bench");
    }
    let mut args = paths(launch, targets);
    // Deno filters only whole tests, and the `it` of a `describe` is a step.
    let names: Vec<String> = tests(targets)
        .map(|test| escape(test.groups.first().unwrap_or(&test.name)))
        .collect();
    if !names.is_empty() {
        args.extend(["--filter".to_owned(), format!("/^{}$/", any_of(names))]);
    }
    Some(args)
}

pub fn playwright(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let needs_line =
        |target: &Target| target.line.is_some() || target.test.as_ref().is_some_and(|test| test.has_lookalike);
    if !targets.iter().any(needs_line) {
        let patterns = tests(targets).map(|test| escape(&test.name).replace('/', "[/]"));
        return with_filter(path_patterns(launch, targets), "-g", patterns);
    }
    let place = |target: &Target| {
        let path = path_patterns(launch, std::slice::from_ref(target)).concat();
        Some(format!("{path}:{}", target.test.as_ref()?.line))
    };
    targets.iter().map(place).collect()
}

/// Cypress cannot pick one test of a file.
pub fn cypress(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let files: Vec<String> = files(repository, targets)
        .iter()
        .map(|file| launch.relative(file))
        .collect();
    tests(targets)
        .next()
        .is_none()
        .then(|| vec!["--spec".to_owned(), files.join(",")])
}
