//! A port that is taken, and a service that does not answer on its port.

use std::sync::LazyLock;

use devhelp_gate::TurnContext;
use devhelp_gate::failure::is_listening;
use devhelp_workspace::install_hint::is_installed;
use devhelp_workspace::tasks::Task;
use regex::bytes::Regex;
use serde_json::Value;

use super::super::log;
use super::{Cause, Context};

const SERVICES: [(u16, &str); 9] = [
    (1433, "SQL Server"),
    (3306, "MySQL"),
    (5432, "PostgreSQL"),
    (5672, "RabbitMQ"),
    (6379, "Redis"),
    (9092, "Kafka"),
    (9200, "Elasticsearch"),
    (11211, "Memcached"),
    (27017, "MongoDB"),
];
const MYSQL_PORT: u16 = 3306;
const POSTGRES_SOCKET: &str = ".s.PGSQL.";
const THIS_MACHINE: [&str; 5] = ["localhost", "127.0.0.1", "::1", "0.0.0.0", POSTGRES_SOCKET];
const MAX_COMPOSE_FILES: usize = 10;
const JOB_OUTPUT_BYTES: u64 = 16 << 10;

static PORT: LazyLock<Regex> =
    LazyLock::new(|| log::pattern(&[r"(?:\b[Pp]ort[ =]|(?:localhost|\.\d+|::1?|\]| ):|', |PGSQL\.)(\d{2,5})\b"]));

pub fn in_use(context: &Context) -> Cause {
    let turn = context.repo.turn;
    let lines = context.log.text().lines();
    let named = lines.filter(|line| line.contains(" in use")).find_map(port_in);
    // Django and Python name no port, but the command may.
    let command = context.failure.map_or("", |failure| &failure.run.command);
    let mut numbers = command
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok());
    let Some(port) = named.or_else(|| numbers.find(|port| is_listening(*port) == Some(true))) else {
        let list = with_installed(turn, "lsof -nP -iTCP -sTCP:LISTEN".to_owned(), "ss -ltnp".to_owned());
        return Cause::new("The port that it wants is in use.".to_owned()).then_type(list);
    };
    match is_listening(port) {
        Some(false) => Cause::new(format!("Port {port} was in use. It is free now.")),
        Some(true) | None => held(turn, port),
    }
}

pub fn taken(turn: &TurnContext, port: u16) -> Option<Cause> {
    is_listening(port)?.then(|| held(turn, port))
}

fn held(turn: &TurnContext, port: u16) -> Cause {
    for job in turn.gate().jobs().all() {
        let names_port = || {
            job.last_output(JOB_OUTPUT_BYTES)
                .lines()
                .any(|line| port_in(line) == Some(port))
        };
        if job.outcome().is_none() && names_port() {
            let finding = format!(
                "Port {port} is in use. Job {} (`{}`) has named it.",
                job.id, job.command
            );
            return Cause::new(finding).then_type(Some(format!("devhelp jobs stop {}", job.id)));
        }
    }
    let show = with_installed(turn, format!("lsof -i :{port}"), format!("ss -ltnp 'sport = :{port}'"));
    Cause::new(format!(
        "Port {port} is in use. Stop what listens on it, or choose another."
    ))
    .then_type(show)
}

fn with_installed(turn: &TurnContext, lsof: String, ss: String) -> Option<String> {
    let caller = &turn.env.caller;
    if is_installed("lsof", caller) {
        return Some(lsof);
    }
    is_installed("ss", caller).then_some(ss)
}

/// `line` says that a connection was refused.
pub fn service_down(context: &Context, line: &str) -> Option<Cause> {
    if !THIS_MACHINE.iter().any(|host| line.contains(host)) {
        return None;
    }
    let port = port_in(line).or(line.contains("MySQL").then_some(MYSQL_PORT))?;
    // Without a network, a confined command is refused by a service that runs too.
    let had_network = context.failure.is_none_or(|failure| failure.run.confinement.network);
    if is_listening(port).unwrap_or(!had_network) {
        return None;
    }

    let service = SERVICES.iter().find(|(known, _)| *known == port).map(|(_, name)| name);
    // A container publishes no Unix socket.
    let task = compose_service(context, |_, service| {
        publishes(service, port) && !line.contains(POSTGRES_SOCKET)
    });
    let finding = match (task, service) {
        (Some(task), _) => format!("The {} service is down: nothing listens on port {port}.", task.name),
        (None, Some(service)) => format!("{service} is down: nothing listens on port {port}."),
        // Tests also connect to a closed port on purpose.
        (None, None) if context.log.has_failed_assertion() => return None,
        (None, None) => format!("Nothing listens on port {port}."),
    };
    Some(match task {
        Some(task) => Cause::new(finding).then_run(task),
        None => Cause::new(format!("{finding} Start it, or correct the address.")),
    })
}

pub fn docker_down(context: &Context) -> Cause {
    let start = if cfg!(target_os = "macos") {
        Some("open -a Docker")
    } else {
        is_installed("systemctl", context.repo.caller).then_some("sudo systemctl start docker")
    };
    Cause::new("Docker's daemon does not answer.".to_owned()).then_type(start.map(str::to_owned))
}

pub fn container_name(context: &Context, host: &str) -> Option<Cause> {
    let task = compose_service(context, |name, _| name == host)?;
    Some(Cause::new(format!(
        "The host {host} is a Compose service ({}), whose name only other containers know. Outside them, use localhost.",
        task.source()
    )))
}

fn port_in(line: &str) -> Option<u16> {
    let digits = PORT.captures(line.as_bytes())?.get(1)?;
    str::from_utf8(digits.as_bytes()).ok()?.parse().ok()
}

/// The task that starts the nearest service for whose name and definition `is_wanted` holds.
fn compose_service<'a>(context: &Context<'a>, is_wanted: impl Fn(&str, &Value) -> bool) -> Option<&'a Task> {
    let tasks = context.nearest_tasks(|task| task.runner == "compose");
    for of_file in tasks.chunk_by(|a, b| a.file == b.file).take(MAX_COMPOSE_FILES) {
        let content: Value = serde_saphyr::from_str(&context.repo.text(".", &of_file[0].file)).unwrap_or_default();
        for task in of_file {
            let service = &content["services"][&task.name];
            if !service.is_null() && is_wanted(&task.name, service) {
                return Some(task);
            }
        }
    }
    None
}

/// Reads `5433:5432`, `127.0.0.1:5433:5432`, `${PORT:-5433}:5432` and `{published: 5433}`.
fn publishes(service: &Value, port: u16) -> bool {
    service["ports"].as_array().into_iter().flatten().any(|entry| {
        let published = match entry.as_str() {
            Some(mapping) => mapping.rsplit(':').nth(1).unwrap_or_default().to_owned(),
            None => entry["published"].to_string(),
        };
        published.trim_matches(|c: char| !c.is_ascii_digit()).parse() == Ok(port)
    })
}
