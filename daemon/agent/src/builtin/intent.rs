//! Tells a request to do something from a question. In doubt it is a question, because then nothing runs.

use devhelp_workspace::words::words;

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    Run,
    Explain,
}

/// These open a question, and may stand later in an order.
const OPENERS: &str = "any do help have will would";
/// Wherever they stand, these make a question, a remark, a condition or a prohibition, none of which keywords can act on.
const DOUBTS: &str = "how what whats where which when who why whether if unless not never don dont without except wonder \
    wondering am is are was were did does has can could may might must shall should tell about explain describe command";

pub fn of(prompt: &str) -> Intent {
    let words = words(prompt);
    let words: Vec<&str> = words
        .iter()
        .map(String::as_str)
        .skip_while(|word| ["hi", "hey", "please"].contains(word))
        .collect();
    let (is_polite_order, rest) = match &words[..] {
        ["can" | "could" | "would" | "will", "you", rest @ ..] => (true, rest),
        ["do", rest @ ..] if matches!(rest.first(), Some(&"a" | &"an" | &"the")) => (false, rest),
        all => (false, all),
    };
    let is_among = |known: &str, word: &str| known.split_ascii_whitespace().any(|known| known == word);
    let is_question = rest.iter().any(|word| is_among(DOUBTS, word))
        || rest
            .iter()
            .find(|word| **word != "please")
            .is_some_and(|first| is_among(OPENERS, first))
        || (prompt.contains(['?', '？', '؟', '¿']) && !is_polite_order);
    if is_question { Intent::Explain } else { Intent::Run }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_order_runs() {
        for order in [
            "run the tests",
            "Please deploy payments",
            "can you run the linter?",
            "do a release build",
        ] {
            assert_eq!(of(order), Intent::Run, "{order}");
        }
        let others = [
            "how do I deploy",
            "deploy?",
            "can you explain deploy",
            "don't deploy",
            "is there a lint task",
            "the deploy command",
            "so should I run uninstall",
            "can you just tell me about tidy",
            "the tests are running",
            "run the tests？",
        ];
        for other in others {
            assert_eq!(of(other), Intent::Explain, "{other}");
        }
    }
}
