//! Go, Maven, Gradle and .NET, which select by package, class and method.

use super::{Launch, Repository, Target, Test, any_of, escape, files, tests, unique};
use crate::builtin::selection::declarations::tests_in;
use crate::builtin::selection::language::{Language, stem_of};
use crate::builtin::selection::launch::{join, nearest, tasks_above};
use crate::builtin::selection::lookup::is_benchmark;
use crate::builtin::selection::{folder_of, is_listed};

pub fn go(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let mut chosen: Vec<Test> = tests(targets).cloned().collect();
    if chosen.is_empty() && !targets.iter().all(|target| is_whole_package(repository, target)) {
        // Go runs packages, so a file stands for the tests that it declares.
        for file in files(repository, targets) {
            chosen.extend(tests_in(Language::Go, &repository.read(&file)));
        }
        chosen.retain(|test| test.groups.is_empty() && !is_benchmark("_.go", &test.name));
    }

    let mut args = Vec::new();
    if let Some(first) = chosen.first() {
        if is_benchmark("_.go", &first.full_name("/")) {
            args.extend(["-run=^$", "-bench"].map(str::to_owned));
        } else {
            args.push("-run".to_owned());
        }
        args.push(go_pattern(&chosen));
    }
    let package = |target: &Target| {
        let (folder, end) = if target.is_folder() {
            (target.path.as_str(), "/...")
        } else {
            (folder_of(&target.path), "")
        };
        match launch.relative(folder).trim_start_matches("./") {
            "." => format!(".{end}"),
            below => format!("./{below}{end}"),
        }
    };
    args.extend(unique(targets.iter().map(package)));
    Some(args)
}

fn is_whole_package(repository: &Repository, target: &Target) -> bool {
    let folder = repository.env.workspace().root.join(folder_of(&target.file));
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let test_files = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with("_test.go"));
    target.is_folder() || test_files.count() == 1
}

/// Go matches each level of a subtest's name by itself, with spaces turned into underscores.
fn go_pattern(chosen: &[Test]) -> String {
    if chosen.iter().all(|test| test.groups.is_empty() && test.case.is_empty()) {
        return format!("^{}$", any_of(chosen.iter().map(|test| escape(&test.name))));
    }
    let levels = |test: &Test| {
        let name = (test.full_name("/") + &test.case).replace(' ', "_");
        let level = |part: &str| match part {
            "" => String::new(),
            _ => format!("^{}$", escape(part)),
        };
        name.split('/').map(level).collect::<Vec<_>>().join("/")
    };
    unique(chosen.iter().map(levels)).join("|")
}

/// The class of a target, with `$` before each nested one, and its method if it has one.
fn class_and_method(target: &Target) -> (String, Option<&str>) {
    match &target.test {
        Some(test) if test.is_group => (test.full_name("$"), None),
        Some(test) if !test.groups.is_empty() => (test.groups.join("$"), Some(&test.name)),
        test => (
            stem_of(&target.file).to_owned(),
            test.as_ref().map(|test| test.name.as_str()),
        ),
    }
}

/// The source set and the package's folders of `src/test/java/org/shop`.
fn source_set_and_package(path: &str) -> Option<(&str, Vec<&str>)> {
    let parts: Vec<&str> = path.split('/').collect();
    let src = parts.iter().position(|part| *part == "src")?;
    Some((parts.get(src + 1)?, parts.get(src + 3..).unwrap_or_default().to_vec()))
}

pub fn maven<'a>(repository: &Repository<'a>, launch: &mut Launch<'a>, targets: &[Target]) -> Option<Vec<String>> {
    let mut filters = Vec::new();
    for target in targets {
        filters.push(match class_and_method(target) {
            _ if target.is_folder() => {
                let path = launch.relative(&target.path);
                let (_, mut package) = source_set_and_package(&path)?;
                package.push("**/*");
                package.join("/")
            }
            (class, Some(method)) => format!("{class}#{method}"),
            (class, None) => class,
        });
    }
    let mut args = vec![format!("-Dtest={}", unique(filters).join(","))];

    // A module finds the modules that it depends on only in a build from the top.
    let module = launch.dir.clone();
    let above = tasks_above(repository, &module)
        .into_iter()
        .filter(|task| task.dir != module);
    let parents = above.filter(|task| task.runner == "maven" && task.name == "test");
    let top = parents
        .rev()
        .find(|task| repository.read(&task.file).contains("<module>"));
    if let Some(task) = top {
        *launch = ["mvn test", "mvnw test"]
            .iter()
            .find_map(|tool| Launch::of_task(repository, task, tool))?;
        args.splice(0..0, ["-pl".to_owned(), launch.relative(&module), "-am".to_owned()]);
        args.push("-Dsurefire.failIfNoSpecifiedTests=false".to_owned());
    }
    Some(args)
}

pub fn gradle(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    let first = launch.relative(&targets.first()?.file);
    let read = |name: &str| repository.read(&join(&launch.dir, name));
    let is_android = (read("build.gradle") + &read("build.gradle.kts")).contains("android {");
    // Only the task of a source set takes `--tests`.
    match source_set_and_package(&first).map_or("test", |(set, _)| set) {
        "test" if is_android => launch.replace("test", "testDebugUnitTest"),
        "test" => {}
        "commonTest" => launch.replace("test", "jvmTest"),
        set if is_listed(set, "main androidTest") || !set.starts_with(char::is_alphabetic) => return None,
        set => launch.replace("test", set),
    }

    let mut filters = Vec::new();
    for target in targets {
        filters.push(match class_and_method(target) {
            _ if target.is_folder() => {
                let path = launch.relative(&target.path);
                let (_, mut package) = source_set_and_package(&path)?;
                package.push("*");
                package.join(".")
            }
            (class, Some(method)) => format!("{class}.{method}"),
            (class, None) => class,
        });
    }
    let option = |filter: String| {
        [
            "--tests".to_owned(),
            filter.replacen('-', "*", usize::from(filter.starts_with('-'))),
        ]
    };
    Some(unique(filters).into_iter().flat_map(option).collect())
}

pub fn dotnet(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    // People run it from the top, where `global.json` picks the SDK, and name the project.
    if let Some(task) = launch.task.filter(|task| task.is_standard && task.dir != ".") {
        let top = nearest(repository, &task.dir, "global.json").unwrap_or_default();
        let top = folder_of(&top);
        let project = task.file.strip_prefix(&format!("{top}/")).unwrap_or(&task.file);
        if !project.starts_with('-') {
            *launch = Launch::program(
                top,
                ["dotnet", "test", project].map(str::to_owned).to_vec(),
                &task.source(),
            );
        }
    }
    let mut names: Vec<String> = targets
        .iter()
        .filter_map(|target| dotnet_name(repository, target))
        .collect();
    if names.is_empty() {
        for file in files(repository, targets) {
            let declared = tests_in(Language::CSharp, &repository.read(&file));
            let classes = declared
                .into_iter()
                .filter(|test| test.is_group && test.groups.is_empty());
            names.extend(classes.map(|class| format!("~{}", class.name)));
        }
    }
    let conditions = unique(names.iter().map(|name| format!("FullyQualifiedName{name}")));
    (!conditions.is_empty()).then(|| vec!["--filter".to_owned(), conditions.join("|")])
}

/// An operator and a name. Only the whole name, with its namespace, can be matched exactly.
fn dotnet_name(repository: &Repository, target: &Target) -> Option<String> {
    let test = target.test.as_ref()?;
    if test.is_group {
        return Some(format!("~{}", test.full_name("+")));
    }
    let name = format!("{}.{}", test.groups.join("+"), test.name);
    let text = repository.read(&target.file);
    let namespace = text.lines().find_map(|line| line.trim().strip_prefix("namespace "));
    Some(match namespace.and_then(|rest| rest.split([';', ' ', '{']).next()) {
        Some(namespace) if test.has_lookalike => format!("={namespace}.{name}"),
        _ => format!("~{name}"),
    })
}
