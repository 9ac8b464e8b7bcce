//! Reads the rules and variables of a Makefile and of the files that it includes.

use std::collections::HashSet;

use makefile_lossless::{ConditionalItem, Makefile, MakefileItem, MakefileVariant};

use super::variables::{Variables, bracket_depth_after};
use crate::tasks::discover::description;
use crate::tasks::discover::formats::{LineIndex, comment_text};
use crate::tasks::discover::source::Source;

const MAX_NESTING_DEPTH: usize = 100;

/// A rule as it is written. It is expanded once every variable is known.
pub struct Rule {
    pub file: String,
    pub line: usize,
    /// The rule's place in the order in which Make reads rules.
    pub read_order: usize,
    pub targets: String,
    pub prerequisites: String,
    pub recipe: String,
    pub description: Option<String>,
    /// Whether Make is sure to drop the earlier recipes of these targets. It is not for a double-colon rule, a rule
    /// without a recipe, or a recipe inside a conditional.
    pub replaces_recipe: bool,
}

pub struct Reader<'a, 'w> {
    /// The Makefile that Make starts from. Includes are relative to its directory.
    root: &'a Source<'w>,
    pub variables: Variables,
    /// The targets that have `##` help.
    pub documented: HashSet<String>,
    files_read: HashSet<String>,
    rules_read: usize,
    /// How many conditionals enclose the item that is being read.
    conditional_depth: usize,
}

/// A file that is being read.
struct OpenFile<'a> {
    path: &'a str,
    line_index: LineIndex,
    lines: Vec<&'a str>,
    rules: Vec<Rule>,
    included_rules: Vec<Rule>,
}

impl<'a, 'w> Reader<'a, 'w> {
    pub fn new(root: &'a Source<'w>) -> Self {
        Self {
            root,
            variables: Variables::new(),
            documented: HashSet::new(),
            files_read: HashSet::new(),
            rules_read: 0,
            conditional_depth: 0,
        }
    }

    /// Defines the variables of a file and of its includes, in Make's order. Returns their rules, the file's own first.
    pub fn read_file(&mut self, source: &Source) -> Result<Vec<Rule>, String> {
        if !self.files_read.insert(source.file.clone()) {
            return Ok(Vec::new());
        }
        let text = source.text()?;
        check_nesting(&text)?;

        let mut file = OpenFile {
            path: &source.file,
            line_index: LineIndex::new(&text),
            lines: text.lines().collect(),
            rules: Vec::new(),
            included_rules: Vec::new(),
        };
        // The parser's `rules()` is far slower: it holds every node at once, and each live node slows making the next.
        for item in Makefile::parse_with_variant(&text, MakefileVariant::GNUMake)
            .tree()
            .items()
        {
            self.read_item(&mut file, item);
        }
        file.rules.append(&mut file.included_rules);
        Ok(file.rules)
    }

    fn read_item(&mut self, file: &mut OpenFile, item: MakefileItem) {
        match item {
            MakefileItem::Variable(definition) => self.variables.define(&definition),
            MakefileItem::Include(include) => {
                let paths: Vec<_> = include.paths().collect();
                self.read_includes(file, &paths.join(" "));
            }
            MakefileItem::Conditional(conditional) => {
                self.conditional_depth += 1;
                for inner in conditional.if_items().chain(conditional.else_items()) {
                    self.read_item(file, inner);
                }
                self.conditional_depth -= 1;
            }
            MakefileItem::Rule(rule) => {
                self.read_rule(file, &rule);
                if let Some(definition) = rule.scoped_assignment() {
                    self.variables.define(&definition);
                }
                for body_item in rule.body_items() {
                    if let ConditionalItem::Item(inner) = body_item {
                        self.read_item(file, inner);
                    }
                }
            }
            _ => {}
        }
    }

    fn read_includes(&mut self, file: &mut OpenFile, paths: &str) {
        let patterns = self
            .variables
            .expand(paths)
            .replace("$(wildcard ", "")
            .replace("$(sort ", "")
            .replace(')', "");
        for pattern in patterns.split_whitespace() {
            for included in self.root.glob(pattern) {
                let rules = included.read_nested(|| self.read_file(&included));
                file.included_rules.extend(rules);
            }
        }
    }

    fn read_rule(&mut self, file: &mut OpenFile, rule: &makefile_lossless::Rule) {
        let first_target = rule.target_ranges().next().unwrap_or(rule.text_range());
        let line = file.line_index.line_at(first_target.start().into());
        let has_help = file.lines.get(line - 1).is_some_and(|text| text.contains("##"));
        if has_help {
            self.documented.extend(rule.targets());
        } else if rule.scoped_assignment().is_some() {
            return;
        }

        let prerequisites: Vec<_> = rule.prerequisites().chain(rule.order_only_prerequisites()).collect();
        let has_own_recipe = rule.body_items().any(|item| matches!(item, ConditionalItem::Recipe(_)));
        self.rules_read += 1;
        file.rules.push(Rule {
            file: file.path.to_owned(),
            line,
            read_order: self.rules_read,
            targets: rule.targets().collect::<Vec<_>>().join(" "),
            prerequisites: prerequisites.join(" "),
            recipe: rule.recipes().map(|recipe| recipe + "\n").collect(),
            description: description(&file.lines, line),
            replaces_recipe: has_own_recipe && self.conditional_depth == 0 && !rule.is_double_colon(),
        });
    }
}

/// Refuses deep nesting, since the parser recurses into brackets and conditionals and would overflow the stack.
fn check_nesting(text: &str) -> Result<(), String> {
    let mut conditionals = 0usize;
    let mut brackets = 0;
    for (line, number) in text.lines().zip(1..) {
        match line.split([' ', '\t', '(']).find(|word| !word.is_empty()) {
            Some("ifdef" | "ifndef" | "ifeq" | "ifneq") => conditionals += 1,
            Some(word) if word.starts_with("endif") => conditionals = conditionals.saturating_sub(1),
            _ => {}
        }

        let mut deepest = conditionals;
        for c in line.chars() {
            brackets = bracket_depth_after(brackets, c);
            deepest = deepest.max(brackets);
        }
        if deepest > MAX_NESTING_DEPTH {
            return Err(format!("line {number} is nested more than {MAX_NESTING_DEPTH} deep"));
        }
        if !line.ends_with('\\') {
            brackets = 0;
        }
    }
    Ok(())
}

/// The `##` help on the rule's line, or else the first sentence of the comment above the rule.
fn description(lines: &[&str], rule_line: usize) -> Option<String> {
    if let Some((_, help)) = lines.get(rule_line - 1)?.split_once('#') {
        return comment_text(help);
    }
    // By convention, `##@` starts the heading of a group of targets.
    let mut block: Vec<&str> = lines[..rule_line - 1]
        .iter()
        .rev()
        .skip_while(|line| line.starts_with(".PHONY"))
        .take_while(|line| line.starts_with('#') && !line.starts_with("##@"))
        .copied()
        .collect();
    block.reverse();
    // `##` marks a line as help, however short it is.
    match block.first() {
        Some(first) if first.starts_with("## ") || first.starts_with("#?") => comment_text(first),
        _ => description::of_target(&block),
    }
}
