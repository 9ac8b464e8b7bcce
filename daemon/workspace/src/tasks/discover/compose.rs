//! Compose services, each as the task of starting it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::source::{Source, strings, yaml};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| variant(name).is_some(),
    read,
};

#[derive(Default, Deserialize)]
struct File {
    services: Option<IndexMap<Spanned<String>, Value>>,
}

/// The `dev` of `compose.dev.yml`; empty for the main file.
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
    let is_default = matches!(variant(source.name()), Some("" | "override"));
    let program = if is_default {
        vec!["docker", "compose", "up"]
    } else {
        vec!["docker", "compose", "-f", source.name(), "up"]
    };
    let services = yaml::<Option<File>>(source)?
        .unwrap_or_default()
        .services
        .unwrap_or_default();
    // A service with no image or build only adds to one that another file defines.
    let defined = services.into_iter().filter(|(_, service)| {
        ["image", "build", "extends"]
            .iter()
            .any(|key| service.get(key).is_some())
    });
    let tasks = defined.map(|(name, service)| {
        let task = source.task("compose", &program, &name.value, name.referenced.line() as usize);
        let image = service["image"]
            .as_str()
            .filter(|image| !image.contains('$'))
            .map(|image| format!(" ({image})"));
        Task {
            description: Some(format!("Start the {} service{}", name.value, image.unwrap_or_default())),
            body: task.argv.join(" "),
            expanded: strings(&service["command"]).join(" "),
            is_standard: true,
            ..task
        }
    });
    Ok(tasks.collect())
}
