//! A Makefile's variables, expanded as far as that is possible without running anything.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use makefile_lossless::VariableDefinition;
use regex::Regex;

use crate::tasks::discover::formats::pattern;
use crate::tasks::discover::variables::with_references;

/// Longer values are not substituted, so that variables which repeat each other cannot grow without bound.
const MAX_VALUE_BYTES: usize = 200;

pub struct Variables {
    values: HashMap<String, String>,
    /// For each variable, the variables that its definitions refer to.
    references: HashMap<String, Vec<String>>,
    /// The variables that the Makefile works out from others, and that a user is not meant to set.
    computed: HashSet<String>,
}

impl Variables {
    pub fn new() -> Self {
        Self {
            values: HashMap::from([("CURDIR".to_owned(), ".".to_owned())]),
            references: HashMap::new(),
            computed: HashSet::from(["CURDIR".to_owned()]),
        }
    }

    pub fn define(&mut self, definition: &VariableDefinition) {
        let Some((name, raw_value)) = definition.name().zip(definition.raw_value()) else {
            return;
        };
        let operator = definition.assignment_operator();
        let referred: Vec<String> = references_in(&raw_value).map(str::to_owned).collect();
        let is_default = matches!(operator.as_deref(), Some("?=" | "+=")) || referred.contains(&name);
        if raw_value.contains('$') && !is_default {
            self.computed.insert(name.clone());
        }
        self.references.entry(name.clone()).or_default().extend(referred);

        let assigned = self.expand(raw_value.trim());
        let value = match (operator.as_deref(), self.values.get(&name)) {
            (Some("+="), Some(earlier)) if earlier.len() <= MAX_VALUE_BYTES => format!("{earlier} {assigned}"),
            (Some("?=" | "+="), Some(_)) => return,
            _ => assigned,
        };
        self.values.insert(name, value);
    }

    pub fn value_of(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The variables that `recipe` reads and that a user may set. Those that the Makefile leaves unset come first.
    pub fn settable_in(&self, recipe: &str) -> Vec<String> {
        let references = |name: &str| self.references.get(name).into_iter().flatten().map(String::as_str);
        let mut names = with_references(references_in(recipe), references);
        // The recipe's own shell variables, such as a loop's, look like those of the environment.
        let is_set_in_recipe = |name: &str| {
            !self.values.contains_key(name)
                && !recipe.contains(&format!("$({name})"))
                && (recipe.contains(&format!("{name}=")) || recipe.contains(&format!("for {name} ")))
        };
        names.retain(|name| !self.computed.contains(*name) && !name.starts_with("MAKE") && !is_set_in_recipe(name));
        names.sort_by_key(|name| self.values.get(*name).is_some_and(|value| !value.is_empty()));
        names.into_iter().map(str::to_owned).collect()
    }

    /// Replaces the references to variables that have short, plain values. Functions are never evaluated.
    pub fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some(reference) = piece.strip_prefix(['(', '{'])
                && let Some((name, rest)) = reference.split_once([')', '}'])
                && let Some(value) = self.values.get(name)
                && value.len() <= MAX_VALUE_BYTES
                && !value.contains("$(shell")
            {
                expanded.extend([value, rest]);
            } else {
                expanded.extend(["$", piece]);
            }
        }
        expanded
    }

    /// Expands `text` and splits it into words. A function's call stays one word, so that no argument passes for a target.
    pub fn expand_to_words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        let mut word = String::new();
        let mut depth = 0;
        for c in self.expand(text).chars() {
            depth = bracket_depth_after(depth, c);
            if c == ' ' && word.ends_with('\\') {
                word.pop();
                word.push(c);
            } else if c.is_whitespace() && depth == 0 {
                words.push(std::mem::take(&mut word));
            } else {
                word.push(c);
            }
        }
        words.push(word);
        words.retain(|word| !word.is_empty());
        words
    }
}

/// The names in `$(NAME)` and `${NAME}`, and in the shell's `$$NAME`, since Make exports what its command line sets.
fn references_in(text: &str) -> impl Iterator<Item = &str> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$\$\{?([A-Z][A-Z0-9_]+)|\$\$|\$[({]([A-Za-z_][A-Za-z0-9_]*)[)}:]"));
    REFERENCE
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

pub fn bracket_depth_after(depth: usize, c: char) -> usize {
    match c {
        '(' | '{' => depth + 1,
        ')' | '}' => depth.saturating_sub(1),
        _ => depth,
    }
}
