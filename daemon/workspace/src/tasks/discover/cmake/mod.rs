//! Configuring, building and testing a CMake project, by hand or through its presets.

mod presets;
mod targets;

use std::sync::LazyLock;

use regex::Regex;

use super::formats::pattern;
use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "CMakeLists.txt",
    read,
};

/// Each build type, as a task's name and CMake spell it, and in plain words.
const BUILD_TYPES: [(&str, &str, &str); 2] = [
    ("debug", "Debug", "Compile a debug build"),
    ("release", "Release", "Compile an optimized release build"),
];

static PROJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^[ \t]*project\s*\("));
static TESTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^[ \t]*(?:enable_testing\s*\(|add_test\s*\(|include\s*\(\s*CTest)"));
static INSTALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^[ \t]*install\s*\("));
static SUBDIRECTORY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?im)^[ \t]*add_subdirectory\s*\(\s*"?([^\s")]+)"#));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if let Some(above) = source.nearest_above(&["CMakeLists.txt"]) {
        return Ok(match outermost_project(source) {
            Some(project) => targets::tasks(&source.seen_from(project.dir())),
            None => side_project_tasks(source, &above),
        });
    }
    let text = source.text()?;
    if !PROJECT.is_match(&text) {
        return Ok(Vec::new());
    }

    let cmake = Tool::on_path(source, "cmake");
    let mut tasks = vec![
        cmake.task("configure", "-S . -B build", "Configure the CMake build"),
        cmake
            .task("build", "--build build", "Compile the code")
            .needing("configure"),
        cmake.task("clean", "--build build --target clean", "Delete the build output"),
    ];
    let adds_tests = ["tests", "test"]
        .iter()
        .any(|folder| source.has_file(&format!("{folder}/CMakeLists.txt")) && adds_folder(&text, folder));
    if TESTING.is_match(&text) || adds_tests {
        let ctest = Tool::new(source, "cmake", &["ctest"]);
        let test = ctest.task(
            "test",
            "--test-dir build --output-on-failure --no-tests=error",
            "Run the tests with CTest",
        );
        tasks.push(test.needing("build"));
    }
    if INSTALL.is_match(&text) {
        let install = cmake.task(
            "install-program",
            "--install build",
            "Install the program on this machine",
        );
        tasks.push(install.needing("build"));
    }
    let presets = presets::tasks(source);
    for (name, build_type, description) in BUILD_TYPES {
        let configure = format!("configure:{name}");
        if presets.iter().any(|preset| preset.name == configure) {
            continue;
        }
        // A build type stays in the cache, so in `build` it would change every later build.
        let args = format!("-S . -B build/{name} -DCMAKE_BUILD_TYPE={build_type}");
        tasks.push(cmake.task(&configure, &args, &format!("Configure a {name} build")));
        let build = cmake.task(&format!("build:{name}"), &format!("--build build/{name}"), description);
        tasks.push(build.needing(&configure));
    }
    tasks.extend(presets);
    tasks.extend(targets::tasks(source));
    Ok(tasks)
}

/// The project that builds the folder of `source`, if each list on the way down to it adds the next.
fn outermost_project<'a>(source: &Source<'a>) -> Option<Source<'a>> {
    let above = source.nearest_above(&["CMakeLists.txt"])?;
    let text = above.shared_text();
    if !adds_folder(&text, source.dir_name()) {
        None
    } else if above.nearest_above(&["CMakeLists.txt"]).is_some() {
        outermost_project(&above)
    } else {
        PROJECT.is_match(&text).then_some(above)
    }
}

/// Whether a project may build `folder` as a part of itself.
fn adds_folder(text: &str, folder: &str) -> bool {
    let mut added = SUBDIRECTORY.captures_iter(text);
    added.any(|found| found[1].trim_end_matches('/').ends_with(folder) || found[1].ends_with('}'))
}

/// Most subdirectories are built with the project above them. One that is a project of its own, and that the outermost
/// project does not add, is built from there into a folder of its own.
fn side_project_tasks(source: &Source, above: &Source) -> Vec<Task> {
    let folder = source.dir_name();
    let is_next_to_outermost =
        source.seen_from_parent().dir() == above.dir() && above.nearest_above(&["CMakeLists.txt"]).is_none();
    if !is_next_to_outermost || folder.starts_with('-') || adds_folder(&above.shared_text(), folder) {
        return Vec::new();
    }
    let text = source.shared_text();
    if !PROJECT.is_match(&text) || !text.contains("cmake_minimum_required") {
        return Vec::new();
    }

    let project = source.seen_from(above.dir());
    let cmake = Tool::on_path(&project, "cmake");
    let (configure, build, output) = (
        format!("configure:{folder}"),
        format!("build:{folder}"),
        format!("build/{folder}"),
    );
    let mut tasks = vec![
        cmake.task_with(
            &configure,
            &["-S", folder, "-B", &output],
            &format!("Configure the {folder} project"),
        ),
        cmake
            .task_with(&build, &["--build", &output], &format!("Compile the {folder} project"))
            .needing(&configure),
    ];
    if TESTING.is_match(&text) {
        let is_main_suite = folder.starts_with("test");
        let name = if is_main_suite {
            "test".to_owned()
        } else {
            format!("test:{folder}")
        };
        let args = ["--test-dir", &output, "--output-on-failure", "--no-tests=error"];
        let ctest = Tool::new(&project, "cmake", &["ctest"]);
        tasks.push(
            ctest
                .task_with(&name, &args, "Run the tests with CTest")
                .needing(&build),
        );
    }
    tasks
}
