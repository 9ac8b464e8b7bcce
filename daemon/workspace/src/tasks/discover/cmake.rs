//! Configuring, building and testing a CMake project, by hand or through its presets.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::formats::{LineIndex, list_items, pattern, read_jsonc, strings};
use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "CMakeLists.txt",
    read,
};

const PRESET_FILES: [&str; 2] = ["CMakePresets.json", "CMakeUserPresets.json"];
/// How many presets are looked at for one inherited setting. This also ends a circle.
const MAX_INHERITED_PRESETS: usize = 32;

static PROJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^[ \t]*project\s*\("));
static TESTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^[ \t]*(?:enable_testing\s*\(|add_test\s*\(|include\s*\(\s*CTest)"));
static CUSTOM_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^[ \t]*add_custom_target\s*\(\s*([\w.-]+)(\s[^)]*)?\)"));
static SUBDIRECTORY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?im)^[ \t]*add_subdirectory\s*\(\s*"?([^\s")]+)"#));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"COMMENT\s+"([^"$\n]+)""#));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if let Some(above) = source.nearest_above(&["CMakeLists.txt"]) {
        return Ok(side_project_tasks(source, &above));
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
            "--test-dir build --output-on-failure",
            "Run the tests with CTest",
        );
        tasks.push(test.needing("build"));
    }
    tasks.extend(custom_targets(source, &text));
    tasks.extend(preset_tasks(source));
    Ok(tasks)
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
        let args = ["--test-dir", &output, "--output-on-failure"];
        let ctest = Tool::new(&project, "cmake", &["ctest"]);
        tasks.push(
            ctest
                .task_with(&name, &args, "Run the tests with CTest")
                .needing(&build),
        );
    }
    tasks
}

fn custom_targets(source: &Source, text: &str) -> Vec<Task> {
    let lines = LineIndex::new(text);
    let mut tasks = Vec::new();
    for target in CUSTOM_TARGET.captures_iter(text) {
        let line = lines.line_at(target.get_match().start());
        let body = target.get(2).map_or("", |rest| rest.as_str().trim());
        let task = Task {
            description: COMMENT.captures(body).map(|found| found[1].to_owned()),
            body: body.to_owned(),
            ..source.task("cmake", &["cmake", "--build", "build", "--target"], &target[1], line)
        };
        tasks.push(task.needing("configure"));
    }
    tasks
}

/// The presets of one kind, such as those that configure.
struct Presets<'a> {
    in_order: Vec<(&'a str, &'a Source<'a>)>,
    by_name: HashMap<&'a str, &'a Value>,
}

impl<'a> Presets<'a> {
    fn new(files: &'a [(Source<'a>, Value)], key: &str) -> Self {
        let mut in_order = Vec::new();
        let mut by_name = HashMap::new();
        for (file, content) in files {
            for preset in list_items(&content[key]) {
                let Some(name) = preset["name"].as_str() else { continue };
                by_name.insert(name, preset);
                if preset["hidden"] != true {
                    in_order.push((name, file));
                }
            }
        }
        Self { in_order, by_name }
    }

    /// The preset's own setting, or else that of the first preset that it inherits one from.
    fn setting(&self, name: &str, key: &str) -> &'a Value {
        let mut pending = vec![name];
        for _ in 0..MAX_INHERITED_PRESETS {
            let Some(name) = pending.pop() else { break };
            let Some(&preset) = self.by_name.get(name) else {
                continue;
            };
            if let Some(value) = preset.get(key) {
                return value;
            }
            pending.extend(strings(&preset["inherits"]).into_iter().rev());
        }
        &Value::Null
    }

    fn is_for_windows(&self, name: &str) -> bool {
        let condition = self.setting(name, "condition");
        let generator = self.setting(name, "generator").as_str().unwrap_or_default();
        generator.starts_with("Visual Studio") || (condition["type"] == "equals" && condition["rhs"] == "Windows")
    }
}

/// The preset files, and the files that they include directly.
fn preset_files<'a>(source: &Source<'a>) -> Vec<(Source<'a>, Value)> {
    let read = |path: &str| {
        let file = source.relative(path)?.seen_from(source.dir());
        let (content, _) = read_jsonc(&file).inspect_err(|problem| file.report(problem)).ok()?;
        Some((file, content))
    };
    let mut files = Vec::new();
    for (file, content) in PRESET_FILES.into_iter().filter_map(read) {
        files.extend(strings(&content["include"]).into_iter().filter_map(read));
        files.push((file, content));
    }
    files
}

fn preset_tasks(source: &Source) -> Vec<Task> {
    let files = preset_files(source);
    let configures = Presets::new(&files, "configurePresets");
    let builds = Presets::new(&files, "buildPresets");
    let tests = Presets::new(&files, "testPresets");
    let task = |file, program: &[&str], step: &str, name: &str, what: &str| {
        let description = format!("{what} with the {name} preset");
        Tool::new(file, "cmake", program).task_with(&format!("{step}:{name}"), &["--preset", name], &description)
    };
    let configure_of = |presets: &Presets, name: &str| {
        let configure = presets.setting(name, "configurePreset").as_str()?;
        (!configures.is_for_windows(configure)).then(|| configure.to_owned())
    };

    let mut tasks = Vec::new();
    for &(name, file) in &configures.in_order {
        if !configures.is_for_windows(name) {
            tasks.push(task(file, &["cmake"], "configure", name, "Configure"));
        }
    }
    let mut build_by_configure = HashMap::new();
    for &(name, file) in &builds.in_order {
        let Some(configure) = configure_of(&builds, name) else {
            continue;
        };
        let build = task(file, &["cmake", "--build"], "build", name, "Compile");
        tasks.push(build.needing(&format!("configure:{configure}")));
        build_by_configure.entry(configure).or_insert(name);
    }
    for &(name, file) in &tests.in_order {
        let Some(configure) = configure_of(&tests, name) else {
            continue;
        };
        let has_namesake = configure_of(&builds, name).as_ref() == Some(&configure);
        let need = match build_by_configure.get(&configure) {
            Some(_) if has_namesake => format!("build:{name}"),
            Some(build) => format!("build:{build}"),
            None => format!("configure:{configure}"),
        };
        tasks.push(task(file, &["ctest"], "test", name, "Run the tests").needing(&need));
    }
    tasks
}
