//! Compose services, each as the task of starting it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::formats::{read_yaml, strings};
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| variant(name).is_some(),
    read,
};

#[derive(Default, Deserialize)]
struct File {
    services: Option<IndexMap<Spanned<String>, Value>>,
}

/// The `dev` of `compose.dev.yml`. It is empty for the main file, and `None` for a name that is no Compose file's.
fn variant(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".yml").or(name.strip_suffix(".yaml"))?;
    let rest = stem.trim_start_matches("docker-").strip_prefix("compose")?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix(['.', '-'])
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let is_read_by_default = matches!(variant(source.name()), Some("" | "override"));
    let program = if is_read_by_default {
        vec!["docker", "compose", "up"]
    } else {
        vec!["docker", "compose", "-f", source.name(), "up"]
    };
    let file = read_yaml::<Option<File>>(source)?.unwrap_or_default();

    let mut tasks = Vec::new();
    for (name, service) in file.services.unwrap_or_default() {
        // A service with no image or build only adds to one that another file defines.
        let is_defined_here = ["image", "build", "extends"]
            .iter()
            .any(|key| service.get(key).is_some());
        if !is_defined_here {
            continue;
        }
        let task = source.task("compose", &program, &name.value, name.referenced.line() as usize);
        tasks.push(Task {
            description: Some(description(&name.value, &service)),
            body: task.argv.join(" "),
            expanded: strings(&service["command"]).join(" "),
            is_standard: true,
            ..task
        });
    }
    Ok(tasks)
}

fn description(name: &str, service: &Value) -> String {
    match service["image"].as_str() {
        Some(image) if !image.contains('$') => format!("Start the {name} service ({image})"),
        _ => format!("Start the {name} service"),
    }
}
