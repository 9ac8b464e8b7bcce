//! tox environments, from `tox.ini`, `tox.toml` or `pyproject.toml`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::formats::{list_items, read_toml, strings};
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| CONFIG_FILES.contains(&name),
    read,
};

/// In the order in which tox looks for them.
const CONFIG_FILES: [&str; 3] = ["tox.ini", "pyproject.toml", "tox.toml"];
// Factors multiply, so a short list can stand for very many names. No real project comes near these limits.
const MAX_NAME_BYTES: usize = 1000;
const MAX_NAMES_PER_LIST: usize = 128;

#[derive(Default, Clone)]
struct Environment {
    line: usize,
    description: Option<String>,
    commands: String,
}

#[derive(Default)]
struct Environments {
    named: IndexMap<String, Environment>,
    /// The environment that the named ones inherit from.
    base: Environment,
    /// Whether a list stood for more than [`MAX_NAMES_PER_LIST`] names.
    is_truncated: bool,
}

struct IniSection<'a> {
    name: &'a str,
    line: usize,
    /// Each key with its value, which includes the indented lines that follow.
    settings: Vec<(&'a str, String)>,
}

/// Of two files that define a name, the one of lower rank wins.
pub fn file_rank(file: &str) -> usize {
    CONFIG_FILES
        .iter()
        .position(|name| *name == file)
        .unwrap_or(CONFIG_FILES.len())
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let Environments {
        named,
        base,
        is_truncated,
    } = match source.name() {
        "tox.ini" => from_ini(&text),
        "tox.toml" => {
            let (config, _) = read_toml(source)?;
            from_toml(&config, &text)
        }
        _ if text.contains("tool.tox") => {
            let (pyproject, _) = read_toml::<Value>(source)?;
            from_toml(&pyproject["tool"]["tox"], &text)
        }
        _ => return Ok(Vec::new()),
    };
    if is_truncated {
        source.report(&format!(
            "the environments of a list past its first {MAX_NAMES_PER_LIST}"
        ));
    }
    let mut program = tool_argv(source, "tox", "tox");
    program.push("-e".to_owned());

    let mut tasks = Vec::new();
    for (name, mut environment) in named {
        // Environments such as `.pkg` are tox's own.
        if name.starts_with('.') {
            continue;
        }
        if environment.commands.is_empty() {
            environment.commands = base.commands.clone();
            environment.description = environment.description.or_else(|| base.description.clone());
        }
        tasks.push(Task {
            description: environment.description,
            body: environment.commands,
            separates_args: true,
            ..source.task("tox", &program, &name, environment.line.max(1))
        });
    }
    Ok(tasks)
}

fn from_toml(config: &Value, text: &str) -> Environments {
    if let Some(ini) = config["legacy_tox_ini"].as_str() {
        return from_ini(ini);
    }
    let header_lines = toml_header_lines(text);
    let environment = |name: &str, table: &Value| Environment {
        line: header_lines.get(name).copied().unwrap_or(1),
        description: table["description"].as_str().map(str::to_owned),
        commands: list_items(&table["commands"])
            .iter()
            .map(|command| strings(command).join(" ") + "\n")
            .collect(),
    };

    let mut names = [strings(&config["env_list"]), strings(&config["envlist"])].concat();
    if let Some(tables) = config["env"].as_object() {
        names.extend(tables.keys().map(String::as_str));
    }
    Environments {
        named: names
            .into_iter()
            .map(|name| (name.to_owned(), environment(name, &config["env"][name])))
            .collect(),
        base: environment("", &config["env_run_base"]),
        is_truncated: false,
    }
}

/// The line of each `[env.NAME]` header, by name.
fn toml_header_lines(text: &str) -> HashMap<String, usize> {
    let mut header_lines = HashMap::new();
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with('[')
            && let Some((_, rest)) = line.split_once("env.")
            && let Some((name, _)) = rest.split_once(']')
        {
            header_lines.entry(name.replace('"', "")).or_insert(number);
        }
    }
    header_lines
}

fn from_ini(text: &str) -> Environments {
    let mut environments = Environments::default();
    let mut names_with_section = HashSet::new();
    for section in ini_sections(text) {
        let environment = Environment {
            line: section.line,
            description: section.value("description").map(|text| text.replace('\n', " ")),
            commands: section.value("commands").unwrap_or_default().to_owned(),
        };
        if section.name == "tox" {
            let list = section
                .value("env_list")
                .or(section.value("envlist"))
                .unwrap_or_default();
            for name in environments.names_in(list) {
                environments.named.entry(name).or_insert(Environment {
                    line: section.line,
                    ..Environment::default()
                });
            }
        } else if let Some(list) = section.name.strip_prefix("testenv:") {
            // A section of exactly that name wins, and otherwise the first section whose factors yield the name.
            for name in environments.names_in(list) {
                let is_first_section = names_with_section.insert(name.clone());
                if is_first_section || name == list {
                    environments.named.insert(name, environment.clone());
                }
            }
        } else if section.name == "testenv" {
            environments.base = environment;
        }
    }
    environments
}

fn ini_sections(text: &str) -> Vec<IniSection<'_>> {
    let mut sections = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        if line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        if let Some(name) = line
            .trim_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            sections.push(IniSection {
                name,
                line: number,
                settings: Vec::new(),
            });
        } else if let Some(section) = sections.last_mut() {
            section.add_line(line);
        }
    }
    sections
}

impl<'a> IniSection<'a> {
    fn add_line(&mut self, line: &'a str) {
        if line.starts_with([' ', '\t']) {
            if let Some((_, value)) = self.settings.last_mut() {
                value.extend(["\n", line.trim()]);
            }
        } else if let Some((key, value)) = line.split_once('=') {
            self.settings.push((key.trim(), value.trim().to_owned()));
        }
    }

    fn value(&self, wanted_key: &str) -> Option<&str> {
        let (_, value) = self.settings.iter().find(|(key, _)| *key == wanted_key)?;
        Some(value.trim())
    }
}

impl Environments {
    fn names_in(&mut self, list: &str) -> Vec<String> {
        let mut names = expand_factors(list);
        self.is_truncated |= names.len() > MAX_NAMES_PER_LIST;
        names.truncate(MAX_NAMES_PER_LIST);
        names
    }
}

/// Expands a list such as `py{311,312}-a, lint` into its names. Expansion stops soon after there are too many.
fn expand_factors(list: &str) -> Vec<String> {
    let mut names = Vec::new();
    // The alternatives for the item of the list that is being read.
    let mut partial = vec![String::new()];
    let mut rest = list;
    while let Some(c) = rest.chars().next() {
        let is_too_long = partial.first().is_some_and(|name| name.len() >= MAX_NAME_BYTES);
        if is_too_long || names.len() > MAX_NAMES_PER_LIST {
            break;
        }
        rest = &rest[c.len_utf8()..];

        if c == '{'
            && let Some(end) = rest[..rest.floor_char_boundary(MAX_NAME_BYTES)].find('}')
        {
            partial = with_each_choice(&partial, &rest[..end]);
            rest = &rest[end + 1..];
        } else if c == ',' || c == '\n' {
            names.extend(partial.into_iter().filter(|name| !name.is_empty()));
            partial = vec![String::new()];
        } else if c == '#' {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if !c.is_whitespace() {
            for name in &mut partial {
                name.push(c);
            }
        }
    }
    names.extend(partial.into_iter().filter(|name| !name.is_empty()));
    names
}

/// Each prefix followed by each of the `choices`, which commas separate.
fn with_each_choice(prefixes: &[String], choices: &str) -> Vec<String> {
    let mut names = Vec::new();
    for prefix in prefixes {
        for choice in choices.split(',').flat_map(expand_range) {
            names.push(format!("{prefix}{choice}"));
            if names.len() > MAX_NAMES_PER_LIST {
                return names;
            }
        }
    }
    names
}

/// Each number of a range such as `10-13`. Any other factor stands for itself.
fn expand_range(factor: &str) -> Vec<String> {
    let factor = factor.trim();
    if let Some((first, last)) = factor.split_once('-')
        && let (Ok(start), Ok(end)) = (first.parse::<u32>(), last.parse::<u32>())
    {
        return (start..=end)
            .take(MAX_NAMES_PER_LIST + 1)
            .map(|number| number.to_string())
            .collect();
    }
    vec![factor.to_owned()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn factors_multiply_whatever_follows(left in 1..5usize, right in 1..5usize, noise in "[a{},=é\\[\\] \n]{0,30}") {
            let group = |size: usize| (0..size).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
            let environments = from_ini(&format!("[tox]\nenvlist =\n  py{{{}}}-v{{{}}}, lint\n[x]\n{noise}", group(left), group(right)));
            prop_assert_eq!(environments.named.len(), left * right + 1);
            prop_assert!(expand_factors(&noise).iter().all(|name| !name.is_empty()));
        }
    }
}
