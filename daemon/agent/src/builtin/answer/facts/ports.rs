//! Finds the port that the application, or one of its services, listens on.

use std::collections::BTreeMap;

use devhelp_proto::text::{visible, without_bom};
use devhelp_workspace::docs::is_doc;
use devhelp_workspace::secrets::line_settings;
use devhelp_workspace::words::is_listed;

use super::line_numbers::LineNumbers;
use super::manifests;
use super::variables::dotenv_files;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{
    OTHER_TEXT_FILES, Quote, Reach, Repository, SOURCE_FILES, Standing, folder_of, indent_of, is_comment, name_of,
    standing,
};
use crate::builtin::answer::term::{Term, stems};

const MAX_PORTS: usize = 3;
const MAX_QUOTES: usize = 5;
/// The best port is shown with this many of its lines, and the others with one.
const MAX_QUOTES_OF_BEST: usize = 3;
const MAX_LINES_PER_FILE: usize = 30;
const DEVELOPMENT_PORT_FACTOR: f32 = 2.0;
/// What the user's own `.env` sets overrides the code's default, however often the docs repeat that.
const DOTENV_FACTOR: f32 = 2.0;
const MAX_DOTENV_FILES: usize = 40;
/// The `.env` files that a development server loads.
const LOCAL_DOTENV_FILES: &str = ".env .env.local .env.development .env.development.local";
const MAIN_PORT_VARIABLES: &str = "PORT APP_PORT SERVER_PORT HTTP_PORT WEB_PORT API_PORT FLASK_RUN_PORT";

const PORT_WORDS: &str = "port listen serve server dev development default start expose url address number different \
    another custom browser open available localhost site http specify override service bind access visit";
const APPLICATION_WORDS: &str = "api backend frontend web webapp website ui client";
/// A line that sets a port. The group is the number.
const SETTING: &str = concat!(
    r#"(?:\b|_)(?:PORT|[pP]ort)\b[^0-9\n]{1,40}\b(\d{4,5})\b|[a-z]Port\b[^0-9\n]{1,20}\b(\d{4,5})\b|^EXPOSE +(\d{2,5})"#,
    r#"|(?:\b|_)(?i:port)\W{1,6}(80|443)\b|(?i:listen|addr)\w*[^0-9\n),]{1,30}\b(\d{4,5})\b|^ *- *["']?(?:[\d.]+:)?(\d{2,5}):\d{2,5}\b| -p +(\d{4,5})\b"#,
);
/// A port that is not the application's main one.
const OTHER_PORT: &str = r"(?i)(?:mail|smtp|db|database|redis|ssl|tls|https|debug|metrics|proxy|ssh)[._ -]?port";
const ADDRESS: &str = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{4,5})\b";

/// The usual ports of services that an application uses, and the words that ask for them.
const SERVICE_PORTS: [(&str, &str); 9] = [
    ("5432", "postgres database"),
    ("3306", "mysql mariadb database"),
    ("27017", "mongo mongodb database"),
    ("6379", "redis cache"),
    ("11211", "memcached cache"),
    ("5672", "rabbitmq queue"),
    ("9200", "elasticsearch search"),
    ("1025", "smtp mail"),
    ("2525", "smtp mail"),
];
/// What a manifest says of a framework, the framework's name, and the port of its development server.
const DEFAULT_PORTS: [(&str, &str, u16); 13] = [
    (r#""next":"#, "Next.js", 3000),
    (r#""nuxt":"#, "Nuxt", 3000),
    (r#""astro":"#, "Astro", 4321),
    (r#""@angular/core":"#, "Angular", 4200),
    (r#""react-scripts":"#, "Create React App", 3000),
    (r#""vite":"#, "Vite", 5173),
    (r#"gem ["']rails["']"#, "Rails", 3000),
    (r#""laravel/framework":"#, "Laravel", 8000),
    (r"\{:phoenix,", "Phoenix", 4000),
    (r"spring-boot-starter-web", "Spring Boot", 8080),
    (r#"(?i)^\s*"?django\b[^-]"#, "Django", 8000),
    (r#"(?i)^\s*"?(?:fastapi|uvicorn)\b[^-]"#, "Uvicorn", 8000),
    (r#"(?i)^\s*"?flask\b[^-]"#, "Flask", 5000),
];

/// A line that names a port.
struct Evidence {
    port: String,
    score: f32,
    /// Whether it has to do with what the question names.
    is_relevant: bool,
    quote: Quote,
}

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    let asks_for_address = question.has("url address")
        && question.has("what whats which")
        && question.has("local locally dev open visit browser running runs run served access go at");
    if !question.has("port ports") && !asks_for_address {
        return None;
    }
    let about = question.subject_without(PORT_WORDS);
    let wants_setting = question.has("change set configure configured different another override where");

    let evidence = evidence(repository, &about, wants_setting);
    let default = framework_default(repository, question, &about).filter(|_| !names_service(&about));
    // Another part's port is no answer.
    if evidence.iter().all(|line| !line.is_relevant) {
        if default.as_ref().is_some_and(|default| default.is_of_named_folder) {
            return default.map(|default| default.text);
        }
        let names_framework = default
            .as_ref()
            .is_some_and(|default| question.has(&default.framework.to_lowercase()));
        if !names_framework && names_absent_owner(repository, question, &about) {
            return None;
        }
    }
    let mut by_port = BTreeMap::<String, Vec<(f32, Quote)>>::new();
    for Evidence { port, score, quote, .. } in evidence {
        by_port.entry(port).or_default().push((score, quote));
    }
    let mut ports: Vec<(String, Vec<(f32, Quote)>)> = by_port.into_iter().collect();
    for (_, lines) in &mut ports {
        lines.sort_by(|(a, left), (b, right)| b.total_cmp(a).then_with(|| left.file.cmp(&right.file)));
    }
    // An image or a deployment often has another port than the development server.
    if let Some(default) = default
        .as_ref()
        .filter(|_| question.has("dev development local locally"))
    {
        let confirmed = ports.iter_mut().filter(|(port, _)| *port == default.port);
        for (score, _) in confirmed.flat_map(|(_, lines)| lines) {
            *score *= DEVELOPMENT_PORT_FACTOR;
        }
    }
    // Each further line counts for less, so that many passing mentions do not outweigh one setting.
    let total = |lines: &[(f32, Quote)]| -> f32 {
        let best = lines.iter().take(MAX_QUOTES).zip(0..);
        best.map(|((score, _), position)| score * 0.4_f32.powi(position)).sum()
    };
    ports.sort_by(|(_, a), (_, b)| total(b).total_cmp(&total(a)));

    let Some((best_port, best_lines)) = ports.first() else {
        return default.map(|default| default.text);
    };
    let min_total = total(best_lines) / 3.0;
    let mut quotes = Vec::new();
    for (_, lines) in ports
        .iter()
        .take(MAX_PORTS)
        .filter(|(_, lines)| total(lines) >= min_total)
    {
        let count = if quotes.is_empty() { MAX_QUOTES_OF_BEST } else { 1 };
        quotes.extend(lines.iter().take(count).map(|(_, quote)| quote.clone()));
    }
    let default = default.filter(|default| default.port != *best_port);
    Some(format!(
        "The likeliest port is {best_port}.\n\n{}{}",
        repository.show(&quotes),
        default.map(|default| format!("\n{}", default.text)).unwrap_or_default()
    ))
}

fn names_service(about: &[Term]) -> bool {
    let is_named = |words: &str| about.iter().any(|term| term.is_in(&stems(words)));
    SERVICE_PORTS.iter().any(|(_, words)| is_named(words))
}

/// Whether the question asks for the port of something, such as Kafka, that no path here is named after.
fn names_absent_owner(repository: &Repository, question: &Question, about: &[Term]) -> bool {
    let text = question.words.join(" ");
    let owner = Pattern::new(r"port (?:does|is|for|of) (?:the |our |my )?(\w+)|(\w+) port$");
    let Some(owner) = owner.group(&text).filter(|word| !is_listed(word, APPLICATION_WORDS)) else {
        return false;
    };
    let root = repository.env.workspace().root.file_name().unwrap_or_default();
    about.iter().any(|term| term.word == owner)
        && !root.to_string_lossy().to_lowercase().contains(owner)
        && !repository.has_file(&format!("(?i){}", regex::escape(owner)))
}

fn evidence(repository: &Repository, about: &[Term], wants_setting: bool) -> Vec<Evidence> {
    let setting = Pattern::new(SETTING);
    let address = Pattern::new(ADDRESS);
    let other_port = Pattern::new(OTHER_PORT);
    let paths = format!("{SOURCE_FILES}|{OTHER_TEXT_FILES}");
    let weigh = |file: &str, quotes: Vec<Quote>| {
        let name = name_of(file);
        let is_data = name.contains("lock") || name.to_lowercase().starts_with("change");
        if is_data || standing(file) >= Standing::Test {
            return Vec::new();
        }
        let compose_text = if name.contains("compose") {
            repository.read(file)
        } else {
            String::new()
        };

        let mut found = Vec::new();
        for quote in quotes.into_iter().take(MAX_LINES_PER_FILE) {
            let Some(port) = setting.group(&quote.text).or_else(|| address.group(&quote.text)) else {
                continue;
            };
            let service = SERVICE_PORTS.iter().find(|(usual, _)| quote.text.contains(usual));
            let service_words = service.map_or("", |(_, words)| words);
            let owner = service_above(&compose_text, quote.line);
            let context = stems(&format!("{file} {} {owner} {service_words}", quote.text));
            let relevance: f32 = about.iter().map(|term| term.strength_in(&context).powi(4)).sum();
            let variable = quote.text.split('=').next().unwrap_or_default();
            let is_other = if is_local_dotenv(file) {
                !is_listed(variable, MAIN_PORT_VARIABLES)
            } else {
                service.is_some() || other_port.is_in(&quote.text)
            };
            if is_other && relevance == 0.0 {
                continue;
            }

            let mut score = weight(repository, &quote, setting.is_in(&quote.text), wants_setting);
            score *= 1.0 + 4.0 * relevance;
            found.push(Evidence {
                port: port.to_owned(),
                score,
                is_relevant: relevance > 0.0,
                quote,
            });
        }
        found
    };
    let mut found = repository.search(&format!("{SETTING}|{ADDRESS}"), &paths, Reach::Likely(about), weigh);
    let local_files = dotenv_files(repository).filter(|(file, _)| is_local_dotenv(file));
    for (file, text) in local_files.take(MAX_DOTENV_FILES) {
        found.extend(weigh(&file, port_settings(&file, without_bom(&text))));
    }
    found
}

fn is_local_dotenv(file: &str) -> bool {
    is_listed(name_of(file), LOCAL_DOTENV_FILES)
}

/// The ports that a `.env` file sets. Each quote is built from a name and a number, so it holds nothing else of the file.
fn port_settings(file: &str, text: &str) -> Vec<Quote> {
    let port_name = Pattern::new("^(?:[A-Z0-9]+_)*PORT$");
    // The last assignment of a name is the one that counts.
    let mut by_name = BTreeMap::new();
    let lines = LineNumbers::new(text);
    for setting in line_settings(text) {
        let value = setting.value.split(" #").next().unwrap_or_default();
        if port_name.is_in(setting.name)
            && let Ok(port) = value.trim().trim_matches(['"', '\'']).parse::<u16>()
        {
            let line = lines.of(setting.name);
            by_name.insert(
                setting.name,
                Quote::new(file, line, &format!("{}={port}", setting.name)),
            );
        }
    }
    by_name.into_values().collect()
}

fn weight(repository: &Repository, quote: &Quote, is_setting: bool, wants_setting: bool) -> f32 {
    let file = quote.file.as_str();
    let is_prose = is_doc(file.as_ref()) && !file.ends_with("ml");
    let mut weight = match (is_setting, is_prose) {
        (true, _) if wants_setting => 2.0,
        (true, false) => 1.2,
        (_, true) => 1.0,
        (false, false) => 0.5,
    };
    let is_aside = standing(file) == Standing::Side || file.starts_with('.') || (!is_prose && is_comment(&quote.text));
    if is_local_dotenv(file) {
        weight *= DOTENV_FACTOR;
    } else if is_aside {
        weight /= 2.0;
    }
    if repository.is_here(file) {
        weight *= 3.0;
    }
    weight / (1.0 + 0.05 * file.matches('/').count() as f32)
}

/// The name of the Compose service that a line belongs to.
fn service_above(compose_text: &str, line_number: usize) -> &str {
    let mut keys = compose_text
        .lines()
        .take(line_number)
        .filter(|line| indent_of(line) > 0 && line.ends_with(':'));
    let Some(first) = keys.next() else {
        return "";
    };
    keys.filter(|key| indent_of(key) == indent_of(first))
        .last()
        .unwrap_or(first)
}

struct DefaultPort {
    port: String,
    framework: &'static str,
    is_of_named_folder: bool,
    /// A sentence that says so, with its source.
    text: String,
}

fn framework_default(repository: &Repository, question: &Question, about: &[Term]) -> Option<DefaultPort> {
    let defaults = DEFAULT_PORTS.map(|(pattern, name, port)| (Pattern::new(pattern), name, port));
    for file in manifests(repository, question) {
        let text = repository.read(file);
        for (pattern, name, port) in &defaults {
            if let Some(index) = text.lines().position(|line| pattern.is_in(line)) {
                let source = format!("{}:{}", visible(file), index + 1);
                return Some(DefaultPort {
                    port: port.to_string(),
                    framework: name,
                    is_of_named_folder: about.iter().any(|term| term.is_in(&stems(folder_of(file)))),
                    text: format!("{name} ({source}) uses port {port} unless it is told otherwise.\n"),
                });
            }
        }
    }
    None
}
