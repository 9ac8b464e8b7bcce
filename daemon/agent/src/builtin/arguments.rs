//! Takes a task's arguments from the words of a request.

use devhelp_workspace::tasks::{Param, Task};
use devhelp_workspace::words::{terms, words};

pub struct FilledArguments {
    pub args: Vec<String>,
    /// How many of the request's words neither describe the task nor are an argument.
    pub unused_words: usize,
}

/// The words of a request that do not describe the task.
struct SpareWords<'a> {
    /// The words that stand where a free-form value can.
    candidates: Vec<&'a str>,
    /// How many stand elsewhere.
    misplaced_count: usize,
}

/// Fills the parameters up to the first that the request leaves in doubt.
///
/// Returns `None` if the request names more choices than the task can take.
pub fn fill(task: &Task, request: &str) -> Option<FilledArguments> {
    // Only a declared task's parameters are known well enough to be filled.
    let params: &[Param] = if task.declared.is_some() { &task.params } else { &[] };
    let request_terms = terms(request);
    let mut spare = SpareWords::find(task, params, request);

    let mut args = Vec::new();
    let mut first_defaulted_choice = None;
    for param in params {
        let has_choices = !param.choices.is_empty();
        let value = if has_choices {
            match named_choices(param, &request_terms)[..] {
                [] => None,
                [choice] => Some(choice),
                _ => return None,
            }
        } else {
            spare.take_value_for(param)
        };

        if let Some(value) = value {
            args.push(value.to_owned());
        } else if let Some(default) = &param.default {
            if has_choices && first_defaulted_choice.is_none() {
                first_defaulted_choice = Some(args.len());
            }
            args.push(default.clone());
        } else {
            break;
        }
    }

    // "To production" and "all services" may be meant in place of a default.
    let unused_words = spare.misplaced_count + spare.candidates.len();
    if let Some(position) = first_defaulted_choice
        && (unused_words > 0 || says_all(request))
    {
        args.truncate(position);
    }
    Some(FilledArguments { args, unused_words })
}

pub fn says_all(text: &str) -> bool {
    words(text).iter().any(|word| word == "all" || word == "everything")
}

/// Returns the choices that the request names, without any that is only part of a longer one that it names.
fn named_choices<'a>(param: &'a Param, request_terms: &[String]) -> Vec<&'a str> {
    let is_named = |choice: &str| {
        let choice_terms = terms(choice);
        !choice_terms.is_empty()
            && request_terms
                .windows(choice_terms.len())
                .any(|window| window == choice_terms)
    };
    let named: Vec<&str> = param
        .choices
        .iter()
        .map(String::as_str)
        .filter(|choice| is_named(choice))
        .collect();

    let is_part_of_another = |choice: &str| named.iter().any(|other| *other != choice && other.contains(choice));
    named
        .iter()
        .copied()
        .filter(|choice| !is_part_of_another(choice))
        .collect()
}

impl<'a> SpareWords<'a> {
    fn find(task: &Task, params: &[Param], request: &'a str) -> Self {
        let task_terms = terms_describing(task, params);
        let is_spare = |word: &&str| terms(word).iter().any(|term| !task_terms.contains(term));

        let words: Vec<&str> = request.split_whitespace().map(trim_punctuation).collect();
        let values_start = start_of_values(task, params, &words).unwrap_or(words.len());
        let (before, after) = words.split_at(values_start);
        Self {
            candidates: after.iter().copied().filter(is_spare).collect(),
            misplaced_count: before.iter().copied().filter(is_spare).count(),
        }
    }

    fn take_value_for(&mut self, param: &Param) -> Option<&'a str> {
        let position = self.candidates.iter().position(|word| param.check(word).is_ok())?;
        Some(self.candidates.remove(position))
    }
}

fn terms_describing(task: &Task, params: &[Param]) -> Vec<String> {
    let mut known = vec!["run".to_owned(), "all".to_owned()];
    known.extend(terms(&task.name));
    known.extend(terms(task.split_description().0));
    for param in params {
        known.extend(terms(&param.name));
        for choice in &param.choices {
            known.extend(terms(choice));
        }
    }
    known
}

/// Returns the position in `words` from which a word can be a free-form value.
fn start_of_values(task: &Task, params: &[Param], words: &[&str]) -> Option<usize> {
    // Keywords cannot tell which of two free-form values is which.
    if params.iter().filter(|param| param.choices.is_empty()).count() != 1 {
        return None;
    }
    // A word before the task's name is more likely a verb, as in "stop logs".
    let name_terms = terms(&task.name);
    let is_in_name = |word: &str| terms(word).iter().any(|term| name_terms.contains(term));
    words
        .iter()
        .position(|word| ["for", "of"].contains(word) || is_in_name(word))
}

fn trim_punctuation(word: &str) -> &str {
    word.trim_matches(['"', '\'', '`', ',', '?', '!']).trim_end_matches('.')
}
