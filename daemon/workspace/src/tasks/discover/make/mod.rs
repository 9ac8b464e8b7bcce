//! Make targets, with their `##` help and their includes.

mod reader;
mod variables;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use reader::{Reader, Rule};
use variables::Variables;

use super::source::Source;
use super::variables::inherit_from_callees;
use super::{Runner, Task};
use crate::shell::scan;

pub const RUNNER: Runner = Runner {
    matches: |_, name| MAKEFILE_NAMES.contains(&name),
    read,
};

/// In the order in which Make looks for them.
pub const MAKEFILE_NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Merges rules into one task for each target. Prerequisites add up, and so do the recipes of double-colon rules. Any
/// other recipe replaces the earlier ones.
struct Targets<'a, 'w> {
    makefile: &'a Source<'w>,
    variables: &'a Variables,
    /// For each target, the last rule that replaces its recipe.
    final_rules: HashMap<&'a str, &'a Rule>,
    /// The targets that have had a recipe replaced.
    overridden: HashSet<&'a str>,
    phony: HashSet<String>,
    tasks: IndexMap<String, Task>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_shadowed(&MAKEFILE_NAMES) {
        return Ok(Vec::new());
    }
    let mut reader = Reader::new(source);
    let rules = reader.read_file(source)?;
    let rules_with_targets: Vec<(&Rule, Vec<String>)> = rules
        .iter()
        .map(|rule| (rule, reader.variables.expand_to_words(&rule.targets)))
        .collect();

    let mut targets = Targets {
        makefile: source,
        variables: &reader.variables,
        final_rules: final_rules(&rules_with_targets),
        overridden: HashSet::new(),
        phony: HashSet::new(),
        tasks: IndexMap::new(),
    };
    for (rule, names) in &rules_with_targets {
        targets.add_rule(rule, names);
    }
    let mut tasks = targets.into_tasks(&reader.documented);

    let default_goal = default_goal(&reader.variables, &rules_with_targets);
    for task in &mut tasks {
        task.is_default = default_goal == Some(&task.name);
        task.variables = reader.variables.settable_in(&task.body);
    }
    inherit_from_callees(&mut tasks);
    Ok(tasks)
}

/// What `.DEFAULT_GOAL` names, or else the first target that Make reads, which may be in an included file.
fn default_goal<'a>(variables: &'a Variables, rules_with_targets: &'a [(&Rule, Vec<String>)]) -> Option<&'a str> {
    if let Some(goal) = variables.value_of(".DEFAULT_GOAL").filter(|goal| !goal.is_empty()) {
        return goal.split_whitespace().next();
    }
    let goals = rules_with_targets.iter().filter_map(|(rule, names)| {
        let first = names
            .iter()
            .find(|name| !name.starts_with('.') && !name.contains('%'))?;
        Some((rule.read_order, first.as_str()))
    });
    goals.min().map(|(_, name)| name)
}

fn final_rules<'a>(rules_with_targets: &'a [(&Rule, Vec<String>)]) -> HashMap<&'a str, &'a Rule> {
    let mut final_rules = HashMap::<&str, &Rule>::new();
    for (rule, names) in rules_with_targets {
        if !rule.replaces_recipe {
            continue;
        }
        for name in names {
            let latest = final_rules.entry(name).or_insert(rule);
            if latest.read_order < rule.read_order {
                *latest = rule;
            }
        }
    }
    final_rules
}

impl<'a> Targets<'a, '_> {
    fn add_rule(&mut self, rule: &Rule, names: &'a [String]) {
        let prerequisites = self.variables.expand_to_words(&rule.prerequisites);
        if names.iter().any(|name| name == ".PHONY") {
            self.phony.extend(prerequisites);
            return;
        }

        // Expanded twice, since a tool's variable is often written with another, as in `$(BIN)/kubectl`.
        let expanded = self.variables.expand(&self.variables.expand(&rule.recipe));
        for name in names.iter().filter(|name| is_ordinary_target(name)) {
            let task = self.tasks.entry(name.clone()).or_insert_with(|| Task {
                file: rule.file.clone(),
                ..self.makefile.task("make", &["make"], name, rule.line)
            });
            if task.description.is_none() {
                task.description = help_for(name, rule);
            }
            task.calls.extend(prerequisites.iter().cloned());

            let is_replaced = self
                .final_rules
                .get(name.as_str())
                .is_some_and(|last| last.read_order > rule.read_order);
            if is_replaced && !rule.recipe.is_empty() {
                self.overridden.insert(name);
                continue;
            }
            task.calls
                .extend(scan::words_after(&rule.recipe, is_make).map(str::to_owned));
            task.body += &rule.recipe;
            if expanded != rule.recipe {
                task.expanded += &expanded;
            }
        }
    }

    fn into_tasks(self, documented: &HashSet<String>) -> Vec<Task> {
        let mut tasks: Vec<Task> = self.tasks.into_values().collect();
        for task in &mut tasks {
            if self.overridden.contains(task.name.as_str()) {
                let rule = self.final_rules[task.name.as_str()];
                task.file = rule.file.clone();
                task.line = rule.line;
                task.description = help_for(&task.name, rule).or(task.description.take());
            }
            task.makes_file = !self.phony.contains(&task.name);
            // A rule for a file is a step of the build, not something that people ask for.
            task.private = task.makes_file && task.name.contains(['.', '/']) && !documented.contains(&task.name);
        }
        tasks
    }
}

/// Whether a target is neither special, nor a pattern, nor left with a variable in its name.
fn is_ordinary_target(name: &str) -> bool {
    !name.starts_with('.') && !name.contains(['%', '$', '(', ')', '='])
}

fn is_make(word: &str) -> bool {
    ["$(MAKE)", "${MAKE}", "make"].contains(&word)
}

/// The rule's description without the target's name. Help that a `grep` prints often reads `#? NAME: what it does`.
fn help_for(target: &str, rule: &Rule) -> Option<String> {
    let description = rule.description.as_deref()?;
    let after_name = description.trim_start_matches(['?', '@', ' ']).strip_prefix(target);
    let help = after_name
        .and_then(|rest| rest.strip_prefix(": "))
        .unwrap_or(description);
    Some(help.to_owned())
}
