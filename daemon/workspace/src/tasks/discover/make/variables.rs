//! A Makefile's variables, expanded as far as that is possible without running anything.

use std::collections::HashMap;

use makefile_lossless::VariableDefinition;

/// Longer values are not substituted, so that variables which repeat each other cannot grow without bound.
const MAX_VALUE_BYTES: usize = 200;

pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn new() -> Self {
        Self(HashMap::from([("CURDIR".to_owned(), ".".to_owned())]))
    }

    pub fn define(&mut self, definition: &VariableDefinition) {
        let Some((name, raw_value)) = definition.name().zip(definition.raw_value()) else {
            return;
        };
        let assigned = self.expand(raw_value.trim());
        let value = match (definition.assignment_operator().as_deref(), self.0.get(&name)) {
            (Some("+="), Some(earlier)) if earlier.len() <= MAX_VALUE_BYTES => format!("{earlier} {assigned}"),
            (Some("?=" | "+="), Some(_)) => return,
            _ => assigned,
        };
        self.0.insert(name, value);
    }

    /// Replaces the references to variables that have short, plain values. Functions are never evaluated.
    pub fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some(reference) = piece.strip_prefix(['(', '{'])
                && let Some((name, rest)) = reference.split_once([')', '}'])
                && let Some(value) = self.0.get(name)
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
            if c.is_whitespace() && depth == 0 {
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

pub fn bracket_depth_after(depth: usize, c: char) -> usize {
    match c {
        '(' | '{' => depth + 1,
        ')' | '}' => depth.saturating_sub(1),
        _ => depth,
    }
}
