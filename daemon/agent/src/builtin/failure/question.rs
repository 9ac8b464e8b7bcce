//! Recognises "why did that fail?" in its usual forms.

use devhelp_workspace::words::{is_listed, terms, words};

/// These may come before the word that opens the question.
const LEAD_INS: &str = "hi hey hmm ok okay so and but um wait please can could would you do know tell me any idea ideas \
    i wonder help understand figure find out show";
const OPENERS: &str = "why what whats how explain diagnose";
const FAILURE_WORDS: &str = "fail fails failed failing failure failures error errors errored erroring wrong broke broken \
    break breaking crash crashed crashes crashing die died happened problem traceback";
/// With "not" or "n't", these mean a failure too.
const SUCCESS_WORDS: &str = "work working pass passing start starting run running build building compile compiling";
const NEGATIONS: &str = "not t didnt doesnt isnt wont arent";
/// Words that point at the failure, and do not say which one is meant.
const POINTERS: &str = "this that it these those here there just now last previous command log output my the a s is \
    was are were did does do has have went go going gone keep keeps still come with to me please mean means caused \
    cause of for i get got getting am fix didn doesn isn won aren exactly again";
/// A question with more words of its own is more likely about the project than about a run.
const MAX_LOOSE_SUBJECT_WORDS: usize = 2;

pub struct Question {
    asks_why: bool,
    /// The stems of the words that name what failed, such as `test`.
    subject: Vec<String>,
}

impl Question {
    pub fn parse(prompt: &str) -> Option<Self> {
        let all = words(prompt);
        let start = all.iter().position(|word| !is_listed(word, LEAD_INS))?;
        let (opener, rest) = all[start..].split_first()?;
        if !is_listed(opener, OPENERS) {
            return None;
        }
        let has = |list| rest.iter().any(|word| is_listed(word, list));
        let is_negated = has(NEGATIONS) && has(SUCCESS_WORDS);

        let mut own_words = Vec::new();
        for word in rest {
            let is_common = [OPENERS, FAILURE_WORDS, NEGATIONS, POINTERS]
                .iter()
                .any(|list| is_listed(word, list));
            let means_failure = is_negated && is_listed(word, SUCCESS_WORDS);
            if !is_common && !means_failure {
                own_words.push(word.as_str());
            }
        }
        let asks_why = opener == "why" || has("why") || (opener == "how" && has("come"));
        // "why?" and "explain this" can only be about what has just happened.
        let is_bare = own_words.is_empty() && (asks_why || (opener == "explain" && has("this that it log output")));
        let is_how_to = opener == "how" && !asks_why && !own_words.is_empty();
        if is_how_to || !(has(FAILURE_WORDS) || is_negated || is_bare) {
            return None;
        }
        Some(Self {
            asks_why: asks_why || has("wrong"),
            subject: terms(&own_words.join(" ")),
        })
    }

    pub fn has_subject(&self) -> bool {
        !self.subject.is_empty()
    }

    pub fn names(&self, command: &str) -> bool {
        terms(command).iter().any(|term| self.subject.contains(term))
    }

    /// Whether it may be about a command that it does not name, as "why did the build fail?" may be about `make`.
    pub fn fits_any_command(&self) -> bool {
        !self.has_subject() || (self.asks_why && self.subject.len() <= MAX_LOOSE_SUBJECT_WORDS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_about_what_just_failed_fits_any_command() {
        for prompt in [
            "why did that fail?",
            "Why did this fail",
            "what went wrong",
            "what's wrong?",
            "what happened?",
            "why?",
            "explain this error",
            "explain this",
            "hmm, any idea why it didn't work?",
            "can you tell me why the build failed",
            "why are the tests failing",
            "why won't the server start",
            "how come that broke",
            "how do I fix this error?",
            "what does this error mean",
        ] {
            assert!(Question::parse(prompt).unwrap().fits_any_command(), "{prompt}");
        }
    }

    #[test]
    fn orders_and_other_questions_are_left_alone() {
        for prompt in [
            "run the failing tests",
            "rerun what failed",
            "why do we use postgres?",
            "how do I report an error to sentry",
            "what is this",
            "explain the deploy task",
            "where are errors logged?",
            "",
        ] {
            assert!(Question::parse(prompt).is_none(), "{prompt}");
        }
        for prompt in ["what errors does the API return?", "explain the error handling"] {
            assert!(!Question::parse(prompt).unwrap().fits_any_command(), "{prompt}");
        }
    }
}
