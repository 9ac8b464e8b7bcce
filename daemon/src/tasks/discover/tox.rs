//! tox environments, from `tox.ini`, `tox.toml` or `pyproject.toml`.

use indexmap::IndexMap;
use serde_json::Value;

use super::python::launcher;
use super::source::{Source, strings, toml_file};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner { claims: |_, name| ["tox.ini", "tox.toml", "pyproject.toml"].contains(&name), read };

const LONGEST_GROUP: usize = 1000;
const MOST_FACTORED: usize = 64;

#[derive(Default, Clone)]
struct Environment {
    line: usize,
    description: Option<String>,
    commands: String,
}

/// The environments by name, and the base that they inherit from.
type Environments = (IndexMap<String, Environment>, Environment);

type Settings<'a> = Vec<(&'a str, String)>;

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let (environments, base) = match source.name() {
        "tox.ini" => from_ini(&text),
        "tox.toml" => from_toml(&toml_file(source)?.0, &text),
        _ if text.contains("tool.tox") => from_toml(&toml_file::<Value>(source)?.0["tool"]["tox"], &text),
        _ => return Ok(Vec::new()),
    };
    let program = launcher(source, "tox", "tox");
    let program: Vec<&str> = program.iter().map(String::as_str).chain(["-e"]).collect();
    let task = |(name, environment): (String, Environment)| {
        let inherits = environment.commands.is_empty();
        Task {
            description: environment.description.or(base.description.clone().filter(|_| inherits)),
            body: if inherits { base.commands.clone() } else { environment.commands },
            separates_args: true,
            ..source.task("tox", &program, &name, environment.line.max(1))
        }
    };
    Ok(environments.into_iter().filter(|(name, _)| !name.starts_with('.')).map(task).collect())
}

fn from_toml(tox: &Value, text: &str) -> Environments {
    if let Some(ini) = tox["legacy_tox_ini"].as_str() {
        return from_ini(ini);
    }
    let environment = |name: &str, table: &Value| Environment {
        line: text
            .lines()
            .position(|line| line.starts_with('[') && line.replace('"', "").contains(&format!("env.{name}]")))
            .map_or(1, |at| at + 1),
        description: table["description"].as_str().map(str::to_owned),
        commands: table["commands"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|command| strings(command).join(" ") + "\n")
            .collect(),
    };
    let listed = [&tox["env_list"], &tox["envlist"]].into_iter().flat_map(strings);
    let names = listed.chain(tox["env"].as_object().into_iter().flat_map(|tables| tables.keys().map(String::as_str)));
    (
        names.map(|name| (name.to_owned(), environment(name, &tox["env"][name]))).collect(),
        environment("", &tox["env_run_base"]),
    )
}

fn from_ini(text: &str) -> Environments {
    // Each section with its line, and its settings with their indented continuations.
    let mut sections: Vec<(&str, usize, Settings)> = Vec::new();
    for (position, line) in text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with(['#', ';'])) {
        let settings = sections.last_mut().map(|(_, _, settings)| settings);
        match (line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')), settings) {
            (Some(name), _) => sections.push((name, position + 1, Vec::new())),
            (None, Some(settings)) if line.starts_with([' ', '\t']) => {
                settings.last_mut().into_iter().for_each(|(_, value)| value.extend(["\n", line.trim()]))
            }
            (None, Some(settings)) => {
                settings.extend(line.split_once('=').map(|(key, value)| (key.trim(), value.trim().to_owned())))
            }
            (None, None) => {}
        }
    }
    let (mut environments, mut base) = Environments::default();
    for (section, line, settings) in sections {
        let value =
            |wanted: &str| settings.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value.trim().to_owned());
        let description = value("description").map(|text| text.replace('\n', " "));
        let environment = Environment { line, description, commands: value("commands").unwrap_or_default() };
        if section == "tox" {
            for name in factored(&value("env_list").or(value("envlist")).unwrap_or_default()) {
                environments.entry(name).or_insert(Environment { line, ..Environment::default() });
            }
        } else if let Some(names) = section.strip_prefix("testenv:") {
            environments.extend(factored(names).into_iter().map(|name| (name, environment.clone())));
        } else if section == "testenv" {
            base = environment;
        }
    }
    (environments, base)
}

/// Expands `py{311,312}-a, lint` into its names.
fn factored(list: &str) -> Vec<String> {
    let (mut done, mut current, mut rest) = (Vec::new(), vec![String::new()], list);
    // No name is that long, and no project has that many.
    while let Some(c) = rest
        .chars()
        .next()
        .filter(|_| done.len() < MOST_FACTORED && current.first().is_none_or(|name| name.len() < LONGEST_GROUP))
    {
        rest = &rest[c.len_utf8()..];
        match (c, (c == '{').then(|| rest[..rest.floor_char_boundary(LONGEST_GROUP)].find('}')).flatten()) {
            (_, Some(end)) => {
                let (choices, after) = (&rest[..end], &rest[end + 1..]);
                let joined = current.iter().flat_map(|start| {
                    choices.split(',').flat_map(spanned).map(move |choice| format!("{start}{choice}"))
                });
                (current, rest) = (joined.take(MOST_FACTORED).collect(), after);
            }
            (',' | '\n', _) => done.append(&mut std::mem::replace(&mut current, vec![String::new()])),
            ('#', _) => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            _ if c.is_whitespace() => {}
            _ => current.iter_mut().for_each(|name| name.push(c)),
        }
    }
    done.into_iter().chain(current).filter(|name| !name.is_empty()).collect()
}

/// Each number of a range such as `10-13`. Any other factor stands for itself.
fn spanned(factor: &str) -> Vec<String> {
    match factor.trim().split_once('-').map(|(first, last)| (first.parse::<u32>(), last.parse())) {
        Some((Ok(first), Ok(last))) => (first..=last).take(MOST_FACTORED).map(|number| number.to_string()).collect(),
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
            let (environments, _) = from_ini(&format!("[tox]\nenvlist =\n  py{{{}}}-v{{{}}}, lint\n[x]\n{noise}", group(left), group(right)));
            prop_assert_eq!(environments.len(), left * right + 1);
            prop_assert!(factored(&noise).iter().all(|name| !name.is_empty()));
        }
    }
}
