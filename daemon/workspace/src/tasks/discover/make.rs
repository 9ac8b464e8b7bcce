//! Make targets, with their `##` help and their includes.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use makefile_lossless::{ConditionalItem, Makefile, MakefileItem, MakefileVariant, VariableDefinition};

use super::source::{Lines, Source, called_in, comment_text};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| NAMES.contains(&name),
    read,
};

/// In the order in which Make looks for them.
const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const DEEPEST: usize = 100;
const LONGEST_VALUE: usize = 200;

#[derive(Default)]
struct Targets {
    tasks: IndexMap<String, Task>,
    phony: HashSet<String>,
    /// Those with `##` help.
    documented: HashSet<String>,
    variables: HashMap<String, String>,
    files_read: HashSet<String>,
    rules_read: usize,
}

/// A rule as it is written. It is expanded once every variable is known.
struct Rule {
    file: String,
    line: usize,
    /// Counts rules in the order in which Make reads them.
    number: usize,
    targets: String,
    prerequisites: String,
    recipe: String,
    description: Option<String>,
    is_double_colon: bool,
    /// Make may read no recipe here, so it is not known to replace another.
    is_conditional: bool,
}

/// A file that is being read.
struct Reading<'a, 'w> {
    makefile: &'a Source<'w>,
    file: &'a str,
    offsets: Lines,
    lines: Vec<&'a str>,
    rules: Vec<Rule>,
    included: Vec<Rule>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_outranked(&NAMES) {
        return Ok(Vec::new());
    }
    let mut targets = Targets::default();
    targets.variables.insert("CURDIR".to_owned(), ".".to_owned());
    let rules = targets.read_file(source, source, false)?;
    targets.add_rules(source, &rules);
    let Targets {
        tasks,
        phony,
        documented,
        ..
    } = targets;
    // A rule for a file is a step of the build, not something that people ask for.
    let is_file =
        |task: &Task| task.name.contains(['.', '/']) && !phony.contains(&task.name) && !documented.contains(&task.name);
    Ok(tasks
        .into_values()
        .map(|task| Task {
            private: is_file(&task),
            makes_file: !phony.contains(&task.name),
            ..task
        })
        .collect())
}

impl Targets {
    /// Takes the variables of a file and of what it includes, in Make's order. Returns its own rules first.
    fn read_file(&mut self, makefile: &Source, source: &Source, is_conditional: bool) -> Result<Vec<Rule>, String> {
        if !self.files_read.insert(source.file.clone()) {
            return Ok(Vec::new());
        }
        let text = source.text()?;
        check_nesting(&text)?;
        let mut reading = Reading {
            makefile,
            file: &source.file,
            offsets: Lines::of(&text),
            lines: text.lines().collect(),
            rules: Vec::new(),
            included: Vec::new(),
        };
        for item in Makefile::parse_with_variant(&text, MakefileVariant::GNUMake)
            .tree()
            .items()
        {
            self.read_item(&mut reading, item, is_conditional);
        }
        reading.rules.append(&mut reading.included);
        Ok(reading.rules)
    }

    /// One item at a time: the parser's `rules` holds every node at once, and each live node slows making the next.
    fn read_item(&mut self, reading: &mut Reading, item: MakefileItem, is_conditional: bool) {
        match item {
            MakefileItem::Variable(definition) => self.define(&definition),
            MakefileItem::Include(include) => {
                let makefile = reading.makefile;
                let paths = self.expand(&include.paths().collect::<Vec<_>>().join(" "));
                let paths = paths.replace("$(wildcard ", "").replace("$(sort ", "").replace(')', "");
                for file in paths.split_whitespace().flat_map(|path| makefile.matching(path)) {
                    reading
                        .included
                        .extend(file.nested(|| self.read_file(makefile, &file, is_conditional)));
                }
            }
            MakefileItem::Conditional(conditional) => {
                for inner in conditional.if_items().chain(conditional.else_items()) {
                    self.read_item(reading, inner, true);
                }
            }
            MakefileItem::Rule(rule) => {
                self.read_rule(reading, &rule, is_conditional);
                if let Some(definition) = rule.scoped_assignment() {
                    self.define(&definition);
                }
                for inner in rule.body_items() {
                    if let ConditionalItem::Item(inner) = inner {
                        self.read_item(reading, inner, is_conditional);
                    }
                }
            }
            _ => {}
        }
    }

    fn read_rule(&mut self, reading: &mut Reading, rule: &makefile_lossless::Rule, is_conditional: bool) {
        let line = reading
            .offsets
            .at(rule.target_ranges().next().unwrap_or(rule.text_range()).start().into());
        if reading.lines.get(line - 1).is_some_and(|text| text.contains("##")) {
            self.documented.extend(rule.targets());
        } else if rule.scoped_assignment().is_some() {
            return;
        }
        self.rules_read += 1;
        reading.rules.push(Rule {
            file: reading.file.to_owned(),
            line,
            number: self.rules_read,
            targets: rule.targets().collect::<Vec<_>>().join(" "),
            prerequisites: rule
                .prerequisites()
                .chain(rule.order_only_prerequisites())
                .collect::<Vec<_>>()
                .join(" "),
            recipe: rule.recipes().map(|recipe| recipe + "\n").collect(),
            description: description(&reading.lines, line),
            is_double_colon: rule.is_double_colon(),
            is_conditional: is_conditional || !rule.body_items().any(|item| matches!(item, ConditionalItem::Recipe(_))),
        });
    }

    fn define(&mut self, definition: &VariableDefinition) {
        let Some((name, value)) = definition.name().zip(definition.raw_value()) else {
            return;
        };
        let (value, earlier) = (self.expand(value.trim()), self.variables.get(&name));
        let value = match (definition.assignment_operator().as_deref(), earlier) {
            (Some("+="), Some(earlier)) if earlier.len() <= LONGEST_VALUE => format!("{earlier} {value}"),
            (Some("?=" | "+="), Some(_)) => return,
            _ => value,
        };
        self.variables.insert(name, value);
    }

    /// Prerequisites add up, and so do the recipes of double-colon rules. Any other recipe replaces the earlier ones.
    fn add_rules(&mut self, makefile: &Source, rules: &[Rule]) {
        let names: Vec<Vec<String>> = rules
            .iter()
            .map(|rule| plain_words(&self.expand(&rule.targets)))
            .collect();
        let mut last_recipes = HashMap::<&str, &Rule>::new();
        for (rule, names) in rules
            .iter()
            .zip(&names)
            .filter(|(rule, _)| !rule.is_double_colon && !rule.is_conditional)
        {
            for name in names {
                if last_recipes
                    .get(name.as_str())
                    .is_none_or(|last| last.number < rule.number)
                {
                    last_recipes.insert(name, rule);
                }
            }
        }
        let mut overridden = HashSet::new();
        for (rule, names) in rules.iter().zip(&names) {
            let prerequisites = plain_words(&self.expand(&rule.prerequisites));
            if names.iter().any(|name| name == ".PHONY") {
                self.phony.extend(prerequisites);
                continue;
            }
            // Twice, since a tool's variable is often written with another, as in `$(BIN)/kubectl`.
            let expanded = self.expand(&self.expand(&rule.recipe));
            for name in names
                .iter()
                .filter(|name| !name.starts_with('.') && !name.contains(['%', '$', '(', ')', '=']))
            {
                let new_task = || Task {
                    file: rule.file.clone(),
                    ..makefile.task("make", &["make"], name, rule.line)
                };
                let task = self.tasks.entry(name.clone()).or_insert_with(new_task);
                task.description = task.description.take().or_else(|| rule.help_for(name));
                task.calls.extend(prerequisites.iter().cloned());
                let last = last_recipes.get(name.as_str());
                if !rule.recipe.is_empty() && last.is_some_and(|last| last.number > rule.number) {
                    overridden.insert(name.as_str());
                    continue;
                }
                task.calls.extend(called_in(&rule.recipe, |word| {
                    ["$(MAKE)", "${MAKE}", "make"].contains(&word)
                }));
                task.body += &rule.recipe;
                if expanded != rule.recipe {
                    task.expanded += &expanded;
                }
            }
        }
        for name in overridden {
            let rule = last_recipes[name];
            let task = &mut self.tasks[name];
            task.file = rule.file.clone();
            task.line = rule.line;
            task.description = rule.help_for(name).or(task.description.take());
        }
    }

    /// Replaces references to variables with short, plain values. Functions are never evaluated.
    fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let reference = piece
                .strip_prefix(['(', '{'])
                .and_then(|rest| rest.split_once([')', '}']));
            match reference.and_then(|(name, rest)| Some((self.variables.get(name)?, rest))) {
                Some((value, rest)) if value.len() <= LONGEST_VALUE && !value.contains("$(shell") => {
                    expanded.extend([value, rest])
                }
                _ => expanded.extend(["$", piece]),
            }
        }
        expanded
    }
}

impl Rule {
    fn help_for(&self, name: &str) -> Option<String> {
        self.description
            .as_deref()
            .map(|text| without_own_name(text, name).to_owned())
    }
}

/// The parser recurses into brackets, and would overflow the stack.
fn check_nesting(text: &str) -> Result<(), String> {
    let (mut conditionals, mut brackets) = (0usize, 0usize);
    for (line, number) in text.lines().zip(1..) {
        match line.split([' ', '\t', '(']).find(|word| !word.is_empty()) {
            Some("ifdef" | "ifndef" | "ifeq" | "ifneq") => conditionals += 1,
            Some(word) if word.starts_with("endif") => conditionals = conditionals.saturating_sub(1),
            _ => {}
        }
        let mut depths = line.bytes().map(|byte| {
            brackets =
                brackets.saturating_add_signed(isize::from(b"({".contains(&byte)) - isize::from(b")}".contains(&byte)));
            brackets
        });
        if conditionals > DEEPEST || depths.any(|depth| depth > DEEPEST) {
            return Err(format!("line {number} is nested more than {DEEPEST} deep"));
        }
        brackets *= usize::from(line.ends_with('\\'));
    }
    Ok(())
}

/// A function's arguments stay one word, so that none of them passes for a target.
fn plain_words(text: &str) -> Vec<String> {
    let mut depth = 0u32;
    let parts = text.split(|c: char| {
        depth = depth.saturating_add_signed(i32::from("({".contains(c)) - i32::from(")}".contains(c)));
        c.is_whitespace() && depth == 0
    });
    parts.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The `##` help on the rule's line, else the start of the comment above it.
fn description(lines: &[&str], line: usize) -> Option<String> {
    if let Some((_, help)) = lines.get(line - 1)?.split_once('#') {
        return comment_text(help);
    }
    let above = lines[..line - 1]
        .iter()
        .rev()
        .skip_while(|line| line.starts_with(".PHONY"));
    above
        .take_while(|line| line.starts_with('#') && !line.starts_with("##@"))
        .filter_map(|line| comment_text(line))
        .last()
}

/// Help that is printed by a `grep` of the comments often reads `#? NAME: what it does`.
fn without_own_name<'a>(description: &'a str, name: &str) -> &'a str {
    let after_name = description.trim_start_matches(['?', '@', ' ']).strip_prefix(name);
    after_name
        .and_then(|rest| rest.strip_prefix(": "))
        .unwrap_or(description)
}
