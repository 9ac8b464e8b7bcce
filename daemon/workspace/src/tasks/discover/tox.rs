//! tox environments, from `tox.ini`, `tox.toml` or `pyproject.toml`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::python::launcher;
use super::source::{Source, strings, toml_file};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| NAMES.contains(&name),
    read,
};

/// In the order in which tox looks for them.
const NAMES: [&str; 3] = ["tox.ini", "pyproject.toml", "tox.toml"];
const LONGEST_GROUP: usize = 1000;
const MOST_FACTORED: usize = 128;

#[derive(Default, Clone)]
struct Environment {
    line: usize,
    description: Option<String>,
    commands: String,
}

#[derive(Default)]
struct Environments {
    named: IndexMap<String, Environment>,
    /// What the others inherit from.
    base: Environment,
    /// A list stood for more names than were taken.
    is_cut: bool,
}

type Settings<'a> = Vec<(&'a str, String)>;

/// The lowest rank counts.
pub fn rank(file: &str) -> usize {
    NAMES.iter().position(|name| *name == file).unwrap_or(NAMES.len())
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let Environments { named, base, is_cut } = match source.name() {
        "tox.ini" => from_ini(&text),
        "tox.toml" => from_toml(&toml_file(source)?.0, &text),
        _ if text.contains("tool.tox") => from_toml(&toml_file::<Value>(source)?.0["tool"]["tox"], &text),
        _ => return Ok(Vec::new()),
    };
    if is_cut {
        source.report(&format!("the environments of a list past its first {MOST_FACTORED}"));
    }
    let program = launcher(source, "tox", "tox");
    let program: Vec<&str> = program.iter().map(String::as_str).chain(["-e"]).collect();
    let task = |(name, environment): (String, Environment)| {
        let inherits = environment.commands.is_empty();
        Task {
            description: environment
                .description
                .or(base.description.clone().filter(|_| inherits)),
            body: if inherits {
                base.commands.clone()
            } else {
                environment.commands
            },
            separates_args: true,
            ..source.task("tox", &program, &name, environment.line.max(1))
        }
    };
    Ok(named
        .into_iter()
        .filter(|(name, _)| !name.starts_with('.'))
        .map(task)
        .collect())
}

fn from_toml(tox: &Value, text: &str) -> Environments {
    if let Some(ini) = tox["legacy_tox_ini"].as_str() {
        return from_ini(ini);
    }
    let mut header_lines = HashMap::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| line.starts_with('[')) {
        if let Some((name, _)) = line.split_once("env.").and_then(|(_, rest)| rest.split_once(']')) {
            header_lines.entry(name.replace('"', "")).or_insert(number);
        }
    }
    let environment = |name: &str, table: &Value| Environment {
        line: header_lines.get(name).copied().unwrap_or(1),
        description: table["description"].as_str().map(str::to_owned),
        commands: table["commands"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|command| strings(command).join(" ") + "\n")
            .collect(),
    };
    let listed = [&tox["env_list"], &tox["envlist"]].into_iter().flat_map(strings);
    let names = listed.chain(
        tox["env"]
            .as_object()
            .into_iter()
            .flat_map(|tables| tables.keys().map(String::as_str)),
    );
    Environments {
        named: names
            .map(|name| (name.to_owned(), environment(name, &tox["env"][name])))
            .collect(),
        base: environment("", &tox["env_run_base"]),
        is_cut: false,
    }
}

fn from_ini(text: &str) -> Environments {
    // Each section with its line, and its settings with their indented continuations.
    let mut sections: Vec<(&str, usize, Settings)> = Vec::new();
    for (position, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim_start().starts_with(['#', ';']))
    {
        let settings = sections.last_mut().map(|(_, _, settings)| settings);
        match (
            line.trim_end()
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']')),
            settings,
        ) {
            (Some(name), _) => sections.push((name, position + 1, Vec::new())),
            (None, Some(settings)) if line.starts_with([' ', '\t']) => settings
                .last_mut()
                .into_iter()
                .for_each(|(_, value)| value.extend(["\n", line.trim()])),
            (None, Some(settings)) => settings.extend(
                line.split_once('=')
                    .map(|(key, value)| (key.trim(), value.trim().to_owned())),
            ),
            (None, None) => {}
        }
    }
    let mut found = Environments::default();
    let mut with_section = HashSet::new();
    for (section, line, settings) in sections {
        let value = |wanted: &str| {
            settings
                .iter()
                .find(|(key, _)| *key == wanted)
                .map(|(_, value)| value.trim().to_owned())
        };
        let description = value("description").map(|text| text.replace('\n', " "));
        let environment = Environment {
            line,
            description,
            commands: value("commands").unwrap_or_default(),
        };
        if section == "tox" {
            for name in found.names_in(&value("env_list").or(value("envlist")).unwrap_or_default()) {
                found.named.entry(name).or_insert(Environment {
                    line,
                    ..Environment::default()
                });
            }
        } else if let Some(names) = section.strip_prefix("testenv:") {
            // A section of its own counts, and otherwise the first whose factors yield the name.
            for name in found.names_in(names) {
                if with_section.insert(name.clone()) || name == names {
                    found.named.insert(name, environment.clone());
                }
            }
        } else if section == "testenv" {
            found.base = environment;
        }
    }
    found
}

impl Environments {
    fn names_in(&mut self, list: &str) -> Vec<String> {
        let mut names = factored(list);
        self.is_cut |= names.len() > MOST_FACTORED;
        names.truncate(MOST_FACTORED);
        names
    }
}

/// Expands `py{311,312}-a, lint` into its names. It stops soon after there are too many.
fn factored(list: &str) -> Vec<String> {
    let (mut done, mut current, mut rest) = (Vec::new(), vec![String::new()], list);
    // No name is that long, and no project has that many.
    while let Some(c) = rest
        .chars()
        .next()
        .filter(|_| done.len() <= MOST_FACTORED && current.first().is_none_or(|name| name.len() < LONGEST_GROUP))
    {
        rest = &rest[c.len_utf8()..];
        match (
            c,
            (c == '{')
                .then(|| rest[..rest.floor_char_boundary(LONGEST_GROUP)].find('}'))
                .flatten(),
        ) {
            (_, Some(end)) => {
                let (choices, after) = (&rest[..end], &rest[end + 1..]);
                let joined = current.iter().flat_map(|start| {
                    choices
                        .split(',')
                        .flat_map(spanned)
                        .map(move |choice| format!("{start}{choice}"))
                });
                (current, rest) = (joined.take(MOST_FACTORED + 1).collect(), after);
            }
            (',' | '\n', _) => {
                done.extend(current.into_iter().filter(|name| !name.is_empty()));
                current = vec![String::new()];
            }
            ('#', _) => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            _ if c.is_whitespace() => {}
            _ => current.iter_mut().for_each(|name| name.push(c)),
        }
    }
    done.into_iter()
        .chain(current)
        .filter(|name| !name.is_empty())
        .collect()
}

/// Each number of a range such as `10-13`. Any other factor stands for itself.
fn spanned(factor: &str) -> Vec<String> {
    match factor
        .trim()
        .split_once('-')
        .map(|(first, last)| (first.parse::<u32>(), last.parse()))
    {
        Some((Ok(first), Ok(last))) => (first..=last)
            .take(MOST_FACTORED + 1)
            .map(|number| number.to_string())
            .collect(),
        _ => vec![factor.trim().to_owned()],
    }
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
            prop_assert!(factored(&noise).iter().all(|name| !name.is_empty()));
        }
    }
}
