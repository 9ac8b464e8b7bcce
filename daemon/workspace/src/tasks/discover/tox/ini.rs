//! tox's settings in an INI file.

use std::collections::HashSet;

use super::factors::expand_factors;
use super::{Environment, Environments, PACKAGING_KEYS};

struct IniSection<'a> {
    name: &'a str,
    line: usize,
    /// Each key with its value, which includes the indented lines that follow.
    settings: Vec<(&'a str, String)>,
}

/// `core_section` is the name of the section that lists the environments.
pub fn from_ini(text: &str, core_section: &str) -> Environments {
    let mut environments = Environments::default();
    let mut names_with_section = HashSet::new();
    let mut has_list = false;
    for section in ini_sections(text) {
        let environment = Environment {
            line: section.line,
            description: section.value("description").map(|text| text.replace('\n', " ")),
            commands: section.value("commands").unwrap_or_default().to_owned(),
            is_implied: false,
        };
        let packaging = PACKAGING_KEYS.iter().filter_map(|key| section.value(key));
        environments.packaging.extend(packaging.map(str::to_owned));

        if section.name == core_section {
            let list = section
                .value("env_list")
                .or(section.value("envlist"))
                .unwrap_or_default();
            has_list |= !list.is_empty();
            for name in environments.within_limit(expand_factors(list)) {
                environments.named.entry(name).or_insert(Environment {
                    line: section.line,
                    ..Environment::default()
                });
            }
        } else if let Some(list) = section.name.strip_prefix("testenv:") {
            // A section of exactly that name wins, and otherwise the first section whose factors yield the name.
            for name in environments.within_limit(expand_factors(list)) {
                let is_first_section = names_with_section.insert(name.clone());
                if is_first_section || name == list {
                    environments.named.insert(name, environment.clone());
                }
            }
        } else if section.name == "testenv" {
            environments.base = environment;
        }
    }
    let has_base = environments.base.line > 0;
    environments.implies_py = has_base && !has_list;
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
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            self.settings.push((key.trim(), value.trim().to_owned()));
        }
    }

    fn value(&self, wanted_key: &str) -> Option<&str> {
        let (_, value) = self.settings.iter().find(|(key, _)| *key == wanted_key)?;
        Some(value.trim())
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
            let environments = from_ini(&format!("[tox]\nenvlist =\n  py{{{}}}-v{{{}}}, lint\n[x]\n{noise}", group(left), group(right)), "tox");
            prop_assert_eq!(environments.named.len(), left * right + 1);
            prop_assert!(expand_factors(&noise).iter().all(|name| !name.is_empty()));
        }
    }
}
