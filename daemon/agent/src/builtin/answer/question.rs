//! A question, split into the words that say what it is about.

use std::sync::LazyLock;

use devhelp_workspace::words::{is_listed, terms, words};

use super::pattern::Pattern;
use super::term::{Term, join_compounds};

/// A longer question is cut, so that a pasted page costs no more than a sentence.
const MAX_SUBJECT_TERMS: usize = 12;
/// A longer word is data. Patterns are built from words, so this also bounds their size.
const MAX_WORD_BYTES: usize = 200;
/// Ranking compares each word with each task, so it gets no more of a question than this.
const MAX_RANKED_BYTES: usize = 1000;

/// These only phrase a question.
const FILLER_WORDS: &str = "actually again ah am anybody anyone anywhere around been being best btw called codebase \
    command commands currently d declared define defined definition doing done dumb ever exactly find found folks go goes \
    going got guys happen happens having hello help hey hi hm hmm idea if im implement implementation implemented \
    implements ive keep kept know live lives ll locate located look m normally oh ok okay once onto or out pls plz \
    possible proper properly put question quick re really remind right show somebody someone something somewhere sorry \
    stuff supposed sure t thanks then thing things thx try trying um usually ve was were whats wheres whether wonder \
    wondering work works yet dont don needed needs";
/// The words after one of these say what to do.
const HOW_TO_PHRASES: &str = "how do i, how do we, how do you, how does one, how can i, how can we, how should i, \
    how would i, how i, how to, way to, command to, command for, do i run to, should i run to, do i use to, steps to, \
    ^can i, ^should i";
/// One of these starts a clause that only gives the circumstances.
const CONJUNCTIONS: &str = "after before once because since so cause while";
const ASKING_WORDS: &str = "how what whats where wheres which who why";

pub struct Question<'a> {
    pub text: &'a str,
    /// All of its words, in lower case.
    pub words: Vec<String>,
    pub subject: Vec<Term>,
}

impl<'a> Question<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = join_compounds(words(text));
        words.retain(|word| word.len() <= MAX_WORD_BYTES);
        let mut subject = subject_of(&words);
        mark_asides(text, &mut subject);
        // The handler of "the join event" is named after the join.
        if words.iter().any(|word| word.starts_with("handl")) {
            for term in subject.iter_mut().skip(1) {
                term.is_minor |= is_listed(&term.word, "event message request");
            }
        }
        if subject.iter().all(|term| term.is_minor) {
            for term in &mut subject {
                term.is_minor = false;
            }
        }
        Self { text, words, subject }
    }

    /// The text that tasks are ranked by.
    pub fn for_ranking(&self) -> &'a str {
        &self.text[..self.text.floor_char_boundary(MAX_RANKED_BYTES)]
    }

    /// Whether the question has any of the words in `list`, which are separated by spaces.
    pub fn has(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_listed(word, list))
    }

    pub fn has_phrase(&self, phrases: &[&str]) -> bool {
        let text = format!(" {} ", self.words.join(" "));
        phrases.iter().any(|phrase| text.contains(&format!(" {phrase} ")))
    }

    /// Whether the answer is something to type, as with "how do I deploy", rather than an explanation.
    pub fn wants_command(&self) -> bool {
        let names_command = self.has_phrase(&["command do", "command line"]);
        self.after_how_to().is_some()
            || (self.has("command") && !names_command)
            || self.has_phrase(&[
                "what runs",
                "get run",
                "get onto",
                "what do i run",
                "what should i run",
                "process for",
            ])
    }

    /// The question without its opening, so that "how do I deploy?" reads as "deploy".
    pub fn as_order(&self) -> &'a str {
        let order = self.after_how_to().unwrap_or(self.text);
        order.split('?').next().unwrap_or(order).trim_end()
    }

    fn after_how_to(&self) -> Option<&'a str> {
        static HOW_TO: LazyLock<Pattern> = LazyLock::new(|| {
            let phrases: Vec<&str> = HOW_TO_PHRASES.split(',').map(str::trim).collect();
            Pattern::new(&format!(r"(?is)\b(?:{}) +(.*)", phrases.join("|")))
        });
        HOW_TO.group(self.text)
    }

    /// Whether this is "show me X" or "list X", and no question.
    pub fn is_order_to_show(&self) -> bool {
        self.opens_with("show list open display print view") && !self.has("how what whats which why who")
    }

    /// Whether the first word, after any greeting, is in `list`.
    pub fn opens_with(&self, list: &str) -> bool {
        let mut words = self.words.iter();
        let first = words.find(|word| !is_listed(word, "hi hey ok please pls can could would you just now"));
        first.is_some_and(|word| is_listed(word, list))
    }

    /// What a question such as "is the formatting ok?" wants checked.
    pub fn thing_to_check(&self) -> Option<String> {
        let (verdict, before) = self.words.split_last()?;
        if !self.opens_with("is are does do") {
            return None;
        }
        if verdict == "formatted" || self.has_phrase(&["formatted correctly", "formatted properly"]) {
            return Some("formatting".to_owned());
        }
        let is_phrasing = |word: &&str| is_listed(word, "is are does do the my our all still look looks code");
        let thing: Vec<&str> = before
            .iter()
            .map(String::as_str)
            .filter(|word| !is_phrasing(word))
            .collect();
        (is_listed(verdict, "ok okay fine alright correct right clean good") && !thing.is_empty())
            .then(|| thing.join(" "))
    }

    pub fn asks_what_is_supported(&self) -> bool {
        self.opens_with("which what")
            && self
                .words
                .last()
                .is_some_and(|word| is_listed(word, "supported support"))
    }

    pub fn asks_whether_there_is(&self) -> bool {
        self.has_phrase(&[
            "is there",
            "are there",
            "we have",
            "it have",
            "this have",
            "project have",
            "repo have",
        ])
    }

    /// Whether the question is how to set up the project as a whole.
    pub fn asks_for_setup(&self) -> bool {
        let is_asked = self.has("setup onboard onboarding")
            || self.has_phrase(&[
                "set this up",
                "set it up",
                "set everything up",
                "get started",
                "up and running",
            ])
            || (self.has("get") && self.has("running working"));
        let general = "setup onboard environment env dev development started steps fresh clone scratch";
        is_asked && self.wants_command() && self.subject_without(general).is_empty()
    }

    pub fn asks_what_this_is(&self) -> bool {
        let is_general = self
            .subject
            .iter()
            .all(|term| is_listed(&term.word, "app application purpose overview explain describe code"));
        is_general
            && self.has("what whats explain describe about")
            && self.has("this project repo repository app codebase")
    }

    /// The main terms, without any form of the words in `list`.
    pub fn subject_without(&self, list: &str) -> Vec<Term> {
        let mut subject = self.subject_except(list);
        subject.retain(|term| !term.is_minor_word());
        subject
    }

    /// The main and minor terms, without any form of the words in `list`.
    pub fn subject_except(&self, list: &str) -> Vec<Term> {
        let stems = terms(list);
        let kept = self.subject.iter().filter(|term| !stems.contains(&term.stem));
        kept.cloned().collect()
    }

    /// The words as they were typed, without the punctuation around them.
    pub fn tokens(&self) -> impl Iterator<Item = &'a str> {
        self.text.split_whitespace().filter_map(bare_token)
    }

    /// A word that is written with a capital, as the name of a class is, and does not start the question.
    pub fn capitalised_word(&self) -> Option<&'a str> {
        let is_capitalised = |token: &&str| token.len() > 1 && token.starts_with(|c: char| c.is_ascii_uppercase());
        self.tokens().skip(1).find(is_capitalised)
    }

    /// A word that is written as only code is, such as `parse_number`, `UserService` or the `save` of `Store::save`.
    pub fn identifier(&self) -> Option<&'a str> {
        self.text.split_whitespace().find_map(|typed| {
            let token = bare_token(typed)?;
            let name = token.rsplit([':', '#', '.']).next()?;
            let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let is_marked = token.contains("::") || typed.contains(&format!("{token}()"));
            (is_name && (is_marked || join_compounds(words(name)).len() > 1 || name.contains('_'))).then_some(name)
        })
    }
}

fn bare_token(typed: &str) -> Option<&str> {
    let token = typed.trim_matches(['`', '"', '\'', '?', '!', ',', '(', ')', '@']);
    let token = token.trim_end_matches('.');
    (1..=MAX_WORD_BYTES).contains(&token.len()).then_some(token)
}

fn subject_of(words: &[String]) -> Vec<Term> {
    // `terms` keeps "run" and "all" if they stand alone.
    let is_filler = |word: &str| is_listed(word, FILLER_WORDS) || is_listed(word, "run all everything");
    let mut subject: Vec<Term> = Vec::new();
    for (position, word) in words.iter().enumerate() {
        // What follows "instead of" is what the user does not want.
        if is_listed(word, "instead rather") || subject.len() == MAX_SUBJECT_TERMS {
            break;
        }
        let Some(mut term) = Term::new(word).filter(|_| !is_filler(word)) else {
            continue;
        };
        if let Some(last) = subject.last_mut().filter(|last| last.word == words[position - 1]) {
            term.add_compound(&last.word, word);
            last.add_compound(&words[position - 1], word);
        }
        if !subject.iter().any(|earlier| earlier.stem == term.stem) {
            subject.push(term);
        }
    }
    subject
}

/// Makes the terms outside the clause that asks minor, if that clause can stand alone.
fn mark_asides(text: &str, subject: &mut [Term]) {
    let sentences = text.replace(". ", "?");
    let mut clauses = sentences
        .split(['?', ',', ';', '!'])
        .map(|clause| join_compounds(words(clause)));
    let Some(mut asking) = clauses.find(|clause| clause.iter().any(|word| is_listed(word, ASKING_WORDS))) else {
        return;
    };
    if let Some(end) = asking.iter().rposition(|word| is_listed(word, CONJUNCTIONS)) {
        asking.truncate(end);
    }
    let refers_outside = asking.iter().any(|word| is_listed(word, "it them that those one"));
    if refers_outside || !subject.iter().any(|term| !term.is_minor && asking.contains(&term.word)) {
        return;
    }
    for term in subject.iter_mut().filter(|term| !asking.contains(&term.word)) {
        term.is_aside = true;
        term.is_minor = true;
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn a_call_at_the_end_of_a_long_question_is_found_quickly() {
        let text = format!("where is {}save()?", "a ".repeat(100_000));
        let question = Question::new(&text);
        let start = Instant::now();
        assert_eq!(question.identifier(), Some("save"));
        // A search of the whole text for each word takes minutes.
        assert!(start.elapsed() < Duration::from_secs(10));
    }

    #[test]
    fn a_repeated_word_does_not_grow_its_pattern() {
        let needle = |count| Question::new(&format!("where is {}", "test, ".repeat(count))).subject[0].needle();
        assert_eq!(needle(1000), needle(2));
    }

    #[test]
    fn tasks_are_ranked_by_the_start_of_a_long_question() {
        let text = format!("how do I {}", "é".repeat(5000));
        assert_eq!(Question::new(&text).for_ranking().len(), MAX_RANKED_BYTES - 1);
    }
}
