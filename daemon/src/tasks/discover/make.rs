//! Make targets, with their `##` help and their includes.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use makefile_lossless::{Makefile, MakefileVariant, Rule, VariableDefinition};

use super::source::{Lines, Source, called_in, comment_text};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner { claims: |_, name| NAMES.contains(&name), read };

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
}

struct Parsed {
    file: String,
    text: String,
    tree: Makefile,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_outranked(&NAMES) {
        return Ok(Vec::new());
    }
    let mut targets = Targets::default();
    targets.variables.insert("CURDIR".to_owned(), ".".to_owned());
    targets.read_file(source, source)?.iter().for_each(|file| targets.add_rules(source, file));
    let Targets { tasks, phony, documented, .. } = targets;
    // A rule for a file is a step of the build, not something that people ask for.
    let is_file =
        |task: &Task| task.name.contains(['.', '/']) && !phony.contains(&task.name) && !documented.contains(&task.name);
    Ok(tasks
        .into_values()
        .map(|task| Task { private: is_file(&task), makes_file: !phony.contains(&task.name), ..task })
        .collect())
}

impl Targets {
    /// Takes the variables of a file and of what it includes, in Make's order. Rules wait until all are known.
    fn read_file(&mut self, makefile: &Source, source: &Source) -> Result<Vec<Parsed>, String> {
        if !self.files_read.insert(source.file.clone()) {
            return Ok(Vec::new());
        }
        let text = source.text()?;
        check_nesting(&text)?;
        let tree = Makefile::parse_with_variant(&text, MakefileVariant::GNUMake).tree();
        let (mut definitions, mut included) = (tree.variable_definitions().peekable(), Vec::new());
        for include in tree.includes() {
            while let Some(earlier) =
                definitions.next_if(|next| next.text_range().start() < include.text_range().start())
            {
                self.define(&earlier);
            }
            let paths = self.expand(&include.paths().collect::<Vec<_>>().join(" "));
            let paths = paths.replace("$(wildcard ", "").replace("$(sort ", "").replace(')', "");
            for file in paths.split_whitespace().flat_map(|path| makefile.matching(path)) {
                included.extend(file.nested(|| self.read_file(makefile, &file)));
            }
        }
        definitions.for_each(|definition| self.define(&definition));
        included.insert(0, Parsed { file: source.file.clone(), text, tree });
        Ok(included)
    }

    fn define(&mut self, definition: &VariableDefinition) {
        let Some((name, value)) = definition.name().zip(definition.raw_value()) else { return };
        let (value, earlier) = (self.expand(value.trim()), self.variables.get(&name));
        let value = match (definition.assignment_operator().as_deref(), earlier) {
            (Some("+="), Some(earlier)) if earlier.len() <= LONGEST_VALUE => format!("{earlier} {value}"),
            (Some("?=" | "+="), Some(_)) => return,
            _ => value,
        };
        self.variables.insert(name, value);
    }

    fn add_rules(&mut self, makefile: &Source, Parsed { file, text, tree }: &Parsed) {
        let (offsets, lines) = (Lines::of(text), text.lines().collect::<Vec<_>>());
        for rule in tree.rules() {
            let line = offsets.at(rule.target_ranges().next().unwrap_or(rule.text_range()).start().into());
            let has_help = lines.get(line - 1).is_some_and(|text| text.contains("##"));
            self.documented.extend(rule.targets().filter(|_| has_help));
            if has_help || rule.scoped_assignment().is_none() {
                let template = Task { file: file.clone(), ..makefile.task("make", &["make"], "", line) };
                self.add_rule(&rule, &template, description(&lines, line));
            }
        }
    }

    fn add_rule(&mut self, rule: &Rule, template: &Task, description: Option<String>) {
        let words = |items: Vec<String>| plain_words(&self.expand(&items.join(" ")));
        let names = words(rule.targets().collect());
        let mut calls = words(rule.prerequisites().chain(rule.order_only_prerequisites()).collect());
        if names.iter().any(|name| name == ".PHONY") {
            return self.phony.extend(calls);
        }
        let body: String = rule.recipes().map(|recipe| recipe + "\n").collect();
        // Twice, since a tool's variable is often written with another, as in `$(BIN)/kubectl`.
        let expanded = self.expand(&self.expand(&body));
        calls.extend(called_in(&body, |word| ["$(MAKE)", "${MAKE}", "make"].contains(&word)));
        for name in names.into_iter().filter(|name| !name.starts_with('.') && !name.contains(['%', '$', '(', ')', '=']))
        {
            let argv = vec!["make".to_owned(), name.clone()];
            let task = self.tasks.entry(name.clone()).or_insert_with(|| Task { name, argv, ..template.clone() });
            let described = description.as_deref().map(|text| without_own_name(text, &task.name).to_owned());
            task.description = task.description.take().or(described);
            task.calls.extend(calls.iter().cloned());
            task.body += &body;
            task.expanded += if expanded == body { "" } else { &expanded };
        }
    }

    /// Replaces references to variables with short, plain values. Functions are never evaluated.
    fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let reference = piece.strip_prefix(['(', '{']).and_then(|rest| rest.split_once([')', '}']));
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
    let above = lines[..line - 1].iter().rev().skip_while(|line| line.starts_with(".PHONY"));
    above
        .take_while(|line| line.starts_with('#') && !line.starts_with("##@"))
        .filter_map(|line| comment_text(line))
        .last()
}

/// Help that is printed by a `grep` of the comments often reads `#? NAME: what it does`.
fn without_own_name<'a>(description: &'a str, name: &str) -> &'a str {
    let after_name = description.trim_start_matches(['?', '@', ' ']).strip_prefix(name);
    after_name.and_then(|rest| rest.strip_prefix(": ")).unwrap_or(description)
}
