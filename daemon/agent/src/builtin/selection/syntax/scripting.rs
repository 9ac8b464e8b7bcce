//! The runners of Python, Ruby, PHP and Elixir.

use super::{Launch, Repository, Target, Test, any_of, escape, files, paths, tests, unique};
use crate::builtin::selection::folder_of;
use crate::builtin::selection::launch::join;

pub fn pytest(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let node_id = |target: &Target| match &target.test {
        Some(test) => format!(
            "{}::{}{}",
            launch.relative(&target.path),
            test.full_name("::"),
            test.case
        ),
        None => launch.relative(&target.path),
    };
    Some(targets.iter().map(node_id).collect())
}

/// Django's runner takes the same dotted names.
pub fn unittest(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let is_django = !launch.has("unittest");
    if let Some(position) = launch.argv.iter().position(|word| word == "discover") {
        launch.argv.truncate(position);
        launch.is_task_usable = false;
        // Discovery puts the folder on the path, where the tests then find their helpers.
        let folder = folder_of(&targets.first()?.file);
        launch.env.insert("PYTHONPATH".to_owned(), launch.relative(folder));
    }
    let dotted = |path: &str| launch.relative(path).trim_end_matches(".py").replace('/', ".");
    if !is_django && targets.iter().any(Target::is_folder) {
        return Some(files(repository, targets).iter().map(|file| dotted(file)).collect());
    }
    let label = |target: &Target| {
        let is_package = || {
            repository
                .env
                .workspace()
                .root
                .join(join(&target.path, "__init__.py"))
                .exists()
        };
        match &target.test {
            Some(test) => format!("{}.{}", dotted(&target.path), test.full_name(".")),
            None if target.is_folder() && !is_package() => launch.relative(&target.path),
            None => dotted(&target.path),
        }
    };
    Some(targets.iter().map(label).collect())
}

pub fn by_line(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let place = |target: &Target| {
        // The line of a class selects nothing, where that of a `describe` does.
        let is_class = |test: &&Test| test.is_group && test.name.ends_with("Test");
        let test = target.test.as_ref().filter(|test| !is_class(test));
        match target.line.or(test.map(|test| test.line)) {
            Some(line) => format!("{}:{line}", launch.relative(&target.path)),
            None => launch.relative(&target.path),
        }
    };
    Some(unique(targets.iter().map(place)))
}

pub fn minitest(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    // The helper is beside the tests.
    if launch.relative(&targets.first()?.file).starts_with("spec/") {
        launch.replace("-Itest", "-Ispec");
    }
    let mut args = match &files(repository, targets)[..] {
        [only] => vec![launch.relative(only)],
        several => {
            let required = several.iter().map(|file| format!("-r./{}", launch.relative(file)));
            required.chain(["-e", "", "--"].map(str::to_owned)).collect()
        }
    };
    match &tests(targets).collect::<Vec<_>>()[..] {
        [] => {}
        [only] if only.name.starts_with("test_") => args.extend(["-n".to_owned(), only.name.clone()]),
        several => {
            // `test "a b"` defines `test_a_b`, and `it "a b"` defines `test_0001_a b`.
            let pattern = |test: &&Test| {
                let end = if test.is_group { "" } else { "$" };
                escape(&test.name).replace(' ', "[ _]") + end
            };
            args.extend(["-n".to_owned(), format!("/{}/", any_of(several.iter().map(pattern)))]);
        }
    }
    Some(args)
}

pub fn phpunit(_: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let mut args = paths(launch, targets);
    let pattern = |test: &Test| {
        let end = if test.has_lookalike && !test.is_group {
            "( with data set .*)?$"
        } else {
            ""
        };
        // PHPUnit reads a filter that starts with a sign as a regular expression with its own delimiters.
        let name = test.name.trim_start_matches(|c: char| !c.is_alphanumeric());
        escape(name).replace(['/', '#', '@'], ".") + end
    };
    let patterns = unique(tests(targets).map(pattern));
    if !patterns.is_empty() {
        args.extend(["--filter".to_owned(), patterns.join("|")]);
    }
    Some(args)
}
