//! CTest, Meson and Bazel, whose build files give tests their names.

use super::{Launch, Repository, Target, any_of, escape, files, tests, unique};
use crate::builtin::selection::declarations::tests_in;
use crate::builtin::selection::language::{Language, stem_of};
use crate::builtin::selection::launch::nearest;
use crate::builtin::selection::{folder_of, name_of};

/// The tests of a build file whose declarations mention `word`.
fn declared_with(language: Language, text: &str, word: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let mentions = |line: usize| {
        let rest = lines[line - 1..].join("\n");
        let end = if language == Language::Bazel { "\n)" } else { ")" };
        let call = rest.split(end).next().unwrap_or_default();
        call.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
            .any(|own| own == word)
    };
    let declared = tests_in(language, text).into_iter();
    declared
        .filter(|test| mentions(test.line))
        .map(|test| test.name)
        .collect()
}

pub fn ctest(repository: &Repository, _: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let mut patterns = Vec::new();
    let mut is_sure = true;
    for target in targets {
        let build_file = repository.read(&nearest(repository, &target.file, "CMakeLists.txt")?);
        let has_each_case = build_file.contains("_discover_tests") || build_file.contains("gtest_add_tests");
        match &target.test {
            Some(test) if has_each_case || target.file.ends_with("CMakeLists.txt") => {
                patterns.push(format!("^{}$", escape(&test.full_name("."))));
                continue;
            }
            _ => {}
        }
        // A test that CTest does not know by itself runs with the rest of its program.
        for file in files(repository, std::slice::from_ref(target)) {
            let stem = stem_of(&file);
            let mut names = declared_with(Language::CMake, &build_file, stem);
            if has_each_case {
                let cases = tests_in(Language::C, &repository.read(&file));
                names.extend(cases.iter().map(|test| test.full_name(".")));
            }
            patterns.extend(names.iter().map(|name| format!("^{}$", escape(name))));
            if names.is_empty() {
                // A loop or a function makes the name, usually from a list of the files' own.
                is_sure &= build_file.lines().any(|line| line.trim() == stem);
                patterns.push(escape(stem));
            }
        }
    }
    let mut args = vec!["-R".to_owned(), any_of(patterns)];
    // CTest would report success for a name that it lacks.
    args.extend((!is_sure).then(|| "--no-tests=error".to_owned()));
    Some(args)
}

pub fn meson(repository: &Repository, _: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for target in targets {
        if target.file.ends_with("meson.build") {
            names.push(target.test.as_ref()?.name.clone());
            continue;
        }
        let build_file = repository.read(&nearest(repository, &target.file, "meson.build")?);
        for file in files(repository, std::slice::from_ref(target)) {
            let declared = declared_with(Language::Meson, &build_file, stem_of(&file));
            // Meson fails on a name that it lacks.
            names.push(declared.into_iter().next().unwrap_or(stem_of(&file).to_owned()));
        }
    }
    names.iter().all(|name| !name.starts_with('-')).then(|| unique(names))
}

pub fn bazel(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let package = |folder: &str| match launch.relative(folder).trim_start_matches("./") {
        "." => "//".to_owned(),
        below => format!("//{below}"),
    };
    let mut labels = Vec::new();
    for target in targets {
        if target.is_folder() {
            labels.push(format!("{}/...", package(&target.path)));
            continue;
        }
        let build_files = ["BUILD.bazel", "BUILD"].map(|name| nearest(repository, &target.file, name));
        let build_file = build_files
            .into_iter()
            .flatten()
            .max_by_key(|file| folder_of(file).len())?;
        let text = repository.read(&build_file);
        let mut names = match &target.test {
            Some(test) if target.file == build_file => vec![test.name.clone()],
            _ => declared_with(Language::Bazel, &text, stem_of(&target.file)),
        };
        // A glob or a macro hides which rule has the file.
        if names.is_empty() {
            names.push("all".to_owned());
        }
        labels.extend(
            names
                .iter()
                .map(|name| format!("{}:{name}", package(folder_of(&build_file)))),
        );
    }

    let mut args = unique(labels);
    if let [only] = targets
        && !name_of(&only.file).starts_with("BUILD")
        && let Some(test) = tests(targets).next()
    {
        let filter = match Language::of(&only.file)? {
            Language::Go => format!("^{}$", escape(&test.name)),
            Language::Jvm if !test.is_group => format!("{}#{}$", test.groups.join("."), escape(&test.name)),
            Language::C | Language::Python => test.full_name("."),
            _ => test.name.clone(),
        };
        args.push(format!("--test_filter={filter}"));
    }
    Some(args)
}
