//! Compose services, each as the task of starting it, and the commands for the whole stack.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::formats::{read_yaml, strings};
use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| variant(name).is_some(),
    read,
};

const STACK_TASKS: [Row; 6] = [
    (
        "down",
        "down",
        "Stop the Docker Compose services, and remove their containers",
    ),
    (
        "stop",
        "stop",
        "Stop the Docker Compose services, and keep their containers",
    ),
    ("logs", "logs", "Show the logs of the Docker Compose services"),
    ("ps", "ps", "List the running Docker Compose services"),
    ("pull", "pull", "Pull the latest images of the Docker Compose services"),
    ("restart", "restart", "Restart the Docker Compose services"),
];
/// An image whose name has one of these words is something that the application uses, and that nobody watches.
const BACKING_IMAGES: &str = "postgres postgresql postgis pgvector timescaledb mysql mariadb mssql sql mongo mongodb redis \
    valkey memcached rabbitmq kafka zookeeper redpanda nats elasticsearch opensearch meilisearch typesense solr \
    clickhouse cassandra cockroach couchdb neo4j influxdb dynamodb etcd qdrant minio localstack azurite mailhog \
    mailpit mailcatcher";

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
        vec!["docker", "compose"]
    } else {
        vec!["docker", "compose", "-f", source.name()]
    };
    let file = read_yaml::<Option<File>>(source)?.unwrap_or_default();

    let mut tasks = Vec::new();
    let mut has_own_image = false;
    let mut all_are_backing = true;
    for (name, service) in file.services.unwrap_or_default() {
        // A service with no image or build only adds to one that another file defines.
        let is_defined_here = ["image", "build", "extends"]
            .iter()
            .any(|key| service.get(key).is_some());
        if !is_defined_here {
            continue;
        }
        has_own_image |= service.get("build").is_some();
        all_are_backing &= is_backing(&service);

        let up: &[&str] = if is_backing(&service) { &["up", "-d"] } else { &["up"] };
        let task = source.task(
            "compose",
            &[&program[..], up].concat(),
            &name.value,
            name.referenced.line() as usize,
        );
        tasks.push(Task {
            description: Some(description(&name.value, &service)),
            body: task.argv.join(" "),
            expanded: strings(&service["command"]).join(" "),
            is_standard: true,
            ..task
        });
    }
    if tasks.is_empty() {
        return Ok(tasks);
    }

    // Of several files in a directory, the main one is read first, and so its commands are the ones that stay.
    let compose = Tool::new(source, "compose", &program);
    let up = if all_are_backing { "up -d" } else { "up" };
    tasks.push(compose.task("up", up, "Start all the Docker Compose services (the whole stack)"));
    tasks.extend(compose.tasks(&STACK_TASKS));
    if has_own_image {
        tasks.push(compose.task("build", "build", "Build the Docker Compose images"));
    }
    Ok(tasks)
}

fn is_backing(service: &Value) -> bool {
    let image = service["image"].as_str().unwrap_or_default();
    let name = image.split(':').next().unwrap_or_default();
    let mut words = name.split(['/', '-', '_']);
    service.get("build").is_none() && words.any(|word| BACKING_IMAGES.split_whitespace().any(|known| known == word))
}

fn description(name: &str, service: &Value) -> String {
    match service["image"].as_str() {
        Some(image) if !image.contains('$') => format!("Start the {name} service ({image})"),
        _ => format!("Start the {name} service"),
    }
}
