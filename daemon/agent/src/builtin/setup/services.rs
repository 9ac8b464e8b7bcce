//! Starts the backing services of a Compose file, such as its database, and never the application itself.

use devhelp_gate::Escalation;
use devhelp_workspace::words::is_listed;
use indexmap::IndexSet;
use serde_json::Value;

use super::projects::Repository;
use super::step::{Kind, Step};

/// Words in the names of the images that applications keep their data in, or send mail and messages through.
const BACKING_IMAGES: &str = "postgres postgresql postgis pgvector timescaledb mysql mariadb mssql mongo mongodb redis valkey \
    memcached rabbitmq kafka zookeeper nats elasticsearch opensearch meilisearch clickhouse cassandra cockroach minio \
    localstack azurite dynamodb mailhog mailpit mailcatcher maildev";
/// With one of these words, the image only looks at such a service.
const VIEWER_WORDS: &str = "admin commander express exporter ui insight dashboards backup";
const OVERRIDE_FILES: [&str; 4] = [
    "compose.override.yaml",
    "compose.override.yml",
    "docker-compose.override.yaml",
    "docker-compose.override.yml",
];

pub fn step(repo: &Repository) -> Option<Step> {
    let mut tasks = repo.tasks_in(".");
    tasks.retain(|task| task.runner == "compose");
    // The files that Compose reads by itself come first. Another counts only if it is for development.
    let names_file = |argv: &[String]| argv.iter().any(|word| word == "-f");
    let file = match tasks.iter().find(|task| !names_file(&task.argv)) {
        Some(_) => None,
        None => Some(
            &tasks
                .iter()
                .find(|task| task.file.contains("dev") || task.file.contains("local"))?
                .file,
        ),
    };
    tasks.retain(|task| file.map_or(!names_file(&task.argv), |file| task.file == *file));
    let mut files: IndexSet<&str> = tasks.iter().map(|task| task.file.as_str()).collect();
    if file.is_none() {
        files.extend(OVERRIDE_FILES);
    }

    let mut backing = Vec::new();
    let mut reachable = Vec::new();
    for file in files {
        let content: Value = serde_saphyr::from_str(&repo.text(".", file)).unwrap_or_default();
        for task in tasks.iter().filter(|task| task.file == file) {
            if is_backing(&content["services"][&task.name]) {
                backing.push(task);
            }
        }
        // An override file often adds the ports.
        let services = content["services"].as_object().into_iter().flatten();
        let open = services.filter(|(_, service)| !service["ports"].is_null() || service["network_mode"] == "host");
        reachable.extend(open.map(|(name, _)| name.clone()));
    }
    // With no port, a service is of use only to other containers.
    backing.retain(|task| reachable.contains(&task.name));
    let names: IndexSet<&str> = backing.iter().map(|task| task.name.as_str()).collect();
    let sources: Vec<String> = backing.iter().map(|task| task.source()).collect();
    if names.is_empty() {
        return None;
    }

    let mut argv = vec!["docker", "compose"];
    if let Some(file) = file {
        argv.extend(["-f", file]);
    }
    argv.extend(["up", "-d", "--wait"]);
    argv.extend(names);
    let mut step = Step::command(repo, Kind::Services, ".", &argv, sources.join(", "));
    // The engine's socket is out of a confined command's reach.
    step.request.escalate = Some(Escalation::Unconfined);
    Some(step)
}

fn is_backing(service: &Value) -> bool {
    let image = service["image"].as_str().unwrap_or_default();
    let name = image.split(':').next().unwrap_or(image);
    let has_word_of = |list| name.split(['/', '-', '_']).any(|word| is_listed(word, list));
    // A service with a profile starts only when someone asks for it.
    let is_optional = !service["profiles"].is_null();
    service["build"].is_null() && !is_optional && has_word_of(BACKING_IMAGES) && !has_word_of(VIEWER_WORDS)
}

/// Docker without Compose reports only that it does not know the options.
pub fn explain_failure(output: &str) -> Option<&'static str> {
    let signs = [
        "unknown shorthand flag",
        "is not a docker command",
        "unknown command: docker compose",
    ];
    let lacks_plugin = signs.iter().any(|sign| output.contains(sign));
    lacks_plugin.then_some("Docker has no Compose plugin here. See https://docs.docker.com/compose/install/.")
}
