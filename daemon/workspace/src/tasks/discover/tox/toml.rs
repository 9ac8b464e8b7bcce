//! tox's settings in TOML.

use std::collections::HashMap;

use serde_json::Value;

use super::factors::{MAX_NAMES_PER_LIST, number_range};
use super::ini::from_ini;
use super::{Environment, Environments, PACKAGING_KEYS};
use crate::tasks::discover::formats::{entries, list_items, one_or_many, strings};

pub fn from_toml(config: &Value, text: &str) -> Environments {
    if let Some(ini) = config["legacy_tox_ini"].as_str() {
        return from_ini(ini, "tox");
    }
    let header_lines = header_lines(text);
    let environment = |name: &str, table: &Value| Environment {
        line: header_lines.get(name).copied().unwrap_or(1),
        description: table["description"].as_str().map(str::to_owned),
        commands: list_items(&table["commands"])
            .iter()
            .map(|command| strings(command).join(" ") + "\n")
            .collect(),
        is_implied: false,
    };
    let mut environments = Environments {
        base: environment("", &config["env_run_base"]),
        implies_py: !config["env_run_base"].is_null() && config["env_list"].is_null() && config["envlist"].is_null(),
        ..Environments::default()
    };

    for item in [&config["env_list"], &config["envlist"]]
        .into_iter()
        .flat_map(one_or_many)
    {
        for name in environments.within_limit(names_of_item(item)) {
            environments
                .named
                .insert(name.clone(), environment(&name, &Value::Null));
        }
    }
    for (prefix, template) in entries(&config["env_base"]) {
        let factors = &template["factors"];
        // A flat list of factors is one group.
        let groups = if factors[0].is_string() {
            std::slice::from_ref(factors)
        } else {
            list_items(factors)
        };
        for name in environments.within_limit(product(groups)) {
            environments
                .named
                .insert(format!("{prefix}-{name}"), environment(prefix, template));
        }
    }
    for (name, table) in entries(&config["env"]) {
        environments.named.insert(name.clone(), environment(name, table));
    }

    let tables = entries(&config["env"]).map(|(_, table)| table);
    for table in tables.chain([&config["env_run_base"]]) {
        let names = PACKAGING_KEYS.iter().filter_map(|key| table[key].as_str());
        environments.packaging.extend(names.map(str::to_owned));
    }
    environments
}

/// The names that one item of `env_list` stands for.
fn names_of_item(item: &Value) -> Vec<String> {
    if let Some(name) = item.as_str() {
        return vec![name.to_owned()];
    }
    let Some(groups) = item["product"].as_array() else {
        return factors_of(item);
    };
    let excluded = strings(&item["exclude"]);
    let mut names = product(groups);
    names.retain(|name| !excluded.contains(&name.as_str()));
    names
}

/// Each combination of one factor from each group, up to just past the limit.
fn product(groups: &[Value]) -> Vec<String> {
    let Some((first, others)) = groups.split_first() else {
        return Vec::new();
    };
    let mut names = factors_of(first);
    for group in others {
        let factors = factors_of(group);
        names = names
            .iter()
            .flat_map(|name| factors.iter().map(move |factor| format!("{name}-{factor}")))
            .take(MAX_NAMES_PER_LIST + 1)
            .collect();
    }
    names
}

/// A group is a list, a range such as `{ prefix = "3.", start = 12 }`, or either of those under a label.
fn factors_of(group: &Value) -> Vec<String> {
    if let Some(prefix) = group["prefix"].as_str() {
        let numbers = number_range(group["start"].as_u64(), group["stop"].as_u64());
        return numbers.iter().map(|number| format!("{prefix}{number}")).collect();
    }
    match group.get("values").or(entries(group).next().map(|(_, inner)| inner)) {
        Some(inner) => factors_of(inner),
        None => strings(group).into_iter().map(str::to_owned).collect(),
    }
}

/// The line of each `[env.NAME]` and `[env_base.NAME]` header, by name.
fn header_lines(text: &str) -> HashMap<String, usize> {
    let mut header_lines = HashMap::new();
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with('[')
            && let Some((_, rest)) = line.split_once("env.").or(line.split_once("env_base."))
            && let Some((name, _)) = rest.split_once(']')
        {
            header_lines.entry(name.replace('"', "")).or_insert(number);
        }
    }
    header_lines
}
