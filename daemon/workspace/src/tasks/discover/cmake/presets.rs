//! The presets of a CMake project that configure, build and test it.

use std::collections::HashMap;

use serde_json::Value;

use crate::tasks::Task;
use crate::tasks::discover::formats::{list_items, read_jsonc, strings};
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::Tool;

const PRESET_FILES: [&str; 2] = ["CMakePresets.json", "CMakeUserPresets.json"];
/// How many presets are looked at for one inherited setting. This also ends a circle.
const MAX_INHERITED_PRESETS: usize = 32;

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

pub fn tasks(source: &Source) -> Vec<Task> {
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
