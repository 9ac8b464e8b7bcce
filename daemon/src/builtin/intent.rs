//! Tells a request to do something from a question. In doubt it is a question, because then nothing runs.

use crate::ranking::words;

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    Run,
    Explain,
}

const OPENERS: [&str; 22] = [
    "am", "any", "are", "can", "could", "describe", "did", "do", "does", "explain", "has", "have", "help", "is", "may",
    "must", "shall", "should", "was", "were", "will", "would",
];
/// Wherever they stand, these make a question, a condition or a prohibition, none of which keywords can act on.
const DOUBTS: [&str; 19] = [
    "how",
    "what",
    "whats",
    "where",
    "which",
    "when",
    "who",
    "why",
    "whether",
    "if",
    "unless",
    "not",
    "never",
    "don",
    "dont",
    "without",
    "except",
    "wonder",
    "wondering",
];

pub fn of(prompt: &str) -> Intent {
    let words = words(prompt);
    let words: Vec<&str> =
        words.iter().map(String::as_str).skip_while(|word| ["hi", "hey", "please"].contains(word)).collect();
    let (is_polite_order, rest) = match &words[..] {
        ["can" | "could" | "would" | "will", "you", rest @ ..] => (true, rest),
        ["do", rest @ ..] if matches!(rest.first(), Some(&"a" | &"an" | &"the")) => (false, rest),
        all => (false, all),
    };
    let is_question = rest.iter().any(|word| DOUBTS.contains(word) || *word == "command")
        || rest.iter().find(|word| **word != "please").is_some_and(|first| OPENERS.contains(first) || *first == "tell")
        || (prompt.contains('?') && !is_polite_order);
    if is_question { Intent::Explain } else { Intent::Run }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_order_runs() {
        for order in ["run the tests", "Please deploy payments", "can you run the linter?", "do a release build"] {
            assert_eq!(of(order), Intent::Run, "{order}");
        }
        let others = [
            "how do I deploy",
            "deploy?",
            "can you explain deploy",
            "don't deploy",
            "is there a lint task",
            "the deploy command",
        ];
        for other in others {
            assert_eq!(of(other), Intent::Explain, "{other}");
        }
    }
}
