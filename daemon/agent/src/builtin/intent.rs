//! Tells a request to do something from a question. A doubtful case counts as a question, since then nothing runs.

use devhelp_workspace::words::words;

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    Run,
    Explain,
}

/// These words make a question only at the start. Later in the prompt they can be part of an order.
const QUESTION_OPENERS: &str = "any do help have will would";
/// Anywhere in the prompt, these words make a question, a remark, a condition or a prohibition. Keyword matching
/// cannot safely act on any of those.
const NON_ORDER_WORDS: &str = "how what whats where which when who why whether if unless not never don dont without \
    except wonder wondering am is are was were did does has can could may might must shall should tell about explain \
    describe command";
const GREETINGS: [&str; 3] = ["hi", "hey", "please"];
const QUESTION_MARKS: [char; 4] = ['?', '？', '؟', '¿'];

pub fn classify(prompt: &str) -> Intent {
    let all_words = words(prompt);
    let words: Vec<&str> = all_words
        .iter()
        .map(String::as_str)
        .skip_while(|word| GREETINGS.contains(word))
        .collect();

    let rest = match &words[..] {
        // A polite order often ends in a question mark.
        ["can" | "could" | "would" | "will", "you", rest @ ..] => rest,
        _ if prompt.contains(QUESTION_MARKS) => return Intent::Explain,
        ["do", "a" | "an" | "the", ..] => &words[1..],
        all => all,
    };

    let first_word = rest.iter().find(|word| **word != "please");
    let opens_as_question = first_word.is_some_and(|word| is_listed(word, QUESTION_OPENERS));
    if opens_as_question || rest.iter().any(|word| is_listed(word, NON_ORDER_WORDS)) {
        Intent::Explain
    } else {
        Intent::Run
    }
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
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
            assert_eq!(classify(order), Intent::Run, "{order}");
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
            assert_eq!(classify(other), Intent::Explain, "{other}");
        }
    }
}
